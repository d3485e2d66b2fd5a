"""Gathering all that a verdict rests on."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import TypeVar

from google.api_core.exceptions import Forbidden

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import both
from bq_steward.runtime.wording import some
from bq_steward.unused._evidence.doubts import Doubt, doubts_by_project
from bq_steward.unused._evidence.inventory import (
    Inventory,
    Subject,
    closed_datasets,
    take_inventory,
)
from bq_steward.unused._evidence.runs import ask, look_back, sources_of
from bq_steward.unused._lifecycle.keeping import idle_globs, kept_tables
from bq_steward.unused._model.state import EDGES, KEEPS, KeepMark, RememberedEdge
from bq_steward.warehouse.activity import Activity, Reading, Writing, read_activity
from bq_steward.warehouse.audit_log import COVERAGE_LEAD, Coverage, find_audit_log, log_coverage
from bq_steward.warehouse.edges import Edge, job_edges, link_edges, view_edges
from bq_steward.warehouse.history import SHARING_PERMISSION, History, open_history
from bq_steward.warehouse.lineage import RETENTION_DAYS, Search, search_lineage
from bq_steward.warehouse.nodes import (
    Resolver,
    entities_to_search,
    entity_of,
    is_temporary,
)
from bq_steward.warehouse.shards import family_of
from bq_steward.warehouse.view_sources import view_sources

T = TypeVar("T")


@dataclass(frozen=True)
class Evidence:
    now: datetime
    lookback_days: int
    subjects: Mapping[TableName, Subject]
    edges: Sequence[Edge]
    readings: Mapping[TableName, Sequence[Reading]]
    writings: Mapping[TableName, Sequence[Writing]]
    #: Each project in scope, with what keeps its tables from being `unused`, if anything does.
    scope: Mapping[str, Doubt | None]
    #: The projects whose jobs we see.
    watched: Collection[str] = ()
    roots: Collection[TableName] = ()
    #: Why each kept table is kept.
    kept: Mapping[TableName, str] = field(default_factory=dict)
    #: Datasets of those projects whose tables we do not know, and where they are.
    closed: Mapping[DatasetName, str] = field(default_factory=dict)
    #: The datasets of view-sync, wherever they are.
    synced: Collection[DatasetName] = ()
    #: Views whose definitions could not be read.
    opaque: Collection[TableName] = ()

    @property
    def since(self) -> datetime:
        return self.now - timedelta(days=self.lookback_days)


@dataclass(frozen=True)
class Observation:
    evidence: Evidence
    inventory: Inventory
    #: None if the state could not be read.
    remembered: Sequence[RememberedEdge] | None
    notes: tuple[str, ...]
    complete: bool
    sources: tuple[str, ...] = ()


def observe(
    cloud: Cloud, search: Search | None = None, *, run_id: str | None = None, thrifty: bool = False
) -> Observation:
    """Gather the evidence, and search lineage unless a finished `search` is handed in.

    Calls with one `run_id` share their long queries, and raise `StillRunning` while one runs.
    `thrifty` leaves out the days of the log that can no longer change a verdict.
    """
    config = cloud.config
    settings = required(config.unused, "unused")
    history = scan_history(cloud)
    inventory = take_inventory(cloud)
    subjects = inventory.subjects
    roots = find_roots(config, inventory)
    remembered, marks = _recall(cloud)
    views = [view for each in subjects.values() if each.is_view for view in each.members]
    question = ask(cloud, history, views, run_id, recalls=thrifty and bool(remembered))
    now = question.now
    assert now
    lineage = search or start_search(inventory, roots, remembered or ())
    searching = cloud.within(cloud.seconds_left() / 2)  # the rest is for judging and storing

    def other_edges() -> Mapping[TableName, Collection[TableName]]:
        definitions = view_sources(searching, views, key=run_id)
        search_lineage(searching, lineage)
        cloud.progress("Reading the history", 0, None)
        return definitions

    def past() -> tuple[Coverage | None, Activity]:
        log, first = history.log, question.since - COVERAGE_LEAD
        days = log_coverage(searching, log, first, now=now, key=run_id) if log else None
        return days, read_activity(searching, history, question, key=run_id)

    definitions, found = both(other_edges, past)
    coverage, activity = found

    if lineage.gap is None:
        lineage.pending.extend(_vanished(activity.readings, inventory, now))
        search_lineage(cloud.within(cloud.seconds_left() / 2), lineage)

    # A wildcard may have read staging tables that have since been dropped.
    built = (family_of(each.destination) for each in activity.readings if each.destination)
    resolver = Resolver(chain(built, subjects))
    linked = chain(
        *(link_edges((e.source, e.target), resolver, e.origin, e.seen) for e in remembered or ()),
        *(link_edges(link, resolver, "lineage", now) for link in sorted(lineage.links)),
    )
    edges = [
        *(edge for edge in linked if not _is_our_backup(edge, inventory)),
        *job_edges(activity.readings, resolver),
        *view_edges(definitions, resolver, now),
    ]
    scope = doubts_by_project(cloud, history, coverage, lineage)
    readings = _results_as_uses(activity, subjects)
    evidence = Evidence(
        now,
        settings.lookback_days,
        subjects,
        edges,
        readings=_by_node((resolver.table(each.table), each) for each in readings),
        writings=_by_node(([family_of(each.table)], each) for each in activity.writings),
        scope=scope,
        watched={*history.projects, config.project},
        roots=roots,
        kept=kept_tables(cloud, subjects.values(), marks, history.log),
        closed=closed_datasets(cloud, inventory, _target_datasets(edges, settings.projects)),
        synced={dataset for each in config.views for dataset in (each.full, each.restricted)},
        opaque={family_of(view) for view in views if view not in definitions},
    )
    notes = [doubt.note for doubt in scope.values() if doubt]
    notes += [*history.gaps, *filter(None, [lineage.gap]), *_uncovered(inventory)]
    if unseen := list(history.unseen_subscribers):
        notes.append(
            f"Reads through linked datasets are missing: SHARED_DATASET_USAGE of {some(unseen, 3)} "
            f"cannot be read. It needs {SHARING_PERMISSION}; `bq-steward doctor` has the commands."
        )
    if idle := idle_globs(cloud, subjects.values()):
        notes.append(f"On the keep list, but matching no table: {some(idle, 10)}.")
    if remembered is None:
        notes.append(
            f"{config.state_dataset('unused')} cannot be read, so the marks of `unused keep` and "
            "the edges of earlier scans are missing."
        )
    complete = not (history.refused or inventory.forbidden)
    said = tuple(dict.fromkeys(notes))
    return Observation(evidence, inventory, remembered, said, complete, sources_of(cloud, history))


def horizon(cloud: Cloud) -> datetime:
    """How far back reads, writes and edges are looked for: always some way past the window."""
    return look_back(cloud, cloud.now())


def find_roots(config: Config, inventory: Inventory) -> list[TableName]:
    settings = required(config.unused, "unused")
    try:
        # A root may lie in another project, such as the one that holds the raw logs.
        return [
            inventory.find(root).name if root.project in settings.projects else family_of(root)
            for root in settings.roots
        ]
    except InputError as error:
        raise InputError(f"unused.roots: {error}") from error


def recall_edges(cloud: Cloud) -> list[RememberedEdge]:
    oldest = horizon(cloud)
    return [edge for edge in EDGES.read(cloud, since=oldest) if edge.seen >= oldest]


def start_search(
    inventory: Inventory, roots: Sequence[TableName], remembered: Iterable[RememberedEdge]
) -> Search:
    """Every table is asked about, since a job or a view may put it below a root.

    A search settles all that lies below its entities, so the likely sources go first.
    """
    fed = {edge.target for edge in remembered}
    subjects = sorted(
        inventory.subjects.values(), key=lambda s: (entity_of(s.name) in fed, s.created)
    )
    starts = [*((root, ()) for root in roots), *((each.name, each.members) for each in subjects)]
    return Search(deque(entity for start in starts for entity in entities_to_search(*start)))


def scan_history(cloud: Cloud) -> History:
    named = cloud.config.audit_log
    log = find_audit_log(cloud, named) if named else None
    history = open_history(cloud, log, sharing=required(cloud.config.unused, "unused").projects)
    if history.refused and not (history.log or set(history.projects) - {cloud.config.project}):
        raise StewardError(history.gaps[0])
    return history


def _recall(cloud: Cloud) -> tuple[list[RememberedEdge] | None, list[KeepMark]]:
    try:
        return recall_edges(cloud), KEEPS.read(cloud)
    except Forbidden:
        return None, []


def _results_as_uses(activity: Activity, existing: Collection[TableName]) -> list[Reading]:
    """A query whose results came through a throwaway table is a use, like any other query.

    JDBC and ODBC drivers do that for large results, in a dataset that need not be hidden.
    """
    results = {family_of(each.table) for each in activity.writings if each.is_result}
    results.difference_update(
        existing, (family_of(each.table) for each in activity.readings if not each.ignored)
    )
    return [
        replace(each, destination=None)
        if each.destination and family_of(each.destination) in results
        else each
        for each in activity.readings
    ]


def _vanished(readings: Iterable[Reading], inventory: Inventory, now: datetime) -> list[str]:
    """Temporary and dropped tables that jobs lately built, whose consumers lineage may know."""
    oldest = now - timedelta(days=RETENTION_DAYS)
    built = {each.destination for each in readings if each.destination and each.last >= oldest}
    gone = (table for table in sorted(built) if family_of(table) not in inventory.subjects)
    return [entity for table in gone for entity in entities_to_search(family_of(table), [table])]


def _is_our_backup(edge: Edge, inventory: Inventory) -> bool:
    return isinstance(edge.target, TableName) and edge.target.parent in inventory.own


def _by_node(pairs: Iterable[tuple[Iterable[TableName], T]]) -> dict[TableName, list[T]]:
    grouped = defaultdict(list)
    for nodes, value in pairs:
        for node in nodes:
            grouped[node].append(value)
    return dict(grouped)


def _target_datasets(edges: Iterable[Edge], projects: Collection[str]) -> set[DatasetName]:
    targets = {edge.target for edge in edges}
    tables = (each for each in targets if isinstance(each, TableName) and not is_temporary(each))
    return {table.parent for table in tables if table.project in projects}


def _uncovered(inventory: Inventory) -> Iterable[str]:
    if inventory.elsewhere:
        places = [f"{name} ({location})" for name, location in inventory.elsewhere.items()]
        yield f"Not covered, being in other locations: {some(places, 10)}."
    if inventory.forbidden:
        yield f"Not covered, since their tables may not be listed: {some(inventory.forbidden, 10)}."
