"""Restoring a request: stop it, then put back the rows that it deleted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from google.cloud import bigquery

from bq_steward.purge._erase.applying import close_rounds, conclude, record_decision
from bq_steward.purge._erase.approving import claimants
from bq_steward.purge._erase.erasing import VANISHED
from bq_steward.purge._model.progress import State
from bq_steward.purge._model.records import Deletion, Plan
from bq_steward.purge._model.requests import Request, check_allowed, load_requests
from bq_steward.purge._model.selection import Selection
from bq_steward.purge._plan.scope import find_misfits, name_problems
from bq_steward.purge._report.receipts import read_rounds
from bq_steward.purge._restore.reinserting import Saved, reinsert
from bq_steward.purge._restore.reshaping import dropped
from bq_steward.purge._tables.id_table import check_ids, find_ids
from bq_steward.purge._tables.rounds import Round, find_snapshot, has_begun
from bq_steward.purge._tables.tables import schema_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, StewardError, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import both, each
from bq_steward.warehouse.catalog import find_table

_EXPIRED = "Its backup has expired or was deleted."


@dataclass(frozen=True, slots=True)
class RestoredShard:
    table: TableName
    state: Literal["restored", "vanished", "expired", "failed"]
    rows: int = 0
    #: Rows that stay erased, because another request covers them too.
    rows_left_out: int = 0
    reason: str = ""
    #: The requests that its rows were held against.
    other_requests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Restoration:
    id: str
    state: State
    rows: int
    rows_left_out: int
    shards: tuple[RestoredShard, ...]
    #: The requests whose rows were kept out.
    other_requests: tuple[str, ...]
    #: Whether the operator agreed to go without the shards that expired or vanished.
    partial: bool = False

    @property
    def complete(self) -> bool:
        return self.state == "restored" and _suffice(self.shards, partial=self.partial)


@dataclass(frozen=True)
class _Claim:
    """Another request, whose rows must not come back."""

    request: Request
    has_ids: bool

    def on(self, table: TableName, snapshot: bigquery.Table) -> Selection | None:
        selection = self.request.plan.selection
        if not selection.covers(table) or self._ended_before(snapshot):
            return None
        if self.has_ids or not selection.id_table:
            return selection
        raise StewardError(
            f"The identifiers of request {self.request.id} are gone, so its rows cannot be kept "
            f"out of {table}."
        )

    def check_fits(self, cloud: Cloud, snapshot: bigquery.Table, name: TableName) -> None:
        """A later request's `--where` may name a column that was added since."""
        condition = Selection(targets=(name,), where=self.request.plan.selection.where)
        if misfits := find_misfits(cloud, condition, {name: schema_of(snapshot)}):
            raise StewardError(
                f"The --where of request {self.request.id} does not fit the backup, so its rows "
                f"cannot be kept out. {name_problems(misfits)}"
            )

    def _ended_before(self, snapshot: bigquery.Table) -> bool:
        """If so, it erased none of the snapshot's rows, nor would it."""
        stops = (each.at for each in self.request.decisions if each.action != "applied")
        return any(end and end < snapshot.created for end in (self.request.open_until, *stops))


def restore_request(cloud: Cloud, request: Request, *, partial: bool = False) -> Restoration:
    """Safe to repeat. With `partial`, expired backups and dropped tables do not stop the rest."""
    if not request.approvals:
        raise InputError(f"Request {request.id} was never applied: there is nothing to restore.")
    check_allowed(cloud, request.plan.selection)
    _check_backups(cloud, request, _claims(cloud, request), partial=partial)
    request = record_decision(cloud, request, "restoring")
    deletions, claims = both(lambda: close_rounds(cloud, request), lambda: _claims(cloud, request))
    rounds = defaultdict(list)
    # Newest first, so that of two forms of one row the later is the one that comes back.
    for deletion in sorted(deletions, key=lambda each: -each.round):
        if deletion.rows:
            rounds[deletion.table].append(deletion)
    shards = each(
        cloud,
        "Restoring shards",
        lambda table: _restore_shard(cloud, request.plan, rounds[table], claims),
        sorted(rounds),
        workers=required(cloud.config.purge, "purge").concurrency,
    )
    if _suffice(shards, partial=partial):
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


def _suffice(shards: Sequence[RestoredShard], *, partial: bool) -> bool:
    states = {shard.state for shard in shards}
    return states <= {"restored"} or (partial and "failed" not in states and states != {"vanished"})


def _check_backups(
    cloud: Cloud, request: Request, claims: Sequence[_Claim], *, partial: bool
) -> None:
    """Whatever is known to be missing is reported before the request is stopped."""
    backups, deletions = read_rounds(cloud, request)
    rows = {(deletion.table, deletion.round): deletion.rows for deletion in deletions}
    rounds = [
        Round(request.plan, table, number)
        for table, number in sorted({*rows, *((b.table, b.round) for b in backups)})
        if rows.get((table, number)) != 0
    ]

    def is_lost(turn: Round) -> bool:
        if snapshot := find_snapshot(cloud, turn):
            for claim in claims:
                claim.on(turn.table, snapshot)
            return False
        return (turn.table, turn.number) in rows or has_begun(cloud, turn.job_id("delete"))

    found = each(cloud, "Checking the backups", is_lost, rounds)
    lost = {turn.table: _EXPIRED for turn, gone in zip(rounds, found, strict=True) if gone}
    if lost and (all(found) or not partial):
        advice = "" if all(found) else " Add --partial to restore the other backups."
        raise StewardError(f"{name_problems(lost)}\nNothing was changed.{advice}")
    if rounds:
        check_ids(cloud, request.plan)


def _claims(cloud: Cloud, request: Request) -> list[_Claim]:
    others = claimants(request, load_requests(cloud))
    return each(
        cloud, "Reading other requests", lambda o: _Claim(o, bool(find_ids(cloud, o.plan))), others
    )


def _restore_shard(
    cloud: Cloud, plan: Plan, deletions: Sequence[Deletion], claims: Sequence[_Claim]
) -> RestoredShard:
    name = deletions[0].table
    rows = left_out = 0
    expired = False
    lost: set[str] = set()
    held: dict[str, Selection] = {}
    try:
        table = find_table(cloud, name)
        if table is None or table.table_type != "TABLE":
            return RestoredShard(name, "vanished", reason=VANISHED)
        for deletion in deletions:
            turn = Round(plan, name, deletion.round)
            snapshot = find_snapshot(cloud, turn)
            if snapshot is None:
                expired = True
                continue
            others = {}
            for claim in claims:
                if other := claim.on(name, snapshot):
                    claim.check_fits(cloud, snapshot, turn.snapshot)
                    others[claim.request.id] = other
            saved = Saved(turn, deletion.rows, schema_of(snapshot))
            inserted, claimed = reinsert(
                cloud, saved, schema_of(table), list(others.values()), generated=_generated(table)
            )
            held |= others
            rows, left_out = rows + inserted, max(left_out, claimed)
            lost.update(dropped(saved.schema, schema_of(table)))
    except EXPECTED as error:
        return RestoredShard(name, "failed", rows, left_out, describe(error), tuple(held))
    if expired:
        return RestoredShard(name, "expired", rows, left_out, _EXPIRED, tuple(held))
    note = f"It no longer has {', '.join(sorted(lost))}: those values are only in the snapshot."
    return RestoredShard(name, "restored", rows, left_out, note if lost else "", tuple(held))


def _generated(table: bigquery.Table) -> set[str]:
    """The columns into which nobody may insert."""
    return {
        field["name"]
        for field in table.to_api_repr().get("schema", {}).get("fields", ())
        if "generatedColumn" in field
        and field["generatedColumn"].get("generatedMode") != "GENERATED_BY_DEFAULT"
    }
