"""Erasing one shard: rounds, until its matching rows are gone or the shard must wait.

A round is a snapshot, then a delete that the snapshot guards. A redaction is the delete of a
row's values, and goes by that name here.

Job ids are the only lock. A round's delete can succeed once, so whoever runs a statement that does
nothing under that id has either waited for the delete or prevented it for good.
"""

import hashlib
import itertools
from dataclasses import replace
from datetime import timedelta

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.purge._erase.two_people import has_lapsed
from bq_steward.purge._model.dml import delete_sql
from bq_steward.purge._model.matching import FALSE, TRUE
from bq_steward.purge._model.records import Backup, Deletion, Finding, Plan, Verdict
from bq_steward.purge._model.requests import Round
from bq_steward.purge._tables.backups import check_ids, find_snapshot
from bq_steward.purge._tables.counts import count
from bq_steward.purge._tables.jobs import (
    MustWait,
    changed_rows,
    close_job,
    has_begun,
    must_wait,
    run_on_rows,
)
from bq_steward.purge._tables.partitions import can_narrow, find_spread
from bq_steward.purge._tables.shards import VANISHED, schema_of
from bq_steward.purge._tables.state import (
    BACKUPS,
    DELETIONS,
    FINDINGS,
    Request,
    check_allowed,
    read_rounds,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, InputError, StewardError, describe, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.templates import Sql
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.columns import Schema
from bq_steward.warehouse.snapshots import take_snapshot

# BigQuery allows a table 50 snapshots a day, so a writer is not chased for long.
_ROUNDS_IN_A_ROW = 3

# A delete that took rows took all that matched, and the last recount finds any written since. Of
# this few shards each is also counted at once: that can spare a second recount, which bills all.
# A partitioned table is not, since a count reads every partition.
_RECOUNTED_SINGLY = 10

# A snapshot left by a try that died earlier than this would not last the promised days.
_FRESH_FOR = timedelta(hours=1)


class Stopped(StewardError):
    """The request was cancelled or restored, or its approval ran out."""


def authorize(cloud: Cloud, request: Request) -> None:
    """Return only if the request may erase rows now."""
    if not request.approvals:
        raise InputError(f"Request {request.id} has not been applied. Nothing was erased.")
    check_allowed(cloud, request.plan.selection)
    if not request.is_open(cloud.now()) or has_lapsed(cloud, request):
        raise Stopped(f"Request {request.id} was stopped.")


def erase_shard(cloud: Cloud, request: Request, table: TableName, run: str) -> None:
    """Erase what matches in `table`, and record what became of it."""
    if not request.plan.selection.covers(table):
        raise InputError(f"A message names a table outside request {request.id}.")
    authorize(cloud, request)
    state: Verdict
    try:
        state, reason = _erase(cloud, request, table)
    except EXPECTED as error:
        if is_passing(error) or isinstance(error, Stopped):
            raise
        state, reason = "waiting" if must_wait(error) else "failed", describe(error)
        if isinstance(error, NotFound):
            # If it is there again, it was dropped and rewritten during the round.
            gone = not find_table(cloud, table)
            state, reason = ("vanished", VANISHED) if gone else ("waiting", reason)
    FINDINGS.stream(cloud, [finding(cloud, request, table, run, (state, reason))])


def finding(
    cloud: Cloud, request: Request, table: TableName, run: str, verdict: tuple[Verdict, str]
) -> Finding:
    state, reason = verdict
    return Finding(**request.stamp(run, cloud.now()), table=table, state=state, reason=reason)


def run_round(cloud: Cloud, request: Request, turn: Round, schema: Schema) -> int:
    """Take the round's snapshot and delete what it holds, or nothing. Returns the rows deleted."""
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
    is_stale = snapshot.expires and snapshot.expires < expires - _FRESH_FOR
    if is_stale or (partitions := _partitions(cloud, turn, snapshot)) == FALSE:
        return close_round(cloud, turn).rows
    sql = delete_sql(request, turn, schema, partitions)
    delete = run_on_rows(cloud, sql, step="purge-delete", job_id=turn.job_id("delete"))
    return _record_deletion(cloud, turn, delete).rows


def close_round(cloud: Cloud, turn: Round) -> Deletion:
    """Wait for the round's delete or prevent it, and record which."""
    return _record_deletion(cloud, turn, close_job(cloud, turn.job_id("delete")))


def next_round(cloud: Cloud, plan: Plan, table: TableName) -> Round:
    """The first round whose delete has not begun, once the one before it is closed."""
    rounds = (Round(plan, table, number) for number in itertools.count())
    turn = next(each for each in rounds if not has_begun(cloud, each.job_id("delete")))
    if turn.number:
        close_round(cloud, replace(turn, number=turn.number - 1))
    return turn


def close_rounds(cloud: Cloud, request: Request) -> list[Deletion]:
    """How each round of a stopped request ended. Afterwards no delete of it can run."""
    backups, deletions = read_rounds(cloud, request)
    ended = {(deletion.table, deletion.round) for deletion in deletions}
    unended = [
        Round(request.plan, backup.table, backup.round)
        for backup in backups
        if (backup.table, backup.round) not in ended
    ]
    closed = each(cloud, "Waiting for deletes", lambda turn: close_round(cloud, turn), unended)
    return deletions + closed


def _erase(cloud: Cloud, request: Request, table: TableName) -> tuple[Verdict, str]:
    check_ids(cloud, request.plan)
    turn = next_round(cloud, request.plan, table)
    rounds = 0
    deleted = None
    while True:
        found = find_table(cloud, table)
        if found is None or found.table_type != "TABLE":
            return "vanished", VANISHED
        schema = schema_of(found)
        # The plan has counted for the first round, and the delete checks the number itself.
        if turn.number or not request.planned_rows(table):
            left = _count_matches(cloud, request, table, schema)
            if not left:
                return "clean", ""
            if deleted == 0 and found.streaming_buffer:
                raise MustWait(
                    "Matching rows are in the streaming buffer, which no snapshot holds."
                )
            if rounds == _ROUNDS_IN_A_ROW:
                raise MustWait(f"Matching rows keep being written: {left:,} are there now.")
        deleted = run_round(cloud, request, turn, schema)
        if deleted and (schema.partitioned_by or len(request.plan.shards) > _RECOUNTED_SINGLY):
            return "clean", ""
        turn = replace(turn, number=turn.number + 1)
        rounds += 1


def _partitions(cloud: Cloud, turn: Round, snapshot: bigquery.Table) -> Sql:
    """Those with matches in the snapshot, which cannot change: so the delete takes all of them."""
    selection = turn.plan.selection
    if not can_narrow(selection, turn.table, schema_of(snapshot)):
        return TRUE
    # A job's result is open only to the account that ran it.
    account = hashlib.sha256(current_user(cloud).encode()).hexdigest()[:16]
    job_id = turn.job_id(f"partitions_{account}")
    return find_spread(cloud, selection, turn.table, snapshot, job_id=job_id).test


def _count_matches(cloud: Cloud, request: Request, table: TableName, schema: Schema) -> int:
    tally = count(cloud, request.plan.selection, {table: schema})
    if table in tally.problems:
        raise StewardError(tally.problems[table])
    left = tally.counts[table].matching
    if left > request.most_rows(table):
        raise StewardError(
            f"It has {counted(left, 'matching row')}, where {request.planned_rows(table):,} were "
            "planned. Make a new plan if they are all to go."
        )
    return left


def _record_deletion(cloud: Cloud, turn: Round, job: bigquery.QueryJob) -> Deletion:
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
