"""Applying and cancelling a request, as the command does."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from threading import Event
from typing import Literal

from bq_steward.purge._erase.approving import Limits, approve
from bq_steward.purge._erase.erasing import finding
from bq_steward.purge._erase.recounting import record_incomplete
from bq_steward.purge._erase.worker import (
    EraseShard,
    PurgeMessage,
    Resume,
    Verify,
    advance,
    verify_if_last,
    wrap_up,
)
from bq_steward.purge._model.records import FINDINGS, Decision, Deletion
from bq_steward.purge._model.requests import Request
from bq_steward.purge._report.receipts import Receipt, read_receipt, read_rounds
from bq_steward.purge._tables.id_table import drop_ids
from bq_steward.purge._tables.rounds import Round, Stopped, close_round
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.messages import Message, publish
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.runner import drain

log = logging.getLogger(__name__)

_PASSES = 3


def apply_request(
    cloud: Cloud, request: Request, limits: Limits | None = None, *, remote: bool = False
) -> Receipt:
    """Approve the request, and run it here or hand it to the worker. A second call resumes it."""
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
    if not request.stopped:
        request = record_decision(cloud, request, "cancelled").refreshed(cloud)
    close_rounds(cloud, request)
    if request.plan.selection.id_table and not request.approvals:
        drop_ids(cloud, request.plan.selection.id_table)
    return conclude(cloud, request)


def record_decision(
    cloud: Cloud, request: Request, action: Literal["cancelled", "restoring", "restored"]
) -> Request:
    decision = Decision(request=request.id, action=action, by=current_user(cloud), at=cloud.now())
    return request.decide(cloud, decision)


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
