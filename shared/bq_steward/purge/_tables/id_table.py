"""The table that holds a request's identifiers: read-only, expiring, and their only home."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from google.api_core.exceptions import BadRequest
from google.cloud import bigquery

from bq_steward.purge._model.records import Plan
from bq_steward.purge._model.requests import PLAN_LIFE
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.errors import StewardError, is_passing, reason_of
from bq_steward.runtime.jobs import run_load
from bq_steward.runtime.names import TableName
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.snapshots import take_snapshot

_SCHEMA = (
    bigquery.SchemaField("list", "INTEGER", "REQUIRED"),
    bigquery.SchemaField("file_row", "INTEGER", "REQUIRED"),
    bigquery.SchemaField("id", "STRING", "REQUIRED"),
)
_STEP = "purge-ids"


def store_ids(cloud: Cloud, name: TableName, lists: Sequence[Mapping[str, int]]) -> datetime:
    """Store each list's identifiers with their file rows, and return the table's creation time.

    The table is a snapshot, so nobody who can write to the backup dataset can add an identifier to
    an approved plan.
    """
    loading = name.parent.table(f"{name.table}_loading")
    table = bigquery.Table(str(loading), _SCHEMA)
    table.expires = cloud.now() + timedelta(hours=6)
    create_table(cloud, table, "purge")
    rows = (
        {"list": number, "file_row": row, "id": value}
        for number, ids in enumerate(lists)
        for value, row in ids.items()
    )
    try:
        run_load(cloud, loading, _SCHEMA, rows, step=_STEP)
        take_snapshot(cloud, loading, name, expires=cloud.now() + PLAN_LIFE, step=_STEP)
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
