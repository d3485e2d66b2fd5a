"""A round on one shard: a snapshot, then a delete that the snapshot guards.

Job ids are the only lock. A round's delete can succeed once, so whoever runs a statement that does
nothing under that id has either waited for the delete or prevented it for good.
"""

import hashlib
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.purge._model.matching import by_ingestion_time, matches, row_content, rows_of
from bq_steward.purge._model.records import BACKUPS, DELETIONS, Backup, Deletion, Plan
from bq_steward.purge._model.requests import Request
from bq_steward.purge._tables.statements import run_on_rows
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, StewardError, is_passing
from bq_steward.runtime.jobs import run_statement
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.templates import Sql, render
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.columns import Schema
from bq_steward.warehouse.snapshots import is_backup_of, take_snapshot

# A snapshot left by a try that died earlier than this would not last the promised days.
_FRESH_FOR = timedelta(hours=1)


class Stopped(StewardError):
    """The request was cancelled or restored, or its approval ran out."""


@dataclass(frozen=True)
class Round:
    plan: Plan
    table: TableName
    number: int

    @property
    def snapshot(self) -> TableName:
        return backup_name(self.plan.backup_dataset, self.plan.id, self.table, self.number)

    def job_id(self, step: str) -> str:
        return f"bq_steward_{_stem(self.plan.id, self.table, self.number)}_{step}"


def backup_name(dataset: DatasetName, request: str, table: TableName, number: int) -> TableName:
    return dataset.table(f"{_stem(request, table, number)}_{table.table[-100:]}")


def _stem(request: str, table: TableName, number: int) -> str:
    digest = hashlib.sha256(str(table).encode()).hexdigest()[:16]
    return f"purge_{request}_{digest}_r{number}"


def delete_sql(request: Request, turn: Round, schema: Schema) -> Sql:
    selection = request.plan.selection
    live = rows_of(selection, turn.table, schema)
    return render(
        __package__,
        "delete",
        table=turn.table,
        snapshot=turn.snapshot,
        in_table=matches(selection, live),
        in_snapshot=matches(selection, replace(live, source=Sql(turn.snapshot.sql))),
        content=row_content("_stored", timed=by_ingestion_time(schema)),
        most=request.most_rows(turn.table),
    )


def run_round(cloud: Cloud, request: Request, turn: Round, schema: Schema) -> int:
    """Take the round's snapshot and delete what it holds, or nothing. Returns the rows deleted."""
    sql = delete_sql(request, turn, schema)
    now = cloud.now()
    expires = now + timedelta(days=request.plan.backup_days)
    backup = Backup(
        request=request.id, table=turn.table, round=turn.number, at=now, expires=expires
    )
    # This record precedes the last look at the decisions, and a stop precedes its look at these
    # records. So either this round sees the stop, or the stop sees this round and closes it.
    BACKUPS.stream(cloud, [backup])
    job_id = turn.job_id("snapshot")
    job = take_snapshot(
        cloud, turn.table, turn.snapshot, expires=expires, step="purge-snapshot", job_id=job_id
    )
    snapshot = find_snapshot(cloud, turn)
    if snapshot is None:
        return close_round(cloud, turn).rows
    taken = {"job": job.job_id, "expires": snapshot.expires or expires}
    BACKUPS.stream(cloud, [backup.model_copy(update=taken)])
    if not request.refreshed(cloud).is_open(cloud.now()):
        close_round(cloud, turn)
        raise Stopped(f"Request {request.id} was stopped.")
    if snapshot.expires and snapshot.expires < expires - _FRESH_FOR:
        return close_round(cloud, turn).rows
    delete = run_on_rows(cloud, sql, step="purge-delete", job_id=turn.job_id("delete"))
    return _record(cloud, turn, delete).rows


def close_round(cloud: Cloud, turn: Round) -> Deletion:
    """Wait for the round's delete or prevent it, and record which."""
    return _record(cloud, turn, close_job(cloud, turn.job_id("delete")))


def next_round(cloud: Cloud, plan: Plan, table: TableName) -> Round:
    """The first round whose delete has not begun, once the one before it is closed."""
    rounds = (Round(plan, table, number) for number in count())
    turn = next(each for each in rounds if not has_begun(cloud, each.job_id("delete")))
    if turn.number:
        close_round(cloud, replace(turn, number=turn.number - 1))
    return turn


def find_snapshot(cloud: Cloud, turn: Round) -> bigquery.Table | None:
    """The round's snapshot or copy, unless it has expired or something else has its name."""
    found = find_table(cloud, turn.snapshot)
    if found and is_backup_of(cloud, found, turn.table, turn.job_id("snapshot")):
        return found
    return None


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


def _record(cloud: Cloud, turn: Round, job: bigquery.QueryJob) -> Deletion:
    deletion = Deletion(
        request=turn.plan.id,
        table=turn.table,
        round=turn.number,
        at=job.ended or cloud.now(),
        rows=changed_rows(job),
        job=job.job_id,
    )
    DELETIONS.stream(cloud, [deletion])
    return deletion
