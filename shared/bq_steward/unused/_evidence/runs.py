"""What a scan asks of the history, which must be the same in each of its messages."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.names import TableName
from bq_steward.unused._model.state import SCANS, STARTS, Start
from bq_steward.warehouse.activity import Question
from bq_steward.warehouse.history import JOB_HISTORY_DAYS, History

#: A table that is rebuilt monthly has been written once in this many days before the window.
_DAYS_BEFORE_WINDOW = 35


def look_back(cloud: Cloud, now: datetime, at_least: int = JOB_HISTORY_DAYS) -> datetime:
    lookback = required(cloud.config.unused, "unused").lookback_days
    return now - timedelta(days=max(at_least, lookback + _DAYS_BEFORE_WINDOW))


def sources_of(cloud: Cloud, history: History) -> tuple[str, ...]:
    """All that decides which edges a scan finds in the history."""
    projects = required(cloud.config.unused, "unused").projects
    log = [f"log {history.log.table}"] if history.log else []
    return tuple(sorted([*log, *(f"jobs {p}" for p in history.projects), *projects]))


def ask(
    cloud: Cloud, history: History, views: Sequence[TableName], run_id: str | None, recalls: bool
) -> Question:
    """With `recalls`, the log is not read where an earlier scan has remembered its edges."""
    settings = required(cloud.config.unused, "unused")
    start = next(iter(STARTS.read(cloud, keys=[run_id])), None) if run_id else None
    if start is None:
        now = cloud.now()
        needed = look_back(cloud, now, 0)
        earlier = SCANS.read(cloud, since=needed) if recalls and history.log else []
        is_known = any(
            scan.sources == sources_of(cloud, history) and scan.summary.scanned_at > needed
            for scan in earlier
        )
        log_horizon = needed if is_known else None
        start = Start(run_id=run_id or "", now=now, log_horizon=log_horizon, views=list(views))
        if run_id:
            STARTS.load(cloud, [start])
    return Question(
        settings.projects,
        start.now - timedelta(days=settings.lookback_days),
        look_back(cloud, start.now),
        start.views,
        settings.ignore_principals,
        now=start.now,
        log_horizon=start.log_horizon,
    )
