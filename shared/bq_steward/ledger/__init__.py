"""What the jobs tell each other. The job that owns a fact writes it, in its own dataset."""
