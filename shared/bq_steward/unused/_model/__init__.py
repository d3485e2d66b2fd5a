"""What a scan finds and what the job remembers: values, and their words."""
