"""Logical bytes as Google counts them, by partition and by leaf column."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from bq_sandbox.schemas import Field, Path, is_repeated, quoted
from bq_sandbox.storage import Storage

#: A partition's first value, or its first microsecond. None holds the NULLs, or the whole table.
Partition = int | None

_FIXED = {"BOOLEAN": 1, "NUMERIC": 16, "BIGNUMERIC": 32, "GEOGRAPHY": 40}  # a geography as a point
_ID_LENGTHS = {"YEAR": 4, "MONTH": 6, "DAY": 8, "HOUR": 10}
_VARIABLE = {"STRING": "2 + strlen({})", "BYTES": "2 + octet_length({})", "JSON": "strlen({})"}


@dataclass(frozen=True)
class Sizes:
    rows: int
    cells: Mapping[Partition, Mapping[Path, int]]
    partition_rows: Mapping[Partition, int]

    @cached_property
    def total(self) -> int:
        return sum(sum(columns.values()) for columns in self.cells.values())


EMPTY = Sizes(0, {}, {})


def measure(storage: Storage, relation: str, fields: list[Field], partition: str) -> Sizes:
    sizes = dict(_leaf_sizes(fields, "_row"))
    sums = "".join(f", coalesce(sum({size}), 0)" for size in sizes.values())
    found = storage.run(f"SELECT {partition}, count(*){sums} FROM {relation} AS _row GROUP BY 1")
    cells = {row[0]: dict(zip(sizes, row[2:], strict=True)) for row in found}
    return Sizes(sum(row[1] for row in found), cells, {row[0]: row[1] for row in found})


def partition_of(resource: Mapping[str, Any], column: str | None) -> str:
    """SQL for the `Partition` of a row of the table."""
    if not column:
        return "NULL::BIGINT"
    value = quoted(column)
    if spec := resource.get("rangePartitioning"):
        start, end, step = (int(spec["range"][key]) for key in ("start", "end", "interval"))
        first = f"{value} - ({value} - ({start})) % {step}"
        return f"if({value} < {start} OR {value} >= {end}, {start - step}, {first})"
    unit = resource["timePartitioning"].get("type", "DAY")
    # Without a time zone, which would be slow.
    return f"epoch_us(date_trunc('{unit}', make_timestamp(epoch_us({value}))))"


def id_of(resource: Mapping[str, Any], partition: Partition) -> str:
    """A partition's name, in a partitioned table."""
    if partition is None:
        by_column = "rangePartitioning" in resource or resource["timePartitioning"].get("field")
        return "__NULL__" if by_column else "__UNPARTITIONED__"
    if spec := resource.get("rangePartitioning"):
        return "__UNPARTITIONED__" if partition < int(spec["range"]["start"]) else str(partition)
    start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=partition)
    if not 1960 <= start.year < 2160:
        return "__UNPARTITIONED__"
    return f"{start:%Y%m%d%H}"[: _ID_LENGTHS[resource["timePartitioning"].get("type", "DAY")]]


def bounds_of(resource: Mapping[str, Any], partition: str) -> str:
    """SQL for a list of the first and the last value that a partition can hold."""
    if spec := resource.get("rangePartitioning"):
        return f"[{partition}, {partition} + {int(spec['range']['interval']) - 1}]"
    first, unit = f"make_timestamp({partition})", resource["timePartitioning"].get("type", "DAY")
    return f"[{first}, {first} + INTERVAL 1 {unit} - INTERVAL 1 MICROSECOND]"


def leaves(fields: Iterable[Field]) -> list[Path]:
    return [path for path, _ in _leaf_sizes(fields, "_row")]


def _leaf_sizes(fields: Iterable[Field], record: str, depth: int = 0) -> Iterator[tuple[Path, str]]:
    for field in fields:
        column, kind = f"({record}).{quoted(field['name'])}", field["type"]
        if not depth:
            column = f"{record}.{quoted(field['name'])}"
        value = f"_e{depth}" if is_repeated(field) else column
        below: Iterable[tuple[Path, str]]
        if kind == "RECORD":
            below = _leaf_sizes(field["fields"], value, depth + 1)
        else:
            size = _VARIABLE.get(kind, f"if({{}} IS NULL, 0, {_FIXED.get(kind, 8)})")
            below = [((), size.format(value))]
        for path, size in below:
            if is_repeated(field):
                size = f"list_sum(list_transform({column}, lambda {value}: {size}))"
            yield (field["name"].lower(), *path), size
