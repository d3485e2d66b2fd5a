"""All that a verdict rests on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse._usage import Miss, Reading, Writing
from bq_steward.warehouse.edges import Edge


@dataclass(frozen=True, slots=True)
class Subject:
    """A table, a view or a shard family."""

    name: TableName
    #: TABLE, VIEW, MATERIALIZED_VIEW, EXTERNAL or SNAPSHOT.
    kind: str
    #: The table itself, or the shards, oldest first.
    members: tuple[TableName, ...]
    created: datetime
    #: One of view-sync's views, which gets no verdict.
    managed: bool = False
    #: Of a family, those of its newest shard.
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def is_view(self) -> bool:
        return self.kind in ("VIEW", "MATERIALIZED_VIEW")


@dataclass(frozen=True)
class Doubt:
    #: The weakest verdict that a table can get.
    verdict: Literal["unknown", "likely_unused"]
    #: A clause that says what is missing.
    cause: str

    @property
    def note(self) -> str:
        return f"Tables without a reader are {self.verdict}, not unused: {self.cause}."


@dataclass(frozen=True)
class Evidence:
    now: datetime
    lookback_days: int
    subjects: Mapping[TableName, Subject]
    edges: Sequence[Edge]
    readings: Mapping[TableName, Sequence[Reading]]
    writings: Mapping[TableName, Sequence[Writing]]
    #: Each project in scope, with what keeps its tables from being `unused`, if anything does.
    scope: Mapping[str, Doubt | None]
    #: The projects whose jobs we see.
    watched: Collection[str] = ()
    roots: Collection[TableName] = ()
    #: Why each kept table is kept.
    kept: Mapping[TableName, str] = field(default_factory=dict)
    #: Datasets of those projects whose tables we do not know, and where they are.
    closed: Mapping[DatasetName, str] = field(default_factory=dict)
    #: The datasets of view-sync, wherever they are.
    synced: Collection[DatasetName] = ()
    #: Views whose definitions could not be read.
    opaque: Collection[TableName] = ()
    #: The jobs that failed for want of a table or family.
    misses: Mapping[TableName, Sequence[Miss]] = field(default_factory=dict)

    @property
    def since(self) -> datetime:
        return self.now - timedelta(days=self.lookback_days)
