"""When a job's next run is due."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._outlooks import Rhythm
from bq_steward.ledger._runs import Run
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError


@dataclass(frozen=True)
class Schedule:
    cron: str
    zone: ZoneInfo
    #: When it was deployed or last changed. Nothing was due before.
    since: datetime


def read_schedule(cloud: Cloud, job: str, rhythm: Rhythm) -> Schedule | None:
    """Terraform keeps it as the description of an empty table, which takes no query to read."""
    name = cloud.config.state_dataset(job).table(rhythm.table)
    try:
        table = cloud.bigquery.get_table(str(name), **cloud.limits)
    except (NotFound, Forbidden):  # the run records beside it are refused too, and that is told
        return None
    assert table.modified
    return Schedule(table.description or "", cloud.config.zone, table.modified)


def next_due(rhythm: Rhythm, schedule: Schedule | None, runs: Sequence[Run]) -> datetime | None:
    """The first run after the last scheduled one. None for a job that only people run."""
    # A start does not count, or a sweep that dies each hour would always seem to be at work.
    ends = (run for run in runs if run.scheduled and run.outcome != "started")
    last = max((run.at for run in ends if run.by in rhythm.runners), default=None)
    if schedule is None:
        return last + rhythm.usual_gap if last else None
    after = max(schedule.since, last or schedule.since).astimezone(schedule.zone)
    try:
        return next(CronSim(schedule.cron, after), None)
    except CronSimError as error:
        raise StewardError(
            f"The description of its table `{rhythm.table}` is no schedule ({error}). "
            "`terraform apply` puts it back."
        ) from error
