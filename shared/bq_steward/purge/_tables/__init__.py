"""What planning, erasing and restoring all do to tables: counts, rounds and identifiers."""
