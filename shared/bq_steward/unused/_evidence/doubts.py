"""The holes in the evidence that concern a whole project."""

from datetime import UTC, date, timedelta

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.wording import some
from bq_steward.unused._model.evidence import Doubt
from bq_steward.warehouse.audit_log import Coverage
from bq_steward.warehouse.history import JOB_HISTORY_DAYS, History
from bq_steward.warehouse.lineage import Search


def doubts_by_project(
    cloud: Cloud,
    history: History,
    coverage: Coverage | None,
    search: Search,
    job_days: int = JOB_HISTORY_DAYS,
) -> dict[str, Doubt | None]:
    settings = required(cloud.config.unused, "unused")

    def doubt(project: str) -> Doubt | None:
        if history.refused:
            return Doubt("unknown", f"the job history of {some([*history.refused], 3)} is refused")
        if hole := log_hole(cloud, coverage, project):
            if settings.lookback_days > job_days:
                return Doubt("unknown", f"{hole}, and job history ends at {job_days} days")
            return Doubt("likely_unused", f"{hole}, and job history cannot see API readers")
        # An API that is off has recorded nothing, and every consumer's reading is in the log.
        if search.pending or (search.gap and not search.is_off):
            return Doubt("likely_unused", "Data Lineage could not be searched to the end")
        if project in history.unseen_subscribers:
            return Doubt("likely_unused", f"subscribers to datasets of {project} cannot be seen")
        return None

    return {project: doubt(project) for project in settings.projects}


def log_hole(cloud: Cloud, coverage: Coverage | None, project: str) -> str | None:
    """What the audit log lacks of the whole days of the window."""
    if coverage is None:
        named = cloud.config.audit_log
        return f"the audit log {named} has no entry yet" if named else "no audit log is set up"
    if coverage.jobs_only:
        return "the audit log has entries about jobs and none about tables"
    if coverage.days and project not in coverage.days:
        return f"the audit log has entries of other projects and none of {project}"
    days = max(required(cloud.config.unused, "unused").lookback_days - 1, 1)
    today = cloud.now().astimezone(UTC).date()
    missing = coverage.missing(project, today - timedelta(days=days), today - timedelta(days=1))
    if not missing:
        return None
    return (
        f"the audit log of {project} lacks {len(missing):,} of the window's {days:,} whole days "
        f"({some(_spans(missing), 3)})"
    )


def _spans(days: list[date]) -> list[str]:
    known, one = set(days), timedelta(days=1)
    firsts = [day for day in days if day - one not in known]
    lasts = [day for day in days if day + one not in known]
    return [f"{a}" if a == b else f"{a} to {b}" for a, b in zip(firsts, lasts, strict=True)]
