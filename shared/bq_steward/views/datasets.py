"""Datasets and their access lists, which `unused restore` edits too."""

from bq_steward.warehouse._datasets import Dataset, Entry, get_dataset, set_access

__all__ = ["Dataset", "Entry", "get_dataset", "set_access"]
