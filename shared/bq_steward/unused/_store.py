"""What the job remembers between runs."""

from datetime import date, datetime, timedelta
from typing import Any, Literal

from bq_steward.ledger._clicks import Click
from bq_steward.ledger._rulings import read_docket
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.state import Event, StateTable
from bq_steward.unused._model.findings import Finding, Summary, Verdict
from bq_steward.unused._model.stages import Happening
from bq_steward.warehouse.edges import Origin

JOB = "unused"


class RememberedEdge(Event):
    """The source fed the target. Both are fully qualified names of Data Lineage."""

    source: str
    target: str
    origin: Origin
    seen: datetime


class FoundLink(Event):
    """A link that a run of lineage-scan found."""

    run_id: str
    source: str
    target: str


class SearchPart(Event):
    """Where a run of lineage-scan stood at the end of one message."""

    run_id: str
    part: int
    pending: list[str]
    settled: list[str]
    gap: str | None
    is_off: bool


class Start(Event):
    """What a run of usage-report asks of the history, so that each message asks the same."""

    run_id: str
    now: datetime
    log_horizon: datetime | None
    views: list[TableName]


class KeepMark(Event):
    """A table that `unused keep` took off the candidates, or with `kept` false put back."""

    table: TableName
    kept: bool = True
    reason: str
    until: date | None = None
    by: str


class StoredVerdict(Event):
    """One table's verdict in one scan."""

    run_id: str
    table: TableName
    verdict: Verdict
    wave: int | None
    monthly_cost: float | None
    finding: Finding


class StoredScan(Event):
    """A scan whose verdicts are all stored."""

    run_id: str
    summary: Summary
    #: The log, job histories and projects whose edges it has remembered.
    sources: tuple[str, ...] = ()


class Reported(Event):
    """A scan that went to Slack. The next report says what is new since."""

    run_id: str


class Retirement(Event):
    """A table that `unused retire` saved before dropping it."""

    table: TableName
    state: Literal["retired", "restoring", "restored"] = "retired"
    retired_at: datetime
    by: str
    #: None for a view or an external table, whose definition is all that there is to keep.
    snapshot: TableName | None
    expires: datetime
    #: The table's REST resource and its IAM bindings.
    resource: dict[str, Any]
    bindings: list[dict[str, Any]]
    #: The datasets that had authorized this view.
    authorized_on: list[DatasetName]
    #: While restoring: whether a view is created with a label that tells it from anybody else's,
    #: and once the table is known to be ours, when it was created.
    labelled: bool = False
    recreated_at: datetime | None = None


EDGES = StateTable(JOB, "edges", RememberedEdge, key=lambda e: f"{e.source} {e.target}")
LINKS = StateTable(
    JOB, "links", FoundLink, key=lambda e: f"{e.source} {e.target}", scope=lambda e: e.run_id
)
SEARCHES = StateTable(JOB, "searches", SearchPart, key=lambda e: e.part, scope=lambda e: e.run_id)
STARTS = StateTable(JOB, "starts", Start, key=lambda e: e.run_id, first_wins=True)
KEEPS = StateTable(JOB, "keeps", KeepMark, key=lambda e: e.table)
STAGES = StateTable(
    JOB, "stages", Happening, key=lambda e: f"{e.at.isoformat()} {e.kind}", scope=lambda e: e.table
)
VERDICTS = StateTable(
    JOB, "verdicts", StoredVerdict, key=lambda e: e.table, scope=lambda e: e.run_id
)
SCANS = StateTable(JOB, "scans", StoredScan, key=lambda e: e.run_id)
#: Only an earlier release wrote it, and always after the same fact in `posts`.
REPORTS = StateTable(JOB, "reports", Reported, key=lambda e: e.run_id, first_wins=True)
#: It lives with the snapshots, where no function can write.
RETIREMENTS = StateTable(
    "retired", "retirements", Retirement, key=lambda e: e.table, scope=lambda e: e.table.parent
)


def read_marks(cloud: Cloud) -> list[KeepMark]:
    """A click on Keep protects its table from the moment it is stored, ruled on or not."""
    docket = read_docket(cloud, JOB)  # first, since a click's mark is written before its ruling
    waiting = [
        mark_of(cloud, click, table)
        for click in docket.pending
        if click.choice == "keep" and click.id not in docket.rulings
        if (table := TableName.observed(click.subject))
    ]
    return [*waiting, *KEEPS.read(cloud)]


def mark_of(cloud: Cloud, click: Click, table: TableName) -> KeepMark:
    reason = click.reason or "in Slack, with no reason given."
    return KeepMark(table=table, reason=reason, until=a_year_on(cloud), by=click.by)


def a_year_on(cloud: Cloud) -> date:
    return cloud.today() + timedelta(days=365)
