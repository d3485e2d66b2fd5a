"""Backups that expire, taken and restored by copy jobs.

A backup is a table snapshot. Snapshots, clones and restores form chains that may be three long, so
the backup of a table at the end of one is a plain copy.
"""

import re
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

from google.api_core.exceptions import Conflict, GoogleAPICallError, NotFound
from google.cloud import bigquery
from google.cloud.bigquery.job import OperationType

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import cause_of, reason_of
from bq_steward.runtime.jobs import run_copy
from bq_steward.runtime.names import TableName
from bq_steward.warehouse.catalog import find_table

# Google documents the limit, but neither the reason nor the words of its error.
_CHAIN = re.compile(r"\b(chain|depth|deep|clones?)\b", re.IGNORECASE)
_SCRATCH_LIFE = timedelta(hours=6)


def take_snapshot(
    cloud: Cloud,
    table: TableName,
    snapshot: TableName,
    *,
    expires: datetime,
    step: str,
    job_id: str | None = None,
) -> bigquery.CopyJob:
    """Back `table` up under its own key, without the rows in its streaming buffer.

    The same `job_id` attaches to the earlier job, and so keeps that job's data and expiry. A
    `snapshot` that another job made is never trusted or replaced: that raises Conflict.
    """
    like = cloud.bigquery.get_table(str(table), **cloud.limits)

    def save(operation: str) -> bigquery.CopyJob:
        job_config = _job_config(operation, like, expires)
        return run_copy(cloud, table, snapshot, job_config, step=step, job_id=job_id)

    def copy() -> bigquery.CopyJob:
        # A copy job would fill an empty table, which has its maker's readers and expiry.
        if (taken := find_table(cloud, snapshot)) and not taken.num_rows:
            raise Conflict(f"{snapshot} exists, and was not made by this job.")
        return save(OperationType.COPY)

    # The first copy may attach to the doomed snapshot of a step that runs beside this one.
    return _within_chain(partial(save, OperationType.SNAPSHOT), partial(_within_chain, copy, copy))


def restore_snapshot(
    cloud: Cloud,
    snapshot: TableName,
    table: TableName,
    *,
    step: str,
    job_id: str | None = None,
    like: bigquery.Table | None = None,
) -> bigquery.CopyJob:
    """Create `table` from a backup, under the key of `like`, which is by default the backup.

    A table that holds rows is never replaced: Conflict.
    """
    saved = cloud.bigquery.get_table(str(snapshot), **cloud.limits)

    def restore(source: TableName, kind: str) -> bigquery.CopyJob:
        operation = OperationType.RESTORE if kind == "SNAPSHOT" else OperationType.COPY
        job_config = _job_config(operation, like or saved)
        return run_copy(cloud, source, table, job_config, step=step, job_id=job_id)

    def by_way_of_a_copy() -> bigquery.CopyJob:
        """A copy ends the chain, but is a snapshot again, and so cannot be the table itself."""
        name = snapshot.parent.table(f"{snapshot.table}_{secrets.token_hex(4)}")
        expires = min(filter(None, (saved.expires, cloud.now() + _SCRATCH_LIFE)))
        run_copy(cloud, snapshot, name, _job_config(OperationType.COPY, saved, expires), step=step)
        try:
            return restore(name, cloud.bigquery.get_table(str(name), **cloud.limits).table_type)
        finally:
            cloud.bigquery.delete_table(str(name), not_found_ok=True, **cloud.limits)

    return _within_chain(partial(restore, snapshot, saved.table_type), by_way_of_a_copy)


def is_backup_of(cloud: Cloud, found: bigquery.Table, table: TableName, job_id: str) -> bool:
    """Whether `found` is what `take_snapshot` made of `table` under `job_id`."""
    if base := found.snapshot_definition and found.snapshot_definition.base_table_reference:
        return TableName(base.project, base.dataset_id, base.table_id) == table
    # A copy names no base table. Its job vouches for it, by having run when it was created.
    for attempt in count():
        try:
            job = cloud.bigquery.get_job(f"{job_id}_{attempt}", **cloud.limits)
        except NotFound:
            break
        if job.ended and not job.error_result:
            return bool(job.created <= found.created <= job.ended)
    return False


def ends_a_chain(error: GoogleAPICallError) -> bool:
    """Whether BigQuery refused a snapshot, a clone or a restore for the length of its chain."""
    is_a_limit = error.code == 400 or reason_of(error) == "quotaExceeded"
    return is_a_limit and bool(_CHAIN.search(cause_of(error)))


def _within_chain(
    first: Callable[[], bigquery.CopyJob], instead: Callable[[], bigquery.CopyJob]
) -> bigquery.CopyJob:
    try:
        return first()
    except GoogleAPICallError as error:
        if not ends_a_chain(error):
            raise
    return instead()


def _job_config(
    operation: str, like: bigquery.Table, expires: datetime | None = None
) -> bigquery.CopyJobConfig:
    """The expiry and the key are the job's, so its destination never exists without them."""
    job_config = bigquery.CopyJobConfig(
        operation_type=operation, write_disposition=bigquery.WriteDisposition.WRITE_EMPTY
    )
    if expires:
        job_config.destination_expiration_time = f"{expires.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if like.encryption_configuration and (version := like.encryption_configuration.kms_key_name):
        # A table names its key's version, which a job refuses.
        key = bigquery.EncryptionConfiguration(version.partition("/cryptoKeyVersions/")[0])
        job_config.destination_encryption_configuration = key
    return job_config
