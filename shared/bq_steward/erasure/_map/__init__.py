"""Where identifiers are: observing the warehouse, and judging each table."""
