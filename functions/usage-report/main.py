"""Judges every table by its reads and its consumers, and posts the unused ones to Slack."""

from bq_steward.runtime.push import serve
from bq_steward.unused import USAGE_REPORT

main = serve(USAGE_REPORT)
