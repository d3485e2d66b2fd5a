"""The two statements that change a table: a round's DELETE, and the INSERT that undoes it.

The INSERT fits a snapshot's rows to a table whose schema may have changed since.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bq_steward.purge._model.matching import (
    INGESTION_TIME,
    Misfit,
    Rows,
    by_ingestion_time,
    matches,
    matches_what_it_can,
    row_content,
    rows_of,
)
from bq_steward.purge._model.records import Selection
from bq_steward.purge._model.requests import History, Round
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.warehouse.columns import Column, Schema

_MAX_STATEMENT_BYTES = 2**20

# The changes that ALTER COLUMN SET DATA TYPE allows.
_WIDER = {"INT64": ("NUMERIC", "BIGNUMERIC", "FLOAT64"), "NUMERIC": ("BIGNUMERIC", "FLOAT64")}


@dataclass(frozen=True)
class Saved:
    """A round that deleted rows, with the schema of its snapshot."""

    round: Round
    rows_deleted: int
    schema: Schema

    def rows(self, selection: Selection) -> Rows:
        of_table = rows_of(selection, self.round.table, self.schema)
        return replace(of_table, source=Sql(self.round.snapshot.sql))


def delete_sql(request: History, turn: Round, schema: Schema) -> Sql:
    selection = request.plan.selection
    live = rows_of(selection, turn.table, schema)
    return render(
        __package__,
        "delete",
        table=turn.table,
        snapshot=turn.snapshot,
        in_table=matches(selection, live),
        in_snapshot=matches(selection, replace(live, source=Sql(turn.snapshot.sql))),
        content=row_content("_stored", timed=by_ingestion_time(schema)),
        most=request.most_rows(turn.table),
    )


def restore_sql(
    saved: Saved, live: Schema, others: Sequence[Selection], generated: Collection[str]
) -> tuple[Sql, Sql]:
    """The count of what the snapshot holds, and the insert of what the table lacks."""
    turn, selection = saved.round, saved.round.plan.selection
    claims = [f"({matches_what_it_can(other, saved.rows(other))})" for other in others]
    parts = {
        "table": turn.table,
        "snapshot": turn.snapshot,
        "in_snapshot": matches(selection, saved.rows(selection)),
        "in_table": matches(selection, rows_of(selection, turn.table, live)),
        "claimed": Sql("\n  OR ".join(claims) or "FALSE"),
        **_fit(saved.schema, live, generated),
    }
    return render(__package__, "count_saved", **parts), render(__package__, "restore", **parts)


def why_unrestorable(turn: Round, schema: Schema) -> str | None:
    """What would keep the round's rows from being put back, even if the table stays as it is."""
    _, sql = restore_sql(Saved(turn, 0, schema), schema, (), ())
    if len(sql.encode()) <= _MAX_STATEMENT_BYTES:
        return None
    return "Its columns' names pass the 1 MB of a statement. Its snapshot will hold the rows."


def in_common(saved: Sequence[Column], live: Sequence[Column]) -> tuple[Column, ...]:
    """The columns and fields that both have, as the table has them now."""
    before = by_name(saved)
    common = []
    for column in live:
        if old := before.get(column.name.lower()):
            fits = column.type == old.type or column.type in _WIDER.get(old.type, ())
            if not fits or column.repeated != old.repeated:
                raise Misfit(f'"{column.name}" was {_type(old)}, and is {_type(column)} now.')
            fields = in_common(old.fields, column.fields)
            if fields or not column.fields:
                common.append(replace(column, fields=fields))
    return tuple(common)


def dropped(saved: Schema, live: Schema) -> list[str]:
    """The columns and fields whose values have no place in the table now."""
    kept = {".".join(path).lower() for path, _ in live.walk()}
    gone = [path for path, _ in saved.walk() if ".".join(path).lower() not in kept]
    return [".".join(path) for path in gone if path[:-1] not in gone]


def projected(row: str, have: Sequence[Column], want: Sequence[Column]) -> Sql:
    """A select list for `want`, all of which `row` has. If it can, it names only what differs."""
    present, wanted = by_name(have), by_name(want)
    pairs = [(present[name], column) for name, column in wanted.items()]
    values = {
        new: f"{reshaped(f'{row}.{identifier(old.name)}', old, new)} AS {identifier(new.name)}"
        for old, new in pairs
    }
    if [old.name for old in have if old.name.lower() in wanted] != [new.name for new in want]:
        return Sql(", ".join(values.values()))
    modifiers: dict[str, list[str]] = {
        "EXCEPT": [identifier(old.name) for old in have if old.name.lower() not in wanted],
        "REPLACE": [values[new] for old, new in pairs if old != new],
    }
    used = (f" {word} ({', '.join(items)})" for word, items in modifiers.items() if items)
    return Sql(f"{row}.*{''.join(used)}")


def as_struct(value: str, have: Sequence[Column], want: Sequence[Column], depth: int = 0) -> Sql:
    """The fields `want` of the row or struct `value`. Those that it lacks are NULL or empty."""
    present = by_name(have)
    parts = []
    for field in want:
        if old := present.get(field.name.lower()):
            part = str(reshaped(f"{value}.{identifier(old.name)}", old, field, depth))
        else:
            part = f"CAST({'[]' if field.repeated else 'NULL'} AS {_type(field)})"
        parts.append(f"{part} AS {identifier(field.name)}")
    return Sql(f"STRUCT({', '.join(parts)})")


def reshaped(value: str, have: Column, want: Column, depth: int = 0) -> Sql:
    if (have.type, have.fields) == (want.type, want.fields):
        return Sql(value)
    element = f"_item{depth}" if want.repeated else value
    if want.type == "STRUCT":
        changed = str(as_struct(element, have.fields, want.fields, depth + 1))
    else:
        changed = f"CAST({element} AS {want.type})"
    if want.repeated:
        order = f"_offset{depth}"
        elements = f"UNNEST({value}) AS {element} WITH OFFSET AS {order}"
        return Sql(f"ARRAY(SELECT {changed} FROM {elements} ORDER BY {order})")
    return Sql(f"IF({value} IS NULL, NULL, {changed})" if want.type == "STRUCT" else changed)


def by_name(columns: Sequence[Column]) -> Mapping[str, Column]:
    return {column.name.lower(): column for column in columns}


def _fit(saved: Schema, live: Schema, generated: Collection[str]) -> dict[str, object]:
    """Rows are compared on what both schemas have, so a column added since makes no duplicate."""
    common = in_common(saved.columns, [c for c in live.columns if c.name not in generated])
    now = by_name(live.columns)
    filled = [now[column.name.lower()] for column in common]
    timed = by_ingestion_time(saved) and by_ingestion_time(live)
    arrived = f"{INGESTION_TIME} AS _bq_steward_arrived, " * timed
    return {
        "columns": [Sql(INGESTION_TIME)] * timed + [identifier(column.name) for column in filled],
        "values": projected("_stored", common, filled),
        "saved_columns": Sql(arrived + projected("_stored", saved.columns, common)),
        "live_columns": Sql(arrived + projected("_stored", live.columns, common)),
    }


def _type(column: Column) -> str:
    kind = column.type
    if kind == "STRUCT":
        kind += f"<{', '.join(f'{identifier(f.name)} {_type(f)}' for f in column.fields)}>"
    return f"ARRAY<{kind}>" if column.repeated else kind
