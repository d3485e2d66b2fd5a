"""Tables that are never candidates: the keep list, and the marks of `unused keep`."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from fnmatch import translate

from google.api_core.exceptions import NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.unused._evidence.inventory import Subject
from bq_steward.unused._model.state import KEEPS, KeepMark
from bq_steward.warehouse.audit_log import AuditLog
from bq_steward.warehouse.catalog import list_tables
from bq_steward.warehouse.shards import family_of

_MAX_REASON_LENGTH = 1000


def keep(cloud: Cloud, table: TableName, reason: str, until: date | None = None) -> KeepMark:
    """Mark `table`, or the family of that shard, as kept through the day `until`."""
    required(cloud.config.unused, "unused")
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= _MAX_REASON_LENGTH:
        raise InputError(f"Say why with --reason, in at most {_MAX_REASON_LENGTH:,} characters.")
    if until and until < cloud.today():
        raise InputError(f"--until {until} is in the past.")
    try:
        nodes = {family_of(each.name) for each in list_tables(cloud, table.parent)}
    except NotFound:
        raise InputError(f"The dataset {table.parent} does not exist.") from None
    if family_of(table) not in nodes:
        near = suggestion(table.table, (node.table for node in nodes))
        raise InputError(f"{table} does not exist.{near}")
    mark = KeepMark(table=family_of(table), reason=reason, until=until, by=current_user(cloud))
    KEEPS.stream(cloud, [mark])
    return mark


def release(cloud: Cloud, table: TableName) -> KeepMark:
    """Lift the mark on `table`."""
    if not any(mark.kept for mark in KEEPS.read(cloud, keys=[str(family_of(table))])):
        raise InputError(f"{table} has no mark. The list `unused.keep` is in the configuration.")
    mark = KeepMark(table=family_of(table), kept=False, reason="", by=current_user(cloud))
    KEEPS.stream(cloud, [mark])
    return mark


def kept_tables(
    cloud: Cloud, subjects: Iterable[Subject], marks: Iterable[KeepMark], log: AuditLog | None
) -> dict[TableName, str]:
    """The reason for each kept table. One kept shard keeps its family."""
    kept = {log.table: "It is the audit log that this scan reads."} if log else {}
    for glob, table in _listed(cloud, subjects):
        kept[table] = f'It is on the keep list, as "{glob}".'
    for mark in marks:
        if mark.kept and (mark.until is None or mark.until >= cloud.today()):
            end = f" until {mark.until}" if mark.until else ""
            kept[mark.table] = f"Kept by {mark.by}{end}: {mark.reason}"
    return kept


def idle_globs(cloud: Cloud, subjects: Iterable[Subject]) -> list[str]:
    """The entries of the keep list that keep nothing, and so are probably mistyped."""
    used = {glob for glob, _ in _listed(cloud, subjects)}
    return [glob for glob in required(cloud.config.unused, "unused").keep if glob not in used]


def _listed(cloud: Cloud, subjects: Iterable[Subject]) -> Iterator[tuple[str, TableName]]:
    globs = required(cloud.config.unused, "unused").keep
    patterns = [(glob, re.compile(translate(glob))) for glob in globs]
    for subject in subjects if patterns else ():
        names = set(map(str, (subject.name, subject.name.parent, *subject.members)))
        for glob, pattern in patterns:
            if any(map(pattern.match, names)):
                yield glob, subject.name


def today(cloud: Cloud) -> date:
    """Released with this argument's name, which an alias of the method would lose."""
    return cloud.today()
