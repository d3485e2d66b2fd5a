"""Jobs that read people's rows, whose errors may quote those rows, and job ids as locks."""

from collections.abc import Sequence

from google.api_core.exceptions import Forbidden, GoogleAPICallError, NotFound
from google.cloud import bigquery

from bq_steward.purge._model.matching import Misfit
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, StewardError, describe, is_passing, reason_of
from bq_steward.runtime.jobs import (
    JOB_LABEL,
    Parameters,
    query_config,
    run_query_job,
    run_statement,
)
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import dry_run
from bq_steward.runtime.templates import Sql

MASKED = (
    "Data masking hides one of its columns. Give this account the Fine-Grained Reader role on the "
    "column's policy tag."
)
_HIDDEN = (
    "Row-level security could hide rows of it. Give this account a row access policy with "
    "FILTER USING (TRUE)."
)

#: How many partitions one job may change.
MAX_PARTITIONS = 4000

_WAITS = {
    "would affect rows in the streaming buffer": "Matching rows may be in the streaming buffer.",
    "due to concurrent update": "Another statement was changing the table.",
    "too many dml statements": "Too many DML statements are queued on the table.",
}


class MustWait(StewardError):
    """It will pass, but in minutes or hours: a matter for the sweep, not for a redelivery."""


class TooComplex(StewardError):
    """BigQuery lacked the resources for a statement. Smaller ones may succeed."""


def must_wait(error: BaseException) -> bool:
    return isinstance(error, MustWait) or reason_of(error) == "quotaExceeded"


def wait_cause(said: str) -> str | None:
    """Why to wait, if BigQuery's message is of a state that passes."""
    return next((cause for phrase, cause in _WAITS.items() if phrase in said.lower()), None)


def run_on_rows(
    cloud: Cloud,
    sql: Sql,
    *,
    step: str,
    job_id: str | None = None,
    capped: bool = False,
    parameters: Parameters | None = None,
) -> bigquery.QueryJob:
    """Run or attach to a job. No error that it raises holds a value from a table."""
    job_config = query_config(parameters, step)
    if capped:
        job_config.maximum_bytes_billed = cloud.config.max_bytes_billed
    try:
        return run_query_job(cloud, sql, job_config, job_id)
    except GoogleAPICallError as error:
        if reason_of(error) == "bytesBilledLimitExceeded":
            raise StewardError(describe(error)) from error
        if error.code != 400 or is_passing(error) or must_wait(error):
            raise
        said, reason = describe(error).lower(), reason_of(error)
    # Outside the handler, so that no traceback has the original as its context.
    if cause := wait_cause(said):
        raise MustWait(cause)
    if "too many partitions" in said:
        raise StewardError(
            f"The rows lie in more than the {MAX_PARTITIONS:,} partitions that a job may change."
        )
    if reason == "resourcesExceeded":
        raise TooComplex(f"BigQuery lacked the resources for the job {step}.")
    check_statement(cloud, sql, step=step, parameters=parameters)
    raise StewardError(
        "BigQuery could not evaluate the statement on some row. Its message may quote the row, so "
        f"it is left with the failed job, which has the label {JOB_LABEL}:{step}. If --where "
        "casts or divides, use SAFE_CAST or SAFE_DIVIDE."
    )


def was_masked(job: bigquery.QueryJob) -> bool:
    return _applied(job, "dataMasking")


def was_filtered(job: bigquery.QueryJob) -> bool:
    """Whether the job read a table that has row access policies."""
    return _applied(job, "rowLevelSecurity")


def hidden_rows(
    cloud: Cloud, job: bigquery.QueryJob, tables: Sequence[TableName]
) -> dict[TableName, str]:
    """Those of the `tables` that the job may not have seen as they are, and why."""
    if was_masked(job):
        return dict.fromkeys(tables, MASKED)
    return {t: _HIDDEN for t in tables if was_filtered(job) and not _sees_every_row(cloud, t)}


def check_statement(
    cloud: Cloud, sql: Sql, *, step: str, parameters: Parameters | None = None
) -> bigquery.QueryJob:
    """A dry run reads no row, so what it says can be shown."""
    try:
        return dry_run(cloud, sql, parameters, step=step)
    except GoogleAPICallError as error:
        if error.code == 400 and not is_passing(error):
            raise Misfit(describe(error)) from error
        raise


def has_begun(cloud: Cloud, job_id: str) -> bool:
    try:
        cloud.bigquery.get_job(f"{job_id}_0", **cloud.limits)
    except NotFound:
        return False
    return True


def close_job(cloud: Cloud, job_id: str) -> bigquery.QueryJob:
    """The one job of this id that succeeds: the real one, or else one that does nothing."""
    nothing = Sql("SELECT 1")
    try:
        return run_statement(cloud, nothing, step="purge-close", job_id=job_id)
    except EXPECTED as error:
        if is_passing(error):
            raise
    # The real one may have failed while we waited. Then this call takes the next attempt.
    return run_on_rows(cloud, nothing, step="purge-close", job_id=job_id)


def changed_rows(job: bigquery.QueryJob) -> int:
    if job.statement_type == "SELECT":
        return 0
    if job.num_dml_affected_rows is None:
        raise StewardError(f"BigQuery does not say how many rows the job {job.job_id} changed.")
    return int(job.num_dml_affected_rows)


def _applied(job: bigquery.QueryJob, feature: str) -> bool:
    statistics = job._properties["statistics"]  # the client has no property for these
    return bool(statistics.get(f"{feature}Statistics", {}).get(f"{feature}Applied"))


def _sees_every_row(cloud: Cloud, name: TableName) -> bool:
    """tabledata.list needs the TRUE filter, however it was granted. It is asked past the end."""
    table = cloud.bigquery.get_table(str(name), **cloud.limits)
    try:
        first = table.schema[:1]
        list(cloud.bigquery.list_rows(table, first, 1, start_index=table.num_rows, **cloud.limits))
    except Forbidden as error:
        if reason_of(error) != "accessDenied":
            raise
        return False
    return True
