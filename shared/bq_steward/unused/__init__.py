"""Finding the tables that nobody uses, and retiring them. See docs/api.md."""

from typing import TYPE_CHECKING

from bq_steward.runtime._offers import lazily

if TYPE_CHECKING:
    from bq_steward.unused._lifecycle.deciding import agree_to_retire
    from bq_steward.unused._lifecycle.decision_file import (
        KeepWish,
        tables_to,
        tables_to_keep,
        tables_to_retire,
    )
    from bq_steward.unused._lifecycle.keeping import Kept, keep, keep_all, release, release_all
    from bq_steward.unused._lifecycle.noticing import NoticePlan, plan_notice
    from bq_steward.unused._lifecycle.restoring import (
        RestoreOutcome,
        RestorePlan,
        plan_restore,
        restore,
    )
    from bq_steward.unused._lifecycle.retire_plans import (
        RetirePlan,
        Skipped,
        plan_due,
        plan_retirement,
    )
    from bq_steward.unused._lifecycle.retiring import RetireOutcome, refuse_doubtful, retire
    from bq_steward.unused._model.findings import Finding, Scan
    from bq_steward.unused._report.candidates import candidates_csv, post_report
    from bq_steward.unused._report.explanation import Explanation, explain
    from bq_steward.unused._stages.following import FollowUp, follow_up, notice, run_daily
    from bq_steward.unused._stages.status import Status, TableStage, read_status
    from bq_steward.unused._stages.switching_off import SwitchOff, export_writers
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
    "FollowUp",
    "KeepWish",
    "Kept",
    "NoticePlan",
    "RestoreOutcome",
    "RestorePlan",
    "RetireOutcome",
    "RetirePlan",
    "Scan",
    "Skipped",
    "Status",
    "SwitchOff",
    "TableStage",
    "agree_to_retire",
    "candidates_csv",
    "check_setup",
    "explain",
    "export_writers",
    "follow_up",
    "keep",
    "keep_all",
    "new_run_id",
    "notice",
    "plan_due",
    "plan_notice",
    "plan_restore",
    "plan_retirement",
    "post_report",
    "read_scan",
    "read_status",
    "refuse_doubtful",
    "release",
    "release_all",
    "restore",
    "retire",
    "run_daily",
    "scan",
    "tables_to",
    "tables_to_keep",
    "tables_to_retire",
]
