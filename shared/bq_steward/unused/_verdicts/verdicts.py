"""From evidence to verdicts. Nothing here does any I/O."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import get_args

from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, some
from bq_steward.unused._model.evidence import Doubt, Evidence
from bq_steward.unused._model.findings import CANDIDATES, Verdict
from bq_steward.unused._verdicts.graph import Graph, waves
from bq_steward.warehouse._usage import Ignored, Reading, read_by
from bq_steward.warehouse.nodes import Node
from bq_steward.warehouse.shards import family_of

ACCUSATION = "Nobody has read it in"

_STRENGTH = {verdict: -rank for rank, verdict in enumerate(get_args(Verdict))}


@dataclass(frozen=True, slots=True)
class Standing:
    verdict: Verdict
    #: The node whose own evidence gives the verdict, and a clause that says what that is.
    origin: Node
    cause: str
    #: The consumer through which the way to `origin` leads, unless that is the node itself.
    through: Node | None = None


@dataclass(frozen=True)
class Judgement:
    evidence: Evidence
    graph: Graph
    standings: Mapping[Node, Standing]
    waves: Mapping[Node, int]
    #: The tables that get a verdict: with roots, only those and what descends from them.
    tables: tuple[TableName, ...]

    def is_dead(self, node: Node) -> bool:
        return node in self.standings and self.standings[node].verdict in CANDIDATES

    def reason(self, table: TableName) -> str:
        standing = self.standings[table]
        if standing.verdict in CANDIDATES:
            return self._accusation(table, standing)
        if standing.through is None:
            if standing.verdict == "kept":
                return standing.cause
            return f"It {standing.cause}."
        way = "" if standing.through == standing.origin else f"{standing.through}, and so "
        cause = "is kept" if self.standings[standing.origin].verdict == "kept" else standing.cause
        return f"It feeds {way}{standing.origin}, which {cause}."

    def _accusation(self, table: TableName, standing: Standing) -> str:
        window = counted(self.evidence.lookback_days, "day")
        consumers = sorted(self.graph.consumers(table))
        alone = ", and it feeds nothing"
        feeds = f" but to feed {some(consumers, 3)}, which nobody uses"
        reason = f"{ACCUSATION} {window}{feeds if consumers else alone}."
        return f"{reason} But {standing.cause}." if standing.cause else reason


def judge(evidence: Evidence) -> Judgement:
    graph = Graph(evidence)
    doubts = dict(_view_doubts(evidence, graph))
    standings = {node: _own_standing(node, evidence, graph, doubts) for node in graph.flows}
    own = list(standings.values())
    # A table takes the strongest verdict below it, so the strongest spread first.
    _spread(graph, standings, (s for s in own if s.verdict == "active"), "active")
    _spread(graph, standings, (s for s in own if s.verdict == "kept"), "active")
    _spread(graph, standings, (s for s in own if s.verdict == "too_new"), "active")
    _spread(graph, standings, (s for s in own if s.verdict == "unknown"), "unknown")
    _spread(graph, standings, (s for s in own if s.verdict == "likely_unused"), "likely_unused")
    tables: Iterable[TableName] = graph.judged
    if roots := evidence.roots:
        descends = {*roots, *(node for node, _ in graph.below(roots))}
        tables = [table for table in tables if table in descends]
        for root in roots:
            if standings[root].verdict not in ("kept", "active"):
                standings[root] = Standing("kept", root, "It is a root, and so no candidate.")
        # A root stays, and so does what feeds it.
        stay = [standings[root] for root in roots if not standings[root].through]
        _spread(graph, standings, stay, "active")
    dead = {n: graph.flows.succ[n] for n, each in standings.items() if each.verdict in CANDIDATES}
    return Judgement(evidence, graph, standings, waves(dead, graph.judged), tuple(tables))


def why_ignored(table: TableName, reading: Reading) -> Ignored | None:
    if reading.destination and family_of(reading.destination) == table:
        return reading.ignored or "own_output"
    return reading.ignored


def uses(table: TableName, evidence: Evidence, graph: Graph) -> Iterator[Reading]:
    """The readings of `table` that are a use whatever became of the result."""
    for reading in evidence.readings.get(table, ()):
        if reading.ignored or reading.destination:
            continue
        # A refresh only builds a materialized view, which speaks for itself if we know of one.
        if reading.how != "refresh" or not any(
            graph.judged[each].kind == "MATERIALIZED_VIEW" for each in graph.consumers(table)
        ):
            yield reading


def _own_standing(
    node: Node, evidence: Evidence, graph: Graph, doubts: Mapping[Node, Doubt]
) -> Standing:
    if isinstance(node, str) or node in graph.outside:
        return Standing("active", node, f"is {graph.outside[node]}")
    if node in evidence.kept and node in evidence.subjects:
        return Standing("kept", node, evidence.kept[node])
    if recent := [each for each in uses(node, evidence, graph) if each.recent]:
        return Standing("active", node, f"was {read_by(max(recent, key=lambda each: each.last))}")
    if node in graph.judged:
        if _is_new(node, evidence):
            created = graph.judged[node].created
            return Standing("too_new", node, f"is new: it was created on {created:%Y-%m-%d}")
    elif (
        graph.flows.out_degree(node) or node in evidence.subjects or node.parent in evidence.synced
    ):
        return Standing("unused", node, "")
    unlogged = Doubt("likely_unused", f"API reads of {node} would be in another project's log")
    known = filter(None, [doubts.get(node), evidence.scope.get(node.project, unlogged)])
    doubt = max(known, key=lambda each: _STRENGTH[each.verdict], default=None)
    if doubt is None:
        return Standing("unused", node, "")
    lead = "has no reader that we can see, but " if doubt.verdict == "unknown" else ""
    return Standing(doubt.verdict, node, lead + doubt.cause)


def _is_new(table: TableName, evidence: Evidence) -> bool:
    # CREATE OR REPLACE renews the creation time, so an old write proves a table's age. One on the
    # window's first day does too, since the log may go back no further.
    old = evidence.since + timedelta(days=1)
    writings = evidence.writings.get(table, ())
    rebuilt = any(w.first <= old for w in writings) and any(w.last > old for w in writings)
    return evidence.subjects[table].created > evidence.since and not rebuilt


def _view_doubts(evidence: Evidence, graph: Graph) -> Iterator[tuple[Node, Doubt]]:
    """A query of a view is logged as reads of its base tables. The last doubt of a view counts."""
    views = [name for name, subject in graph.judged.items() if subject.is_view]
    bases = [
        node
        for node in graph.flows
        if isinstance(node, TableName) and not graph.is_view(node) and node not in graph.outside
    ]
    seen = dict(graph.below(bases, graph.is_view))
    logged = (base for base in bases if evidence.scope.get(base.project, True) is None)
    wholly_seen = dict(graph.below(logged, graph.is_view))
    for view in views:
        if view in evidence.opaque:
            yield view, Doubt("unknown", "its definition cannot be read")
        elif view not in seen:
            yield view, Doubt("unknown", "it selects from no table whose reads we see")
        elif view not in wholly_seen and evidence.scope[view.project] is None:
            yield view, Doubt("likely_unused", f"the audit log lacks days for {seen[view]}")

    queried, untraced = [], []
    for table, readings in evidence.readings.items():
        counting = [r for r in readings if r.recent and not why_ignored(table, r)]
        if any(reading.how == "query" for reading in counting):
            queried.append(table)
        if any(reading.untraced for reading in counting):
            untraced.append(table)
    for node, base in graph.below(queried, graph.is_view):
        if isinstance(node, TableName) and evidence.subjects[node].kind == "MATERIALIZED_VIEW":
            yield node, Doubt("unknown", f"BigQuery may answer queries of {base} from it")
    for node, base in graph.below(untraced, graph.is_view):
        yield node, Doubt("unknown", f"{base} has reads that no job's record ties to a view")


def _spread(
    graph: Graph, standings: dict[Node, Standing], origins: Iterable[Standing], verdict: Verdict
) -> None:
    """Give `verdict` to all that feeds `origins`, by the shortest way, unless it has a stronger."""
    waiting = deque((origin.origin, origin) for origin in origins)
    while waiting:
        node, origin = waiting.popleft()
        for source in graph.flows.pred[node]:
            # Round a cycle, a table must not keep itself alive.
            is_weaker = _STRENGTH[standings[source].verdict] < _STRENGTH[verdict]
            if is_weaker and source != origin.origin:
                standings[source] = replace(origin, verdict=verdict, through=node)
                waiting.append((source, origin))
