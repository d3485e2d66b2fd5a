"""The schemas of a dataset's tables, from one query whose result has a row per distinct schema."""

import json
import logging
import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, render
from bq_steward.warehouse.columns import Column, FieldPath, Schema

log = logging.getLogger(__name__)

_TOKEN = re.compile(
    r"""`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[<>(),]|[^\s<>(),]+"""
)


def column_guard() -> Sql:
    """What guards a column, in words or else NULL, for a query of `COLUMN_FIELD_PATHS AS paths`."""
    return render("bq_steward.warehouse", "column_guard")


def layout_sql() -> Sql:
    """A table's columns as JSON, for a query of `COLUMNS` that groups by table."""
    return render("bq_steward.warehouse", "layout")


def read_schemas(cloud: Cloud, dataset: DatasetName, prefix: str = "") -> dict[TableName, Schema]:
    """The tables and views whose names begin with `prefix`. Equal schemas are one object.

    A table with no column, or with a type that cannot be read, is absent: that is doubt, not an
    empty table.
    """
    return schemas_in(cloud, [dataset], prefix)


def schemas_in(
    cloud: Cloud, datasets: Sequence[DatasetName], prefix: str = ""
) -> dict[TableName, Schema]:
    """`read_schemas` for a few datasets, in one query."""
    if not datasets:
        return {}
    parts = {"datasets": datasets, "layout": layout_sql(), "guard": column_guard()}
    sql = render("bq_steward.warehouse", "schemas", **parts)
    schemas = {}
    for row in query(cloud, sql, {"prefix": prefix}, step="schemas"):
        index, layout, notes, names = row.values()
        dataset = datasets[index]
        try:
            by_path = {each["path"].replace("`", ""): each for each in json.loads(notes)}
            schema = _schema(json.loads(layout), by_path)
        except (ValueError, LookupError):
            log.warning("The schema of %s was not understood.", dataset.table(names[0]))
            continue
        schemas.update({dataset.table(name): schema for name in names})
    return schemas


def bare_schema(layout: list[dict[str, Any]]) -> Schema:
    """From what `layout_sql` gives, without descriptions and guards."""
    return _schema(layout, defaultdict(lambda: {"description": "", "guard": None}))


def _schema(layout: list[dict[str, Any]], notes: Mapping[str, Mapping[str, Any]]) -> Schema:
    return Schema(
        columns=tuple(
            _column((each["name"],), deque(_TOKEN.findall(each["declared"])), notes)
            for each in layout
            if not each["hidden"]
        ),
        pseudo_columns=tuple(each["name"] for each in layout if each["hidden"]),
        partitioned_by=next((each["name"] for each in layout if each["partitions"]), None),
    )


def _column(path: FieldPath, tokens: deque[str], notes: Mapping[str, Mapping[str, Any]]) -> Column:
    """Take one type off `tokens`. Only a struct's type tells the order of its fields."""
    kind = tokens.popleft()
    repeated = kind == "ARRAY"
    if repeated:
        _expect(tokens, "<")
        kind = tokens.popleft()
    fields = []
    if kind == "STRUCT":
        separator = "<"
        while tokens[0] != ">":
            _expect(tokens, separator)
            fields.append(_column((*path, tokens.popleft().strip("`")), tokens, notes))
            separator = ","
        tokens.popleft()
    elif kind == "RANGE":
        kind += "".join(tokens.popleft() for _ in range(3))
    required = "NULL" in _attributes(tokens) and not repeated
    if repeated:
        _expect(tokens, ">")
        _attributes(tokens)
    note = notes[".".join(path)]  # a field without its row might have a tag that we cannot see
    description, guard = note["description"] or "", note["guard"]
    masked = guard == "data policies"
    return Column(
        path[-1], kind, repeated, tuple(fields), description, bool(guard), masked, required
    )


def _attributes(tokens: deque[str]) -> list[str]:
    """Take off what may follow a type's name: `(10, 2)`, `COLLATE 'und:ci'`, `NOT NULL`."""
    taken, depth = [], 0
    while tokens and (depth or tokens[0] not in (",", ">")):
        taken.append(tokens.popleft())
        depth += {"(": 1, ")": -1}.get(taken[-1], 0)
    return taken


def _expect(tokens: deque[str], token: str) -> None:
    if tokens.popleft() != token:
        raise ValueError(f"expected {token}")
