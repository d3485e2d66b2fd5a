"""What a person or the worker does: add, plan, check, verify and withdraw."""
