"""Keeps the full and the PII-free views of each source dataset current."""

from bq_steward.runtime.push import serve
from bq_steward.views import HANDLER

main = serve(HANDLER)
