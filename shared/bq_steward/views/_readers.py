"""Who has read the personal data, by the audit log, and who could do without the full views."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import counted
from bq_steward.views.access import READING_ROLES, member_of
from bq_steward.views.definitions import forms_of
from bq_steward.views.leaves import Leaf, folded, leaves
from bq_steward.views.matching import RuleBook
from bq_steward.views.observe import Observed, observe
from bq_steward.views.rules import Rules, load_rules
from bq_steward.views.subjects import UNSERVED_KINDS, view_names
from bq_steward.warehouse._column_reads import ColumnReads, read_column_reads
from bq_steward.warehouse.audit_log import COVERAGE_LEAD, AuditLog, find_audit_log, log_coverage
from bq_steward.warehouse.shards import family_of, wildcard_matches


@dataclass(frozen=True)
class Reader:
    """One principal's reads of the PII columns of one table or shard family."""

    #: None where Google has redacted it.
    principal: str | None
    table: TableName
    columns: Sequence[str]
    reads: int
    last_read: datetime
    #: `source`, `full` or `restricted`: what the queries named.
    through: Sequence[str]


@dataclass(frozen=True)
class Mover:
    """Somebody who may read a dataset of full views, and needed no PII column of it."""

    principal: str
    full: DatasetName
    restricted: Sequence[DatasetName]
    #: Of the full views.
    reads: int
    #: The columns that they read and that the restricted views still hold back.
    lacks: Sequence[str]


@dataclass(frozen=True)
class Readership:
    since: datetime
    readers: Sequence[Reader]
    could_move: Sequence[Mover]
    #: What the log cannot tell.
    warnings: Sequence[str]


@dataclass(frozen=True)
class _Use:
    """Reads of one table, judged by the rules."""

    seen: ColumnReads
    source: ViewSource
    table: TableName
    through: str
    pii: frozenset[str]
    lacks: frozenset[str]


def find_readers(cloud: Cloud, sources: Sequence[ViewSource], days: int = 90) -> Readership:
    """The reads of the last `days`, judged by the rules and tags of today."""
    log = _audit_log(cloud)
    # Whoever could move must have needed no PII of any source that shares the full views.
    fulls = {source.full for source in sources}
    judged = [source for source in cloud.config.views if source.full in fulls]
    judges = {s.source: _Judge(s, observe(s, cloud), load_rules(s.rules, cloud)) for s in judged}
    since = cloud.now() - timedelta(days=days)
    blind, warnings = _gaps(cloud, log, judged, since)
    uses = [
        use
        for seen in read_column_reads(cloud, log, judges, since)
        for use in judges[seen.table.parent].uses(seen)
    ]
    movers: list[Mover] = []
    for full in sorted(fulls):
        own = [judge for judge in judges.values() if judge.source.full == full]
        if any(judge.served_views for judge in own):
            warnings.append(
                f"{full} has views of views, whose columns the log does not name. Some readers "
                "may be missing, so nobody is told to move."
            )
        elif not any(judge.source.source.project in blind for judge in own):
            movers += _movers(own, [use for use in uses if use.source.full == full], warnings)
    return Readership(since, _readers([u for u in uses if u.source in sources]), movers, warnings)


def _audit_log(cloud: Cloud) -> AuditLog:
    name = cloud.config.audit_log
    if log := name and find_audit_log(cloud, name):
        return log
    raise StewardError(
        "Only the audit log tells which columns were read, and "
        + (f"{name} has no entry yet." if name else "the configuration has no `audit_log`.")
    )


def _gaps(
    cloud: Cloud, log: AuditLog, sources: Sequence[ViewSource], since: datetime
) -> tuple[set[str], list[str]]:
    """The projects whose reads the log does not hold at all, and the words for every gap."""
    coverage = log_coverage(cloud, log, since - COVERAGE_LEAD)
    if coverage.jobs_only:
        raise StewardError(
            f"The audit log {log.table} has jobs, and no reads of tables. Let its sink pass every "
            "BigQueryAuditMetadata entry."
        )
    blind, warnings = set(), []
    first, last = since.date(), cloud.now().date()
    for project in sorted({source.source.project for source in sources}):
        missing = coverage.missing(project, first, last)
        if len(missing) > (last - first).days:
            blind.add(project)
        if missing := [day for day in missing if day != last or project in blind]:
            warnings.append(
                f"The audit log has nothing of {project} on {counted(len(missing), 'day')} from "
                f"{missing[0]} to {missing[-1]}, so readers may be missing."
            )
    return blind, warnings


class _Judge:
    """Tells which columns of a source's reads are PII. Pure."""

    def __init__(self, source: ViewSource, observed: Observed, rules: Rules) -> None:
        self.source, self.observed = source, observed
        #: The source's own views that are served. The log has only the tables beneath them.
        self.served_views = {
            table.name.table
            for table in observed.tables
            if table.kind in UNSERVED_KINDS
            and source.full.table(table.name.table) in observed.views
        }
        self._book = RuleBook(rules, source.source)
        #: The leaves of each table, and of all the shards of each family.
        self._leaves: dict[TableName, dict[str, Leaf]] = defaultdict(dict)
        for table, schema in {(family_of(t), schema) for t, schema in observed.schemas.items()}:
            known = self._leaves[table]
            known.update(
                {x.key: x for x in leaves(schema.columns) if x.guarded or x.key not in known}
            )

    def uses(self, seen: ColumnReads) -> Iterator[_Use]:
        above = {view.parent for view in seen.views if view.table in self.served_views}
        for table in self._tables(seen.table):
            names = view_names(table.table)
            full, safe = (
                {home.table(name) for name in names}
                for home in (self.source.full, self.source.restricted)
            )
            through = "source"
            if seen.views & full or self.source.full in above:
                through = "full"
            elif seen.views & safe and not seen.names_table:
                through = "restricted"
            elif self.source.restricted in above and not seen.names_table:
                continue  # what the source's view read is not what the reader got
            views = [self.observed.views[name] for name in safe if name in self.observed.views]
            # A view reads the column itself to give its form, and the log says only that.
            formed = {key for view in views for key in forms_of(view.sql)}
            listed = {leaf.key for view in views for leaf in leaves(view.schema.columns)}
            structs = {key.partition(".")[0] for key in listed if "." in key}
            known = self._leaves.get(table, {})
            rules = self._book.bind(table.table, names[0], list(known.values()))
            pii, lacks = set(), set()
            for key in _read(seen, known):
                leaf = known.get(key)
                # To keep a null struct null it tests the whole struct, hidden fields and all.
                unseen = key not in listed and (seen.whole or key.partition(".")[0] in structs)
                if through == "restricted" and (key in formed or unseen):
                    continue
                if rules.hiding(() if key == "*" else folded(key)) or (leaf and leaf.guarded):
                    pii.add(leaf.name if leaf else key)
                elif leaf and key not in listed:
                    lacks.add(f"{table.table}.{leaf.name}")
            yield _Use(seen, self.source, table, through, frozenset(pii), frozenset(lacks))

    def _tables(self, named: TableName) -> list[TableName]:
        """What a name in the log stands for. One that is gone stands for itself."""
        if not named.is_wildcard or named in self._leaves:
            return [named]
        matches = {family_of(t) for t in self.observed.schemas if wildcard_matches(named, t)}
        return sorted(matches) or [named.parent.table(f"{named.table.rstrip('*0123456789')}*")]


def _read(seen: ColumnReads, known: Mapping[str, Leaf]) -> set[str]:
    """The keys of the leaves read. A field that the table no longer has stands for itself."""
    keys = (set(known) or {"*"}) if seen.whole else set()
    for field in seen.fields:
        if field in known:
            keys.add(field)
        else:  # a struct, or a path into JSON
            near = {k for k in known if k.startswith(f"{field}.") or field.startswith(f"{k}.")}
            keys |= near or {field}
    return keys


def _readers(uses: Sequence[_Use]) -> list[Reader]:
    groups = defaultdict(list)
    for use in uses:
        if use.pii:
            groups[use.seen.principal, use.table].append(use)
    readers = [
        Reader(
            principal,
            table,
            sorted({name for use in group for name in use.pii}),
            sum(use.seen.reads for use in group),
            max(use.seen.last_read for use in group),
            sorted({use.through for use in group}),
        )
        for (principal, table), group in groups.items()
    ]
    return sorted(readers, key=lambda each: (-each.reads, each.principal or "", each.table))


def _movers(judges: Sequence[_Judge], uses: Sequence[_Use], warnings: list[str]) -> Iterator[Mover]:
    """Those named on the access list, and those whom the log shows to get in some other way."""
    full = judges[0].source.full
    dataset = judges[0].observed.datasets.get(full)
    if dataset and dataset.access is None:
        warnings.append(f"The access list of {full} is not visible, so idle readers are missing.")
    entries = [entry for entry in (dataset and dataset.access) or () if "role" in entry]
    reading = [entry for entry in entries if entry["role"] in READING_ROLES]
    people = {member_of(entry).lower() for entry in reading if "userByEmail" in entry}
    if groups := sorted(member_of(entry) for entry in reading if "userByEmail" not in entry):
        warnings.append(
            f"{full} is also open to {', '.join(groups)}, whose members are listed only if they "
            "read a full view."
        )
    by_principal = defaultdict(list)
    for use in uses:
        by_principal[(use.seen.principal or "").lower()].append(use)
    people.update(who for who, own in by_principal.items() if any(u.through == "full" for u in own))
    # Owners and writers look after the views.
    people -= {"", *(member_of(entry).lower() for entry in entries if entry not in reading)}
    restricted = sorted({judge.source.restricted for judge in judges})
    for person in sorted(people):
        # A read whose job is not in the log may have gone through the full view too.
        if not any(use.pii for use in by_principal[person] if use.through != "restricted"):
            own = [use for use in by_principal[person] if use.through == "full"]
            lacks = sorted({name for use in own for name in use.lacks})
            yield Mover(person, full, restricted, sum(use.seen.reads for use in own), lacks)
