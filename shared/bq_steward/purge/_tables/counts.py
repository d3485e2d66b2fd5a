"""Counting matches, hundreds of shards to a job.

The shards are named one by one. A wildcard would fail on any view, type clash or customer-managed
key under its prefix, and would read a missing column as NULL.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.purge._model.matching import (
    TRUE,
    Misfit,
    Rows,
    comparable,
    id_values,
    matches,
    relevant,
    rows_of,
)
from bq_steward.purge._model.records import Selection
from bq_steward.purge._tables.jobs import TooComplex, check_statement, hidden_rows, run_on_rows
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, PassingFault
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.runtime.wording import counted, first
from bq_steward.warehouse.columns import Schema

# A query may name 1,000 tables, but planning one that large can run out of resources.
SHARDS_PER_JOB = 250
_BITS = 60
_NAMED_IN_AN_ERROR = 5


@dataclass(frozen=True)
class Batch:
    """Tables that are alike in all that the selection reads."""

    tables: Sequence[TableName]
    #: Those of the first table.
    first: Rows

    @property
    def rows(self) -> Rows:
        if len(self.tables) == 1:
            return self.first
        columns = [identifier(column.name) for column in self.first.schema.columns]
        union = render(
            __package__,
            "union",
            tables=self.tables,
            columns=columns,
            partitions=self.first.partitions,
        )
        return replace(self.first, source=union, partitions=TRUE)

    def part(self, start: int, stop: int) -> "Batch":
        source = Sql(self.tables[start].sql)
        return Batch(self.tables[start:stop], replace(self.first, source=source))


@dataclass(frozen=True, slots=True)
class Count:
    total: int
    matching: int
    #: Further rows that `ignore_case` would match, if they were asked for.
    near_misses: int = 0


@dataclass
class Tally:
    """Each table is in `counts` or in `problems`."""

    counts: dict[TableName, Count] = field(default_factory=dict)
    problems: dict[TableName, str] = field(default_factory=dict)
    jobs: list[bigquery.QueryJob] = field(default_factory=list)

    def add(self, other: "Tally") -> "Tally":
        self.counts |= other.counts
        self.problems |= other.problems
        self.jobs += other.jobs
        return self


def group(
    selection: Selection, schemas: Mapping[TableName, Schema]
) -> tuple[list[Batch], dict[TableName, str]]:
    """One batch for each kind of table, and why the selection does not fit the other tables."""
    known: dict[tuple[int, int], int] = {}  # by identity: hashing a wide schema each time is slow
    alike: dict[object, int] = {}
    batches: dict[tuple[int, Sql], tuple[list[TableName], Rows]] = {}
    misfits = {}
    for table, schema in schemas.items():
        try:
            rows = rows_of(selection, table, schema)
            if (identity := (id(schema), id(rows.part))) not in known:
                matches(selection, rows)
                sought = rows.part and (rows.part.columns, rows.may_lack_columns)
                narrow = relevant(selection, schema, rows.part)
                known[identity] = alike.setdefault((narrow, sought), len(alike))
        except Misfit as error:
            misfits[table] = str(error)
            continue
        if (kind := (known[identity], rows.partitions)) not in batches:
            batches[kind] = [], replace(rows, schema=relevant(selection, schema, rows.part))
        batches[kind][0].append(table)
    return [Batch(*each) for each in batches.values()], misfits


def count(
    cloud: Cloud,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    *,
    job_stem: str | None = None,
    capped: bool = False,
    near_misses: bool = False,
) -> Tally:
    """Without `job_stem` every job is new. With it, a repeated call attaches to the same jobs."""
    can_miss = near_misses and selection.id_columns and not selection.ignore_case
    loosened = selection.model_copy(update={"ignore_case": True})

    def run(batch: Batch) -> Tally:
        rows = batch.rows
        single = len(batch.tables) == 1
        tests = {"test": matches(selection, rows), "loose": can_miss and matches(loosened, rows)}
        sql = render(__package__, "count", rows=rows, single=single, **tests)
        job_id = job_stem and f"{job_stem}_{hashlib.sha256(sql.encode()).hexdigest()[:16]}"
        try:
            job = run_on_rows(cloud, sql, step="purge-count", job_id=job_id, capped=capped)
        except Misfit as error:
            return Tally(problems=dict.fromkeys(batch.tables, str(error)))
        except TooComplex:
            if single:
                raise
            half = len(batch.tables) // 2
            return run(batch.part(0, half)).add(run(batch.part(half, len(batch.tables))))
        except NotFound as error:
            raise PassingFault("A table vanished while it was counted. Try again.") from error
        return _read(cloud, batch, job)

    kinds, misfits = group(selection, schemas)
    tally = Tally(problems=misfits)
    for part in each(cloud, "Counting", run, list(_split(selection, kinds))):
        tally.add(part)
    return tally


def matched_positions(
    cloud: Cloud, selection: Selection, schemas: Mapping[TableName, Schema], number: int
) -> set[int]:
    """The file rows of list `number` whose identifier matches a row. They come as a bitmap."""

    def run(batch: Batch) -> list[bigquery.Row]:
        values = id_values(selection, number, batch.rows)
        parts = {"ids": selection.id_table, "number": number, "values": values, "bits": _BITS}
        sql = render(__package__, "matched_ids", id=listed, **parts)
        job = run_on_rows(cloud, sql, step="purge-count", capped=True)
        return list(job.result(job_retry=None, **cloud.limits))

    listed = comparable("id", selection.ignore_case)
    batches = list(_split(selection, group(selection, schemas)[0]))
    words: dict[int, int] = defaultdict(int)
    for rows in each(cloud, "Looking for unmatched ids", run, batches):
        for row in rows:
            words[row["word"]] |= row["bits"]
    return {
        word * _BITS + bit
        for word, bits in words.items()
        for bit in range(_BITS)
        if bits >> bit & 1
    }


def find_misfits(
    cloud: Cloud, selection: Selection, schemas: Mapping[TableName, Schema]
) -> dict[TableName, str]:
    """Try the condition on one table of each kind."""

    def check(kind: Batch) -> dict[TableName, str]:
        sql = render(__package__, "check_condition", where=where, rows=kind.first)
        try:
            job = check_statement(cloud, sql, step="purge-check")
        except Misfit as error:
            return dict.fromkeys(kind.tables, str(error))
        # BigQuery's own word, should our parser have read the condition differently.
        if len(job.referenced_tables) > 1:
            raise InputError("--where reads another table, and may read only the row itself.")
        return {}

    kinds, misfits = group(selection, schemas)
    where = Sql(selection.where or "")
    for found in each(cloud, "Checking the condition", check, kinds if where else []):
        misfits |= found
    return misfits


def name_problems(problems: Mapping[TableName, str]) -> str:
    """The tables of each cause, with a run of shards as its two ends."""
    by_cause: dict[str, list[TableName]] = {}
    for table, cause in sorted(problems.items()):
        by_cause.setdefault(cause, []).append(table)
    lines = []
    for cause, tables in by_cause.items():
        names = ", ".join(map(str, tables))
        if len(tables) > _NAMED_IN_AN_ERROR:
            names = f"{counted(len(tables), 'shard')} from {tables[0]} to {tables[-1]}"
        lines.append(f"{names}: {cause}")
    return "\n".join(first(lines, _NAMED_IN_AN_ERROR, "cause"))


def _split(selection: Selection, kinds: Sequence[Batch]) -> Iterator[Batch]:
    # A union cannot pass a pseudocolumn on under its own name.
    size = 1 if "_partition" in (selection.where or "").lower() else SHARDS_PER_JOB
    for kind in kinds:
        for start in range(0, len(kind.tables), size):
            yield kind.part(start, start + size)


def _read(cloud: Cloud, batch: Batch, job: bigquery.QueryJob) -> Tally:
    problems = hidden_rows(cloud, job, batch.tables)
    found = {
        row[0]: Count(row[1], row[2], row.get("near", row[2]) - row[2])
        for row in job.result(job_retry=None, **cloud.limits)
    }
    counts = {
        table: found.get(number, Count(0, 0))
        for number, table in enumerate(batch.tables)
        if table not in problems
    }
    return Tally(counts, problems, [job])
