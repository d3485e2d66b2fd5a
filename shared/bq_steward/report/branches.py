"""Dead branches, laid out as graphs with a column for each wave."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import networkx as nx

from bq_steward.runtime.names import TableName
from bq_steward.unused import Finding, Scan

BOX_WIDTH, BOX_HEIGHT = 184, 46
_COLUMN_PITCH, _ROW_PITCH, _TOP = BOX_WIDTH + 28, BOX_HEIGHT + 12, 26
_BRANCHES_DRAWN = 6
_WAVES_DRAWN = 12
_ROWS_DRAWN = 7
#: The column of the tables that a branch is built from, and that stay.
_SOURCES = 0


@dataclass(frozen=True)
class Box:
    finding: Finding
    x: int
    y: int


@dataclass(frozen=True)
class Column:
    wave: int
    x: int
    #: Its cheapest tables, beyond those that fit.
    left_out: int


@dataclass(frozen=True)
class Branch:
    #: All its candidates, the dearest first.
    findings: list[Finding]
    columns: list[Column]
    boxes: list[Box]
    links: list[tuple[Box, Box]]
    width: int
    height: int

    @property
    def monthly_cost(self) -> float:
        return sum(finding.monthly_cost or 0 for finding in self.findings)

    @property
    def size_bytes(self) -> int:
        return sum(finding.size_bytes or 0 for finding in self.findings)

    @property
    def undrawn(self) -> list[Finding]:
        drawn = {box.finding.table for box in self.boxes}
        return [finding for finding in self.findings if finding.table not in drawn]


def dead_branches(scan: Scan) -> tuple[list[Branch], int]:
    """The dearest groups of connected candidates, lone ones too, and how many there are."""
    by_name = {finding.table: finding for finding in scan.tables}
    rank = {finding.table: place for place, finding in enumerate(scan.candidates)}
    graph: nx.DiGraph[TableName] = nx.DiGraph()
    graph.add_nodes_from(rank)
    graph.add_edges_from((e.source, e.target) for e in scan.edges if e.target in rank)
    groups = [
        [by_name[table] for table in sorted(group, key=rank.__getitem__)]
        for group in nx.weakly_connected_components(graph.subgraph(rank))
    ]
    groups.sort(key=lambda group: (-sum(f.monthly_cost or 0 for f in group), rank[group[0].table]))
    return [_lay_out(group, graph, by_name) for group in groups[:_BRANCHES_DRAWN]], len(groups)


def _lay_out(
    findings: list[Finding], graph: "nx.DiGraph[TableName]", by_name: dict[TableName, Finding]
) -> Branch:
    by_wave = defaultdict(list)
    for finding in findings:
        by_wave[finding.wave or 1].append(finding)
    waves = sorted(by_wave)[:_WAVES_DRAWN][::-1]
    drawn = [finding for wave in waves for finding in by_wave[wave][:_ROWS_DRAWN]]
    parents = {parent for finding in drawn for parent in graph.predecessors(finding.table)}
    if sources := [by_name[name] for name in sorted(parents) if not by_name[name].is_candidate]:
        by_wave[_SOURCES] = sources
        waves.insert(0, _SOURCES)

    placed: dict[TableName, Box] = {}

    def height_of_parents(finding: Finding) -> float:
        above = [placed[p].y for p in graph.predecessors(finding.table) if p in placed]
        return fmean(above or [0])

    columns = []
    for index, wave in enumerate(waves):
        x, shown = index * _COLUMN_PITCH, by_wave[wave][:_ROWS_DRAWN]
        columns.append(Column(wave, x, len(by_wave[wave]) - len(shown)))
        for row, finding in enumerate(sorted(shown, key=height_of_parents)):  # fewer crossings
            placed[finding.table] = Box(finding, x, _TOP + row * _ROW_PITCH)
    links = [
        (placed[parent], box)
        for box in placed.values()
        for parent in graph.predecessors(box.finding.table)
        if parent in placed and placed[parent].x < box.x
    ]
    boxes = list(placed.values())
    height = max(box.y for box in boxes) + _ROW_PITCH + 12 * any(c.left_out for c in columns)
    return Branch(findings, columns, boxes, links, columns[-1].x + BOX_WIDTH, height)
