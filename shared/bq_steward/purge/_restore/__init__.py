"""Putting erased rows back."""
