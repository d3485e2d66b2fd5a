"""Putting back the rows that a request erased, but for those that another request covers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from google.cloud import bigquery

from bq_steward.purge._model.dml import Saved, restore_sql
from bq_steward.purge._model.matching import TRUE
from bq_steward.purge._model.progress import State
from bq_steward.purge._model.records import Deletion, Plan, Selection
from bq_steward.purge._model.requests import Round
from bq_steward.purge._model.shapes import dropped
from bq_steward.purge._tables.backups import check_ids, find_ids, find_snapshot
from bq_steward.purge._tables.counts import find_misfits, name_problems
from bq_steward.purge._tables.jobs import (
    MASKED,
    changed_rows,
    close_job,
    has_begun,
    run_on_rows,
    was_masked,
)
from bq_steward.purge._tables.partitions import can_narrow, find_spread
from bq_steward.purge._tables.shards import VANISHED, schema_of
from bq_steward.purge._tables.state import Request, claimants, load_requests, read_rounds
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, StewardError, describe, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.templates import Sql
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.columns import Schema

_EXPIRED = "Its backup has expired or was deleted."


@dataclass(frozen=True, slots=True)
class RestoredShard:
    table: TableName
    state: Literal["restored", "vanished", "expired", "changed", "failed"]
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
    #: Whether the operator agreed to go without the shards that expired, vanished or changed.
    partial: bool = False

    @property
    def complete(self) -> bool:
        states = [shard.state for shard in self.shards]
        return self.state == "restored" and suffice(states, partial=self.partial)


@dataclass(frozen=True)
class Claim:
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


def suffice(outcomes: Collection[str], *, partial: bool) -> bool:
    states = set(outcomes)
    return states <= {"restored"} or (partial and "failed" not in states and states != {"vanished"})


def check_backups(
    cloud: Cloud, request: Request, claims: Sequence[Claim], *, partial: bool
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


def read_claims(cloud: Cloud, request: Request) -> list[Claim]:
    others = claimants(request, load_requests(cloud))
    return each(
        cloud, "Reading other requests", lambda o: Claim(o, bool(find_ids(cloud, o.plan))), others
    )


def restore_shards(
    cloud: Cloud,
    plan: Plan,
    deletions: Sequence[Deletion],
    claims: Sequence[Claim],
    *,
    patient: bool = False,
) -> list[RestoredShard]:
    """A `patient` caller will come again, so a fault that passes is raised and fails no shard."""
    rounds = defaultdict(list)
    # Newest first, so that of two forms of one row the later is the one that comes back.
    for deletion in sorted(deletions, key=lambda each: -each.round):
        if deletion.rows:
            rounds[deletion.table].append(deletion)
    return each(
        cloud,
        "Restoring shards",
        lambda table: _restore_shard(cloud, plan, rounds[table], claims, patient),
        sorted(rounds),
        workers=required(cloud.config.purge, "purge").concurrency,
    )


def reinsert(
    cloud: Cloud,
    saved: Saved,
    live: Schema,
    others: Sequence[Selection],
    *,
    generated: Collection[str] = (),
) -> tuple[int, int]:
    """Insert the rows that the table lacks. Returns their number, and that of the rows left out
    because they match one of `others`. BigQuery fills the `generated` columns itself."""
    return _put_back(cloud, saved, live, others, generated)[:2]


def _put_back(
    cloud: Cloud,
    saved: Saved,
    live: Schema,
    others: Sequence[Selection],
    generated: Collection[str],
) -> tuple[int, int, int]:
    """`reinsert`'s figures, and the number of redacted rows that have changed since."""
    turn = saved.round
    count_sql, insert_sql = restore_sql(saved, live, others, generated)
    job = run_on_rows(cloud, count_sql, step="purge-count")
    [counts] = job.result(job_retry=None, **cloud.limits)
    if was_masked(job):
        raise StewardError(MASKED)
    if counts["saved"] != saved.rows_deleted:
        raise StewardError(
            f"{turn.snapshot} shows {counted(counts['saved'], 'matching row')}, but the record "
            f"says that its round deleted {saved.rows_deleted:,}."
        )
    written = _insert_alone(cloud, turn, insert_sql)
    if saved.emptied:  # its statement counts each row as it goes and comes, and the row's twins
        return written and counts["paired"], counts["claimed"], counts["lacking"] - counts["paired"]
    return written, counts["claimed"], 0


def _restore_shard(
    cloud: Cloud, plan: Plan, deletions: Sequence[Deletion], claims: Sequence[Claim], patient: bool
) -> RestoredShard:
    name = deletions[0].table
    rows = left_out = changed = 0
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
            saved = _saved(cloud, turn, deletion, snapshot, schema_of(table))
            inserted, claimed, unpaired = _put_back(
                cloud, saved, schema_of(table), list(others.values()), _generated(table)
            )
            changed = max(changed, unpaired)
            held |= others
            rows, left_out = rows + inserted, max(left_out, claimed)
            lost.update(dropped(saved.schema, schema_of(table)))
    except EXPECTED as error:
        if patient and is_passing(error):
            raise
        return RestoredShard(name, "failed", rows, left_out, describe(error), tuple(held))
    if expired:
        return RestoredShard(name, "expired", rows, left_out, _EXPIRED, tuple(held))
    if changed:
        note = (
            f"{counted(changed, 'redacted row')} changed or went since, and cannot be recognised. "
            "Those values are only in the snapshot."
        )
        return RestoredShard(name, "changed", rows, left_out, note, tuple(held))
    note = f"It no longer has {', '.join(sorted(lost))}: those values are only in the snapshot."
    return RestoredShard(name, "restored", rows, left_out, note if lost else "", tuple(held))


def _saved(
    cloud: Cloud, turn: Round, deletion: Deletion, snapshot: bigquery.Table, live: Schema
) -> Saved:
    selection, schema, partitions = turn.plan.selection, schema_of(snapshot), TRUE
    if schema.partitioned_by == live.partitioned_by and can_narrow(selection, turn.table, schema):
        partitions = find_spread(cloud, selection, turn.table, snapshot).test
    return Saved(turn, deletion.rows, schema, partitions)


def _generated(table: bigquery.Table) -> set[str]:
    """The columns into which nobody may insert."""
    return {
        field["name"]
        for field in table.to_api_repr().get("schema", {}).get("fields", ())
        if "generatedColumn" in field
        and field["generatedColumn"].get("generatedMode") != "GENERATED_BY_DEFAULT"
    }


def _insert_alone(cloud: Cloud, turn: Round, sql: Sql) -> int:
    """Inserts do not conflict, so two at once would both find the rows missing. Numbered job ids
    make each wait for those before it, whoever started them."""
    for number in count():
        job_id = turn.job_id(f"restore{number}")
        if has_begun(cloud, job_id):
            close_job(cloud, job_id)
            continue
        job = run_on_rows(cloud, sql, step="purge-restore", job_id=job_id)
        if job.statement_type != "SELECT":  # else another restore closed it
            break
    return changed_rows(job)
