"""Bringing a retired table back, with its metadata and grants."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from itertools import compress

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._erasures import Purge, read_purges
from bq_steward.ledger._revivals import REVIVALS, Revival
from bq_steward.runtime import parallel
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, cause_of, is_passing, suggestion
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import some
from bq_steward.unused._lifecycle.batches import Failed, for_each
from bq_steward.unused._lifecycle.recreating import TAKEN, is_ours, recreate, reinstate
from bq_steward.unused._lifecycle.tracking import cases_if_readable, record_if_allowed
from bq_steward.unused._model.stages import Cases, Happening, Kind
from bq_steward.unused._store import KEEPS, RETIREMENTS, KeepMark, Retirement
from bq_steward.warehouse.catalog import find_table, list_tables
from bq_steward.warehouse.shards import family_of, is_named


@dataclass(frozen=True)
class MissedPurges:
    """The purges that a snapshot missed, whose rows a restore would bring back."""

    requests: tuple[str, ...] = ()
    #: Why it is not known which they are.
    unseen: str | None = None

    @property
    def objection(self) -> str | None:
        if self.unseen:
            return f"Erased rows may come back, since the purges cannot be read: {self.unseen}"
        if self.requests:
            return f"It brings back any rows that these purges cover: {', '.join(self.requests)}."
        return None

    def refuse(self) -> None:
        if self.objection:
            raise InputError(
                f"{self.objection} Nothing was restored. Add --force to restore it all the same, "
                "and then purge those rows again."
            )


@dataclass(frozen=True)
class RestorePlan:
    retirements: tuple[Retirement, ...]
    warnings: tuple[str, ...]
    missed: MissedPurges = field(default_factory=MissedPurges)


@dataclass(frozen=True)
class RestoreOutcome:
    restored: tuple[TableName, ...]
    failed: tuple[Failed, ...]
    warnings: tuple[str, ...]
    #: Their rows may be back.
    missed_purges: tuple[str, ...] = ()


def plan_restore(cloud: Cloud, name: TableName, *more: TableName) -> RestorePlan:
    """These retired tables, or the retired shards of these families. Nothing is changed.

    Of several, those that are back already are passed over, so that a run can be repeated.
    """
    required(cloud.config.unused, "unused")
    names = list(dict.fromkeys([name, *more]))
    known = defaultdict(list)
    for each in RETIREMENTS.read(cloud, scopes=sorted({str(name.parent) for name in names})):
        known[each.table.parent].append(each)

    @cache
    def existing(dataset: DatasetName) -> set[TableName]:
        try:
            return {table.name for table in list_tables(cloud, dataset)}
        except NotFound:
            raise InputError(f"The dataset {dataset} is gone. Create it again first.") from None

    alive: dict[TableName, Retirement] = {}
    left: set[TableName] = set()
    for one in names:
        found = [each for each in known[one.parent] if is_named(each.table, one)]
        if not found:
            near = suggestion(one.table, (family_of(e.table).table for e in known[one.parent]))
            raise InputError(f"{one} was never retired with `unused retire`.{near}")
        if len(names) == 1 or any(each.state != "restored" for each in found):
            alive |= {e.table: e for e in _restorable(cloud, one, found, existing(one.parent))}
            left.update(each.table for each in found if each.state != "restored")
    if not alive:
        raise InputError("All of these have already been restored.")
    chosen = tuple(alive.values())
    missed = _find_missed_purges(cloud, chosen)
    return RestorePlan(chosen, tuple(_warnings(chosen, sorted(left - set(alive)), missed)), missed)


def _restorable(
    cloud: Cloud, name: TableName, found: Sequence[Retirement], existing: set[TableName]
) -> list[Retirement]:
    begun = [each for each in found if each.state == "restoring" and each.table in existing]

    def is_half_restored(record: Retirement) -> bool:
        table = find_table(cloud, record.table)
        return table is not None and is_ours(cloud, record, table)

    ours = compress(begun, parallel.each(cloud, "Looking at tables", is_half_restored, begun))
    taken = existing.difference(each.table for each in ours)
    due = [each for each in found if each.state != "restored" and each.table not in taken]
    if not due:
        is_back = all(each.state == "restored" for each in found)
        raise InputError(f"{name} {'has already been restored' if is_back else TAKEN}.")
    alive = [e for e in due if not e.snapshot or e.table in existing or e.expires > cloud.now()]
    if not alive:
        raise InputError(f"The snapshot of {name} expired on {due[-1].expires:%Y-%m-%d}.")
    return alive


def restore(cloud: Cloud, plan: RestorePlan, *, force: bool = False) -> RestoreOutcome:
    """Only `force` brings back rows that a purge covers, be it one applied since the plan."""
    missed = _find_missed_purges(cloud, plan.retirements)
    if not force:
        missed.refuse()
    # Before, in case this dies; and after, since a recount in between did not see the table.
    _record_revivals(cloud, plan.retirements)
    records = {each.table: each for each in plan.retirements}

    def note(tables: Iterable[TableName], **changes: object) -> None:
        records.update({t: records[t].model_copy(update=changes) for t in tables})

    note([t for t in records if records[t].state == "retired"], state="restoring", labelled=True)
    RETIREMENTS.load(cloud, records.values())
    cases = cases_if_readable(cloud)
    record_if_allowed(cloud, cases, _happenings(cloud, cases, records, "restoring"))
    made: dict[TableName, datetime] = {}
    failed: list[Failed] = []
    for turn in _turns(plan.retirements):
        new, refused = for_each(cloud, "Creating", turn, lambda t: recreate(cloud, records[t]))
        made |= new
        failed += refused
    _record_revivals(cloud, [records[table] for table in made])
    for table, created in made.items():
        note([table], labelled=True, recreated_at=created)
    RETIREMENTS.load(cloud, (records[table] for table in made))
    done, undone = for_each(cloud, "Restoring", list(made), lambda t: reinstate(cloud, records[t]))
    failed += undone
    if done:
        _protect(cloud, set(map(family_of, done)))
        record_if_allowed(cloud, cases, _happenings(cloud, cases, done, "restored"))
    RETIREMENTS.load(cloud, (records[t].model_copy(update={"state": "restored"}) for t in done))
    if failed:
        _release(cloud, [records[each.table] for each in failed])
    return RestoreOutcome(tuple(done), tuple(failed), plan.warnings, missed.requests)


def _turns(retirements: Sequence[Retirement]) -> Iterator[list[TableName]]:
    """A view needs its sources, which were retired after it."""
    views = [each for each in retirements if "VIEW" in each.resource.get("type", "")]
    yield [each.table for each in retirements if "VIEW" not in each.resource.get("type", "")]
    yield from ([each.table] for each in sorted(views, key=lambda e: e.retired_at, reverse=True))


def _happenings(
    cloud: Cloud, cases: Cases, tables: Iterable[TableName], kind: Kind
) -> Iterator[Happening]:
    units = {table if cases.of(table) else family_of(table) for table in tables}
    away = [case for unit in units if (case := cases.of(unit)) and case.retiring]
    by = current_user(cloud) if away else ""
    for case in away:
        now = cloud.now()
        if not case.dropped:  # its retirement died just after the drop
            yield Happening(table=case.table, kind="dropped", at=now)
        said = f"Restored by {by} on {now:%F}." if kind == "restored" else ""
        yield Happening(table=case.table, kind=kind, at=now, by=by, reason=said)


def _warnings(
    retirements: Sequence[Retirement], left: Sequence[TableName], missed: MissedPurges
) -> Iterator[str]:
    if taken := [each.retired_at for each in retirements if each.snapshot]:
        yield (
            f"The snapshot is of {min(taken):%Y-%m-%d} and has missed every purge since. "
            + (missed.objection or "None on record covers it.")
        )
    if datasets := sorted({name for each in retirements for name in each.authorized_on}):
        yield f"As a new view, it will be authorized again on {some(datasets, 10)}."
    if left:
        yield f"Left out, since they exist or their snapshots expired: {some(left, 5)}."


def _release(cloud: Cloud, records: Sequence[Retirement]) -> None:
    """Give up the names that a failed restore left free: a table that takes one is not ours."""
    datasets = {each.table.parent for each in records}
    existing = {table.name for dataset in datasets for table in list_tables(cloud, dataset)}
    free = (each for each in records if each.table not in existing)
    RETIREMENTS.load(cloud, (each.model_copy(update={"state": "retired"}) for each in free))


def _protect(cloud: Cloud, tables: set[TableName]) -> None:
    """Somebody wants it after all: it gets a whole window in which to be read."""
    until = cloud.today() + timedelta(days=required(cloud.config.unused, "unused").lookback_days)
    marks = KEEPS.read(cloud, keys=list(map(str, tables)))
    if bare := tables - {m.table for m in marks if m.kept and (m.until or until) >= until}:
        by, reason = current_user(cloud), "It was restored."
        KEEPS.stream(cloud, [KeepMark(table=t, reason=reason, until=until, by=by) for t in bare])


def _find_missed_purges(cloud: Cloud, retirements: Sequence[Retirement]) -> MissedPurges:
    saved = [each for each in retirements if each.snapshot]
    try:
        purges = read_purges(cloud) if saved else []
    except Forbidden as error:
        if is_passing(error):
            raise
        return MissedPurges(unseen=cause_of(error))
    tables = {each.table for each in saved}
    earlier = [each for each in REVIVALS.read(cloud) if each.table in tables] if purges else []

    def is_missed(purge: Purge) -> bool:
        # A table that came back since the purge holds what its earlier snapshot did.
        since = (each for each in earlier if purge.ended and each.at > purge.ended)
        copies = [*((r.table, r.retired_at) for r in saved), *((r.table, r.taken) for r in since)]
        return any(purge.was_missed_by(*copy) for copy in copies)

    return MissedPurges(tuple(purge.request for purge in purges if is_missed(purge)))


def _record_revivals(cloud: Cloud, retirements: Sequence[Retirement]) -> None:
    """Tell the purges' receipts that these tables are back as of now."""
    now = cloud.now()
    revivals = (
        Revival(table=r.table, at=now, snapshot=r.snapshot, taken=r.retired_at, expires=r.expires)
        for r in retirements
        if r.snapshot
    )
    REVIVALS.stream(cloud, revivals)
