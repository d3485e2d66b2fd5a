"""What `status` says of the purges. A reason may quote a row, so only the receipt has those."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bq_steward.ledger._outlooks import Look, Outlook, Rhythm, Standing, Waiting
from bq_steward.ledger._rulings import RULINGS, latest
from bq_steward.ledger._runs import PATIENCE, Run
from bq_steward.purge._model.progress import fold
from bq_steward.purge._model.records import JOB, Signature
from bq_steward.purge._model.requests import PLAN_LIFE
from bq_steward.purge._model.signatures import Signed
from bq_steward.purge._tables.state import (
    APPROVALS,
    FAN_OUTS,
    FINDINGS,
    RECOUNTS,
    REQUESTS,
    Request,
    requests_in,
)
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.state import Stored
from bq_steward.runtime.wording import counted, some

#: As far back as `purge list` looks.
_DAYS = 90


def _judge(config: Config, stored: Stored, _runs: Sequence[Run], now: datetime) -> Standing:
    findings, recounts = stored.by_scope(FINDINGS), stored.by_scope(RECOUNTS)
    fan_outs, approvals = stored.by_scope(FAN_OUTS), stored.by_scope(APPROVALS)
    approvers = required(config.purge, "purge").approvers
    for each in latest(stored.of(RULINGS[JOB])).values():
        if (each.choice, each.state) == ("approve", "accepted"):
            given = Signature(request=each.subject, fingerprint=each.shown, by=each.by, at=each.at)
            approvals[each.subject].append(given)
    waiting, failures, unfinished = [], [], []
    for request in requests_in(stored):
        name = request.id
        state = fold(request, findings[name], recounts[name], now).state
        if state in ("running", "waiting", "failed"):
            unfinished.append(name)
        news = (
            request.decisions,
            request.handovers,
            findings[name],
            recounts[name],
            fan_outs[name],
        )
        heard = max((each.at for events in news for each in events), default=now)
        signed = Signed(request.plan, tuple(approvals[name]))
        unapproved = bool(approvers) and not signed.counting(approvers)
        if state == "planned":
            waiting += _unapplied(request, now, signed.eligible(approvers) if unapproved else None)
        elif unapproved and state != "done" and request.is_open(now):
            waiting.append(_unapproved(request, signed.eligible(approvers), request.open_until))
        elif state == "failed" or (state == "running" and now - heard > PATIENCE):
            item = _stuck(request, failed=state == "failed")
            waiting.append(item)
            failures.append(item.what)
    return Standing(waiting, failures, unfinished)


def _unapplied(request: Request, now: datetime, awaited: Sequence[str] | None) -> list[Waiting]:
    plan, until = request.plan, request.plan.planned_at + PLAN_LIFE
    if now > until or not plan.rows:
        return []
    if awaited is not None:
        return [_unapproved(request, awaited, until)]
    what = f"Purge {plan.id}, of {counted(plan.rows, 'row')}, can be applied until {until:%F}."
    return [Waiting(JOB, "plan", what, f"bq-steward purge apply {plan.id}", until=until)]


def _unapproved(request: Request, awaited: Sequence[str], until: datetime | None) -> Waiting:
    who = f"{'one of ' * (len(awaited) > 1)}{some(awaited)}" if awaited else "a second approver"
    rows = counted(request.plan.rows, "row")
    what = f"Purge {request.id}, of {rows}, awaits the approval of {who}."
    return Waiting(JOB, "approval", what, f"bq-steward purge approve {request.id}", until=until)


def _stuck(request: Request, *, failed: bool) -> Waiting:
    if request.last("restoring"):
        verb, what = "restore", "is half restored"
    elif failed:
        verb, what = "status", "failed, and may have left rows"
    else:
        verb, what = "apply", "is unfinished, and nothing works on it"
    command = f"bq-steward purge {verb} {request.id}{' --remote' * bool(request.handover)}"
    return Waiting(JOB, "unfinished", f"Purge {request.id} {what}.", command)


OUTLOOK = Outlook(
    "bq-steward purge list",
    [Rhythm(["shard-purge-worker"], timedelta(hours=1))],
    _judge,
    [Look(table, _DAYS) for table in (*REQUESTS, APPROVALS, FINDINGS, RECOUNTS, FAN_OUTS)],
    times_its_work=True,
    with_buttons=[Look(RULINGS[JOB], _DAYS)],
)
