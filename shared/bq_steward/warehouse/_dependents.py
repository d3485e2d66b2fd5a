"""Who has read some tables lately, and all that is built from them, at any distance."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.warehouse._usage import Reading
from bq_steward.warehouse.activity import Question, read_activity
from bq_steward.warehouse.edges import bypass, distances, job_edges, link_edges, view_edges
from bq_steward.warehouse.history import JOB_HISTORY_DAYS, readable_history
from bq_steward.warehouse.lineage import Search, search_lineage
from bq_steward.warehouse.nodes import Node, Resolver, by_node, entities_to_search, is_temporary
from bq_steward.warehouse.shards import family_of
from bq_steward.warehouse.view_sources import project_views, tables_in


@dataclass(frozen=True)
class Consumer:
    name: str
    #: None outside BigQuery. A shard is named by its family. The table may since have been dropped.
    table: TableName | None
    #: 1 for what is built straight from one of the tables.
    depth: int
    is_view: bool


@dataclass(frozen=True)
class Downstream:
    #: The nearest first.
    consumers: tuple[Consumer, ...]
    #: What could not be seen.
    gaps: tuple[str, ...]
    #: Each table that feeds another, among the consumers and the tables themselves.
    links: tuple[tuple[TableName, TableName], ...] = ()


@dataclass(frozen=True)
class Reader:
    #: A shard is named by its family.
    table: TableName
    principal: str | None
    reads: int
    last_read: datetime


@dataclass(frozen=True)
class Readers:
    #: The latest first.
    readers: tuple[Reader, ...]
    #: What could not be seen.
    gaps: tuple[str, ...]


def downstream_of(cloud: Cloud, tables: Collection[TableName]) -> Downstream:
    """From Data Lineage, 180 days of jobs and the views of the projects involved."""
    members = by_node(([family_of(table)], table) for table in sorted(tables))
    homes = sorted({node.project for node in members})
    history, gaps = readable_history(cloud, homes)
    watched = sorted({*homes, *history.projects})
    now = cloud.now()
    since = now - timedelta(days=JOB_HISTORY_DAYS)
    readings = read_activity(cloud, history, Question(watched, since, since)).readings
    views = {
        view: tables_in(sql, project)
        for project in watched
        for view, sql in project_views(cloud, project)
    }
    built = (family_of(each.destination) for each in readings if each.destination)
    resolver = Resolver([*members, *built])
    known = [*job_edges(readings, resolver), *view_edges(views, resolver, now)]

    # What a job or a view leads to may have consumers that only Data Lineage knows, and so on.
    search = Search(deque())
    while True:
        linked = (e for link in search.links for e in link_edges(link, resolver, "lineage", now))
        edges = list(bypass([*known, *linked], is_temporary))
        depths: dict[Node, int] = distances(members, ((e.source, e.target) for e in edges))
        reached = (node for node in depths if isinstance(node, TableName))
        entities = (e for node in reached for e in entities_to_search(node, members.get(node, ())))
        search.pending.extend(entity for entity in entities if entity not in search.settled)
        if not search.pending:
            break
        if search.gap or cloud.seconds_left() <= 0:
            gaps += (search.gap or "The lineage search ran out of time.",)
            break
        search_lineage(cloud, search)
    consumers = [
        Consumer(str(node), node if isinstance(node, TableName) else None, depth, node in views)
        for node, depth in depths.items()
        if depth
    ]
    links = {
        (source, target)
        for source, target, *_ in edges
        if source in depths and isinstance(source, TableName) and isinstance(target, TableName)
    }
    consumers.sort(key=lambda each: (each.depth, each.name))
    return Downstream(tuple(consumers), gaps, tuple(sorted(links)))


def recent_readers(cloud: Cloud, tables: Collection[TableName], *, days: int) -> Readers:
    """Our own jobs, dbt tests and a job's reading of its own destination are no readers."""
    nodes = set(map(family_of, tables))
    homes = sorted({node.project for node in nodes})
    history, gaps = readable_history(cloud, homes)
    since = cloud.now() - timedelta(days=days)
    activity = read_activity(cloud, history, Question(homes, since, since, by_principal=True))
    resolver = Resolver(nodes)
    found: dict[tuple[TableName, str | None], Reading] = {}
    for reading in sorted(activity.readings, key=lambda each: each.last):
        for node in resolver.table(reading.table):
            if node in nodes and not reading.ignored:
                earlier = found.pop((node, reading.principal), None)
                found[node, reading.principal] = reading.after(earlier) if earlier else reading
    readers = (Reader(*who, each.total, each.last) for who, each in reversed(found.items()))
    return Readers(tuple(readers), gaps)
