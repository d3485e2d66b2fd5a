"""The steps of shard-purge-worker.

    {} -> Resume, for each request that is due -> EraseShard -> EraseShard ... -> Verify -> ...
    Restore -> Restore ...

A message only says what to look at. What may be erased is read from the plan and its decisions.
"""

import logging
import random
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field

from bq_steward.ledger._clicks import PlanClicked
from bq_steward.ledger._runs import Recorder
from bq_steward.purge._erase.deciding import settle_clicks
from bq_steward.purge._erase.lanes import (
    deal,
    has_reported,
    is_last,
    may_start,
    next_in_lane,
    still_at_work,
)
from bq_steward.purge._erase.recounts import new_run, recount_all, recount_recent
from bq_steward.purge._erase.rounds import Stopped, authorize, erase_shard
from bq_steward.purge._erase.sweep import due_requests
from bq_steward.purge._model.records import JOB, REQUEST_ID, Rest
from bq_steward.purge._model.requests import Round
from bq_steward.purge._remote_restore import restore_some
from bq_steward.purge._report.posts import announce, report_outcome
from bq_steward.purge._report.receipts import Receipt
from bq_steward.purge._tables.jobs import has_begun
from bq_steward.purge._tables.state import RESTS, Request, load_request, read_progress
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, describe
from bq_steward.runtime.jobs import StillRunning
from bq_steward.runtime.messages import Message
from bq_steward.runtime.names import TableName
from bq_steward.runtime.push import Handler

log = logging.getLogger(__name__)

FUNCTION = "shard-purge-worker"

#: A recount sends shards back this often. Then they wait for the sweep.
_LAST_WAVE = 2

Run = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Wave = Annotated[int, Field(ge=0, le=_LAST_WAVE)]


class PurgeMessage(Message):
    function = FUNCTION

    request: str = Field(pattern=REQUEST_ID)


class Resume(PurgeMessage):
    """Start a purge, or carry on with what is left of it."""

    kind = "purge-resume"

    #: Whether to count the recent shards again, as the sweep does.
    recheck: bool = False


class EraseShard(PurgeMessage):
    """Erase one shard, and send the next of its lane. A run's last sends `purge-verify`."""

    kind = "purge-shard"

    table: TableName
    #: The fan-out that it is part of, and the number of shards in that.
    run: Run
    shards: int = Field(ge=1)
    wave: Wave = 0


class Verify(PurgeMessage):
    """Go on with a batch's next stage, or else recount every shard, and report."""

    kind = "purge-verify"

    wave: Wave = 0
    #: A recount that met the deadline, to go on with.
    resume: Run | None = None


class Restore(PurgeMessage):
    """Go on with a restore that was handed over."""

    kind = "purge-restore"


class Announce(PurgeMessage):
    """Post a plan, for a requester who has no Slack token."""

    kind = "purge-announce"


def step(message: Message, cloud: Cloud) -> Sequence[Message]:
    lanes = required(cloud.config.purge, "purge").concurrency
    if isinstance(message, PlanClicked):
        settle_clicks(cloud, message)
        return []
    if not isinstance(message, PurgeMessage):
        try:
            settle_clicks(cloud)
        except EXPECTED as error:  # each request's own check reads its clicks
            log.warning("The clicks in Slack were not ruled on: %s", describe(error))
        return [Resume(request=request, recheck=True) for request in due_requests(cloud)]
    request = load_request(cloud, message.request)
    if isinstance(message, Announce):
        if not request.decisions:
            announce(cloud, request.plan)
        return []
    if isinstance(message, Restore):
        return _restore(cloud, request, message)
    if message == Resume(request=request.id) and not may_start(cloud, request, "apply"):
        return []
    try:
        following = advance(message, cloud, request, lanes=lanes)
    except Stopped:
        following = []
        if isinstance(message, EraseShard):
            return following
    if isinstance(message, EraseShard):
        return following or verify_if_last(cloud, request, message)
    if not following:
        wrap_up(cloud, request)
    return following


def advance(
    message: PurgeMessage, cloud: Cloud, request: Request, *, lanes: int | None = None
) -> Sequence[PurgeMessage]:
    """The work that a message stands for. The command runs the same.

    Without `lanes` a fan-out gives all its messages at once, for a caller with a queue of its own.
    """
    if isinstance(message, EraseShard):
        return _erase(cloud, request, message)
    authorize(cloud, request)
    if isinstance(message, Verify):
        return _verify(cloud, request, message, lanes)
    return _resume(cloud, request, lanes, recheck=isinstance(message, Resume) and message.recheck)


def verify_if_last(cloud: Cloud, request: Request, message: EraseShard) -> list[Verify]:
    """What follows the end of a lane."""
    last = is_last(cloud, request, message.run, message.table, message.shards)
    return [Verify(request=request.id, wave=message.wave)] if last else []


def wrap_up(cloud: Cloud, request: Request) -> Receipt:
    """What follows the last message. Until the outcome is posted, the sweep keeps coming back."""
    at = cloud.now()
    receipt = report_outcome(cloud, request.id)
    _note_rest(cloud, request, receipt, at)
    return receipt


def _restore(cloud: Cloud, request: Request, message: Restore) -> list[Restore]:
    try:
        if restore_some(cloud, request):
            return [message]
    except StillRunning:
        return [message]
    wrap_up(cloud, request)
    return []


def _erase(cloud: Cloud, request: Request, message: EraseShard) -> list[EraseShard]:
    table, run = message.table, message.run
    after = next_in_lane(cloud, request, run, table) if message.shards > 1 else None
    been_here = after and has_begun(cloud, Round(request.plan, table, 0).job_id("delete"))
    try:
        erase_shard(cloud, request, table, run)
    except StillRunning:
        still_at_work(cloud, request, run)
        return [message]
    # A message that came twice must not double the rest of its lane.
    if after is None or (been_here and has_reported(cloud, request, run, after)):
        return []
    return [message.model_copy(update={"table": after})]


def _resume(
    cloud: Cloud, request: Request, lanes: int | None, *, recheck: bool
) -> Sequence[PurgeMessage]:
    try:
        announce(cloud, request.plan, begun=True)
    except EXPECTED as error:  # an erasure does not wait for Slack
        log.warning("The announcement was not posted: %s", describe(error))
    progress = read_progress(cloud, request)
    pending, waiting = progress.tables("pending"), progress.tables("waiting")
    if recheck:
        pending += recount_recent(cloud, request, {*pending, *waiting, *progress.tables("failed")})
    tables = sorted(waiting + request.plan.selection.first_stage(pending))
    if recheck:
        # A shard whose message never gets through must not hold up the same others each time.
        random.shuffle(tables)
    if tables:
        return _fan_out(cloud, request, tables, lanes, wave=0)
    return [Verify(request=request.id)] if progress.state in ("running", "waiting") else []


def _verify(
    cloud: Cloud, request: Request, message: Verify, lanes: int | None
) -> Sequence[PurgeMessage]:
    progress = read_progress(cloud, request)
    selection = request.plan.selection
    if selection.batch and (next_stage := selection.first_stage(progress.tables("pending"))):
        return _fan_out(cloud, request, next_stage, lanes, wave=message.wave)
    # A recount bills every shard, and cannot end a request that a shard is known to hold up.
    if progress.state == "done" or progress.tables("waiting", "failed"):
        return []
    run = message.resume or new_run()
    last_chance = message.wave == _LAST_WAVE
    try:
        again = recount_all(
            cloud, request, run, resumed=bool(message.resume), last_chance=last_chance
        )
    except StillRunning:
        return [Verify(request=request.id, wave=message.wave, resume=run)]
    again = selection.first_stage(again)
    return _fan_out(cloud, request, again, lanes, wave=message.wave + 1) if again else []


def _fan_out(
    cloud: Cloud, request: Request, tables: Sequence[TableName], lanes: int | None, *, wave: int
) -> list[EraseShard]:
    run = deal(cloud, request, tables, lanes or len(tables)).run
    return [
        EraseShard(request=request.id, table=table, run=run, shards=len(tables), wave=wave)
        for table in tables[:lanes]
    ]


def _note_rest(cloud: Cloud, request: Request, receipt: Receipt, at: datetime) -> None:
    """Spare the sweep a request with nothing to retry. `at` is before the receipt was read."""
    if receipt.open_until is None or receipt.state not in ("done", "failed"):
        return
    if at >= receipt.open_until or not any(
        shard.state in ("pending", "waiting") for shard in receipt.shards
    ):
        tables = request.plan.selection.model_copy(update={"where": None, "batch": None})
        rest = Rest(request=request.id, at=at, open_until=receipt.open_until, selection=tables)
        RESTS.stream(cloud, [rest])


_RUNS = Recorder(JOB, "request", bulk=(EraseShard,), unrecorded=(Announce, PlanClicked))
_MESSAGES = (Resume, EraseShard, Verify, Restore, Announce, PlanClicked)
HANDLER = Handler(FUNCTION, JOB, step, _MESSAGES, witness=_RUNS)
