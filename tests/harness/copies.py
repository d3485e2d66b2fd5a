"""Snapshots and clones, as a colleague makes them by hand."""

from datetime import timedelta

from google.cloud import bigquery


def copy_table(sandbox, source, destination, operation="SNAPSHOT", *, days=None):
    """Returns the copy's expiry."""
    sandbox.dataset(destination.rpartition(".")[0])
    job_config = bigquery.CopyJobConfig(operation_type=operation)
    if days:
        expires = sandbox.now() + timedelta(days=days)
        job_config.destination_expiration_time = f"{expires:%Y-%m-%dT%H:%M:%SZ}"
    sandbox.admin.copy_table(source, destination, job_config=job_config).result()
    return sandbox.admin.get_table(destination).expires
