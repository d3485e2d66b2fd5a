"""How far a request is: a pure fold over what was recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bq_steward.purge._model.records import Finding, Recount
from bq_steward.purge._model.requests import LOST_AFTER, History
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted

State = Literal["planned", "running", "waiting", "done", "failed", "cancelled", "restored"]
ShardState = Literal["pending", "clean", "vanished", "waiting", "failed"]


@dataclass(frozen=True, slots=True)
class ShardProgress:
    state: ShardState
    reason: str = ""


@dataclass(frozen=True)
class Progress:
    state: State
    reason: str
    #: The planned shards, and the others of which there is news.
    shards: Mapping[TableName, ShardProgress]
    #: The last one that completed.
    recount: Recount | None

    def tables(self, *states: ShardState) -> list[TableName]:
        return sorted(table for table, shard in self.shards.items() if shard.state in states)


def fold(
    request: History, findings: Sequence[Finding], recounts: Sequence[Recount], now: datetime
) -> Progress:
    approvals = len(request.approvals)
    recounts = sorted(recounts, key=lambda each: each.at)
    last = next((r for r in reversed(recounts) if r.state in ("clean", "matching")), None)
    # A recount covers every shard, so it answers all that was found before it began.
    news = sorted((f for f in findings if not last or f.at >= last.at), key=lambda f: f.at)
    news = [finding for finding in news if request.plan.selection.covers(finding.table)]
    unheard = ShardProgress("clean" if last else "pending")
    shards = {shard.table: unheard for shard in request.plan.shards}
    shards |= {finding.table: _shard(finding, approvals) for finding in news}
    proven = (
        last is not None
        and (last.state, last.approvals) == ("clean", approvals)
        and all(finding.state in ("clean", "vanished") for finding in news)
    )
    attempt = recounts[-1] if recounts and recounts[-1].approvals == approvals else None
    if handed := _handed_over(request, now):
        return Progress(*handed, shards, last)
    state, reason = _decided(request, proven) or _unfinished(shards, attempt)
    if state in ("running", "waiting") and not request.is_open(now):
        state, reason = "failed", f"{reason} Its approval ran out: apply it again."
    return Progress(state, reason, shards, last)


def _shard(finding: Finding, approvals: int) -> ShardProgress:
    if finding.state == "matching":
        return ShardProgress("pending", finding.reason)
    # Applying again gives each shard a new chance.
    if finding.state in ("waiting", "failed") and finding.approvals < approvals:
        return ShardProgress("pending")
    return ShardProgress(finding.state, finding.reason)


def _handed_over(request: History, now: datetime) -> tuple[State, str] | None:
    so_far = request.handover
    if so_far is None or request.last("restored"):
        return None
    if so_far.state == "failed":
        return (
            "failed",
            f"The worker's restore failed. {so_far.reason} Mend that, and run it again.",
        )
    if now - so_far.at > LOST_AFTER:
        return None
    return "running", f"The worker is restoring it: {counted(so_far.tables, 'table')} so far."


def _decided(request: History, proven: bool) -> tuple[State, str] | None:
    if restored := request.last("restored"):
        return "restored", f"{restored.by} put the rows back."
    if request.last("restoring"):
        return "failed", "A restore began and has not finished. Run it again."
    if proven and request.approvals:
        return "done", "A recount of every shard found no matching row."
    if cancelled := request.last("cancelled"):
        return "cancelled", f"{cancelled.by} cancelled it."
    if not request.approvals:
        return "planned", "It has not been applied."
    return None


def _unfinished(
    shards: Mapping[TableName, ShardProgress], attempt: Recount | None
) -> tuple[State, str]:
    if pending := sum(shard.state == "pending" for shard in shards.values()):
        return "running", f"{counted(pending, 'shard')} to go."
    state: State
    for state, verb in (("failed", "failed"), ("waiting", "must wait")):
        if held := [(table, shard) for table, shard in shards.items() if shard.state == state]:
            table, shard = held[0]
            return state, f"{counted(len(held), 'shard')} {verb}. {table}: {shard.reason}"
    if attempt and (attempt.state == "waiting" or attempt.state == "failed"):
        return attempt.state, f"The last recount did not complete: {attempt.reason}"
    return "running", "The last recount is to come."
