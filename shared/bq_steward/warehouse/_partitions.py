"""How large tables are, when they last changed, and which of their partitions are the newest."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render

#: BigQuery's limit for one query of the PARTITIONS view.
_TABLES_PER_QUERY = 1000
_NEWEST = 31


@dataclass(frozen=True, slots=True)
class Partition:
    #: YYYY, YYYYMM, YYYYMMDD or YYYYMMDDHH, or where a range of integers begins.
    id: str
    rows: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Extent:
    """Rows that are being streamed may be missing from it."""

    rows: int
    bytes: int
    modified: datetime | None
    #: The newest first, without the empty ones, `__NULL__` and `__UNPARTITIONED__`.
    partitions: tuple[Partition, ...] = ()


def read_extents(
    cloud: Cloud, dataset: DatasetName, tables: Sequence[TableName]
) -> dict[TableName, Extent]:
    """Views, external tables and partitioned tables without a partition are absent."""
    sql = render("bq_steward.warehouse", "partitions", dataset=dataset, newest=_NEWEST)

    def read(start: int) -> dict[TableName, Extent]:
        names = [table.table for table in tables[start : start + _TABLES_PER_QUERY]]
        found = query(cloud, sql, {"tables": names}, step="partitions")
        return {
            dataset.table(name): Extent(
                rows, size, modified, tuple(Partition(*one.values()) for one in newest or ())
            )
            for name, rows, size, modified, newest in (row.values() for row in found)
        }

    starts = range(0, len(tables), _TABLES_PER_QUERY)
    chunks = each(cloud, f"Measuring {dataset}", read, starts, workers=4)
    return {name: extent for chunk in chunks for name, extent in chunk.items()}
