"""The evidence as a graph, in which each node is judged, passed through, or out of sight."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

import networkx as nx

from bq_steward.runtime.names import TableName
from bq_steward.unused._model.evidence import Evidence
from bq_steward.warehouse.edges import N, Origin
from bq_steward.warehouse.nodes import Node, is_temporary


class Graph:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.flows: nx.DiGraph[Node] = nx.DiGraph()
        self.flows.add_nodes_from([*evidence.subjects, *evidence.roots])
        for edge in evidence.edges:
            if edge.source != edge.target:
                self.flows.add_edge(edge.source, edge.target, origin=edge.origin)
        self.judged = {name: each for name, each in evidence.subjects.items() if not each.managed}
        #: Nodes whose readers we cannot see, each with where it is.
        self.outside = {
            node: place
            for node in self.flows
            if node not in evidence.subjects and (place := self._place(node))
        }

    def is_passed(self, node: Node) -> bool:
        """Temporary and dropped tables, and view-sync's views, only pass their consumers on."""
        return node not in self.judged and node not in self.outside

    def is_view(self, node: Node) -> bool:
        subject = self._evidence.subjects.get(node) if isinstance(node, TableName) else None
        return subject is not None and subject.is_view

    def origin(self, source: Node, target: Node) -> Origin:
        origin: Origin = self.flows[source][target]["origin"]
        return origin

    def consumers(self, node: Node) -> dict[TableName, Origin]:
        """The judged tables that `node` feeds, directly or through nodes that are passed."""
        found = {}
        reached = {node}
        waiting = [node]
        while waiting:
            for target, edge in self.flows.succ[waiting.pop()].items():
                if target not in reached:
                    reached.add(target)
                    if isinstance(target, TableName) and target in self.judged:
                        found[target] = edge["origin"]
                    elif target not in self.outside:
                        waiting.append(target)
        return found

    def below(
        self, starts: Iterable[Node], follows: Callable[[Node], bool] = lambda _: True
    ) -> Iterator[tuple[Node, Node]]:
        """Each node that can be reached through nodes that are followed, with its start."""
        waiting = deque((start, start) for start in starts if start in self.flows)
        reached = set()
        while waiting:
            node, start = waiting.popleft()
            for target in self.flows.succ[node]:
                if target not in reached and follows(target):
                    reached.add(target)
                    waiting.append((target, start))
                    yield target, start

    def _place(self, node: Node) -> str | None:
        evidence = self._evidence
        if isinstance(node, str):
            return "outside BigQuery"
        if is_temporary(node):
            in_sight = node.project in evidence.watched or self.flows.out_degree(node)
            return None if in_sight else "a temporary table of a project whose jobs we do not see"
        if node.project in evidence.scope:
            return evidence.closed.get(node.parent)
        return None if node.parent in evidence.synced else "outside the scope"


def waves(consumers: Mapping[N, Iterable[N]], counted: Container[N]) -> dict[N, int]:
    """1 for a leaf, and n where n - 1 waves go first. A cycle is one node; only `counted` add."""
    flows: nx.DiGraph[N] = nx.DiGraph()
    flows.add_nodes_from(consumers)
    flows.add_edges_from((node, each) for node, fed in consumers.items() for each in fed)
    cycles = nx.condensation(flows)
    found: dict[int, int] = {}
    for cycle in reversed(list(nx.topological_sort(cycles))):
        below = max((found[each] for each in cycles.succ[cycle]), default=0)
        found[cycle] = below + any(each in counted for each in cycles.nodes[cycle]["members"])
    return {node: found[cycle] for node, cycle in cycles.graph["mapping"].items()}


def upstream(consumers: Mapping[N, Iterable[N]], starts: Iterable[N]) -> dict[N, N]:
    """All that feeds one of `starts`, each with the nearest of those."""
    sources = defaultdict(list)
    for node, fed in consumers.items():
        for each in fed:
            sources[each].append(node)
    found: dict[N, N] = {}
    waiting = deque((start, start) for start in starts)
    while waiting:
        node, start = waiting.popleft()
        for source in sources[node]:
            if source not in found:
                found[source] = start
                waiting.append((source, start))
    return found
