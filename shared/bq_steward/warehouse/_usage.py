"""Reads and writes of tables, as values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from bq_steward.runtime.names import DatasetName, TableName

Ignored = Literal["own_job", "own_output", "dbt_test", "principal"]

_HOW = {
    "query": "queried",
    "copy": "copied",
    "extract": "exported",
    "storage_api": "read through the Storage Read API",
    "tabledata_list": "read with tabledata.list",
}


@dataclass(frozen=True, slots=True)
class Reading:
    """The reads of `table` by jobs that wrote `destination`, or by readers that wrote no table.

    Either may be one shard that stands for its family, and `table` may be a wildcard.
    """

    table: TableName
    destination: TableName | None
    ignored: Ignored | None
    total: int
    #: How many of them fall in the window.
    recent: int
    last: datetime
    #: Who made the last one, and how: query, copy, extract, refresh, tabledata_list or storage_api.
    principal: str | None
    how: str
    #: Whether a query in the window may have come through a view that we cannot name.
    untraced: bool

    def after(self, earlier: "Reading") -> "Reading":
        total, recent = self.total + earlier.total, self.recent + earlier.recent
        return replace(self, total=total, recent=recent, untraced=self.untraced or earlier.untraced)


@dataclass(frozen=True, slots=True)
class Writing:
    """The jobs that wrote `table`, or the family of that shard."""

    table: TableName
    first: datetime
    last: datetime
    principal: str | None
    #: The last job, as PROJECT:JOB_ID, and the dbt model or Airflow task that it says it is.
    job: str
    pipeline: str | None
    #: Over the last 30 days: bytes billed on demand, and slot time in reservations of `edition`.
    bytes_billed: int
    slot_ms: int
    edition: str | None
    #: Whether it was written once, by a SELECT whose results were then fetched.
    is_result: bool
    #: Why these jobs' reads are ignored, if they are.
    ignored: Ignored | None = None

    def after(self, earlier: "Writing") -> "Writing":
        return replace(
            self,
            first=min(self.first, earlier.first),
            bytes_billed=self.bytes_billed + earlier.bytes_billed,
            slot_ms=self.slot_ms + earlier.slot_ms,
            edition=max(self.edition or "", earlier.edition or "") or None,
            is_result=False,
        )


@dataclass(frozen=True, slots=True)
class Miss:
    """The jobs of one principal that failed because `table` was not there."""

    table: TableName
    #: What they would have written, where their record says so.
    destination: TableName | None
    ignored: Ignored | None
    total: int
    last: datetime
    principal: str | None
    #: Of the last one, as in `Writing`.
    job: str
    pipeline: str | None


@dataclass(frozen=True)
class Activity:
    readings: Sequence[Reading] = ()
    writings: Sequence[Writing] = ()
    misses: Sequence[Miss] = ()


@dataclass(frozen=True)
class Question:
    #: Whose tables to report on. Temporary tables are reported wherever they are.
    projects: Collection[str]
    #: The window begins at `since`; older activity, back to `horizon`, is dated but not `recent`.
    since: datetime
    horizon: datetime
    #: The views to look for in the text of queries, where no audit entry lists them.
    views: Collection[TableName] = ()
    ignore_principals: Collection[str] = ()
    #: Whether each principal gets a Reading and a Writing of its own, or only a Writing.
    by_principal: bool = False
    by_writer: bool = False
    #: The moment of asking, for a question that must stay the same when it is asked again.
    now: datetime | None = None
    #: If given, a name that only a query's text has counts only in one of these.
    datasets: Collection[DatasetName] | None = None


def reader_name(principal: str | None) -> str:
    return principal or "a reader whose name is withheld"


def read_by(reading: Reading) -> str:
    """`queried by analyst@example.com on 2026-03-01`"""
    who = reader_name(reading.principal)
    return f"{_HOW.get(reading.how, 'read')} by {who} on {reading.last:%Y-%m-%d}"
