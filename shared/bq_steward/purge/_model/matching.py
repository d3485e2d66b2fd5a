"""The SQL that tells a matching row from the others. Counts, deletes and restores all use it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from bq_steward.purge._model.records import Selection
from bq_steward.runtime.errors import StewardError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, identifier
from bq_steward.warehouse.columns import Column, Schema
from bq_steward.warehouse.shards import as_shard

INGESTION_TIME = "_PARTITIONTIME"
TRUE = Sql("TRUE")

ID_TYPES = ("STRING", "INT64", "NUMERIC", "BIGNUMERIC")
_TIME_TYPES = ("DATE", "DATETIME", "TIMESTAMP")


class Misfit(StewardError):
    """The condition cannot be evaluated on a table."""


@dataclass(frozen=True)
class Rows:
    """Rows to test: a table or a subquery, its columns, and the filter on its partitions."""

    source: Sql
    schema: Schema
    partitions: Sql


def rows_of(selection: Selection, table: TableName, schema: Schema) -> Rows:
    return Rows(Sql(table.sql), schema, _partition_filter(selection, table, schema))


def by_ingestion_time(schema: Schema) -> bool:
    return (schema.partitioned_by or "").upper().startswith("_PARTITION")


def every_partition(schema: Schema) -> Sql:
    """True of every row, in a form that a table which requires a partition filter accepts."""
    if not schema.partitioned_by:
        return TRUE
    column = _partition_column(schema)
    return Sql(f"({column} IS NULL OR {column} IS NOT NULL)")


def relevant(selection: Selection, schema: Schema) -> Schema:
    """`schema` without the columns that the selection cannot be about."""
    where = (selection.where or "").lower()
    named = {column.partition(".")[0].lower() for column in selection.id_columns}
    named.add((schema.partitioned_by or "").lower())
    kept = (c for c in schema.columns if c.name.lower() in named or c.name.lower() in where)
    return replace(schema, columns=tuple(kept))


def matches(selection: Selection, rows: Rows) -> Sql:
    """The whole test of a row: its dates, its identifiers and the `--where` condition."""
    return _test(selection, rows, range(len(selection.id_columns)))


def matches_what_it_can(selection: Selection, rows: Rows) -> Sql:
    """`matches`, for rows saved before an id column was added: they hold no identifier in it."""
    lists = [n for n, name in enumerate(selection.id_columns) if rows.schema.find(name.split("."))]
    return _test(selection, rows, lists) if lists or not selection.id_columns else Sql("FALSE")


def row_content(row: str, *, timed: bool) -> Sql:
    """A row as text, since arrays, JSON and geographies cannot be compared or grouped as they are.

    `timed` adds the ingestion time, which is no column.
    """
    text = f"TO_JSON_STRING({row})"
    return Sql(f"CONCAT(IFNULL(CAST({INGESTION_TIME} AS STRING), ''), {text})" if timed else text)


def id_values(selection: Selection, number: int, rows: Rows) -> Sql:
    """A query for what the id column `number` holds in the rows that `--where` lets through."""
    path = id_path(selection.id_columns[number], rows.schema)
    source, value = _flattened(path, rows, _all_of(rows.partitions, _where(selection)))
    return Sql(f"SELECT {compared(selection, value)} FROM {source}")


def compared(selection: Selection, text: str) -> Sql:
    """An identifier, or a column's text, in the form in which the two must be equal."""
    return Sql(f"TRIM(NORMALIZE_AND_CASEFOLD({text}, NFKC))" if selection.ignore_case else text)


def id_path(column: str, schema: Schema) -> tuple[Column, ...]:
    path = schema.find(column.split("."))
    if path is None:
        advice = suggestion(column, (".".join(names) for names, _ in schema.walk()))
        raise Misfit(f'It has no column "{column}".{advice}')
    if path[-1].type not in ID_TYPES:
        raise Misfit(
            f'Its column "{column}" is {path[-1].type}; ids need one of {", ".join(ID_TYPES)}.'
        )
    return path


def _test(selection: Selection, rows: Rows, lists: Iterable[int]) -> Sql:
    listed = [_is_listed(selection, number, rows) for number in lists]
    any_listed = "({})".format("\n  OR ".join(listed)) if len(listed) > 1 else "".join(listed)
    return _all_of(rows.partitions, any_listed, _where(selection))


def _where(selection: Selection) -> str:
    if selection.where is None:
        return TRUE
    # A comment at the end of the condition must not swallow the bracket.
    commented = "--" in selection.where or "#" in selection.where
    return f"({selection.where}\n)" if commented else f"({selection.where})"


def _all_of(*tests: str) -> Sql:
    return Sql("\n  AND ".join(test for test in tests if test and test != TRUE) or TRUE)


def _is_listed(selection: Selection, number: int, rows: Rows) -> str:
    assert selection.id_table
    path = id_path(selection.id_columns[number], rows.schema)
    ids = (
        f"(SELECT {compared(selection, 'id')} FROM {selection.id_table.sql} WHERE list = {number})"
    )
    names = [column.name for column in path]
    first_array = next((at for at, column in enumerate(path) if column.repeated), None)
    if first_array is None:
        return f"{compared(selection, _as_text(identifier(*names), path[-1]))} IN {ids}"
    # BigQuery refuses a subquery that both unnests the row and reads another table. So the arrays
    # that hold an identifier are found first, and a row matches if its array is one of them.
    array = identifier(*names[: first_array + 1])
    source, value = _flattened(path, rows, rows.partitions)
    listed = f"{compared(selection, value)} IN {ids}"
    holders = f"SELECT TO_JSON_STRING(_holder.{array}) FROM {source} WHERE {listed}"
    return f"TO_JSON_STRING({array}) IN ({holders})"


def _flattened(path: Sequence[Column], rows: Rows, test: Sql) -> tuple[str, str]:
    """A FROM clause with a row for each value at `path`, and that value as text."""
    source = f"(SELECT {identifier(path[0].name)} FROM {rows.source} WHERE {test}) AS _holder"
    value = "_holder"
    for depth, column in enumerate(path):
        value = f"{value}.{identifier(column.name)}"
        if column.repeated:
            source += f" CROSS JOIN UNNEST({value}) AS _element{depth}"
            value = f"_element{depth}"
    return source, _as_text(value, path[-1])


def _as_text(value: str, column: Column) -> str:
    return value if column.type == "STRING" else f"CAST({value} AS STRING)"


def _partition_column(schema: Schema) -> Sql:
    if by_ingestion_time(schema):
        return Sql(INGESTION_TIME)
    return identifier(schema.partitioned_by or "")


def _partition_filter(selection: Selection, table: TableName, schema: Schema) -> Sql:
    first, last = selection.first_day, selection.last_day
    if not (first or last) or selection.covers_as_shard(table):
        return every_partition(schema)
    path = schema.find([schema.partitioned_by or ""])
    kind = "TIMESTAMP" if by_ingestion_time(schema) else path and path[-1].type
    if kind not in _TIME_TYPES:
        shard = as_shard(table)
        if shard and selection.spans(shard.day):
            return every_partition(schema)
        raise Misfit(
            "It is neither a shard of those dates nor partitioned by time, so --from and --to "
            "cannot bound it. Put the dates in --where."
        )
    # Literals, since a restore joins the filters of several requests in one statement.
    bounds = ((">=", first), ("<", last and last + timedelta(days=1)))
    time = "" if kind == "DATE" else " 00:00:00"
    column = _partition_column(schema)
    within = _all_of(*(f"{column} {sign} {kind} '{day}{time}'" for sign, day in bounds if day))
    # Rows in the streaming buffer have no ingestion time yet, and will get today's.
    if by_ingestion_time(schema) and (not last or selection.still_arriving):
        return Sql(f"({within} OR {column} IS NULL)")
    return within
