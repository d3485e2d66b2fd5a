"""Telling people: the report, and why one table has its verdict."""
