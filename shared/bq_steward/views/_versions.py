"""Which rules were applied when, so that a deployed copy of a file cannot undo a later one.

A function's zip keeps no file times, so a file is known by what its rules say.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.sheets import is_url
from bq_steward.views.matching import is_for
from bq_steward.views.memory import RULE_VERSIONS, RuleVersion
from bq_steward.views.plan import ViewPlan

#: Terraform sets it to the time at which it first saw the rules files as they are.
DEPLOYED = "BQ_STEWARD_RULES_DEPLOYED"
#: Archives and image builders date their files 1970 or 1980.
_UNDATED = datetime(1981, 1, 1, tzinfo=UTC)


def with_version(plan: ViewPlan, cloud: Cloud) -> ViewPlan:
    """`plan`, with the record of its rules if they are news, and with why they may be old."""
    source, is_file = plan.source.source, not is_url(plan.source.rules)
    if plan.reviews_refused:
        return plan
    said = [
        (r.row, r.table, r.path, r.pii, r.form) for r in plan.rules.entries if is_for(r, source)
    ]
    version = RuleVersion(
        source=source,
        digest=hashlib.sha256(ascii(said).encode()).hexdigest()[:32],
        read_at=plan.rules.read_at,
        saved_at=_saved_at(plan, cloud) if is_file else None,
    )
    applied = RULE_VERSIONS.read(cloud, scopes=[str(source)])
    last = max(applied, key=lambda each: each.read_at, default=None)
    if last and last.digest == version.digest:
        return plan
    if not (last and is_file and _is_older(version, last, applied)):
        return replace(plan, version=version)
    outdated = (
        f"{plan.rules.name} is older than the rules that were applied to {source} on "
        f"{last.read_at:%Y-%m-%d %H:%M} UTC, and would undo them."
    )
    return replace(plan, version=version, outdated=outdated, warnings=[*plan.warnings, outdated])


def _is_older(version: RuleVersion, last: RuleVersion, applied: Sequence[RuleVersion]) -> bool:
    if any(each.digest == version.digest for each in applied):
        return True
    if version.saved_at and last.saved_at:
        return version.saved_at < last.saved_at
    deployed = os.environ.get(DEPLOYED)
    return datetime.fromisoformat(deployed) < last.read_at if deployed else False


def _saved_at(plan: ViewPlan, cloud: Cloud) -> datetime | None:
    if DEPLOYED in os.environ:  # the file's time is that of its unpacking, if anything
        return None
    saved = datetime.fromtimestamp(cloud.config.path(plan.source.rules).stat().st_mtime, UTC)
    return saved if saved > _UNDATED else None
