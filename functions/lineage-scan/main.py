"""Searches Data Lineage below every table in scope, then hands the run to usage-report."""

from bq_steward.runtime.push import serve
from bq_steward.unused import LINEAGE_SCAN

main = serve(LINEAGE_SCAN)
