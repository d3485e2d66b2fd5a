"""Requests, plans, conditions and progress: values and pure folds."""
