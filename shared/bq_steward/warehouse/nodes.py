"""The nodes of the data-flow graph, and their names in logs and in Data Lineage.

A node is a table, a shard family under its wildcard name, or as text something outside BigQuery.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.shards import family_of

Node = TableName | str
T = TypeVar("T")

#: What dbt adds to a model's name for the table in which one build stages its rows: a batch, and
#: the time. Data Lineage may take the last digits for a shard's date.
DBT_STAGING = r"__dbt_tmp[0-9_]+\b"
_SEGMENT = r"(`(?:[^`]|``)*`|[^.`]*)"
_ENTITY = re.compile(rf"bigquery:(sharded:)?{_SEGMENT}\.{_SEGMENT}\.{_SEGMENT}")
#: Data Lineage keeps 30 days, so these are the shards that a daily pipeline has linked.
_SHARDS_SEARCHED = 35


def is_temporary(node: Node) -> bool:
    """Whether it is where BigQuery keeps anonymous results and temporary tables."""
    return isinstance(node, TableName) and node.dataset.startswith("_")


def entity_of(node: Node) -> str:
    """The node's fully qualified name in Data Lineage."""
    if isinstance(node, str):
        return node
    return _entity(node, node.table[:-1], "sharded:") if node.is_wildcard else _entity(node)


def entities_to_search(node: TableName, members: Sequence[TableName]) -> list[str]:
    """Every name under which Data Lineage may know `node`, whose tables are `members` by age."""
    if not node.is_wildcard:
        return [_entity(node)]
    # Google does not say whether a sharded name keeps the underscore that ends its prefix.
    stem = node.table[:-1].removesuffix("_")
    plain = [node, *members[-_SHARDS_SEARCHED:]]
    names = [entity_of(node), *([_entity(node, stem, "sharded:")] if stem else [])]
    # Nor whether `*` is among the characters that put a name in backticks.
    names.append(f"{_entity(node, '')}`{node.table}`")
    return list(dict.fromkeys([*names, *map(_entity, plain)]))


class Resolver:
    """Tells which nodes a name stands for, given the nodes that exist."""

    def __init__(self, nodes: Iterable[TableName]) -> None:
        # Equal names become one object, which saves memory and time in a large graph.
        self._nodes = {node: node for node in nodes}
        self._ids: dict[DatasetName, list[str]] = defaultdict(list)
        for node in self._nodes:
            self._ids[node.parent].append(node.table)
        for ids in self._ids.values():
            ids.sort()
        self._entities: dict[str, Sequence[Node]] = {}

    def table(self, name: TableName) -> list[TableName]:
        """A table's own node, or all that a wildcard matches. What has gone keeps its node."""
        if not name.is_wildcard:
            return [self._nodes.get(name) or family_of(_unstaged(name))]
        prefix, ids = name.table[:-1], self._ids.get(name.parent, [])
        matched = ids[bisect_left(ids, prefix) : bisect_left(ids, prefix + "\U0010ffff")]
        nodes = [name.parent.table(table) for table in matched]
        # `events_2026*` is longer than its family's prefix, and still reads the family.
        family = name.parent.table(prefix.rstrip("0123456789") + "*")
        if family not in nodes and (family in self._nodes or not nodes):
            nodes.append(family)
        return nodes

    def entity(self, name: str) -> Sequence[Node]:
        """The nodes behind a fully qualified name of Data Lineage."""
        if name not in self._entities:
            self._entities[name] = self._resolve_entity(name)
        return self._entities[name]

    def _resolve_entity(self, name: str) -> Sequence[Node]:
        match = _ENTITY.fullmatch(name)
        if not match:
            return [name]
        sharded, *segments = match.groups()
        bare = (s[1:-1].replace("``", "`") if s.startswith("`") else s for s in segments)
        table = TableName.observed(".".join(bare) + ("*" if sharded else ""))
        if table is None:
            return [name]
        if not sharded:
            return self.table(table)
        if re.search(DBT_STAGING, table.table):
            return self.table(table.parent.table(table.table[:-1]))
        prefix = table.table[:-1]
        forms = [table] if prefix.endswith("_") else [table.parent.table(f"{prefix}_*"), table]
        return [form for form in forms if form in self._nodes] or forms[:1]


def by_node(pairs: Iterable[tuple[Iterable[TableName], T]]) -> dict[TableName, list[T]]:
    grouped = defaultdict(list)
    for nodes, value in pairs:
        for node in nodes:
            grouped[node].append(value)
    return dict(grouped)


def _unstaged(name: TableName) -> TableName:
    return name.parent.table(re.sub(DBT_STAGING, "", name.table) or name.table)


def _entity(name: TableName, table: str | None = None, kind: str = "") -> str:
    segments = (name.project, name.dataset, name.table if table is None else table)
    quoted = (f"`{s}`" if re.search(r"[:.\s]", s) else s for s in segments)
    return f"bigquery:{kind}{'.'.join(quoted)}"
