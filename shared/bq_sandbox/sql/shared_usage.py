"""SHARED_DATASET_USAGE and SCHEMATA_LINKS: from imported rows, since nothing here subscribes."""

from datetime import timedelta

from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import invalid
from bq_sandbox.schemas import fields_of, literal, repeated
from bq_sandbox.sql.sources import Source
from bq_sandbox.values import row_reader
from bq_sandbox.world import Call

_TABLE = fields_of(project_id="STRING", dataset_id="STRING", table_id="STRING")
_FIELDS = [
    *_TABLE,
    *fields_of(
        data_exchange_id="STRING",
        listing_id="STRING",
        job_start_time="TIMESTAMP",
        job_end_time="TIMESTAMP",
        job_id="STRING",
        job_project_number="INTEGER",
        job_location="STRING",
        linked_project_number="INTEGER",
        linked_dataset_id="STRING",
        subscriber_org_number="INTEGER",
        subscriber_org_display_name="STRING",
        job_principal_subject="STRING",
        num_rows_processed="INTEGER",
        total_bytes_processed="INTEGER",
        shared_resource_id="STRING",
        shared_resource_type="STRING",
    ),
    repeated("referenced_tables", _TABLE + fields_of(processed_bytes="INTEGER")),
]


class SharedUsage(list[Json]):
    """The rows of every project."""


def add(call: Call) -> Json:
    try:
        rows = list(map(row_reader(_FIELDS, ignore_unknown=True), call.body["rows"]))
    except ValueError as error:
        raise invalid(str(error)) from error
    call.world.service(SharedUsage).extend(rows)
    return {"imported": len(rows)}


def source(call: Call, project: Ref, region: str, scratch: list[str]) -> Source:
    call.need("bigquery.datasets.listSharedDatasetUsage", project)
    world = call.world
    scratch.append(world.storage.create(_FIELDS))
    world.storage.insert(scratch[-1], _FIELDS, world.service(SharedUsage))
    oldest = (world.now() - timedelta(days=180)).isoformat()
    return Source(
        f"FROM {scratch[-1]} WHERE project_id = {literal(project.project)} "
        f"AND coalesce(lower(job_location) = {literal(region)}, true) "
        f"AND job_start_time >= '{oldest}'",
        _FIELDS,
    )


def links(call: Call, project: Ref) -> Source:
    """A dataset counts as linked once a row of its use has been imported."""
    call.need("bigquery.datasets.get", project)
    rows = call.world.service(SharedUsage)
    shared = {row["dataset_id"] for row in rows if row["project_id"] == project.project}
    names = f"unnest([{', '.join(map(literal, sorted(shared)))}]::VARCHAR[])"
    return Source(
        f"SELECT {literal(project.project)} AS catalog_name, {names} AS schema_name",
        fields_of(catalog_name="STRING", schema_name="STRING"),
    )
