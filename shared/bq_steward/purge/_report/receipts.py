"""The status of a request, which is also its receipt."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

from google.api_core.exceptions import Forbidden

from bq_steward.purge._model.progress import Progress, ShardState, State, fold
from bq_steward.purge._model.records import (
    Backup,
    Copy,
    Decision,
    Deletion,
    IdList,
    Recount,
    Sighting,
    Signature,
    TableNote,
)
from bq_steward.purge._model.requests import Round
from bq_steward.purge._model.signatures import fingerprint
from bq_steward.purge._tables.copies import (
    RECOVERABLE_FOR,
    Erased,
    Survey,
    holders,
    news,
    survey_copies,
)
from bq_steward.purge._tables.signatures import approvers, read_signed
from bq_steward.purge._tables.state import (
    BACKUPS,
    CHECKED_APPROVALS,
    DELETIONS,
    FINDINGS,
    RECOUNTS,
    SIGHTINGS,
    Request,
    load_with,
    request_tables,
    requests_in,
    rounds_in,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import StateTable, Stored, read_together

_PROGRESS: list[StateTable[Any]] = [
    FINDINGS,
    RECOUNTS,
    BACKUPS,
    DELETIONS,
    SIGHTINGS,
    CHECKED_APPROVALS,
]


@dataclass(frozen=True, slots=True)
class ShardReceipt:
    table: TableName
    state: ShardState
    reason: str
    #: As planned.
    rows: int
    rows_deleted: int
    snapshots: tuple[TableName, ...]
    jobs: tuple[str, ...]
    #: If there are any, the rows were kept, with NULL in these columns.
    redacted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Receipt:
    id: str
    state: State
    reason: str
    reference: str
    tables: tuple[TableName, ...]
    first_day: date | None
    last_day: date | None
    where: str | None
    id_lists: tuple[IdList, ...]
    planned_by: str
    planned_at: datetime
    decisions: tuple[Decision, ...]
    #: As planned.
    rows: int
    rows_deleted: int
    shards: tuple[ShardReceipt, ...]
    skipped: tuple[TableNote, ...]
    left_out: tuple[TableNote, ...]
    recount: Recount | None
    #: Until then the sweep retries what waits, and checks the recent shards again.
    open_until: datetime | None
    restorable_until: datetime | None
    #: When the last copy that BigQuery keeps of the deleted rows is gone. None unless certain.
    beyond_recovery: datetime | None
    #: Other requests whose snapshots may hold these rows, and so count towards that date.
    held_by: tuple[str, ...]
    #: Those that may hold the rows, or held them lately. The longest-lived comes first.
    copies: tuple[Copy, ...] = ()
    #: The copies that never expire: the rows are not beyond recovery while one exists.
    kept_by: tuple[TableName, ...] = ()
    #: Where there may be more copies, a sentence each.
    unseen: tuple[str, ...] = ()
    #: What `beyond_recovery` would be but for `kept_by` and `unseen`.
    recoverable_until: datetime | None = None
    #: As planned.
    near_misses: int | None = None
    ignore_case: bool = False
    #: Those of `rows_deleted` that were kept, and redacted.
    rows_redacted: int = 0
    #: The second people, as BigQuery recorded them. `decisions` has who applied it.
    approvals: tuple[Signature, ...] = ()
    approved_by: tuple[str, ...] = ()
    #: What an approval is of.
    fingerprint: str = ""
    #: What the worker's last restore could not put back.
    restore_notes: tuple[TableNote, ...] = ()

    @property
    def incomplete(self) -> bool:
        return self.state in ("running", "waiting", "failed")


@dataclass(frozen=True)
class Summary:
    id: str
    state: State
    reason: str
    reference: str
    tables: tuple[TableName, ...]
    planned_by: str
    planned_at: datetime
    rows: int


def read_receipt(cloud: Cloud, request_id: str) -> Receipt:
    """It changes nothing but the request's notes of the copies that have come or gone."""
    [receipt], sightings = _read(cloud, [request_id])
    # Without the note, a later receipt dates a dropped copy's end later than this one does.
    with suppress(Forbidden):
        SIGHTINGS.stream(cloud, sightings)
    return receipt


def read_receipts(cloud: Cloud, ids: Sequence[str]) -> list[Receipt]:
    """Any number of them for the jobs of one. Nothing is written."""
    return _read(cloud, ids)[0] if ids else []


def list_requests(cloud: Cloud, *, days: int = 90) -> list[Summary]:
    """Those planned in the last `days`, newest first. One that cannot be read is `failed`."""
    required(cloud.config.purge, "purge")
    since = cloud.now() - timedelta(days=days)
    tables = [*request_tables(cloud), FINDINGS, RECOUNTS]
    stored = read_together(cloud, tables, since=since, set_apart=True)
    findings, recounts = stored.by_scope(FINDINGS), stored.by_scope(RECOUNTS)
    summaries = [
        Summary(request_id, "failed", row.reason, "", (), "", row.recorded_at, 0)
        for request_id, row in stored.refused.items()
    ]
    for request in requests_in(stored):
        progress = fold(request, findings[request.id], recounts[request.id], cloud.now())
        plan = request.plan
        summaries.append(
            Summary(
                id=plan.id,
                state=progress.state,
                reason=progress.reason,
                reference=plan.reference,
                tables=plan.selection.targets,
                planned_by=plan.planned_by,
                planned_at=plan.planned_at,
                rows=plan.rows,
            )
        )
    return sorted(summaries, key=lambda each: each.planned_at, reverse=True)


def _read(cloud: Cloud, ids: Sequence[str]) -> tuple[list[Receipt], list[Sighting]]:
    requests, stored = load_with(cloud, ids, _PROGRESS)
    plans = [request.plan for request in requests]
    oldest = min(plan.planned_at for plan in plans)
    survey = survey_copies(cloud, [plan.selection for plan in plans], oldest)
    by_request = {table: stored.by_scope(table) for table in _PROGRESS}
    receipts = []
    sightings: list[Sighting] = []
    for request in requests:
        own = Stored({table: events[request.id] for table, events in by_request.items()})
        seen = (*request.plan.copies, *(each.seen for each in own.of(SIGHTINGS)))
        remembered = list({copy.table: copy for copy in seen}.values())
        receipt = _with_approvals(cloud, _receipt(request, own, survey.at), request, own)
        receipt = _with_copies(receipt, request, own, survey, remembered)
        receipts.append(receipt)
        changed = news(survey, receipt.copies, remembered)
        sightings += (Sighting(request=request.id, seen=copy) for copy in changed)
    return receipts, sightings


def _receipt(request: Request, own: Stored, now: datetime) -> Receipt:
    progress = fold(request, own.of(FINDINGS), own.of(RECOUNTS), now)
    backups, deletions = rounds_in(request, own)
    plan = request.plan
    effective = [deletion for deletion in deletions if deletion.rows]
    needed = {(deletion.table, deletion.round) for deletion in effective}
    return Receipt(
        id=plan.id,
        state=progress.state,
        reason=progress.reason,
        reference=plan.reference,
        tables=plan.selection.targets,
        first_day=plan.selection.first_day,
        last_day=plan.selection.last_day,
        where=plan.selection.where,
        id_lists=plan.id_lists,
        planned_by=plan.planned_by,
        planned_at=plan.planned_at,
        decisions=request.timeline,
        fingerprint=fingerprint(plan),
        restore_notes=request.handover.notes if request.handover else (),
        rows=plan.rows,
        rows_deleted=sum(deletion.rows for deletion in effective),
        shards=_shards(request, progress, backups, deletions),
        skipped=plan.skipped,
        left_out=plan.left_out,
        recount=progress.recount,
        open_until=None if request.stopped else request.open_until,
        restorable_until=min(
            (each.expires for each in backups if (each.table, each.round) in needed), default=None
        ),
        beyond_recovery=None,
        held_by=(),
        near_misses=plan.near_misses,
        ignore_case=plan.selection.ignore_case,
        rows_redacted=sum(each.rows for each in effective if plan.selection.emptied_in(each.table)),
    )


def _with_approvals(cloud: Cloud, receipt: Receipt, request: Request, own: Stored) -> Receipt:
    """Those that were checked when rows changed stay, whoever the approvers are today."""
    found = {a.job: a for a in own.of(CHECKED_APPROVALS) if a.fingerprint == receipt.fingerprint}
    if listed := approvers(cloud):
        with suppress(Forbidden):  # whoever only reads receipts may not see other people's jobs
            signed = read_signed(cloud, request.plan)
            found |= {each.job: each for each in signed.counting(listed)}
            receipt = replace(receipt, planned_by=signed.planned_by)
            # Whoever applies a plan that has no planner's signature gives it one.
            is_due = signed.sponsor or not signed.counting(listed)
            if receipt.state == "planned" and is_due and (objection := signed.objection(listed)):
                receipt = replace(receipt, reason=objection)
    approvals = tuple(sorted(found.values(), key=lambda each: each.at))
    return replace(receipt, approvals=approvals, approved_by=tuple(each.by for each in approvals))


def _with_copies(
    receipt: Receipt, request: Request, own: Stored, survey: Survey, remembered: Sequence[Copy]
) -> Receipt:
    clean = max((r.at for r in own.of(RECOUNTS) if r.state == "clean"), default=None)
    # The recount also dates the rows that left in another way: with a dropped shard, or by another
    # request's delete.
    ends = [deletion.at for deletion in rounds_in(request, own)[1] if deletion.rows]
    erased_at = max(filter(None, (*ends, clean)), default=None)
    if request.last("restoring") or (request.stopped and not erased_at):
        return receipt
    until = survey.at if receipt.incomplete or not erased_at else erased_at
    erased = Erased(request.plan.selection, until, clean if erased_at else until, request.id)
    copies = holders(survey, erased, remembered)
    kept_by = tuple(copy.table for copy in copies if copy.ends is None)
    last = erased_at and max([erased_at, *(c.ends for c in copies if c.ends)]) + RECOVERABLE_FOR
    return replace(
        receipt,
        beyond_recovery=None if kept_by or survey.unseen else last,
        held_by=tuple(sorted({c.request for c in copies if c.request} - {request.id})),
        copies=copies,
        kept_by=kept_by,
        unseen=survey.unseen,
        recoverable_until=last,
    )


def _shards(
    request: Request, progress: Progress, backups: Sequence[Backup], deletions: Sequence[Deletion]
) -> tuple[ShardReceipt, ...]:
    snapshots, jobs = defaultdict(list), defaultdict(list)
    deleted: dict[TableName, int] = defaultdict(int)
    for backup in sorted(backups, key=lambda each: each.round):
        if backup.job:
            snapshots[backup.table].append(Round(request.plan, backup.table, backup.round).snapshot)
            jobs[backup.table].append(backup.job)
    for deletion in sorted(deletions, key=lambda each: each.round):
        deleted[deletion.table] += deletion.rows
        jobs[deletion.table].append(deletion.job)
    return tuple(
        ShardReceipt(
            table=table,
            state=shard.state if (shard := progress.shards.get(table)) else "clean",
            reason=shard.reason if shard else "",
            rows=request.planned_rows(table),
            rows_deleted=deleted[table],
            snapshots=tuple(snapshots[table]),
            jobs=tuple(jobs[table]),
            redacted=request.plan.selection.emptied_in(table),
        )
        for table in sorted({*progress.shards, *jobs})
    )
