"""The candidates and the tables that were decided on, by stage and owner."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from bq_steward.report.contents import Contents
from bq_steward.runtime.names import TableName

UNDECIDED = "no notice"
#: Where the notices could not be read.
_UNSEEN = "not seen"
_OPEN = ("due", "noticed")
#: In the page's order.
MEANINGS = {
    "due": "Nobody objected in time",
    "noticed": "The owner may still object",
    UNDECIDED: "The owner has not been told",
    _UNSEEN: "The notices could not be read",
    "missed": "Retired, and a BigQuery job has failed for want of it",
    "rebuilt": "Retired, and then made again",
    "retired": "Dropped, and can be restored",
    "gone": "Dropped for good",
    "restored": "Retired, and brought back",
    "objected": "Kept, or in use again",
}


@dataclass(frozen=True)
class Standing:
    table: TableName
    stage: str
    owner: str
    monthly_cost: float | None
    due: date | None = None


@dataclass(frozen=True)
class Group:
    """One owner's tables at one stage."""

    stage: str
    owner: str
    tables: list[TableName]
    monthly_cost: float | None
    #: When the first of their notices ends.
    due: date | None


def candidates(contents: Contents) -> list[Standing]:
    """In the scan's order, at today's cost."""
    under_notice = {each.table: each for each in contents.stages or () if each.stage in _OPEN}
    otherwise = _UNSEEN if contents.stages is None else UNDECIDED
    return [
        Standing(
            finding.table,
            notice.stage if (notice := under_notice.get(finding.table)) else otherwise,
            finding.owner or "nobody",
            finding.monthly_cost,
            notice.due if notice else None,
        )
        for finding in (contents.scan.candidates if contents.scan else ())
    ]


def others(contents: Contents) -> list[Standing]:
    """What has a stage, and is no candidate under notice. Only what is away has a cost here."""
    listed = {each.table for each in candidates(contents) if each.stage in _OPEN}
    return [
        Standing(
            each.table,
            each.stage,
            each.owner or "nobody",
            each.monthly_cost if each.stage in ("retired", "missed", "gone") else None,
        )
        for each in contents.stages or ()
        if each.table not in listed
    ]


def grouped(tables: Iterable[Standing]) -> list[Group]:
    """By stage, and within one the dearest first."""
    members = defaultdict(list)
    for each in tables:
        members[each.stage, each.owner].append(each)
    groups = [
        Group(stage, owner, [each.table for each in own], cost_of(own), first_due(own))
        for (stage, owner), own in members.items()
    ]
    order = list(MEANINGS)
    return sorted(groups, key=lambda g: (order.index(g.stage), -(g.monthly_cost or 0), g.owner))


def cost_of(tables: Sequence[Standing]) -> float | None:
    costs = [each.monthly_cost for each in tables if each.monthly_cost is not None]
    return sum(costs) if costs else None


def first_due(tables: Sequence[Standing]) -> date | None:
    return min((each.due for each in tables if each.due), default=None)
