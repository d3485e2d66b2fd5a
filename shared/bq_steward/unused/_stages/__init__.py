"""Carrying notices and retirements on: the daily run, the status and what to switch off."""
