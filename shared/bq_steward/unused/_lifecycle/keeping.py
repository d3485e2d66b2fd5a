"""Setting and lifting the marks of `unused keep`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from google.api_core.exceptions import NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import first, some
from bq_steward.unused._lifecycle.batches import Failed
from bq_steward.unused._lifecycle.decision_file import KeepWish
from bq_steward.unused._lifecycle.labelling import relabel
from bq_steward.unused._lifecycle.tracking import read_cases, record
from bq_steward.unused._model.stages import Cases
from bq_steward.unused._store import KEEPS, KeepMark
from bq_steward.unused._verdicts.graph import upstream
from bq_steward.unused._verdicts.news import objections
from bq_steward.warehouse.catalog import list_tables
from bq_steward.warehouse.shards import family_of

_MAX_REASON_LENGTH = 1000


@dataclass(frozen=True)
class Kept:
    marks: tuple[KeepMark, ...]
    #: The notices that this ended: of these tables, and of what feeds them.
    notices_ended: tuple[TableName, ...] = ()
    unlabelled: tuple[Failed, ...] = ()
    #: With `lenient`: why wishes were passed over.
    notes: tuple[str, ...] = ()


def keep(cloud: Cloud, table: TableName, reason: str, until: date | None = None) -> KeepMark:
    """Mark `table`, or the family of that shard, as kept through the day `until`."""
    return keep_all(cloud, [KeepWish(table, reason, until)]).marks[0]


def keep_all(
    cloud: Cloud, wishes: Sequence[KeepWish], reason: str = "", *, lenient: bool = False
) -> Kept:
    """Mark all or none; or with `lenient`, those that can be. `reason` is for those without one."""
    required(cloud.config.unused, "unused")
    if lenient and wishes:  # a row that says nothing more does not replace an earlier mark
        today = cloud.today()
        marked = {m.table for m in KEEPS.read(cloud) if m.kept and (m.until or today) >= today}
        wishes = [w for w in wishes if w.reason or w.until or family_of(w.table) not in marked]
    wishes = [replace(wish, reason=" ".join((wish.reason or reason).split())) for wish in wishes]
    faults = dict(_faults(cloud, wishes))
    if faults and not lenient:
        raise InputError("\n".join(first(list(dict.fromkeys(faults.values())), 20)))
    notes = tuple(f"{table} was not marked as kept. {why}" for table, why in faults.items())
    if not (wishes := [wish for wish in wishes if wish.table not in faults]):
        return Kept((), notes=notes)
    by = current_user(cloud)
    marks = {
        family_of(w.table): KeepMark(
            table=family_of(w.table), reason=w.reason, until=w.until, by=by
        )
        for w in wishes
    }
    KEEPS.stream(cloud, marks.values())
    ended = end_notices(cloud, read_cases(cloud), marks.values(), by)
    return Kept(tuple(marks.values()), *ended, notes)


def release(cloud: Cloud, table: TableName) -> KeepMark:
    """Lift the mark on `table`."""
    return release_all(cloud, [table]).marks[0]


def release_all(cloud: Cloud, tables: Sequence[TableName]) -> Kept:
    """Lift the marks on all of `tables`, or on none."""
    families = list(dict.fromkeys(map(family_of, tables)))
    marked = {mark.table for mark in KEEPS.read(cloud, keys=list(map(str, families))) if mark.kept}
    if bare := [table for table in tables if family_of(table) not in marked]:
        lack = f"{some(bare)} {'has' if len(bare) == 1 else 'have'} no mark."
        raise InputError(f"{lack} The list `unused.keep` is in the configuration.")
    by = current_user(cloud)
    marks = tuple(KeepMark(table=table, kept=False, reason="", by=by) for table in families)
    KEEPS.stream(cloud, marks)
    return Kept(marks)


def _faults(cloud: Cloud, wishes: Iterable[KeepWish]) -> Iterator[tuple[TableName, str]]:
    @cache
    def nodes(dataset: DatasetName) -> set[TableName] | None:
        try:
            return {family_of(each.name) for each in list_tables(cloud, dataset)}
        except NotFound:
            return None

    for wish in wishes:
        table = wish.table
        if not 0 < len(wish.reason) <= _MAX_REASON_LENGTH:
            yield table, f"Say why with --reason, in at most {_MAX_REASON_LENGTH:,} characters."
        elif wish.until and wish.until < cloud.today():
            yield table, f"--until {wish.until} is in the past."
        elif (there := nodes(table.parent)) is None:
            yield table, f"The dataset {table.parent} does not exist."
        elif family_of(table) not in there:
            near = suggestion(table.table, (node.table for node in there))
            yield table, f"{table} does not exist.{near}"


def end_notices(
    cloud: Cloud, cases: Cases, marks: Collection[KeepMark], by: str
) -> tuple[tuple[TableName, ...], tuple[Failed, ...]]:
    """By what the notices knew of the graph. The daily run knows the rest."""
    latest = cases.latest.values()
    feeds = {case.table: case.notice.feeds for case in latest if case.notice and not case.is_away}
    reasons = {mark.table: f"Kept by {mark.by}: {mark.reason}" for mark in marks}
    ended = list(objections(latest, reasons, feeds, cloud.now()))
    record(cloud, cases, [each.model_copy(update={"by": by}) for each in ended])
    unlabelled = relabel(cloud, cases, {*reasons, *upstream(feeds, reasons)})
    return tuple(each.table for each in ended), tuple(unlabelled)
