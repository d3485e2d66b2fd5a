"""SQL that gives a row another shape: a table's since it changed, or one with fields emptied."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from bq_steward.purge._model.matching import Misfit, no_column
from bq_steward.runtime.templates import Sql, identifier
from bq_steward.warehouse.columns import Column, Schema

# The changes that ALTER COLUMN SET DATA TYPE allows.
_WIDER = {"INT64": ("NUMERIC", "BIGNUMERIC", "FLOAT64"), "NUMERIC": ("BIGNUMERIC", "FLOAT64")}


def why_unredactable(schema: Schema, paths: Iterable[str]) -> str | None:
    """What keeps these dotted paths from being set to NULL."""
    for path in paths:
        found = schema.find(path.split("."))
        if found is None:
            return no_column(path, schema)
        if found[-1].required:
            return f'Its column "{path}" is REQUIRED, and so cannot be redacted.'
    return None


def without(columns: Sequence[Column], paths: Collection[str]) -> tuple[Column, ...]:
    """`columns`, less the columns and fields at these dotted paths."""
    kept = []
    for column in columns:
        own = [path.lower().partition(".") for path in paths]
        below = [rest for first, _, rest in own if first == column.name.lower()]
        if all(below):
            kept.append(replace(column, fields=without(column.fields, below)) if below else column)
    return tuple(kept)


def fitted(value: str, have: Column | None, want: Column, depth: int = 0) -> Sql:
    """`reshaped`, or for a column that is not there, NULL or an empty array."""
    if have is None:
        return Sql(f"CAST({'[]' if want.repeated else 'NULL'} AS {_type(want)})")
    return reshaped(value, have, want, depth)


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
        old = present.get(field.name.lower())
        part = fitted(f"{value}.{identifier((old or field).name)}", old, field, depth)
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


def _type(column: Column) -> str:
    kind = column.type
    if kind == "STRUCT":
        kind += f"<{', '.join(f'{identifier(f.name)} {_type(f)}' for f in column.fields)}>"
    return f"ARRAY<{kind}>" if column.repeated else kind
