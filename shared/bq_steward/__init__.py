"""Looks after a BigQuery warehouse."""

from bq_steward.runtime import _aliases  # noqa: F401 (it serves the paths of earlier releases)

__version__ = "0.2.0"
