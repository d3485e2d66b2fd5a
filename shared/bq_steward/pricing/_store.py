"""The routes that a refresh stores, the refusals that mart jobs add, and reading the two as one."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self, TypeVar

from google.api_core.exceptions import NotFound
from google.cloud.bigquery import Row
from pydantic import AwareDatetime, BaseModel, ConfigDict

from bq_steward.pricing.refusals import CAUSES, Cause
from bq_steward.pricing.tariffs import MODELS, TITLES
from bq_steward.runtime._events import Event
from bq_steward.runtime._migrations import Fields, Migration
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import Model, PricingConfig
from bq_steward.runtime.errors import EXPECTED, StewardError, cause_of, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.state import StateTable
from bq_steward.runtime.templates import render
from bq_steward.runtime.wording import counted

JOB = "pricing"
#: How long a refusal rules a model out, and how far back a lookup reads.
MEMORY = timedelta(days=30)
_CLOCK_SKEW = timedelta(minutes=10)
#: How many of a mart's last rows are tried when the very last is bad.
_ROWS_TRIED = 10


class Refusal(BaseModel):
    model_config = ConfigDict(frozen=True)

    cause: Cause
    at: AwareDatetime

    def __str__(self) -> str:
        return f"BigQuery refused it on {self.at:%Y-%m-%d} {CAUSES[self.cause]}"


class Route(Event):
    """The pricing model of a mart, with its reason and its estimated list price per day."""

    table: TableName
    route: Model
    reason: str
    daily_cost: dict[Model, float | None]
    currency: str
    run_id: str
    decided_at: AwareDatetime
    #: Where the mart ran before it had a route.
    origin: Model
    refusals: dict[Model, Refusal] = {}  # noqa: RUF012
    #: Its last change, and the run whose Slack post tells of it. A refusal waits for the next run.
    changed_from: Model | None = None
    changed_in: str | None = None
    changed_at: AwareDatetime | None = None
    #: The models that its refresh ruled out, and why.
    ruled_out: dict[Model, str] = {}  # noqa: RUF012
    #: Refusals from before this time do not count.
    forgotten_at: AwareDatetime | None = None

    def is_fresh(self, pricing: PricingConfig, now: datetime) -> bool:
        return now - self.decided_at <= timedelta(days=pricing.stale_days)

    def fallback(self, pricing: PricingConfig, cause: str) -> tuple[Model, str]:
        """Where the mart runs when `cause` speaks against its route, and the reason."""
        out = {*self.ruled_out, *self.refusals}
        if pricing.default not in out:
            return pricing.default, takes_default(cause)
        left = [model for model in pricing.targets if model not in out]
        last_resort = self.route if self.route in pricing.targets else pricing.default
        model = min(
            left, key=lambda m: (m != self.route, self.daily_cost.get(m) or 0), default=last_resort
        )
        passed_over = f"{TITLES[pricing.default]} is ruled out" if left else "No model fits"
        return model, f"{cause}. {passed_over}, so it takes {TITLES[model]}."

    def refused(self, model: Model, refusal: Refusal, pricing: PricingConfig) -> Self:
        """The route once BigQuery has refused the mart under `model`."""
        known = self.model_copy(update={"refusals": self.refusals | {model: refusal}})
        if model != self.route:
            return known
        route, reason = known.fallback(pricing, f"Its route was {model}, where {refusal}")
        change = {"changed_from": model, "changed_in": None} if route != model else {}
        return known.model_copy(update={"route": route, "reason": reason, **change})


@dataclass(frozen=True)
class Pin:
    model: Model
    #: Follows "Pinned".
    how: str = "in the configuration"


class RefusedJob(Event):
    """BigQuery refused a mart's job under a pricing model."""

    table: TableName
    model: Model
    cause: Cause
    at: AwareDatetime


def _add_ruled_out(route: Fields) -> Fields:
    """0.1.0 tells them in the reason alone."""
    said = (model for model in MODELS if f"{TITLES[model]} is out: " in route["reason"])
    return {"ruled_out": dict.fromkeys(said, "an earlier refresh ruled it out")} | route


ROUTES = StateTable(
    JOB, "routes", Route, key=lambda route: route.table, migrations=(Migration(_add_ruled_out),)
)
#: Mart accounts write here, so a row holds no free text, and cannot choose a route.
REFUSALS = StateTable(
    JOB, "refusals", RefusedJob, key=lambda job: job.table, scope=lambda job: job.model
)

E = TypeVar("E", Route, RefusedJob)


@dataclass(frozen=True)
class Stored:
    #: The last route of each mart, stale ones too, with the refusals that came since.
    routes: dict[TableName, Route]
    #: What had to be left out.
    notes: list[str]


def still_binding(refusals: Mapping[Model, Refusal], now: datetime) -> dict[Model, Refusal]:
    return {model: each for model, each in refusals.items() if now - each.at < MEMORY}


def takes_default(cause: str) -> str:
    return f"{cause}, so it takes the default."


def read_stored(cloud: Cloud, *, recent: bool = True) -> Stored:
    """With `recent`, a month's rows are enough if they are good and one of them is fresh."""
    pricing = required(cloud.config.pricing, "pricing")
    try:
        rows, notes = _rows(cloud, pricing, recent, depth=1)
    except NotFound:
        return Stored({}, [])
    now = cloud.now()
    routes, skipped = _fold(cloud, pricing, rows, now)
    if skipped or (recent and not any(each.is_fresh(pricing, now) for each in routes.values())):
        rows, notes = _rows(cloud, pricing, False, depth=_ROWS_TRIED if skipped else 1)
        routes, skipped = _fold(cloud, pricing, rows, now)
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'row')} of the state. {skipped[0]}")
    return Stored(routes, notes)


def _rows(
    cloud: Cloud, pricing: PricingConfig, recent: bool, depth: int
) -> tuple[list[Row], list[str]]:
    """The last rows of both tables, the newest first. The routes do not depend on the refusals."""
    parts = {"recent": recent, "depth": depth, "days": max(MEMORY.days, pricing.stale_days)}

    def read(refusals: TableName | None) -> list[Row]:
        sql = render(__package__, "routes", routes=ROUTES.table(cloud), refusals=refusals, **parts)
        parameters = {"models": MODELS} if refusals else None
        return list(query(cloud, sql, parameters, step=f"{JOB}-state"))

    try:
        return read(REFUSALS.table(cloud)), []
    except NotFound:
        return read(None), []
    except EXPECTED as error:
        if is_passing(error):
            raise
        return read(None), [f"The refusals cannot be read: {cause_of(error)}"]


def _fold(
    cloud: Cloud, pricing: PricingConfig, rows: list[Row], now: datetime
) -> tuple[dict[TableName, Route], list[str]]:
    """The routes, and why each row of the last month was skipped."""
    routes: dict[TableName, Route] = {}
    jobs: list[RefusedJob] = []
    skipped, settled = [], set()
    for row in rows:
        if (row.is_refusal, row.subject) in settled:
            continue
        try:
            if row.is_refusal:
                jobs.append(_open(cloud, REFUSALS, row, now))
            else:
                route = _open(cloud, ROUTES, row, now)
                routes[route.table] = route
            settled.add((row.is_refusal, row.subject))
        except StewardError as error:
            if row.recorded_at is None or now - row.recorded_at < MEMORY:
                skipped.append(str(error))
    for job in sorted(jobs, key=lambda job: job.at):
        if (old := routes.get(job.table)) and now - job.at < MEMORY:
            known = old.refusals.get(job.model)
            if all(job.at > time for time in (old.forgotten_at, known and known.at) if time):
                refusal = Refusal(cause=job.cause, at=job.at)
                routes[job.table] = old.refused(job.model, refusal, pricing)
    return routes, skipped


def _open(cloud: Cloud, table: StateTable[E], row: Row, now: datetime) -> E:
    name = table.table(cloud)
    event = table.open(name, row.format_version, row.body)
    if str(event.table) != row.key or row.recorded_at is None:
        raise StewardError(f"{name} holds a row whose key or time does not fit it.")
    # Such a row would outlast every refresh.
    dated = event.decided_at if isinstance(event, Route) else event.at
    if max(row.recorded_at, dated) > now + _CLOCK_SKEW:
        raise StewardError(f"{name} holds a row for {event.table} that is dated in the future.")
    return event
