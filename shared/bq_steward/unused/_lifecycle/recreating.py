"""Making one retired table again, so that a later run can tell it from somebody else's."""

import hashlib
from datetime import datetime
from typing import Any

from google.api_core.exceptions import NotFound, PreconditionFailed
from google.api_core.iam import Policy
from google.cloud import bigquery

from bq_steward.ledger._notice_signs import NOTICE_LABEL, without_notice
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.unused._store import Retirement
from bq_steward.warehouse._datasets import get_dataset, set_access
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.snapshots import restore_snapshot

#: A view has this label from its creation until its own labels are back.
_CLAIM_LABEL = "bq-steward-restoring"
TAKEN = "exists, and is never overwritten. Rename or drop it first"

_DEFINITION = (
    *("tableReference", "view", "materializedView", "externalDataConfiguration"),
    *("timePartitioning", "rangePartitioning", "clustering", "encryptionConfiguration"),
    "defaultCollation",
)
#: What a snapshot does not, or may not, carry back.
_METADATA = (
    *("description", "friendlyName", "labels", "schema", "timePartitioning"),
    *("requirePartitionFilter", "tableConstraints", "resourceTags", "maxStaleness"),
)


def recreate(cloud: Cloud, record: Retirement) -> datetime:
    """Create the table unless an earlier run has, and give its creation time."""
    table = find_table(cloud, record.table)
    if table is None and record.snapshot:
        job_id, _ = _copies(cloud, record)
        was = bigquery.Table.from_api_repr(record.resource)  # an old snapshot may lack its key
        restore_snapshot(
            cloud, record.snapshot, record.table, step="unused-restore", job_id=job_id, like=was
        )
        table = cloud.bigquery.get_table(str(record.table), **cloud.limits)
    else:
        table = table or _define(cloud, record)
        if not is_ours(cloud, record, table):
            raise StewardError(f"A table of that name {TAKEN}.")
    created: datetime = table.created
    return created


def reinstate(cloud: Cloud, record: Retirement) -> None:
    """Give the table its metadata, grants and authorizations back."""
    resource = record.resource
    metadata: dict[str, Any] = {key: resource[key] for key in _METADATA if key in resource}
    # Null lifts an expiry that came from the snapshot or the dataset; one that has passed goes too.
    expiry = resource.get("expirationTime")
    is_ahead = int(expiry or 0) > cloud.now().timestamp() * 1000
    metadata["expirationTime"] = expiry if is_ahead else None
    if not record.snapshot:
        metadata["labels"] = {_CLAIM_LABEL: None, **resource.get("labels", {})}
    # It was saved with its notice on it, which has ended.
    if NOTICE_LABEL in resource.get("labels", {}):
        metadata["labels"] = {**metadata["labels"], NOTICE_LABEL: None}
    if "description" in resource:
        metadata["description"] = without_notice(resource["description"]) or None
    if "materializedView" in resource:
        metadata.pop("schema", None)
    table = bigquery.Table.from_api_repr({"tableReference": record.table.reference, **metadata})
    cloud.bigquery.update_table(table, list(metadata), **cloud.limits)
    if record.bindings:
        current = cloud.bigquery.get_iam_policy(table, **cloud.limits).to_api_repr()
        granted = current.get("bindings", [])
        bindings = [*granted, *(each for each in record.bindings if each not in granted)]
        policy = Policy.from_api_repr({**current, "bindings": bindings})
        cloud.bigquery.set_iam_policy(table, policy, **cloud.limits)
    for source in record.authorized_on:
        _authorize_again(cloud, record.table, source)


def is_ours(cloud: Cloud, record: Retirement, table: bigquery.Table) -> bool:
    """Whether `table` was created by a restore of `record`."""
    if record.snapshot:
        if table.created == record.recreated_at:
            return True
        _, job = _copies(cloud, record)
        return bool(job and job.created <= table.created <= (job.ended or table.created))
    # Whoever has changed a view's query has made it theirs, and must not get its authorization.
    retired = bigquery.Table.from_api_repr(record.resource)
    if _source(table) != _source(retired):
        return False
    if record.labelled:
        has_label = table.labels.get(_CLAIM_LABEL) == _id(record)
        return bool(has_label or table.created == record.recreated_at)
    # An earlier release began this restore, and left nothing but the likeness to go by.
    return table.description in (None, retired.description)


def _source(table: bigquery.Table) -> object:
    external = table.external_data_configuration
    return table.table_type, table.view_query, table.mview_query, external and external.source_uris


def _id(record: Retirement) -> str:
    retirement = record.snapshot or f"{record.table} {record.retired_at.timestamp()}"
    return hashlib.sha256(str(retirement).encode()).hexdigest()[:32]


def _copies(cloud: Cloud, record: Retirement) -> tuple[str, bigquery.CopyJob | None]:
    """The id under which to copy the snapshot back, and the last such job that has not failed.

    A job that has succeeded would only be attached to, so the next id derives from its own.
    """
    stem, attempt, last = f"bq_steward_unused_restore_{_id(record)}", 0, None
    while True:
        try:
            job = cloud.bigquery.get_job(f"{stem}_{attempt}", **cloud.limits)
        except NotFound:
            return stem, last
        assert isinstance(job, bigquery.CopyJob)
        if job.state != "DONE":
            return stem, job
        if job.error_result:
            attempt += 1
        else:
            stem, attempt, last = job.job_id, 0, job


def _define(cloud: Cloud, record: Retirement) -> bigquery.Table:
    keys = [*_DEFINITION]
    if "externalDataConfiguration" in record.resource:  # a view's schema comes from its query
        keys.append("schema")
    definition = {key: record.resource[key] for key in keys if key in record.resource}
    table = bigquery.Table.from_api_repr({**definition, "labels": {_CLAIM_LABEL: _id(record)}})
    return cloud.bigquery.create_table(table, exists_ok=True, **cloud.limits)


def _authorize_again(cloud: Cloud, view: TableName, source: DatasetName) -> None:
    """The dropped view's entry may linger and grants nothing, so it is removed first."""

    def edit(*, listed: bool) -> None:
        dataset = get_dataset(cloud, source)
        if dataset.access is None:
            raise StewardError(f"It cannot be authorized on {source}, whose access list is hidden.")
        entries = [each for each in dataset.access if each.get("view") != view.reference]
        entries += [{"view": view.reference}] if listed else []
        if entries != dataset.access:
            set_access(cloud, dataset, entries)

    # Somebody else may write the list between our reading and our writing.
    retry = cloud.limits["retry"].with_predicate(lambda e: isinstance(e, PreconditionFailed))
    retry(edit)(listed=False)
    retry(edit)(listed=True)
