"""Making a plan: its scope, identifiers, counts and audience."""
