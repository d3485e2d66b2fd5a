"""Receipts, the copies that they name, and posts."""
