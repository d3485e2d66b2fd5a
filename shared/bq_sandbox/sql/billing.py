"""The bytes that a statement processes and bills on demand."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

from sqlglot import exp

from bq_sandbox import sizes
from bq_sandbox.catalog import Catalog, Ref, Table
from bq_sandbox.errors import ApiError
from bq_sandbox.schemas import Path, by_path, duck_type, quoted
from bq_sandbox.sizes import Partition
from bq_sandbox.sql.usage import Scan

T = TypeVar("T")

_MIB = 2**20
_BLOCK = 2**30
_MINIMUM = 10 * _MIB
#: What may stand around a partitioning column in a filter that prunes.
_COMPARISONS = (exp.Predicate, exp.Connector, exp.Not, exp.Paren)
_TIME_FUNCTIONS = (
    *(exp.Cast, exp.Date, exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.Timestamp),
    *(exp.DateAdd, exp.DateSub, exp.DateDiff, exp.DateTrunc, exp.DatetimeDiff),
    *(exp.TimestampAdd, exp.TimestampSub, exp.TimestampDiff, exp.TimestampTrunc),
)


class Meter:
    """A column of a partition counts once, however often the statement reads it."""

    def __init__(self, catalog: Catalog, to_duckdb: Callable[[exp.Expr], str]) -> None:
        self._catalog = catalog
        self._to_duckdb = to_duckdb
        self._referenced: set[Ref] = set()
        self._cells: dict[Ref, set[tuple[Partition, Path]]] = defaultdict(set)
        self._sizes: dict[Ref, dict[Partition, dict[Path, float]]] = {}
        #: The partitions that DML changes: until it has run, all that it scans.
        self._changed: dict[Partition, float] = {}
        #: The part of each table that TABLESAMPLE asks for.
        self.sampled: dict[Ref, float] = {}

    @property
    def processed(self) -> int:
        read = sum(
            self._picked(ref) * sum(self._sizes[ref][part].get(leaf, 0) for part, leaf in cells)
            for ref, cells in self._cells.items()
        )
        return round(read + sum(self._changed.values()))

    @property
    def billed(self) -> int:
        return max(-(-self.processed // _MIB) * _MIB, _MINIMUM * len(self._referenced))

    def changed_only(self, partitions: Collection[Partition]) -> None:
        # None is also the whole of a table that has a stated size and no rows.
        self._changed = {
            p: size for p, size in self._changed.items() if p is None or p in partitions
        }

    def read(self, ref: Ref, tables: Iterable[Table], scan: Scan, *, changes: bool) -> None:
        """Count a scan of the table or wildcard `ref`."""
        self._referenced.add(ref)
        if exp.false() in scan.filters:
            return
        for table in self._shards(ref, list(tables), scan.filters):
            if table.ref not in self._sizes:
                self._sizes[table.ref] = self._bytes(table)
            stored = self._sizes[table.ref]
            columns = next(iter(stored.values()), {})
            leaves = [leaf for leaf in columns if not leaf or covers(scan.paths, leaf)]
            for partition in self._partitions(table, scan.filters) & stored.keys():
                self._cells[table.ref].update((partition, leaf) for leaf in leaves)
                if changes:
                    self._changed[partition] = sum(stored[partition].values())

    def _picked(self, ref: Ref) -> float:
        """The part of a table that is read: TABLESAMPLE takes whole blocks."""
        if ref not in self.sampled:
            return 1
        total = sum(sum(columns.values()) for columns in self._sizes[ref].values())
        blocks = max(round(total / _BLOCK), 1)
        return math.ceil(self.sampled[ref] * blocks) / blocks

    def _bytes(self, table: Table) -> dict[Partition, dict[Path, float]]:
        """A stated `numBytes` is shared out as the rows are, or evenly if there are none."""
        measured, total = self._catalog.sizes(table), self._catalog.size(table)[1]
        if not total:
            return {}
        if not measured.total:
            leaves = sizes.leaves(table.fields) or [()]
            return {None: dict.fromkeys(leaves, total / len(leaves))}
        scale = total / measured.total
        return {
            partition: {leaf: size * scale for leaf, size in columns.items()}
            for partition, columns in measured.cells.items()
        }

    def _shards(self, ref: Ref, tables: list[Table], filters: Iterable[exp.Expr]) -> list[Table]:
        terms = [term for term in filters if _column(term) == "_table_suffix"]
        if not (terms and ref.table.endswith("*")):
            return tables
        by_suffix = {table.ref.table[len(ref.table) - 1 :]: table for table in tables}
        values = "SELECT _key, _key AS _TABLE_SUFFIX FROM unnest(?::VARCHAR[]) _(_key)"
        return [by_suffix[suffix] for suffix in self._passing(values, list(by_suffix), terms)]

    def _partitions(self, table: Table, filters: Iterable[exp.Expr]) -> set[Partition]:
        """Those where the filters pass a row, a bound, or a constant that they name."""
        column, known = (table.partition_column or "").lower(), list(self._sizes[table.ref])
        names = ("_partitiontime", "_partitiondate") if table.by_ingestion_time else (column,)
        terms = [term for term in filters if _column(term) in names and _prunes(table, term)]
        if not (terms and self._catalog.sizes(table).total):
            return set(known)
        name, kind = quoted(column), duck_type(by_path(table.stored_fields)[column])
        probes = [f"SELECT {name} FROM {self._catalog.relation(table)}"]
        probes += [f"SELECT {self._to_duckdb(exp.paren(c))}::{kind}" for c in _constants(terms)]
        values = (
            f"SELECT {sizes.partition_of(table.json, column)} AS _key, {name} "
            f"FROM ({' UNION ALL '.join(probes)}) UNION ALL "
            f"SELECT _key, unnest({sizes.bounds_of(table.json, '_key')})::{kind} "
            "FROM unnest(?::BIGINT[]) _(_key)"
        )
        if table.by_ingestion_time:
            values = f"SELECT *, _PARTITIONTIME::DATE AS _PARTITIONDATE FROM ({values})"
        return self._passing(values, known, terms)

    def _passing(self, values: str, keys: list[T], terms: Iterable[exp.Expr]) -> set[T]:
        condition = " AND ".join(self._to_duckdb(exp.paren(term)) for term in terms)
        sql = f"SELECT DISTINCT _key FROM ({values}) WHERE {condition}"
        try:
            return {key for (key,) in self._catalog.storage.run(sql, keys)}
        except ApiError:  # on a value that the statement itself may never meet
            return set(keys)


def covers(paths: Collection[Path], leaf: Path) -> bool:
    return any(leaf[:length] in paths for length in range(len(leaf) + 1))


def _column(term: exp.Expr) -> str | None:
    column = term.find(exp.Column)
    return column.name if column else None


def _constants(terms: Iterable[exp.Expr]) -> Iterator[exp.Expr]:
    for term in terms:
        for comparison in term.find_all(exp.EQ, exp.GTE, exp.Between, exp.In):
            column, *others = comparison.iter_expressions()
            if isinstance(column, exp.Column):
                yield from (each for each in others if not each.find(exp.Column, exp.Unnest))


def _prunes(table: Table, term: exp.Expr) -> bool:
    """Whether only what Google can see through stands between the column and the comparison."""
    if table.by_ingestion_time:
        return True
    for column in term.find_all(exp.Column):
        node: exp.Expr | None = column
        while node is not term and node and (node := node.parent):
            if not (isinstance(node, _COMPARISONS) or _keeps_order(table, node)):
                return False
    return True


def _keeps_order(table: Table, node: exp.Expr) -> bool:
    if "timePartitioning" not in table.json:
        return False
    if isinstance(node, exp.Extract):
        return node.name.upper() in ("DATE", "YEAR")
    if isinstance(node, exp.TimeToStr):
        return node.text("format") in ("%F", "%Y-%m-%d", "%Y%m%d")
    return isinstance(node, _TIME_FUNCTIONS)
