"""Erasing one shard: rounds, until a recount finds nothing or the shard must wait."""

from dataclasses import replace

from google.api_core.exceptions import NotFound

from bq_steward.purge._model.records import FINDINGS, Finding, Verdict
from bq_steward.purge._model.requests import Request, check_allowed
from bq_steward.purge._tables.counting import count
from bq_steward.purge._tables.id_table import check_ids
from bq_steward.purge._tables.rounds import Stopped, next_round, run_round
from bq_steward.purge._tables.statements import MustWait, must_wait
from bq_steward.purge._tables.tables import schema_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import (
    EXPECTED,
    InputError,
    StewardError,
    describe,
    is_passing,
)
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.columns import Schema

VANISHED = "The table no longer exists."

# BigQuery allows a table 50 snapshots a day, so a writer is not chased for long.
_ROUNDS_IN_A_ROW = 3


def authorize(cloud: Cloud, request: Request) -> None:
    """Return only if the request may erase rows now."""
    if not request.approvals:
        raise InputError(f"Request {request.id} has not been applied. Nothing was erased.")
    check_allowed(cloud, request.plan.selection)
    if not request.is_open(cloud.now()):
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
    return Finding(
        request=request.id,
        table=table,
        run=run,
        approvals=len(request.approvals),
        at=cloud.now(),
        state=verdict[0],
        reason=verdict[1],
    )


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
            left = _recount(cloud, request, table, schema)
            if not left:
                return "clean", ""
            if deleted == 0 and found.streaming_buffer:
                raise MustWait(
                    "Matching rows are in the streaming buffer, which no snapshot holds."
                )
            if rounds == _ROUNDS_IN_A_ROW:
                raise MustWait(f"Matching rows keep being written: {left:,} are there now.")
        deleted = run_round(cloud, request, turn, schema)
        turn = replace(turn, number=turn.number + 1)
        rounds += 1


def _recount(cloud: Cloud, request: Request, table: TableName, schema: Schema) -> int:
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
