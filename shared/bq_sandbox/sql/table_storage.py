"""Imported TABLE_STORAGE rows, since nothing here is compressed or kept for time travel."""

from collections.abc import Iterable, Iterator

from bq_sandbox.catalog import Json
from bq_sandbox.errors import invalid
from bq_sandbox.schemas import fields_of
from bq_sandbox.values import row_reader
from bq_sandbox.world import Call, World

_SIZES = [
    *(
        f"{age}_{measure}_bytes"
        for measure in ("logical", "physical")
        for age in ("total", "active", "long_term")
    ),
    "time_travel_physical_bytes",
    "fail_safe_physical_bytes",
]
FIELDS = fields_of(
    table_catalog="STRING",
    table_schema="STRING",
    table_name="STRING",
    project_id="STRING",
    creation_time="TIMESTAMP",
    storage_last_modified_time="TIMESTAMP",
    table_type="STRING",
    deleted="BOOLEAN",
    total_rows="INTEGER",
    **dict.fromkeys(_SIZES, "INTEGER"),
)


class Imported(dict[tuple[str, str, str], list[Json]]):
    """The rows of each table: a name that was dropped and made again has several."""


def add(call: Call) -> Json:
    read, tables = row_reader(FIELDS, ignore_unknown=True), Imported()
    for number, given in enumerate(call.body["rows"], 1):
        try:
            row = read(given if isinstance(given, dict) else {})
        except ValueError as error:
            raise invalid(f"Row {number}: {error}") from error
        project = row["project_id"] or row["table_catalog"]
        name = project, row["table_schema"], row["table_name"]
        if not all(name) or all(row[size] is None for size in _SIZES):
            raise invalid(
                f"Row {number} is no row of TABLE_STORAGE: it needs project_id, table_schema, "
                "table_name and the columns of bytes."
            )
        row |= {"project_id": project, "table_catalog": project, "deleted": bool(row["deleted"])}
        row["table_type"] = row["table_type"] or "BASE TABLE"
        tables.setdefault(name, []).append(row)
    call.world.service(Imported).update(tables)
    return {"imported": len(call.body["rows"])}


def with_imported(world: World, project: str, region: str, own: Iterable[Json]) -> Iterator[Json]:
    """An export names no location, so the rows of an unknown dataset show in every region."""
    imported, datasets = world.service(Imported), world.catalog.projects[project]
    for row in own:
        if (project, row["table_schema"], row["table_name"]) not in imported:
            yield row
    for (owner, dataset, _), rows in imported.items():
        known = datasets.get(dataset)
        if owner == project and (not known or known.json["location"].lower() == region):
            yield from rows
