"""Which rows of a table make its sample, and the SQL that turns a row into texts. Pure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, identifier
from bq_steward.views._discover.scope import Scope
from bq_steward.views.leaves import Leaf, folded, key_of
from bq_steward.warehouse._partitions import Extent, Partition
from bq_steward.warehouse.columns import Column, Schema

#: How many rows make a sample.
ROWS = 10_000
#: TABLESAMPLE picks blocks of about this size, so asking for less saves nothing.
BLOCK = 2**30
#: With more in one statement, its SQL would near BigQuery's limit of 1 MB.
MOST_LEAVES = 2000
_MOST_SHARDS = 3
_AS_TEXT = {
    # The round trip drops a collation, which regular expressions refuse.
    "STRING": "SAFE_CONVERT_BYTES_TO_STRING(CAST({} AS BYTES))",
    "JSON": "NULLIF(TO_JSON_STRING({}), 'null')",
    "BYTES": "SAFE_CONVERT_BYTES_TO_STRING({})",
}

Sized = TypeVar("Sized", Extent, Partition)


@dataclass(frozen=True)
class Piece:
    """The rows to read of one table."""

    table: TableName
    schema: Schema
    condition: Sql
    #: For TABLESAMPLE; empty to read every block.
    percent: Sql
    #: If fewer come, some are hidden from us.
    fewest_rows: int
    #: Of all its columns. None if unknown.
    bytes: int | None


@dataclass(frozen=True)
class Target:
    scope: Scope
    leaves: Sequence[Leaf]
    pieces: Sequence[Piece]

    @property
    def bytes(self) -> float:
        return sum(float("inf") if each.bytes is None else each.bytes for each in self.pieces)


def targets_of(
    scope: Scope, leaves: Sequence[Leaf], extents: Mapping[TableName, Extent]
) -> Iterator[Target]:
    filled = [name for name in scope.tables if name in extents and extents[name].rows]
    names = filled[: len(_enough([extents[name] for name in filled[:_MOST_SHARDS]]))]
    if (newest := next(iter(scope.tables))) not in names:
        names.insert(0, newest)  # its rows may all be in the streaming buffer
    pieces = [
        _piece(name, scope.tables[name], extents.get(name), scope.filter_required) for name in names
    ]
    step = MOST_LEAVES // len(pieces)
    for start in range(0, len(leaves), step):
        yield Target(scope, leaves[start : start + step], pieces)


def _enough(newest_first: Sequence[Sized]) -> Sequence[Sized]:
    """The first, and further ones while the rows are too few and the bytes within a block."""
    rows = size = 0
    for count, each in enumerate(newest_first):
        if count and (rows >= ROWS or size + each.bytes > BLOCK):
            return newest_first[:count]
        rows, size = rows + each.rows, size + each.bytes
    return newest_first


def _piece(table: TableName, schema: Schema, extent: Extent | None, must_filter: bool) -> Piece:
    rows, size = (extent.rows, extent.bytes) if extent else (0, 0)
    terms = []
    if schema.partitioned_by:
        if extent and extent.partitions and (rows > ROWS or size > BLOCK):
            taken = _enough(extent.partitions)
            rows, size = sum(each.rows for each in taken), sum(each.bytes for each in taken)
            terms.append(_since(schema, schema.partitioned_by, taken[-1].id))
        elif must_filter:
            terms.append(_since(schema, schema.partitioned_by, None))
    part = BLOCK / size if size > 2 * BLOCK else 1
    # LIMIT alone would take the first rows stored, and we have paid for all.
    if rows * part > ROWS:
        terms.append(f"RAND() < {ROWS / (rows * part):.9f}")
    return Piece(
        table,
        schema,
        Sql(" AND ".join(terms)),
        Sql(f"{100 * part:.6f}" if part < 1 else ""),
        # Blocks differ in size, and rows may have been deleted since they were counted.
        fewest_rows=min(rows, 1) if part < 1 else -(-min(rows, ROWS) * 9 // 10),
        bytes=round(size * part) if extent else None,
    )


def _since(schema: Schema, partitioning: str, partition: str | None) -> str:
    """A filter that prunes, for the rows from `partition` on, or else for all."""
    found = schema.find([partitioning])
    name = f"_row.{identifier(partitioning)}" if found else "_PARTITIONTIME"
    kind = found[0].type if found else "TIMESTAMP"
    if kind == "INT64":
        start = str(int(partition or 1 - 2**63))
    else:
        digits = str(int(partition)) if partition else "0001"
        digits += "0000010100"[len(digits) :]
        hour = "" if kind == "DATE" else f" {digits[8:]}:00:00"
        start = f"{kind} '{digits[:4]}-{digits[4:6]}-{digits[6:8]}{hour}'"
    return f"{name} >= {start}" if partition else f"({name} >= {start} OR {name} IS NULL)"


def chain_of(leaf: Leaf, schema: Schema) -> tuple[Column, ...] | None:
    """The columns down to `leaf` in one shard, if it can be read there."""
    chain = schema.find(leaf.name.split("."))
    return chain if chain and not (chain[-1].fields or any(c.guarded for c in chain)) else None


def cells_of(target: Target, piece: Piece) -> Sql:
    """An array with the leaf's number, the key and the text of each value in a row."""
    by_arrays: dict[tuple[str, ...], list[str]] = defaultdict(list)
    by_arrays[()].append(_cell(-1, "''", "'row'"))
    for number, leaf in enumerate(target.leaves):
        if not (chain := chain_of(leaf, piece.schema)):
            continue
        value, key, arrays = "_row", "''", list[str]()
        for depth, column in enumerate(chain):
            value = f"{value}.{identifier(column.name)}"
            if column.repeated:
                arrays.append(f"UNNEST({value}) AS _item{depth}")
                value = f"_item{depth}"
                if field := _key_field(target.scope, chain, depth):
                    key = _AS_TEXT["STRING"].format(f"{value}.{identifier(field.name)}")
        text = _AS_TEXT.get(chain[-1].type, "CAST({} AS STRING)").format(value)
        by_arrays[tuple(arrays)].append(_cell(number, key, text))
    parts = [
        f"ARRAY(SELECT _cell FROM {' CROSS JOIN '.join(arrays)} "
        f"CROSS JOIN UNNEST([{', '.join(cells)}]) AS _cell)"
        if arrays
        else f"[{', '.join(cells)}]"
        for arrays, cells in by_arrays.items()
    ]
    return Sql(f"ARRAY_CONCAT({', '.join(parts)})" if len(parts) > 1 else parts[0])


def _cell(number: int, key: str, text: str) -> str:
    return f"STRUCT({number} AS leaf, {key} AS label, {text} AS content)"


def _key_field(scope: Scope, chain: Sequence[Column], depth: int) -> Column | None:
    """The field that names the entries of the array `chain[depth]`, unless it is private."""
    for field in chain[depth].fields:
        if field.name.lower() == "key" and field is not chain[depth + 1]:
            path = folded(key_of((*(each.name for each in chain[: depth + 1]), field.name)))
            private = field.guarded or scope.rules.hiding(path)
            return field if field.type == "STRING" and not (field.repeated or private) else None
    return None
