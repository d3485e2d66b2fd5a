"""Finding personal data by its values, which never leave BigQuery."""
