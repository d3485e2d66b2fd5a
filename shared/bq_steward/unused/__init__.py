"""Finding the tables that nobody uses, and retiring them. See docs/api.md."""

from typing import TYPE_CHECKING

from bq_steward.runtime._offers import lazily

if TYPE_CHECKING:
    from bq_steward.unused._lifecycle.decision_file import tables_to_retire
    from bq_steward.unused._lifecycle.keeping import keep, release
    from bq_steward.unused._lifecycle.restoring import (
        RestoreOutcome,
        RestorePlan,
        plan_restore,
        restore,
    )
    from bq_steward.unused._lifecycle.retire_plans import RetirePlan, plan_retirement
    from bq_steward.unused._lifecycle.retiring import RetireOutcome, refuse_doubtful, retire
    from bq_steward.unused._model.findings import Finding, Scan
    from bq_steward.unused._report.candidates import candidates_csv, post_report
    from bq_steward.unused._report.explanation import Explanation, explain
    from bq_steward.unused.checks import checks as check_setup
    from bq_steward.unused.scanning import new_run_id, read_scan, scan
    from bq_steward.unused.steps import LINEAGE_SCAN, USAGE_REPORT
else:
    __getattr__ = lazily(__name__)

__all__ = [
    "LINEAGE_SCAN",
    "USAGE_REPORT",
    "Explanation",
    "Finding",
    "RestoreOutcome",
    "RestorePlan",
    "RetireOutcome",
    "RetirePlan",
    "Scan",
    "candidates_csv",
    "check_setup",
    "explain",
    "keep",
    "new_run_id",
    "plan_restore",
    "plan_retirement",
    "post_report",
    "read_scan",
    "refuse_doubtful",
    "release",
    "restore",
    "retire",
    "scan",
    "tables_to_retire",
]
