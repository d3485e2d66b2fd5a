"""The decisions of all jobs together: listing them, undoing one, and `doctor`."""
