"""Which node feeds which, from Data Lineage, from jobs and from the definitions of views."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Literal, NamedTuple, TypeVar

from bq_steward.runtime.names import TableName
from bq_steward.warehouse._usage import Reading
from bq_steward.warehouse.nodes import Node, Resolver
from bq_steward.warehouse.shards import family_of

N = TypeVar("N")
Origin = Literal["view", "job", "lineage"]
#: The fully qualified names of a source and its target.
Link = tuple[str, str]


class Edge(NamedTuple):
    source: Node
    target: Node
    origin: Origin
    seen: datetime


def job_edges(readings: Iterable[Reading], resolver: Resolver) -> Iterator[Edge]:
    # An ignored account's reading is no use in itself, but what it builds still depends on it.
    for reading in readings:
        if reading.destination and reading.ignored != "own_job":
            target = family_of(reading.destination)
            for source in resolver.table(reading.table):
                yield Edge(source, target, "job", reading.last)


def view_edges(
    sources: Mapping[TableName, Iterable[TableName]], resolver: Resolver, now: datetime
) -> Iterator[Edge]:
    for view, tables in sources.items():
        for table in tables:
            for source in resolver.table(table):
                yield Edge(source, family_of(view), "view", now)


def link_edges(link: Link, resolver: Resolver, origin: Origin, seen: datetime) -> Iterator[Edge]:
    for source in resolver.entity(link[0]):
        for target in resolver.entity(link[1]):
            yield Edge(source, target, origin, seen)


def bypass(edges: Iterable[Edge], is_skipped: Callable[[Node], bool]) -> Iterator[Edge]:
    """The edges among the other nodes, with one edge for each way through skipped ones."""
    leaving = defaultdict(list)
    for edge in edges:
        leaving[edge.source].append(edge)
    for source, own in leaving.items():
        if is_skipped(source):
            continue
        reached = {source}
        waiting = sorted(own, key=lambda edge: edge.seen)
        while waiting:
            edge = waiting.pop()
            if edge.target in reached:
                continue
            reached.add(edge.target)
            if is_skipped(edge.target):
                waiting += leaving.get(edge.target, ())
            else:
                yield edge._replace(source=source)


def distances(roots: Iterable[N], links: Iterable[tuple[N, N]]) -> dict[N, int]:
    """How many links each node that can be reached lies from the nearest root."""
    targets = defaultdict(list)
    for source, target in links:
        targets[source].append(target)
    levels = dict.fromkeys(roots, 0)
    waiting = deque(levels)
    while waiting:
        source = waiting.popleft()
        for target in targets[source]:
            if target not in levels:
                levels[target] = levels[source] + 1
                waiting.append(target)
    return levels
