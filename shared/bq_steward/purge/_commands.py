"""What an operator does with a stored request: apply it, cancel it, or restore it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from bq_steward.purge._erase.approval import Limits, approve
from bq_steward.purge._erase.recounts import record_incomplete
from bq_steward.purge._erase.rounds import Stopped, close_rounds, finding
from bq_steward.purge._erase.two_people import check_two_people, seal_stop
from bq_steward.purge._remote_restore import hand_over
from bq_steward.purge._report.receipts import Receipt, read_receipt
from bq_steward.purge._restore import (
    Restoration,
    check_backups,
    read_claims,
    restore_shards,
    suffice,
)
from bq_steward.purge._tables.backups import drop_ids
from bq_steward.purge._tables.state import FINDINGS, Request, check_allowed, record_decision
from bq_steward.purge._worker import (
    Announce,
    EraseShard,
    PurgeMessage,
    Restore,
    Resume,
    Verify,
    advance,
    verify_if_last,
    wrap_up,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.messages import Message, publish
from bq_steward.runtime.parallel import both
from bq_steward.runtime.runner import drain

log = logging.getLogger(__name__)

_PASSES = 3


def announce_remotely(cloud: Cloud, request: Request) -> None:
    """Have the worker post the plan, so that the planner needs no Slack token."""
    publish(cloud, [Announce(request=request.id)])


def apply_request(
    cloud: Cloud, request: Request, limits: Limits | None = None, *, remote: bool = False
) -> Receipt:
    """Record the decision, and run the request here or hand it over. A second call resumes it."""
    request = approve(cloud, request, limits or Limits())
    if remote:
        publish(cloud, [Resume(request=request.id)])
        return read_receipt(cloud, request.id)
    for _ in range(_PASSES):
        _run_here(cloud, request)
        receipt = conclude(cloud, request)
        # Only a recount under the last approval proves `done`, and another may have come since.
        if receipt.state != "running":
            break
        request = replace(request, decisions=receipt.decisions)
    return receipt


def cancel_request(cloud: Cloud, request: Request) -> Receipt:
    """Stop what has not begun, and wait for the deletes that have."""
    if request.last("restoring"):
        raise InputError(f"Request {request.id} was restored, which has stopped it already.")
    if cloud.config.has_buttons:  # a rejection can be undone, and so does not stand in for this
        request = request.refreshed(cloud)
    if not request.stopped:
        request = record_decision(cloud, request, "cancelled").refreshed(cloud)
    seal_stop(cloud, request)
    close_rounds(cloud, request)
    if request.plan.selection.id_table and not request.approvals:
        drop_ids(cloud, request.plan.selection.id_table)
    return conclude(cloud, request)


def restore_request(
    cloud: Cloud, request: Request, *, partial: bool = False, remote: bool = False
) -> Restoration:
    """Safe to repeat. With `partial`, expired backups and dropped tables do not stop the rest.

    With `remote` the worker does it, and the receipt tells how that went.
    """
    if not request.approvals:
        raise InputError(f"Request {request.id} was never applied: there is nothing to restore.")
    check_allowed(cloud, request.plan.selection)
    check_backups(cloud, request, read_claims(cloud, request), partial=partial)
    if remote:
        check_two_people(cloud, request.refreshed(cloud), adopt=True)
    request = record_decision(cloud, request, "restoring")
    seal_stop(cloud, request)
    if remote:
        hand_over(cloud, request, partial=partial)
        publish(cloud, [Restore(request=request.id)])
        return Restoration(request.id, "running", 0, 0, (), (), partial)
    deletions, claims = both(
        lambda: close_rounds(cloud, request), lambda: read_claims(cloud, request)
    )
    shards = restore_shards(cloud, request.plan, deletions, claims)
    if suffice([shard.state for shard in shards], partial=partial):
        record_decision(cloud, request, "restored")
    kept_out = {other for shard in shards if shard.rows_left_out for other in shard.other_requests}
    return Restoration(
        id=request.id,
        state=conclude(cloud, request).state,
        rows=sum(shard.rows for shard in shards),
        rows_left_out=sum(shard.rows_left_out for shard in shards),
        shards=tuple(shards),
        other_requests=tuple(claim.request.id for claim in claims if claim.request.id in kept_out),
        partial=partial,
    )


def conclude(cloud: Cloud, request: Request) -> Receipt:
    """The worker's `wrap_up`, where no message comes again: the sweep posts what this could not."""
    try:
        return wrap_up(cloud, request)
    except EXPECTED as error:
        receipt = read_receipt(cloud, request.id)
        log.warning("The outcome was not posted: %s", describe(error))
        return receipt


def _run_here(cloud: Cloud, request: Request) -> None:
    """The worker's steps, with a pool in place of Pub/Sub: so one look finds a fan-out's end."""
    workers = required(cloud.config.purge, "purge").concurrency
    following: list[PurgeMessage] = [Resume(request=request.id)]
    stopped = Event()

    def step(message: Message, cloud: Cloud) -> Sequence[Message]:
        assert isinstance(message, PurgeMessage)
        try:
            if not stopped.is_set():
                following.extend(advance(message, cloud, request))
        except Stopped:
            stopped.set()
        return []

    while messages := following.copy():
        following.clear()
        first = messages[0]
        task = "Erasing shards" if isinstance(first, EraseShard) else "Checking the request"
        for failure in drain(step, messages, cloud, task=task, workers=workers):
            if isinstance(failure.message, EraseShard):
                shard, cause = failure.message, describe(failure.error)
                waiting = finding(cloud, request, shard.table, shard.run, ("waiting", cause))
                FINDINGS.stream(cloud, [waiting])
            elif isinstance(failure.message, Verify):
                record_incomplete(cloud, request, failure.error)
            else:
                raise failure.error
        if isinstance(first, EraseShard) and not following and not stopped.is_set():
            following += verify_if_last(cloud, request, first)
