"""The SQL that tells a matching row from the others. Counts, deletes and restores all use it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from bq_steward.purge._model.records import Part, Selection
from bq_steward.runtime.errors import StewardError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, identifier
from bq_steward.warehouse.columns import Column, Schema
from bq_steward.warehouse.shards import as_shard

INGESTION_TIME = "_PARTITIONTIME"
TRUE = Sql("TRUE")
FALSE = Sql("FALSE")
#: The `list` of the id table's row that holds the key of a keyed batch.
KEY_LIST = -1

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
    #: What a batch looks for in them.
    part: Part | None = None

    def within(self, partitions: Sql) -> "Rows":
        return replace(self, partitions=_all_of(self.partitions, partitions))

    def has(self, path: str) -> bool:
        return self.schema.find(path.split(".")) is not None

    @property
    def may_lack_columns(self) -> bool:
        """A batch names the columns that any shard of a family has."""
        return self.part is not None and self.part.target.is_wildcard


@dataclass(frozen=True)
class Sought:
    """A column, and the list of the id table that is looked for in it."""

    column: str
    number: int
    ignore_case: bool


def sought(selection: Selection, part: Part | None) -> list[Sought]:
    if selection.batch is None:
        return [Sought(c, n, selection.ignore_case) for n, c in enumerate(selection.id_columns)]
    assert part
    kinds = {kind.name: (n, kind.ignore_case) for n, kind in enumerate(selection.batch.kinds)}
    return [Sought(column.path, *kinds[column.kind]) for column in part.columns]


def rows_of(selection: Selection, table: TableName, schema: Schema) -> Rows:
    partitions = _partition_filter(selection, table, schema)
    return Rows(Sql(table.sql), schema, partitions, selection.part_of(table))


def by_ingestion_time(schema: Schema) -> bool:
    return (schema.partitioned_by or "").upper().startswith("_PARTITION")


def every_partition(schema: Schema) -> Sql:
    """True of every row, in a form that a table which requires a partition filter accepts."""
    if not schema.partitioned_by:
        return TRUE
    column = partition_column(schema)
    return Sql(f"({column} IS NULL OR {column} IS NOT NULL)")


def relevant(selection: Selection, schema: Schema, part: Part | None = None) -> Schema:
    """`schema` without the columns that the selection cannot be about."""
    where = (selection.where or "").lower()
    named = {each.column.partition(".")[0].lower() for each in sought(selection, part)}
    named.add((schema.partitioned_by or "").lower())
    kept = (c for c in schema.columns if c.name.lower() in named or c.name.lower() in where)
    return replace(schema, columns=tuple(kept))


def matches(selection: Selection, rows: Rows) -> Sql:
    """The whole test of a row: its dates, its identifiers and the `--where` condition."""
    if rows.may_lack_columns:
        return matches_what_it_can(selection, rows)
    return _test(selection, rows, sought(selection, rows.part))


def matches_what_it_can(selection: Selection, rows: Rows) -> Sql:
    """`matches`, for rows saved before an id column was added: they hold no identifier in it."""
    wanted = sought(selection, rows.part)
    present = [each for each in wanted if rows.has(each.column)]
    return _test(selection, rows, present) if present or not wanted else FALSE


def row_content(row: str, *, timed: bool, time: str = INGESTION_TIME) -> Sql:
    """A row as text, since arrays, JSON and geographies cannot be compared or grouped as they are.

    `timed` adds the ingestion time, which is no column.
    """
    text = f"TO_JSON_STRING({row})"
    return Sql(f"CONCAT(IFNULL(CAST({time} AS STRING), ''), {text})" if timed else text)


def id_values(selection: Selection, number: int, rows: Rows) -> Sql:
    """A query for what the id column `number` holds in the rows that `--where` lets through."""
    path = id_path(selection.id_columns[number], rows.schema)
    source, value = _flattened(path, rows, _all_of(rows.partitions, _where(selection)))
    return Sql(f"SELECT {comparable(value, selection.ignore_case)} FROM {source}")


def comparable(text: str, ignore_case: bool) -> Sql:
    """An identifier, or a column's text, in the form in which the two must be equal."""
    return Sql(f"TRIM(NORMALIZE_AND_CASEFOLD({text}, NFKC))" if ignore_case else text)


def keyed(text: str, secret: str) -> Sql:
    """The keyed hash of a `comparable` text. `secret` reads the key from a table."""
    return Sql(f"TO_HEX(SHA256(CONCAT({secret}, {text})))")


def id_path(column: str, schema: Schema) -> tuple[Column, ...]:
    path = schema.find(column.split("."))
    if path is None:
        raise Misfit(no_column(column, schema))
    if path[-1].type not in ID_TYPES:
        raise Misfit(
            f'Its column "{column}" is {path[-1].type}; ids need one of {", ".join(ID_TYPES)}.'
        )
    return path


def no_column(path: str, schema: Schema) -> str:
    advice = suggestion(path, (".".join(names) for names, _ in schema.walk()))
    return f'It has no column "{path}".{advice}'


def _test(selection: Selection, rows: Rows, wanted: Sequence[Sought]) -> Sql:
    listed = [_is_listed(selection, each, rows) for each in wanted]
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


def _is_listed(selection: Selection, wanted: Sought, rows: Rows) -> str:
    path = id_path(wanted.column, rows.schema)
    names = [column.name for column in path]
    first_array = next((at for at, column in enumerate(path) if column.repeated), None)
    if first_array is None:
        return _is_among(selection, wanted, _as_text(identifier(*names), path[-1]))
    # BigQuery refuses a subquery that both unnests the row and reads another table. So the arrays
    # that hold an identifier are found first, and a row matches if its array is one of them.
    array = identifier(*names[: first_array + 1])
    source, value = _flattened(path, rows, rows.partitions)
    listed = _is_among(selection, wanted, value)
    holders = f"SELECT TO_JSON_STRING(_holder.{array}) FROM {source} WHERE {listed}"
    return f"TO_JSON_STRING({array}) IN ({holders})"


def _is_among(selection: Selection, wanted: Sought, text: str) -> str:
    assert selection.id_table
    of_list = f"FROM {selection.id_table.sql} WHERE list ="
    value, listed = comparable(text, wanted.ignore_case), comparable("id", wanted.ignore_case)
    if selection.batch and selection.batch.keyed:
        value, listed = keyed(value, f"(SELECT MAX(id) {of_list} {KEY_LIST})"), Sql("id")
    return f"{value} IN (SELECT {listed} {of_list} {wanted.number})"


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


def partition_column(schema: Schema) -> Sql:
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
    column = partition_column(schema)
    within = _all_of(*(f"{column} {sign} {kind} '{day}{time}'" for sign, day in bounds if day))
    # Rows in the streaming buffer have no ingestion time yet, and will get today's.
    if by_ingestion_time(schema) and (not last or selection.still_arriving):
        return Sql(f"({within} OR {column} IS NULL)")
    return within
