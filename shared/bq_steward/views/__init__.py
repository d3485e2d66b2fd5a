"""A full view and a PII-free view of each table, kept current and authorized. See docs/api.md."""

from typing import TYPE_CHECKING

from bq_steward.runtime._offers import lazily

if TYPE_CHECKING:
    from bq_steward.views._decisions import decide_on
    from bq_steward.views._discover.survey import Discovery, discover_pii, rules_header
    from bq_steward.views._orphans import Orphans, find_orphans, prune_orphans
    from bq_steward.views._readers import Readership, find_readers
    from bq_steward.views.announce import announce as announce_outcome
    from bq_steward.views.checks import checks as check_setup
    from bq_steward.views.function import HANDLER
    from bq_steward.views.likely_pii import looks_like_pii
    from bq_steward.views.plan import Outcome, Problem, ViewPlan
    from bq_steward.views.sync import apply_plan, check_applicable, plan_views, source_named
else:
    __getattr__ = lazily(__name__)

__all__ = [
    "HANDLER",
    "Discovery",
    "Orphans",
    "Outcome",
    "Problem",
    "Readership",
    "ViewPlan",
    "announce_outcome",
    "apply_plan",
    "check_applicable",
    "check_setup",
    "decide_on",
    "discover_pii",
    "find_orphans",
    "find_readers",
    "looks_like_pii",
    "plan_views",
    "prune_orphans",
    "rules_header",
    "source_named",
]
