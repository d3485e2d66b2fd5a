"""Table schemas: the REST API's fields, and their types in GoogleSQL and in DuckDB."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp

from bq_sandbox.errors import invalid

Field = dict[str, Any]
#: The names that lead to a nested field, in lower case.
Path = tuple[str, ...]

_LEGACY_NAMES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_SQL_NAMES = {legacy: name for name, legacy in _LEGACY_NAMES.items()}
_DUCK_TYPES = {
    "STRING": "VARCHAR",
    "INTEGER": "BIGINT",
    "FLOAT": "DOUBLE",
    "BOOLEAN": "BOOLEAN",
    "BYTES": "BLOB",
    "NUMERIC": "DECIMAL(38,9)",
    "BIGNUMERIC": "DECIMAL(38,10)",
    "TIMESTAMP": "TIMESTAMP WITH TIME ZONE",
    "DATETIME": "TIMESTAMP",
    "DATE": "DATE",
    "TIME": "TIME",
    "JSON": "JSON",
    "GEOGRAPHY": "VARCHAR",
}
_FROM_DUCK = {duck: kind for kind, duck in reversed(_DUCK_TYPES.items())}
_BAD_COLUMN = re.compile(r"""(?i)^(_TABLE_|_FILE_|_PARTITION)|[!"$()*,./;?@[\\\]^`{}~\n]""")
_MAX_DEPTH = 15


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def fields_of(**columns: str | list[Field]) -> list[Field]:
    """Fields in short: a type, with `[]` if repeated, or the fields of a record."""
    return [
        {"name": name, "type": "RECORD", "fields": kind}
        if isinstance(kind, list)
        else {"name": name, "type": kind.removesuffix("[]")}
        | ({"mode": "REPEATED"} if kind.endswith("[]") else {})
        for name, kind in columns.items()
    ]


def repeated(name: str, fields: list[Field]) -> Field:
    return {"name": name, "type": "RECORD", "mode": "REPEATED", "fields": fields}


def is_repeated(field: Field) -> bool:
    return field.get("mode") == "REPEATED"


def kind_of(name: str) -> str:
    return _LEGACY_NAMES.get(name.upper(), name.upper())


def normalized(fields: Iterable[Field], depth: int = 1) -> list[Field]:
    """Valid fields with the type names that BigQuery answers with."""
    by_name: dict[str, Field] = {}
    for given in fields:
        field = {key: value for key, value in given.items() if value is not None}
        name, field["type"] = field.get("name", ""), kind_of(field.get("type", ""))
        if not 0 < len(name) <= 300 or _BAD_COLUMN.search(name):
            raise invalid(f'Invalid field name "{name}".')
        if name.lower() in by_name:
            raise invalid(f"Field {name} already exists in schema")
        if field["type"] == "RECORD":
            if not field.get("fields") or depth > _MAX_DEPTH:
                raise invalid(f"Field {name} is type RECORD but has no schema, or is too deep")
            field["fields"] = normalized(field["fields"], depth + 1)
        elif field["type"] not in _DUCK_TYPES:
            raise invalid(f"Invalid value for type: {field['type']} is not a valid value")
        by_name[name.lower()] = field
    return list(by_name.values())


def walk(fields: Iterable[Field], prefix: str = "") -> Iterator[tuple[str, Field]]:
    """Each field, nested ones too, with its dotted path."""
    for field in fields:
        yield prefix + field["name"], field
        yield from walk(field.get("fields", ()), f"{prefix}{field['name']}.")


def by_path(fields: Iterable[Field]) -> dict[str, Field]:
    return {path.lower(): field for path, field in walk(fields)}


def clash(first: Iterable[Field], second: Iterable[Field]) -> str | None:
    """A path that both schemas have, with different types."""
    others = by_path(second)
    for path, field in by_path(first).items():
        other = others.get(path, field)
        if (field["type"], is_repeated(field)) != (other["type"], is_repeated(other)):
            return path
    return None


def check_extends(old: list[Field], new: list[Field]) -> None:
    """A schema update may add optional fields and relax required ones, and nothing else."""
    before, after = by_path(old), by_path(new)
    problems = [f"Field {path} is missing in new schema" for path in before if path not in after]
    if path := clash(old, new):
        problems.append(f"Field {path} has changed type")
    for path, field in after.items():
        is_new_record = "." in path and path.rpartition(".")[0] not in before
        was_required = before.get(path, {}).get("mode") == "REQUIRED"
        if old and field.get("mode") == "REQUIRED" and not was_required and not is_new_record:
            problems.append(f"Cannot add required field {path} to an existing schema")
    if problems:
        raise invalid(f"Provided Schema does not match Table. {problems[0]}")


def duck_type(field: Field) -> str:
    if field["type"] == "RECORD":
        members = ", ".join(f"{quoted(f['name'])} {duck_type(f)}" for f in field["fields"])
        element = f"STRUCT({members})"
    else:
        element = _DUCK_TYPES[field["type"]]
    return f"{element}[]" if is_repeated(field) else element


def sql_type(field: Field) -> str:
    """The type as INFORMATION_SCHEMA spells it."""
    element = str(_SQL_NAMES.get(field["type"], field["type"]))
    if field["type"] == "RECORD":
        members = (
            f"{exp.to_identifier(f['name']).sql('bigquery')} {sql_type(f)}"
            + (" NOT NULL" if f.get("mode") == "REQUIRED" else "")
            for f in field["fields"]
        )
        element = f"STRUCT<{', '.join(members)}>"
    elif limits := [str(field[key]) for key in ("maxLength", "precision", "scale") if key in field]:
        element += f"({', '.join(limits)})"
    return f"ARRAY<{element}>" if is_repeated(field) else element


def field_from_duck(name: str, duck: DuckDBPyType) -> Field:
    children: list[Any] = duck.children if duck.id in ("list", "struct", "tuple") else []
    if duck.id == "list":
        return {**field_from_duck(name, children[0][1]), "mode": "REPEATED"}
    if children:
        members = [
            field_from_duck(child or f"_field_{number}", kind)
            for number, (child, kind) in enumerate(children, 1)
        ]
        return {"name": name, "type": "RECORD", "mode": "NULLABLE", "fields": members}
    usual = {"decimal": "NUMERIC", "float": "FLOAT", "null": "INTEGER"}.get(duck.id, "STRING")
    kind = _FROM_DUCK.get(str(duck), "INTEGER" if duck.id.endswith(("int", "integer")) else usual)
    return {"name": name, "type": kind, "mode": "NULLABLE"}
