"""Whether the jobs are working, and what waits for a person, from stored state alone."""
