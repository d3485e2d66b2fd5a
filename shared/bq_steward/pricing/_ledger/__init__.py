"""What has been saved: what a refresh records, and the ledger that it adds up to."""
