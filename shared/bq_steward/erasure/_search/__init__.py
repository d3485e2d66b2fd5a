"""Looking for keyed hashes in tables. BigQuery does it, and gives back counts."""
