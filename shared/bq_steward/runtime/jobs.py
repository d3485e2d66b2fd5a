"""Jobs that change something, or take long. Each has an id, to which a repeated step attaches."""

import io
import itertools
import json
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import TypeVar, cast

from google.api_core.exceptions import Conflict, NotFound
from google.cloud import bigquery

from bq_steward.runtime.cloud import CallLimits, Cloud
from bq_steward.runtime.errors import PassingFault, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql

#: Every job of ours has this label, with the step's name as its value.
JOB_LABEL = "bq-steward"

Scalar = str | bool | int | float | datetime | date
Parameters = Mapping[str, Scalar | Sequence[Scalar]]

# A bool is an int, and a datetime is a date: the narrower type comes first.
_TYPES = (
    (bool, "BOOL"),
    (int, "INT64"),
    (float, "FLOAT64"),
    (datetime, "TIMESTAMP"),
    (date, "DATE"),
    (str, "STRING"),
)

Job = TypeVar("Job", bigquery.QueryJob, bigquery.CopyJob, bigquery.LoadJob)

_RESUBMISSIONS = 3
_LONGEST_POLL_SECONDS = 5


class StillRunning(PassingFault):
    """The deadline came first. The job goes on, and the same call attaches to it."""


def run_statement(
    cloud: Cloud,
    sql: Sql,
    parameters: Parameters | None = None,
    *,
    step: str,
    job_id: str | None = None,
) -> bigquery.QueryJob:
    return run_query_job(cloud, sql, query_config(parameters, step), job_id)


def run_query_job(
    cloud: Cloud,
    sql: Sql,
    job_config: bigquery.QueryJobConfig,
    job_id: str | None,
    final: Collection[str] = (),
) -> bigquery.QueryJob:
    def start(job_id: str) -> bigquery.QueryJob:
        return cloud.bigquery.query(sql, job_config, job_id, job_retry=None, **cloud.limits)

    return run_job(cloud, start, job_id, final)


def run_copy(
    cloud: Cloud,
    source: TableName,
    destination: TableName,
    job_config: bigquery.CopyJobConfig,
    *,
    step: str,
    job_id: str | None = None,
) -> bigquery.CopyJob:
    job_config.labels = {JOB_LABEL: step}

    def start(job_id: str) -> bigquery.CopyJob:
        return cloud.bigquery.copy_table(
            str(source), str(destination), job_id, job_config=job_config, **cloud.limits
        )

    return run_job(cloud, start, job_id)


def run_load(
    cloud: Cloud,
    table: TableName,
    schema: Sequence[bigquery.SchemaField],
    rows: Iterable[Mapping[str, object]],
    *,
    step: str,
    only_if_empty: bool = False,
) -> bigquery.LoadJob:
    """Append `rows` to an existing table: all of them, or none.

    With `only_if_empty`, a table that has rows raises Conflict.
    """
    lines = io.BytesIO()
    lines.writelines(json.dumps(row, separators=(",", ":")).encode() + b"\n" for row in rows)
    size = lines.tell()
    job_config = bigquery.LoadJobConfig(
        labels={JOB_LABEL: step},
        schema=schema,
        source_format=bigquery.SourceFormat.NEWLINE_DELIMITED_JSON,
        create_disposition=bigquery.CreateDisposition.CREATE_NEVER,
        write_disposition="WRITE_EMPTY" if only_if_empty else "WRITE_APPEND",
    )
    limits = cloud.limits

    def start(job_id: str) -> bigquery.LoadJob:
        return cloud.bigquery.load_table_from_file(
            lines,
            str(table),
            rewind=True,
            size=size,
            num_retries=0,  # the upload's own retries know neither our deadline nor 403 rate limits
            job_id=job_id,
            job_config=job_config,
            timeout=limits["timeout"],
        )

    return run_job(cloud, limits["retry"](start), None)


def run_job(
    cloud: Cloud, start: Callable[[str], Job], job_id: str | None, final: Collection[str] = ()
) -> Job:
    """Run the job `<job_id>_<attempt>` to its end, or attach to it if it exists.

    A failed job has changed nothing and keeps its id for good, so the next attempt takes over when
    the failure will pass, or had already happened before this call for a reason not in `final`.
    """
    stem = job_id or f"bq_steward_{uuid.uuid4().hex}"
    attempts = itertools.count()
    resubmissions = 0
    while True:
        attempt_id = f"{stem}_{next(attempts)}"
        try:
            job = start(attempt_id)
            cloud.clock.hear(job.ended or job.created)
        except Conflict:
            # Just after a conflict, jobs.get may not know the job yet.
            limits = also_retrying(cloud, lambda error: isinstance(error, NotFound))
            job = cast(Job, cloud.bigquery.get_job(attempt_id, **limits))
            if job.error_result and job.error_result.get("reason") not in final:
                continue
        _wait(cloud, job)
        error = job.exception() if job.error_result else None
        if error is None:
            return job
        if not is_passing(error) or resubmissions == _RESUBMISSIONS:
            raise error
        time.sleep(cloud.pause_seconds * 2**resubmissions)
        resubmissions += 1


def also_retrying(cloud: Cloud, will_pass: Callable[[Exception], bool]) -> CallLimits:
    """`cloud.limits` for a call that has a passing failure of its own."""
    limits = cloud.limits
    limits["retry"] = limits["retry"].with_predicate(lambda e: will_pass(e) or is_passing(e))
    return limits


def _wait(cloud: Cloud, job: Job) -> None:
    """A step's jobs are alike, so the first look comes when its quickest so far had ended."""
    if job.state == "DONE":
        return
    step, least = job.labels.get(JOB_LABEL, ""), cloud.pause_seconds / 8
    pause, overdue = min(cloud.clients.quickest.get(step, least), _LONGEST_POLL_SECONDS), 0.0
    # jobs.get keeps the job's failure apart from the request's; getQueryResults mixes them.
    while job.state != "DONE":
        if cloud.seconds_left() <= pause:
            raise StillRunning(f"The job {job.job_id} is still running.")
        time.sleep(pause)
        job.reload(**cloud.limits)
        pause = min(max(least, overdue / 4), _LONGEST_POLL_SECONDS)
        overdue += pause
    if job.ended and job.created:
        took = max((job.ended - job.created).total_seconds(), least)
        cloud.clients.quickest[step] = min(took, cloud.clients.quickest.get(step, took))


def query_config(parameters: Parameters | None, step: str) -> bigquery.QueryJobConfig:
    return bigquery.QueryJobConfig(
        labels={JOB_LABEL: step},
        query_parameters=[_parameter(name, value) for name, value in (parameters or {}).items()],
        use_legacy_sql=False,
        use_query_cache=False,
    )


def _parameter(
    name: str, value: Scalar | Sequence[Scalar]
) -> bigquery.ScalarQueryParameter | bigquery.ArrayQueryParameter:
    if isinstance(value, Scalar):
        return bigquery.ScalarQueryParameter(name, _type_of(value), value)
    return bigquery.ArrayQueryParameter(name, _type_of(value[0] if value else ""), list(value))


def _type_of(value: Scalar) -> str:
    return next(name for kind, name in _TYPES if isinstance(value, kind))
