"""The figures of a plan: its rows, the identifiers that match nothing, and its cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from google.cloud import bigquery

from bq_steward.purge._model.matching import TRUE, rows_of
from bq_steward.purge._model.records import IdList, PlannedShard, Selection
from bq_steward.purge._plan.obstacles import find_obstacles
from bq_steward.purge._tables.backups import store_ids
from bq_steward.purge._tables.counts import (
    SHARDS_PER_JOB,
    Tally,
    count,
    matched_positions,
    name_problems,
)
from bq_steward.purge._tables.jobs import MAX_PARTITIONS, check_statement
from bq_steward.purge._tables.partitions import Spread, can_narrow, find_spread
from bq_steward.purge._tables.shards import schema_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.templates import Sql
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.columns import Schema

_UNMATCHED_ROWS_SHOWN = 20
# A delete bills the whole shard for rewriting it, and its guard reads the shard and the snapshot.
_TIMES_BILLED = 3
_LEAST_BILLED = 10 * 2**20


@dataclass(frozen=True)
class Measures:
    ids_created: datetime | None
    id_lists: tuple[IdList, ...]
    shards: tuple[PlannedShard, ...]
    total_rows: int
    estimated_bytes: int
    #: The tables that cannot be erased, and why. The figures leave them out.
    skipped: Mapping[TableName, str] = field(default_factory=dict)
    near_misses: int = 0


def measure(
    cloud: Cloud,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    lists: Sequence[Mapping[str, int]],
    *,
    skip: bool = False,
) -> Measures:
    """Store the identifiers, and count. Unless `skip`, a table that cannot be erased stops it."""
    ids_created = store_ids(cloud, selection.id_table, lists) if selection.id_table else None
    return count_plan(cloud, selection, schemas, ids_created, lists, skip=skip)


def count_plan(
    cloud: Cloud,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    ids_created: datetime | None,
    lists: Sequence[Mapping[str, int]] = (),
    *,
    skip: bool,
) -> Measures:
    """A batch also skips the tables that cannot be counted: they must not hold up all others."""
    tally = count(cloud, selection, schemas, capped=True, near_misses=True)
    if tally.problems and not selection.batch:
        raise StewardError(f"Not every row could be counted.\n{name_problems(tally.problems)}")
    matching = {name: schemas[name] for name in sorted(tally.counts) if tally.counts[name].matching}
    read = each(cloud, "Reading the tables", lambda name: find_table(cloud, name), list(matching))
    tables = {name: table for name, table in zip(matching, read, strict=True) if table}
    spreads = _spreads(cloud, selection, tables, tally)
    skipped = tally.problems | find_obstacles(cloud, selection, schemas, tables, spreads)
    counts = {name: found for name, found in sorted(tally.counts.items()) if name not in skipped}
    if skipped and not (skip and counts):
        advice = "\nAdd --skip-incompatible to leave those as they are." if counts else ""
        raise InputError(f"Not every table can be erased.\n{name_problems(skipped)}{advice}")
    erasable = {name: table for name, table in tables.items() if name not in skipped}
    return Measures(
        ids_created=ids_created,
        id_lists=_id_lists(cloud, selection, matching, lists, tally),
        shards=tuple(
            PlannedShard(table=table, rows=found.matching, total_rows=found.total)
            for table, found in counts.items()
            if found.matching
        ),
        total_rows=sum(found.total for found in counts.values()),
        estimated_bytes=_estimated_bytes(cloud, selection, schemas, erasable, spreads, tally),
        skipped=skipped,
        near_misses=sum(found.near_misses for found in counts.values()),
    )


def _spreads(
    cloud: Cloud, selection: Selection, tables: Mapping[TableName, bigquery.Table], tally: Tally
) -> dict[TableName, Spread]:
    """Of the tables that will be erased in part, and of those that may pass the limit."""
    asked = [
        name
        for name, table in tables.items()
        if (table.time_partitioning or table.range_partitioning)
        and (
            tally.counts[name].matching > MAX_PARTITIONS
            or can_narrow(selection, name, schema_of(table))
        )
    ]

    def find(name: TableName) -> Spread:
        return find_spread(cloud, selection, name, tables[name], capped=True)

    return dict(zip(asked, each(cloud, "Finding the partitions", find, asked), strict=True))


def _id_lists(
    cloud: Cloud,
    selection: Selection,
    matching: Mapping[TableName, Schema],
    lists: Sequence[Mapping[str, int]],
    tally: Tally,
) -> tuple[IdList, ...]:
    summaries = []
    for number, (column, ids) in enumerate(zip(selection.id_columns, lists, strict=True)):
        matched: set[int] = set()
        if len(matching) > SHARDS_PER_JOB:  # if one shard has them all, no other need be read
            fullest = max(matching, key=lambda name: tally.counts[name].matching)
            if tally.counts[fullest].matching >= len(ids):
                matched = matched_positions(cloud, selection, {fullest: matching[fullest]}, number)
        if len(matched) < len(ids):
            matched = matched_positions(cloud, selection, matching, number)
        unmatched = (row for row in ids.values() if row not in matched)
        summaries.append(
            IdList(
                column=column,
                given=len(ids),
                unmatched=len(ids) - len(matched),
                unmatched_rows=tuple(islice(unmatched, _UNMATCHED_ROWS_SHOWN)),
            )
        )
    return tuple(summaries)


def _estimated_bytes(
    cloud: Cloud,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    tables: Mapping[TableName, bigquery.Table],
    spreads: Mapping[TableName, Spread],
    tally: Tally,
) -> int:
    """The deletes, and recounts that together cost at most twice what the plan's count did."""

    def size_of(name: TableName) -> int:
        if schemas[name].partitioned_by:
            rows = rows_of(selection, name, schemas[name])
            partitions = rows.within(spreads[name].test if name in spreads else TRUE).partitions
            sql = Sql(f"SELECT * FROM {name.sql} WHERE {partitions}")
            return int(check_statement(cloud, sql, step="purge-check").total_bytes_processed or 0)
        return int(tables[name].num_bytes or 0)

    sizes = each(cloud, "Estimating the cost", size_of, list(tables))
    # Row-level security hides a job's bytes, and a reservation may leave `billed` at zero.
    counted = sum(job.total_bytes_billed or job.total_bytes_processed or 0 for job in tally.jobs)
    looks = 2 * counted + sum(spread.billed for spread in spreads.values())
    return sum(_TIMES_BILLED * max(size, _LEAST_BILLED) for size in sizes) + looks
