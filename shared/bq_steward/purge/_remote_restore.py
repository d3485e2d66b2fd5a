"""A restore by the worker, for those who may not change rows themselves. Each step does a few
tables and records how far that is, so that none outlasts a function's deadline."""

from bq_steward.purge._erase.rounds import close_rounds
from bq_steward.purge._erase.two_people import verify
from bq_steward.purge._model.records import Handover, TableNote
from bq_steward.purge._restore import RestoredShard, read_claims, restore_shards, suffice
from bq_steward.purge._tables.backups import check_ids
from bq_steward.purge._tables.signatures import approvers
from bq_steward.purge._tables.state import HANDOVERS, Request, check_allowed, record_restored
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, describe, is_passing


def hand_over(cloud: Cloud, request: Request, *, partial: bool) -> None:
    asked = request.decisions[-1].at
    HANDOVERS.stream(cloud, [Handover(request=request.id, asked=asked, at=asked, partial=partial)])


def restore_some(cloud: Cloud, request: Request) -> bool:
    """Put back the next tables' rows, and say whether more are to come."""
    so_far = request.handover
    if not (request.last("restoring") and request.approvals):
        raise InputError(f"Nobody asked the worker to restore request {request.id}.")
    if so_far is None:  # an operator has taken over since
        return False
    if so_far.state == "running":
        try:
            so_far = _advanced(cloud, request, so_far)
        except EXPECTED as error:
            if is_passing(error):
                raise
            so_far = so_far.model_copy(update={"state": "failed", "reason": describe(error)})
        so_far = so_far.model_copy(update={"at": cloud.now()})
        HANDOVERS.stream(cloud, [so_far])
    if so_far.state == "restored":
        record_restored(cloud, request, so_far.at)
    return so_far.state == "running"


def _advanced(cloud: Cloud, request: Request, so_far: Handover) -> Handover:
    plan = request.plan
    check_allowed(cloud, plan.selection)
    if approvers(cloud):  # a plan that was rewritten could bring back other rows
        verify(cloud, request)
    deletions = [each for each in close_rounds(cloud, request) if each.rows]
    if deletions:
        check_ids(cloud, plan)
    tables = sorted({each.table for each in deletions})
    turn = tables[so_far.tables :][: required(cloud.config.purge, "purge").concurrency]
    due = [each for each in deletions if each.table in turn]
    shards = restore_shards(cloud, plan, due, read_claims(cloud, request), patient=True)
    done = so_far.tables + len(turn)
    outcomes = sorted({*so_far.outcomes, *(shard.state for shard in shards)})
    state = "running"
    if done >= len(tables):
        state = "restored" if suffice(outcomes, partial=so_far.partial) else "failed"
    notes = (*so_far.notes, *(note for shard in shards if (note := _note(shard))))
    reason = "Some tables were not restored." if state == "failed" else ""
    return so_far.model_copy(
        update={
            "tables": done,
            "state": state,
            "reason": reason,
            "outcomes": tuple(outcomes),
            "notes": notes,
        }
    )


def _note(shard: RestoredShard) -> TableNote | None:
    said = shard.reason
    if shard.rows_left_out:
        others = ", ".join(shard.other_requests)
        said += f" Rows that stay erased, as {others} also matches: {shard.rows_left_out:,}."
    return TableNote(table=shard.table, reason=said.strip()) if said else None
