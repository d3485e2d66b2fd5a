"""Acting: keeping, retiring and restoring."""
