"""Gathering all that a verdict rests on."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

from google.api_core.exceptions import Forbidden

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import both
from bq_steward.runtime.wording import some
from bq_steward.unused._evidence.doubts import doubts_by_project
from bq_steward.unused._evidence.inventory import (
    Inventory,
    closed_datasets,
    idle_globs,
    kept_tables,
    take_inventory,
)
from bq_steward.unused._evidence.rollup import Overlap, open_rollup, read_past
from bq_steward.unused._model.evidence import Evidence
from bq_steward.unused._store import EDGES, STARTS, RememberedEdge, Start, read_marks
from bq_steward.warehouse._usage import Activity, Question, Reading
from bq_steward.warehouse.audit_log import find_audit_log
from bq_steward.warehouse.edges import job_edges, link_edges, view_edges
from bq_steward.warehouse.history import JOB_HISTORY_DAYS, SHARING_PERMISSION, History, open_history
from bq_steward.warehouse.lineage import RETENTION_DAYS, Search, search_lineage
from bq_steward.warehouse.nodes import (
    Node,
    Resolver,
    by_node,
    entities_to_search,
    entity_of,
    is_temporary,
)
from bq_steward.warehouse.shards import family_of
from bq_steward.warehouse.view_sources import view_sources

#: A table that is rebuilt monthly has been written once in this many days before the window.
_DAYS_BEFORE_WINDOW = 35


@dataclass(frozen=True)
class Observation:
    evidence: Evidence
    inventory: Inventory
    #: None if the state could not be read.
    remembered: Sequence[RememberedEdge] | None
    notes: tuple[str, ...]
    complete: bool


def observe(
    cloud: Cloud,
    search: Search | None = None,
    *,
    run_id: str | None = None,
    remember: bool = False,
    overlap: Overlap = "late",
) -> Observation:
    """Gather the evidence, and search lineage unless a finished `search` is handed in.

    Calls with one `run_id` share their long queries, and raise `StillRunning` while one runs.
    `remember` brings the rollup up to date.
    """
    config = cloud.config
    settings = required(config.unused, "unused")
    history = scan_history(cloud)
    inventory = take_inventory(cloud)
    subjects = inventory.subjects
    roots = find_roots(config, inventory)
    remembered, marks = None, []
    with suppress(Forbidden):
        remembered, marks = recall_edges(cloud), read_marks(cloud)
    views = [view for each in subjects.values() if each.is_view for view in each.members]
    question = ask(cloud, views, run_id, inventory)
    now = question.now
    assert now
    lineage = search or start_search(inventory, roots, remembered or ())
    searching = cloud.within(cloud.seconds_left() / 2)  # the rest is for judging and storing

    def other_edges() -> Mapping[TableName, Collection[TableName]]:
        definitions = view_sources(searching, views, key=run_id)
        search_lineage(searching, lineage)
        cloud.progress("Reading the history", 0, None)
        return definitions

    rollup = open_rollup(searching, history, question, run_id)
    definitions, past = both(
        other_edges, partial(read_past, rollup, remember=remember, overlap=overlap)
    )
    activity = past.activity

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
        *(edge for edge in linked if _dataset_of(edge.target) not in inventory.own),
        *job_edges(activity.readings, resolver),
        *view_edges(definitions, resolver, now),
    ]
    scope = doubts_by_project(cloud, history, past.coverage, lineage, past.job_days)
    fed = {_dataset_of(target) for target in {edge.target for edge in edges}}
    readings = _results_as_uses(activity, subjects)
    evidence = Evidence(
        now,
        settings.lookback_days,
        subjects,
        edges,
        readings=by_node((resolver.table(each.table), each) for each in readings),
        writings=by_node(([family_of(each.table)], each) for each in activity.writings),
        scope=scope,
        watched={*history.projects, config.project},
        roots=roots,
        kept=kept_tables(cloud, subjects.values(), marks, history.log),
        closed=closed_datasets(cloud, inventory, {d for d in fed if d and d.project in scope}),
        synced={dataset for each in config.views for dataset in (each.full, each.restricted)},
        opaque={family_of(view) for view in views if view not in definitions},
        misses=by_node((resolver.table(each.table), each) for each in activity.misses),
    )
    notes = [doubt.note for doubt in scope.values() if doubt]
    notes += filter(None, [*history.gaps, lineage.gap, *inventory.gaps, *past.notes])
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
    return Observation(evidence, inventory, remembered, said, complete)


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


def _dataset_of(node: Node) -> DatasetName | None:
    return node.parent if isinstance(node, TableName) and not is_temporary(node) else None


def horizon(cloud: Cloud, now: datetime | None = None) -> datetime:
    """How far back reads, writes and edges are looked for: always some way past the window."""
    lookback = required(cloud.config.unused, "unused").lookback_days
    days = max(JOB_HISTORY_DAYS, lookback + _DAYS_BEFORE_WINDOW)
    return (now or cloud.now()) - timedelta(days=days)


def ask(
    cloud: Cloud,
    views: Sequence[TableName] = (),
    run_id: str | None = None,
    inventory: Inventory | None = None,
) -> Question:
    settings = required(cloud.config.unused, "unused")
    start = next(iter(STARTS.read(cloud, keys=[run_id])), None) if run_id else None
    if start is None:
        start = Start(run_id=run_id or "", now=cloud.now(), log_horizon=None, views=list(views))
        if run_id:
            STARTS.load(cloud, [start])
    return Question(
        settings.projects,
        start.now - timedelta(days=settings.lookback_days),
        horizon(cloud, start.now),
        start.views,
        settings.ignore_principals,
        by_writer=True,
        now=start.now,
        datasets=[*inventory.listed, *inventory.forbidden] if inventory else None,
    )
