"""Records, requests, progress and SQL: values and pure functions. No client is imported."""
