"""Deciding, with no I/O: the graph, the verdicts and their costs."""
