"""Why one table has its verdict."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.unused._evidence.observation import observe
from bq_steward.unused._model.findings import Finding, Verdict
from bq_steward.unused._store import RETIREMENTS
from bq_steward.unused._verdicts.verdicts import Judgement, judge
from bq_steward.unused.scanning import findings_for, with_owners
from bq_steward.warehouse.catalog import list_tables
from bq_steward.warehouse.edges import Origin
from bq_steward.warehouse.nodes import Node, is_temporary
from bq_steward.warehouse.shards import is_named


@dataclass(frozen=True)
class Branch:
    """One line of a tree. Its parent is the nearest line above it that is less deep."""

    depth: int
    name: str
    #: None for what gets no verdict, such as a temporary table.
    verdict: Verdict | None
    wave: int | None
    #: How we know that its parent feeds it.
    origin: Origin | None
    note: str


@dataclass(frozen=True)
class Explanation:
    finding: Finding
    #: The way to what keeps the table alive, or for a candidate all that it feeds.
    tree: tuple[Branch, ...]
    notes: tuple[str, ...]


def explain(cloud: Cloud, table: TableName) -> Explanation:
    if retirement := _retirement(cloud, table):
        raise InputError(retirement)
    observed = observe(cloud, overlap="least")
    subject = observed.inventory.find(table)
    if subject.managed:
        raise InputError(f"{table} is one of view-sync's views, whose reads count for its source.")
    judgement = judge(observed.evidence)
    if subject.name not in judgement.tables:
        raise InputError(f"{table} descends from none of `unused.roots`, and so has no verdict.")
    [finding] = findings_for(cloud, judgement, [subject.name])
    [finding] = with_owners(cloud, observed, [finding])
    walk = _dead_branch if finding.is_candidate else _way_to_use
    return Explanation(finding, tuple(walk(judgement, subject.name)), observed.notes)


def _retirement(cloud: Cloud, name: TableName) -> str | None:
    """What became of a table or family that is gone because it was retired."""
    known = []
    with suppress(Forbidden):
        known = RETIREMENTS.read(cloud, scopes=[str(name.parent)])
    if not (found := [e for e in known if is_named(e.table, name) and e.state != "restored"]):
        return None
    with suppress(NotFound):
        if any(is_named(each.name, name) for each in list_tables(cloud, name.parent)):
            return None
    last = max(found, key=lambda each: each.retired_at)
    said = f"{name} was retired on {last.retired_at:%Y-%m-%d} by {last.by}."
    if last.snapshot and last.expires <= cloud.now():
        return f"{said} Since {last.expires:%Y-%m-%d} it can no longer be restored."
    until = f", until {last.expires:%Y-%m-%d}" if last.snapshot else ""
    return f"{said} To undo it{until}: bq-steward unused restore {shlex.quote(str(name))}"


def _way_to_use(judgement: Judgement, table: Node) -> Iterator[Branch]:
    end = judgement.standings[table]
    parent, node, depth = None, table, 0
    while node != end.origin and (through := judgement.standings[node].through):
        yield _branch(judgement, depth, parent, node, "")
        parent, node, depth = node, through, depth + 1
    yield _branch(judgement, depth, parent, node, end.cause)


def _dead_branch(judgement: Judgement, table: Node) -> Iterator[Branch]:
    shown = set()
    waiting: list[tuple[int, Node | None, Node]] = [(0, None, table)]
    while waiting:
        depth, parent, node = waiting.pop()
        yield _branch(judgement, depth, parent, node, "shown above" if node in shown else "")
        if node not in shown:
            shown.add(node)
            below = sorted(judgement.graph.flows.succ[node], key=str, reverse=True)
            waiting += [(depth + 1, node, each) for each in below]


def _branch(judgement: Judgement, depth: int, parent: Node | None, node: Node, note: str) -> Branch:
    graph = judgement.graph
    origin = None if parent is None else graph.origin(parent, node)
    if node in graph.judged:
        verdict = judgement.standings[node].verdict
        return Branch(depth, str(node), verdict, judgement.waves.get(node), origin, note)
    if graph.is_passed(node):
        what = "a temporary table" if is_temporary(node) else "a table that has been dropped"
        if isinstance(node, TableName) and (
            node in judgement.evidence.subjects or node.parent in judgement.evidence.synced
        ):
            what = "one of view-sync's views"
        note = f"{what}, {note}" if note else what
    return Branch(depth, str(node), None, None, origin, note)
