"""Queries that may simply be run again."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from google.api_core.exceptions import GoogleAPICallError, NotFound
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import PassingFault, StewardError, describe, is_passing, reason_of
from bq_steward.runtime.jobs import Parameters, query_config, run_query_job
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql

#: How long BigQuery holds a request for a query's result before it says to ask again.
_HOLD_SECONDS = 10
#: Failures that come slowly, and would come again: a repeated step hears of them at once.
_FINAL = ("resourcesExceeded", "timeout")


def query(
    cloud: Cloud,
    sql: Sql,
    parameters: Parameters | None = None,
    *,
    step: str,
    page_size: int | None = None,
    key: str | None = None,
) -> Iterable[bigquery.Row]:
    """Rows, fetched a page at a time. `max_bytes_billed` applies.

    A query that may be long takes a `key`, such as its run's id. The same key, SQL and parameters
    attach to the earlier job instead of paying again, and the deadline raises `StillRunning`.
    """
    with _capped(cloud, parameters, step) as job_config:
        if key is None:
            return _short(cloud, sql, job_config, page_size)
        return _long(cloud, sql, job_config, page_size, key)


def replace_table(
    cloud: Cloud,
    table: TableName,
    sql: Sql,
    parameters: Parameters,
    *,
    step: str,
    key: str | None = None,
) -> None:
    """As `query`, but the rows take the place of those of `table`, all at once or not at all."""
    with _capped(cloud, parameters, step) as job_config:
        job_config.destination = str(table)
        job_config.write_disposition = bigquery.WriteDisposition.WRITE_TRUNCATE
        run_query_job(cloud, sql, job_config, key and _job_id(key, sql, job_config), _FINAL)


def dry_run(
    cloud: Cloud, sql: Sql, parameters: Parameters | None = None, *, step: str
) -> bigquery.QueryJob:
    """BigQuery's free check of a statement: its errors, schema and estimated bytes."""
    job_config = query_config(parameters, step)
    job_config.dry_run = True
    return cloud.bigquery.query(sql, job_config, job_retry=None, **cloud.limits)


def current_user(cloud: Cloud) -> str:
    """The address of the account that our requests run as."""
    return cloud.clients.account or introduce(cloud)


def introduce(cloud: Cloud) -> str:
    """Learn from BigQuery who we are, and what time it is."""
    [row] = query(cloud, Sql("SELECT SESSION_USER(), CURRENT_TIMESTAMP()"), step="current-user")
    cloud.clock.hear(row[1])
    account = cloud.clients.account = str(row[0])
    return account


@contextmanager
def _capped(
    cloud: Cloud, parameters: Parameters | None, step: str
) -> Iterator[bigquery.QueryJobConfig]:
    job_config = query_config(parameters, step)
    job_config.maximum_bytes_billed = cloud.config.max_bytes_billed
    try:
        yield job_config
    except TimeoutError as error:
        raise PassingFault(f"The query {step} outlasted the deadline.") from error
    except GoogleAPICallError as error:
        if reason_of(error) == "bytesBilledLimitExceeded":
            raise StewardError(f"{step}: {describe(error)}") from error
        raise


def _job_id(key: str, sql: Sql, job_config: bigquery.QueryJobConfig) -> str:
    asked = json.dumps([key, sql, job_config.to_api_repr()], sort_keys=True)
    return f"bq_steward_{hashlib.sha256(asked.encode()).hexdigest()[:40]}"


def _short(
    cloud: Cloud, sql: Sql, job_config: bigquery.QueryJobConfig, page_size: int | None
) -> Iterable[bigquery.Row]:
    retry, left = cloud.limits["retry"], cloud.seconds_left()
    rows = cloud.bigquery.query_and_wait(
        sql,
        job_config=job_config,
        page_size=page_size,
        api_timeout=_HOLD_SECONDS,
        # The deadline leaves a step a last half minute in which to save its place.
        wait_timeout=None if math.isinf(left) else max(left, 30),
        # Asking again cannot revive a job that failed, and a lost reply is no reason for a new one.
        retry=retry.with_predicate(lambda error: is_passing(error) and not _job_failed(error)),
        job_retry=retry.with_predicate(lambda error: is_passing(error) and bool(reason_of(error))),
    )
    cloud.clock.hear(rows.ended)
    return rows


def _job_failed(error: Exception) -> bool:
    return (reason_of(error) or "").startswith("job")


def _long(
    cloud: Cloud, sql: Sql, job_config: bigquery.QueryJobConfig, page_size: int | None, key: str
) -> Iterable[bigquery.Row]:
    job_id = _job_id(key, sql, job_config)
    job = run_query_job(cloud, sql, job_config, job_id, _FINAL)
    try:
        return job.result(page_size, job_retry=None, **cloud.limits)
    except NotFound:  # a result is kept for a day
        job = run_query_job(cloud, sql, job_config, f"{job_id}_{cloud.now():%Y%m%d}", _FINAL)
        return job.result(page_size, job_retry=None, **cloud.limits)
