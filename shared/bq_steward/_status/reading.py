"""Reading the jobs' state in one query, whichever of its tables are missing or refused."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._outlooks import Look
from bq_steward.runtime.checks import require_permissions
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError, cause_of
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.runtime.state import StateTable, Stored
from bq_steward.runtime.templates import render

_ROWS_PER_PAGE = 20_000


@dataclass(frozen=True)
class Reading:
    #: Each table's events with the time of their rows, oldest first.
    rows: dict[StateTable[Any], list[tuple[Any, datetime]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    #: Why this account may not read a table, and why nobody can.
    refused: dict[StateTable[Any], str] = field(default_factory=dict)
    broken: dict[StateTable[Any], str] = field(default_factory=dict)

    @property
    def stored(self) -> Stored:
        return Stored({table: [event for event, _ in rows] for table, rows in self.rows.items()})

    @property
    def unread(self) -> dict[StateTable[Any], str]:
        return self.refused | self.broken


def read_looks(cloud: Cloud, looks: Sequence[Look]) -> Reading:
    found = Reading()
    # One such table would fail the query for all, and asking beforehand is no job.
    usable = each(cloud, "Reading the state", lambda it: _is_usable(cloud, it.table, found), looks)
    looks = [look for look, is_usable in zip(looks, usable, strict=True) if is_usable]
    if not looks:
        return found
    sources = [(look.table.table(cloud), look.table.first_wins, look) for look in looks]
    sql = render(__package__, "looks", looks=sources)
    try:
        rows = query(cloud, sql, step="status", page_size=_ROWS_PER_PAGE)
    except Forbidden as error:
        return Reading(
            refused={look.table: cause_of(error) for look in looks} | found.refused,
            broken=found.broken,
        )
    for row in rows:
        version, body, part, recorded_at = row[:]
        table = looks[part].table
        try:
            found.rows[table].append((table.open(sources[part][0], version, body), recorded_at))
        except StewardError as error:
            found.broken[table] = str(error)
    return found


def _is_usable(cloud: Cloud, table: StateTable[Any], found: Reading) -> bool:
    name = table.table(cloud)
    try:
        location = cloud.bigquery.get_table(str(name), **cloud.limits).location
        require_permissions(cloud, name, ["bigquery.tables.getData"])
    except NotFound:
        return False
    except (Forbidden, StewardError):
        found.refused[table] = f"This account may not read {name.parent}."
        return False
    if not cloud.config.covers(location):
        found.broken[table] = (
            f"{name.parent} is in {location}, not {cloud.config.location}. "
            "Give each location a `state_prefix` of its own."
        )
    return table not in found.broken
