"""The backup dataset: the rounds' snapshots, and the table of each request's identifiers.

That table is read-only, expires, and is their only home.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from google.api_core.exceptions import BadRequest, NotFound
from google.cloud import bigquery

from bq_steward.purge._model.records import Plan
from bq_steward.purge._model.requests import PLAN_LIFE, Round
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_dataset, create_table
from bq_steward.runtime.errors import InputError, StewardError, is_passing, reason_of
from bq_steward.runtime.jobs import run_load
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.snapshots import is_backup_of, take_snapshot

_ID_SCHEMA = (
    bigquery.SchemaField("list", "INTEGER", "REQUIRED"),
    bigquery.SchemaField("file_row", "INTEGER", "REQUIRED"),
    bigquery.SchemaField("id", "STRING", "REQUIRED"),
)
STEP = "purge-ids"


def prepare_backup_dataset(cloud: Cloud, name: DatasetName) -> None:
    try:
        check_backup_dataset(cloud, cloud.bigquery.get_dataset(str(name), **cloud.limits))
    except NotFound:
        create_dataset(cloud, name, "purge")


def check_backup_dataset(cloud: Cloud, dataset: bigquery.Dataset) -> None:
    name = DatasetName(dataset.project, dataset.dataset_id)
    cloud.config.check_location(name, dataset.location, "The backup dataset must be there.")
    if dataset.default_partition_expiration_ms:
        raise InputError(
            f"The backup dataset {name} has a default partition expiration, which its snapshots "
            "would inherit, and so lose rows. Remove it."
        )


def find_snapshot(cloud: Cloud, turn: Round) -> bigquery.Table | None:
    """The round's snapshot or copy, unless it has expired or something else has its name."""
    found = find_table(cloud, turn.snapshot)
    if found and is_backup_of(cloud, found, turn.table, turn.job_id("snapshot")):
        return found
    return None


def store_ids(cloud: Cloud, name: TableName, lists: Sequence[Mapping[str, int]]) -> datetime:
    """Store each list's identifiers with their file rows, and return the table's creation time."""
    rows = (
        {"list": number, "file_row": row, "id": value}
        for number, ids in enumerate(lists)
        for value, row in ids.items()
    )
    return freeze_ids(
        cloud, name, lambda table: run_load(cloud, table, _ID_SCHEMA, rows, step=STEP)
    )


def freeze_ids(cloud: Cloud, name: TableName, fill: Callable[[TableName], object]) -> datetime:
    """Make the id table of what `fill` writes, and return its creation time.

    The table is a snapshot, so nobody who can write to the backup dataset can add an identifier to
    an approved plan.
    """
    loading = name.parent.table(f"{name.table}_loading")
    table = bigquery.Table(str(loading), _ID_SCHEMA)
    table.expires = cloud.now() + timedelta(hours=6)
    create_table(cloud, table, "purge")
    try:
        fill(loading)
        take_snapshot(cloud, loading, name, expires=cloud.now() + PLAN_LIFE, step=STEP)
    except BadRequest as error:  # a load's message quotes the row that it refused
        if is_passing(error):
            raise
        raise StewardError(f"BigQuery refused the identifiers ({reason_of(error)}).") from None
    finally:
        drop_ids(cloud, loading)
    created: datetime = cloud.bigquery.get_table(str(name), **cloud.limits).created
    return created


def drop_ids(cloud: Cloud, name: TableName) -> None:
    cloud.bigquery.delete_table(str(name), not_found_ok=True, **cloud.limits)


def find_ids(cloud: Cloud, plan: Plan) -> bigquery.Table | None:
    """The plan's id table, unless it is gone or another has taken its name."""
    table = plan.selection.id_table and find_table(cloud, plan.selection.id_table)
    if table and table.table_type == "SNAPSHOT" and table.created == plan.ids_created:
        return table
    return None


def check_ids(cloud: Cloud, plan: Plan) -> None:
    if plan.selection.id_table and not find_ids(cloud, plan):
        raise StewardError(
            f"{plan.selection.id_table}, which held the identifiers of request {plan.id}, has "
            "expired or was replaced."
        )


def keep_ids(cloud: Cloud, plan: Plan, until: datetime) -> None:
    """Put off the expiry, and never bring it forward."""
    table = find_ids(cloud, plan)
    if table and table.expires and table.expires < until:
        # Without an ETag, a retry after a lost reply succeeds.
        change = bigquery.Table(table.reference)
        change.expires = until
        cloud.bigquery.update_table(change, ["expires"], **cloud.limits)
