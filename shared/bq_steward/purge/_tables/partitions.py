"""The partitions that hold matching rows, as a filter of constants: BigQuery prunes by those."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Any

from google.cloud import bigquery

from bq_steward.purge._model.matching import (
    FALSE,
    TRUE,
    by_ingestion_time,
    matches,
    partition_column,
    rows_of,
    sought,
)
from bq_steward.purge._model.records import Selection
from bq_steward.purge._tables.jobs import run_on_rows
from bq_steward.purge._tables.shards import schema_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, render
from bq_steward.warehouse.columns import Schema
from bq_steward.warehouse.shards import as_shard

# A statement repeats the filter, and has 1 MB. Past this many runs, the nearest are joined.
_MOST_RUNS = 100
#: From a partition's start into the next one, and what then leads back to that one's start.
_STEPS: dict[str, tuple[timedelta, dict[str, Any]]] = {
    "HOUR": (timedelta(hours=1), {}),
    "DAY": (timedelta(days=1), {}),
    "MONTH": (timedelta(days=31), {"day": 1}),
    "YEAR": (timedelta(days=366), {"day": 1}),
}


@dataclass(frozen=True)
class Spread:
    partitions: int
    #: True of every matching row.
    test: Sql
    #: What finding them was billed.
    billed: int


@dataclass(frozen=True)
class _Scale:
    """How a table's rows are partitioned."""

    #: The start of a row's partition, or NULL if it has none of its own.
    start: str
    #: True of the rows that have none.
    rest: str
    #: The start of the next partition, if there can be one.
    after: Callable[[Any], Any]
    literal: Callable[[Any], str]


def can_narrow(selection: Selection, name: TableName, schema: Schema) -> bool:
    """A shard is one day already, and the bounds of an id column would put ids into SQL text."""
    columns = [each.column.lower() for each in sought(selection, selection.part_of(name))]
    by = schema.partitioned_by
    return by is not None and by.lower() not in columns and not as_shard(name)


def find_spread(
    cloud: Cloud,
    selection: Selection,
    name: TableName,
    source: bigquery.Table,
    *,
    job_id: str | None = None,
    capped: bool = False,
) -> Spread:
    """Of `source`, which is the partitioned table `name` or a backup of it."""
    schema = schema_of(source)
    table = TableName(source.project, source.dataset_id, source.table_id)
    test = matches(selection, replace(rows_of(selection, name, schema), source=Sql(table.sql)))
    scale = _scale(source, schema)
    sql = render(__package__, "partitions", table=table, start=Sql(scale.start), test=test)
    job = run_on_rows(cloud, sql, step="purge-count", job_id=job_id, capped=capped)
    starts = {row[0] for row in job.result(job_retry=None, **cloud.limits)}
    column = partition_column(schema)
    tests = [scale.rest] * (None in starts) + [
        f"{column} >= {scale.literal(start)}"
        + ("" if end is None else f" AND {column} < {scale.literal(end)}")
        for start, end in runs(starts - {None}, scale.after)
    ]
    narrow = Sql(f"({' OR '.join(tests)})") if tests else FALSE
    billed = job.total_bytes_billed or job.total_bytes_processed or 0
    return Spread(len(starts), narrow if can_narrow(selection, name, schema) else TRUE, billed)


def runs(starts: Iterable[Any], after: Callable[[Any], Any]) -> Sequence[tuple[Any, Any]]:
    """The start and the end of each run of neighbouring partitions."""
    ordered = sorted(starts)
    ends = enumerate(map(after, ordered[:-1]), 1)
    gaps = {n: ordered[n] - end for n, end in ends if end is not None}
    widest = sorted(filter(gaps.get, gaps), key=gaps.__getitem__, reverse=True)[: _MOST_RUNS - 1]
    cuts = [0, *sorted(widest), len(ordered)]
    return [(ordered[a], after(ordered[b - 1])) for a, b in pairwise(cuts) if a < b]


def _scale(table: bigquery.Table, schema: Schema) -> _Scale:
    column = partition_column(schema)
    if by_range := table.range_partitioning:
        start, end, interval = by_range.range_.start, by_range.range_.end, by_range.range_.interval
        rest = f"{column} IS NULL OR {column} < {start} OR {column} >= {end}"
        first = f"IF({rest}, NULL, {column} - MOD({column} - ({start}), {interval}))"
        return _Scale(first, rest, lambda at: min(at + interval, end), str)
    path = None if by_ingestion_time(schema) else schema.find([schema.partitioned_by or ""])
    kind, unit = path[-1].type if path else "TIMESTAMP", table.time_partitioning.type_ or "DAY"
    # Partitions are in UTC, whatever the project's default time zone.
    civil = f"DATETIME({column}, 'UTC')" if kind == "TIMESTAMP" else f"CAST({column} AS DATETIME)"
    step, back = _STEPS[unit]

    def after(at: datetime) -> datetime | None:
        return (at + step).replace(**back) if date.max - at.date() > step else None

    def literal(at: datetime) -> str:
        return f"{kind} '{at.date() if kind == 'DATE' else at}{'+00' * (kind == 'TIMESTAMP')}'"

    return _Scale(f"DATETIME_TRUNC({civil}, {unit})", f"{column} IS NULL", after, literal)
