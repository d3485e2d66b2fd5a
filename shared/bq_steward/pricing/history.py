"""Job history: a narrow row for each job of the window."""

import gc
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.pricing.refusals import Cause, refusal_cause
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import SLOT_STEP, Model, PricingConfig
from bq_steward.runtime.errors import InputError, StewardError, describe, is_passing
from bq_steward.runtime.jobs import JOB_LABEL, Parameters
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import region, render

MAX_JOBS = 500_000
_JOBS_PER_ROW = 50
_ROWS_PER_PAGE = 200
_LISTS_KEPT = 10_000
_MIB = 2**20
_MINIMUM_BYTES = 10 * _MIB
# Older documentation says that BigQuery cuts the list of a job's tables at this length.
_CUT_LIST = 50
_METADATA = re.compile(r"\.INFORMATION_SCHEMA\.|\.__TABLES(?:_SUMMARY)?__$")
_EDITIONS: dict[str, Model] = {
    "STANDARD": "standard",
    "ENTERPRISE": "enterprise",
    "ENTERPRISE_PLUS": "enterprise_plus",
}


@dataclass(frozen=True)
class Window:
    start: datetime
    end: datetime
    days: int

    @property
    def seconds(self) -> float:
        return self.end.timestamp() - self.start.timestamp()


@dataclass(frozen=True, slots=True)
class Job:
    project: str
    #: The whole seconds that it touched, since the epoch: `start` up to, but without, `end`.
    start: int
    end: int
    slot_ms: int
    #: The model that it ran under, and the reservation as `ADMIN:LOCATION.NAME`.
    model: Model
    reservation: str | None
    by_principal: bool
    #: None is unknown, as under row-level security.
    bytes_processed: int | None
    #: What it bills on demand, the minimums included.
    bytes_billed: int | None
    script: str | None
    label: str | None
    dbt_model: str | None
    #: A key of `eligibility.FEATURES`.
    feature: str | None
    destination: TableName | None
    drops_destination: bool
    #: None where BigQuery did not list all that it read.
    sources: tuple[TableName, ...] | None
    #: Set on a job that BigQuery refused, which has no cost.
    refusal: Cause | None


@dataclass(frozen=True)
class History:
    window: Window
    jobs: Sequence[Job]
    #: Target projects whose jobs cannot be listed, perhaps as they do not exist yet, and why.
    unread: dict[str, str]


@contextmanager
def holding_jobs() -> Iterator[None]:
    """Pause the cycle collector: jobs form no cycles, and its walks take a quarter of a run."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def window_of(cloud: Cloud, days: int) -> Window:
    zone = cloud.config.zone
    today = cloud.today()
    start, end = (datetime.combine(day, time(), zone) for day in (today - timedelta(days), today))
    return Window(start, end, days)


def history_projects(pricing: PricingConfig) -> list[str]:
    targets = [target.project for target in pricing.targets.values() if target.project]
    return list(dict.fromkeys([*pricing.job_projects, *targets]))


def read_history(cloud: Cloud, pricing: PricingConfig, run_id: str | None = None) -> History:
    """One query a project. With a `run_id`, a run that is repeated pays for none of them again."""
    projects = history_projects(pricing)
    if not projects:
        raise InputError("Name the projects where the marts run in pricing.job_projects.")
    window = window_of(cloud, pricing.window_days)
    jobs: list[Job] = []
    unread = {}
    for project in projects:
        try:
            jobs += _read_project(cloud, window, project, MAX_JOBS - len(jobs), run_id)
        except (BadRequest, Forbidden, NotFound) as error:  # a missing project gives any of them
            if is_passing(error):
                raise
            unread[project] = f"Cannot read the job history of {project}: {describe(error)}"
            if project in pricing.job_projects:
                kind = InputError if isinstance(error, NotFound) else StewardError
                raise kind(unread[project]) from error
    if unread and not any(job.by_principal for job in jobs):
        raise StewardError(next(iter(unread.values())))
    return History(window, jobs, unread)


def read_earlier(cloud: Cloud, history: History, window: Window) -> list[Job]:
    """The jobs of another window, from the projects that `history` could read."""
    jobs: list[Job] = []
    for project in history_projects(required(cloud.config.pricing, "pricing")):
        if project not in history.unread:
            jobs += _read_project(cloud, window, project, MAX_JOBS - len(jobs), None, earlier=True)
    return jobs


def _read_project(
    cloud: Cloud,
    window: Window,
    project: str,
    most: int,
    run_id: str | None,
    *,
    earlier: bool = False,
) -> list[Job]:
    pricing = required(cloud.config.pricing, "pricing")
    assigned = pricing.model_of(project)
    parameters: Parameters = {
        "since": window.start,
        "until": window.end,
        "principals": [principal.lower() for principal in pricing.principals],
        "mart_label": pricing.mart_label,
        "on_slots": assigned not in (None, "on_demand"),
    }
    place = region(project, cloud.config.location)
    sizes = {"limit": most + 1, "jobs_per_row": _JOBS_PER_ROW}
    sql = render(__package__, "jobs", region=place, up_to_now=not earlier, **sizes)
    # Daily jobs name the same tables again and again: each name is parsed and held once.
    table = cache(TableName.observed)
    read = lru_cache(_LISTS_KEPT)(partial(_sources, table))
    jobs: list[Job] = []
    count = 0
    rows = iter(
        query(cloud, sql, parameters, step="pricing-history", page_size=_ROWS_PER_PAGE, key=run_id)
    )
    while cells := [row[0] for row in islice(rows, _ROWS_PER_PAGE)]:
        cloud.progress(f"Reading the jobs of {project}", count, None)
        page = json.loads(f"[{','.join(cells)}]")
        count += len(page)
        if count > most:
            raise StewardError(
                f"The window holds more than the limit of {MAX_JOBS:,} jobs. "
                "Lower pricing.window_days."
            )
        jobs += filter(None, [_job(row, project, assigned, table, read) for row in page])
    return jobs


def _sources(
    table: Callable[[str], TableName | None], listed: str | None
) -> tuple[tuple[TableName, ...] | None, int]:
    """The tables that a job read, or None if some are left out, and how many names it lists."""
    names = listed.split(",") if listed else []
    tables = [table(name) for name in names if not _METADATA.search(name)]
    whole = all(tables) and len(names) != _CUT_LIST
    return tuple(filter(None, tables)) if whole else None, len(names)


def _job(
    row: Sequence[Any],
    project: str,
    assigned: Model | None,
    table: Callable[[str], TableName | None],
    read: Callable[[str | None], tuple[tuple[TableName, ...] | None, int]],
) -> Job | None:
    start_ms, end_ms, slot_ms, edition, reservation, by_principal, processed, billed = row[:8]
    script, label, dbt_model, feature, destination, listed, failure = row[8:]
    model = _EDITIONS.get(edition) or _model(reservation, assigned)
    if end_ms is None:  # taken for an instant, it would be too wide for any reservation
        end_ms = start_ms + slot_ms / SLOT_STEP
    refusal = None
    if failure is not None:
        refusal = refusal_cause(*failure.split(" ", 1))
        if refusal not in ("cpu_limit", "edition"):
            return None
        if refusal == "edition" and not edition:  # it may fail before it is given a reservation
            model = assigned or ("standard" if "standard" in failure.lower() else model)
    sources, count = read(listed)
    # A drop, or a feature's DDL, has no byte counts because it reads nothing.
    free = not (slot_ms or processed or billed) and (processed == 0 or feature)
    start, end = start_ms // 1000, math.ceil(end_ms / 1000)
    # In the order of the fields: naming them would take a tenth of the time of reading a history.
    return Job(
        project,
        start,
        end if end > start else start + 1,
        slot_ms,
        model,
        reservation and sys.intern(reservation),
        by_principal,
        processed,
        0 if free else _on_demand_bytes(processed, billed, count),
        script,
        label and sys.intern(label),
        dbt_model and sys.intern(dbt_model),
        None if feature == "drop" else feature,
        table(destination) if destination else None,
        feature == "drop",
        sources if count or not processed else None,
        refusal,
    )


def _model(reservation: str | None, assigned: Model | None) -> Model:
    """Of a job that names no edition."""
    if not reservation:
        return "on_demand"
    return assigned if assigned and assigned != "on_demand" else "enterprise"


def _on_demand_bytes(processed: int | None, billed: int | None, tables: int) -> int | None:
    if processed is None and not billed:
        return None
    rounded = -(-(processed or 0) // _MIB) * _MIB
    return max(rounded, billed or 0, _MINIMUM_BYTES * (tables or 1))


@dataclass(frozen=True)
class Builder:
    """A candidate for `pricing.principals`."""

    principal: str
    tables: int
    jobs: int
    slot_hours: float


def find_builders(cloud: Cloud, project: str, days: int = 7) -> list[Builder]:
    """The accounts whose queries in `project` wrote tables, the heaviest first."""
    sql = render(__package__, "builders", region=region(project, cloud.config.location))
    parameters: Parameters = {"since": window_of(cloud, days).start, "own_label": JOB_LABEL}
    return [
        Builder(row.user_email, row.table_count, row.job_count, row.slot_ms / 3_600_000)
        for row in query(cloud, sql, parameters, step="pricing-init")
    ]
