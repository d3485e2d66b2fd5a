"""What planning, erasing, restoring and reporting all ask of BigQuery."""
