"""Observing: the tables, their reads and edges, and the holes in those."""
