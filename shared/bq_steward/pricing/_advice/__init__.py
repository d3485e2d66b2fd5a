"""What to change besides the routes, and what that would save."""
