"""The map: the tables that hold identifiers, and what an erasure does about each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from bq_steward.erasure._model.records import Coverage, Note
from bq_steward.runtime.names import TableName
from bq_steward.warehouse.columns import Column

Status = Literal["covered", "redacted", "exempt", "uncovered", "downstream", "copy"]
CHANGED: tuple[Status, ...] = ("covered", "redacted")


@dataclass(frozen=True, slots=True)
class Holder:
    """A column that holds one kind of identifier."""

    kind: str
    ignore_case: bool
    #: From the top-level column down.
    path: tuple[Column, ...]

    @property
    def name(self) -> str:
        return ".".join(column.name for column in self.path)

    @property
    def signature(self) -> str:
        return f"{self.kind} {self.name.lower()}{' ~' * self.ignore_case}"


@dataclass(frozen=True, slots=True)
class Place:
    """One table or shard."""

    table: TableName
    status: Status
    reason: str = ""
    holders: tuple[Holder, ...] = ()
    #: The columns that a redaction empties besides.
    redact: tuple[str, ...] = ()
    partitioned_by: str | None = None
    #: Whether it has rows of its own that a query can compare.
    searchable: bool = False


@dataclass(frozen=True)
class Area:
    """A line of the map: a table, or the shards of a family that fare alike."""

    table: TableName
    status: Status
    reason: str
    places: Sequence[Place] = ()
    #: The family's other shards, which are left alone.
    others: Sequence[TableName] = ()
    #: How many steps of building lie between it and a source.
    stage: int = 0

    @cached_property
    def holders(self) -> list[Holder]:
        alike = {id(place.holders): place.holders for place in self.places}
        return list({each.signature: each for own in alike.values() for each in own}.values())

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(holder.name for holder in self.holders))

    @property
    def redact(self) -> list[str]:
        return list(dict.fromkeys(name for place in self.places for name in place.redact))


@dataclass(frozen=True)
class Map:
    areas: Sequence[Area]
    #: The directories that were found, which may be views.
    directories: Sequence[Place] = ()
    #: Every table with rows of its own, a family by its name.
    stored: frozenset[TableName] = frozenset()
    #: Names of the configuration that fit no table. A plan could delete what they meant to keep.
    mistakes: Sequence[str] = ()
    #: Evidence of what is built from what that could not be had.
    gaps: Sequence[str] = ()

    def having(self, *statuses: Status) -> list[Area]:
        return [area for area in self.areas if area.status in statuses]

    def places(self, *statuses: Status) -> list[Place]:
        return [place for area in self.having(*statuses) for place in area.places]

    def notes(self, status: Status) -> tuple[Note, ...]:
        return tuple(Note(table=area.table, reason=area.reason) for area in self.having(status))

    def names(self, *statuses: Status) -> set[TableName]:
        """Of those areas, and of their shards."""
        areas = self.having(*statuses)
        return {area.table for area in areas} | {p.table for area in areas for p in area.places}

    def coverage(self, of: str, at: datetime, skipped: Iterable[TableName]) -> Coverage:
        areas = self.having(*CHANGED)
        return Coverage(
            of=of,
            at=at,
            columns={str(a.table): tuple(h.signature for h in a.holders) for a in areas},
            skipped=tuple(sorted({*skipped, *(shard for a in areas for shard in a.others)})),
        )


def whole_project(project: str) -> TableName:
    """A name for a project that could not be listed. No dataset on a map begins with `_`."""
    return TableName(project, "_all", "*")


def is_project(name: TableName) -> bool:
    return name == whole_project(name.project)
