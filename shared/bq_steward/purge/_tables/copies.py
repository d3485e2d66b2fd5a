"""The copies that may hold a request's rows, and so the day on which those are beyond recovery.

BigQuery lists a copy only while it exists, yet can bring it back for a while afterwards. So a plan
stores the copies that it saw, and each receipt notes what has changed since.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._reach import Reach
from bq_steward.ledger._revivals import PLAIN_COPIES, REVIVALS, Revival, Saved, saved_from
from bq_steward.purge._model.records import Copy
from bq_steward.purge._model.requests import backup_name
from bq_steward.purge._tables.state import BACKUPS, PLANS
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import cause_of, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import both
from bq_steward.runtime.queries import query
from bq_steward.runtime.state import Stored, read_together
from bq_steward.runtime.templates import render
from bq_steward.warehouse._copies import list_copies
from bq_steward.warehouse.catalog import list_tables

#: The longest time travel, then fail-safe. Both also follow a copy's end.
RECOVERABLE_FOR = timedelta(days=7 + 7)

# BigQuery keeps an expiry to the second, and our record may have been written before it.
_SAME_EXPIRY = timedelta(seconds=1)


@dataclass(frozen=True)
class Survey:
    """The copies of any table, so that one survey serves many requests."""

    at: datetime
    #: Those that exist.
    listed: dict[TableName, Copy]
    #: By our records. A backup that is a plain copy is in no listing.
    backups: dict[TableName, Copy]
    #: Restores and their snapshots, by the ledger.
    past: tuple[Copy, ...]
    #: Where a copy that is not listed is gone.
    projects: frozenset[str]
    unseen: tuple[str, ...]


@dataclass(frozen=True)
class Erased:
    """How far a request has got with the tables that it covers."""

    reach: Reach
    #: A copy of them that was taken until then may hold the rows.
    until: datetime
    #: Those of them that were there by then hold none, even if they began as copies.
    recounted: datetime | None
    request: str | None = None

    def has_cleared(self, copy: Copy) -> bool:
        is_table = copy.kind in ("clone", "restored")
        in_time = self.recounted is not None and copy.created <= self.recounted
        return is_table and in_time and self.reach.covers(copy.table)


def survey_copies(cloud: Cloud, reaches: Sequence[Reach], since: datetime) -> Survey:
    """Backups that were beyond recovery at `since` are left out."""
    projects = {target.project for reach in reaches for target in reach.targets}
    listing, backups = both(lambda: list_copies(cloud, projects), lambda: _backups(cloud, since))
    ledger, gaps = _ledger(cloud)
    backups |= {each.snapshot: _saved(each, "backup") for each in ledger.of(PLAIN_COPIES)}
    restored = [_restored(each) for each in ledger.of(REVIVALS)]
    past = (*(_saved(each, "snapshot") for each in ledger.of(REVIVALS)), *restored)
    listed = {
        each.table: Copy.model_validate(each, from_attributes=True) for each in listing.copies
    }
    for name in listed.keys() & backups.keys():
        ours = {"kind": "backup", "request": backups[name].request}
        listed[name] = listed[name].model_copy(update=ours)
    listed |= {copy.table: copy for copy in _still_there(cloud, restored)}
    return Survey(cloud.now(), listed, backups, past, listing.projects, (*listing.gaps, *gaps))


def holders(survey: Survey, erased: Erased, remembered: Iterable[Copy] = ()) -> tuple[Copy, ...]:
    """The copies that may hold the rows, or held them lately. The longest-lived comes first."""
    earlier = [c for c in (*survey.past, *remembered) if not _is_as_recorded(survey, c)]
    earlier.sort(key=lambda copy: copy.created)
    # Of one name, the present outranks what was seen of it, and that our record of it.
    ranked = [*survey.backups.values(), *earlier, *survey.listed.values()]
    tainted = _descendants(ranked, erased)
    found = {copy.table: copy for copy in ranked if copy in tainted}
    copies = [_as_it_is(survey, copy) for copy in found.values()]
    recent = (c for c in copies if c.ends is None or c.ends + RECOVERABLE_FOR > erased.until)
    return tuple(sorted(recent, key=lambda c: (-c.ends.timestamp() if c.ends else -1e18, c.table)))


def news(survey: Survey, copies: Iterable[Copy], remembered: Iterable[Copy]) -> list[Copy]:
    """Those of `copies` that a later look could not work out, once they are gone."""
    known = {copy.table: (copy.created, copy.ends) for copy in remembered}
    return [
        copy
        for copy in copies
        if known.get(copy.table) != (copy.created, copy.ends)
        and (copy.table in known or not _is_as_recorded(survey, copy))
    ]


def _descendants(copies: Iterable[Copy], erased: Erased) -> set[Copy]:
    by_base = defaultdict(list)
    pending = []
    for copy in copies:
        if not erased.has_cleared(copy):
            by_base[copy.base].append(copy)
            is_own = copy.request is not None and copy.request == erased.request
            if (is_own or copy.taken <= erased.until) and _stems_from(erased.reach, copy.base):
                pending.append(copy)
    found = set()
    while pending:
        found.add(copy := pending.pop())
        pending += by_base.pop(copy.table, ())
    return found


def _stems_from(reach: Reach, base: TableName) -> bool:
    """A backup of ours may have expired long ago, but its name still says whose it was."""
    if reach.covers(base):
        return True
    by_purge = re.fullmatch(r"purge_(\d{8}_\w{8})_\w{16}_r(\d+)_(.+)", base.table)
    for dataset in reach.datasets:
        table = saved_from(base.table, dataset)
        if by_purge:
            request, number, name = by_purge.groups()
            if backup_name(base.parent, request, dataset.table(name), int(number)) == base:
                table = dataset.table(name)
        if table and reach.covers(table):
            return True
    return False


def _as_it_is(survey: Survey, copy: Copy) -> Copy:
    """A copy that went before its time is dated by the first look that missed it."""
    if copy.gone or survey.listed.get(copy.table) == copy:
        return copy
    if copy.expires and copy.expires <= survey.at:
        return copy.model_copy(update={"gone": copy.expires})
    if copy.table.project in survey.projects and not _is_as_recorded(survey, copy):
        return copy.model_copy(update={"gone": survey.at})
    return copy


def _is_as_recorded(survey: Survey, copy: Copy) -> bool:
    backup = survey.backups.get(copy.table)
    if not (backup and backup.expires and copy.expires):
        return False
    return abs(backup.expires - copy.expires) <= _SAME_EXPIRY


def _backups(cloud: Cloud, since: datetime) -> dict[TableName, Copy]:
    sql = render(__package__, "backups", backups=BACKUPS.table(cloud), plans=PLANS.table(cloud))
    try:
        rows = query(cloud, sql, {"since": since - RECOVERABLE_FOR}, step="purge-state")
    except NotFound:  # no request has taken a backup
        return {}
    backups = {}
    for row in rows:
        request, dataset, table, number, taken, expires = row[:]
        base = TableName.parse(table)
        name = backup_name(DatasetName.parse(dataset), request, base, number)
        times = {"taken": taken, "created": taken, "expires": expires}
        backups[name] = Copy(table=name, kind="backup", base=base, request=request, **times)
    return backups


def _ledger(cloud: Cloud) -> tuple[Stored, tuple[str, ...]]:
    try:
        return read_together(cloud, [PLAIN_COPIES, REVIVALS] if cloud.config.unused else []), ()
    except Forbidden as error:
        if is_passing(error):
            raise
        return Stored({}), (f"What `unused` copied or restored is unknown: {cause_of(error)}",)


def _still_there(cloud: Cloud, restored: Sequence[Copy]) -> list[Copy]:
    # Only the purge's datasets are open to us. Elsewhere a table is taken to exist.
    purged = cloud.config.purge.datasets if cloud.config.purge else ()
    gone = {each.table for each in restored if each.table.parent in purged}
    for dataset in {table.parent for table in gone}:
        with suppress(NotFound):
            gone -= {table.name for table in list_tables(cloud, dataset)}
    return [each for each in restored if each.table not in gone]


def _saved(saved: Saved, kind: Literal["snapshot", "backup"]) -> Copy:
    times = {"taken": saved.taken, "created": saved.taken, "expires": saved.expires}
    return Copy(table=saved.snapshot, kind=kind, base=saved.table, **times)


def _restored(back: Revival) -> Copy:
    return Copy(
        table=back.table, kind="restored", base=back.snapshot, taken=back.taken, created=back.at
    )
