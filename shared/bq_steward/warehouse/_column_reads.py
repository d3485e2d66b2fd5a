"""Who read which fields of a few datasets' tables, by the audit log."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from google.cloud.bigquery import Row

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render
from bq_steward.warehouse._pieces import Piece, in_pieces
from bq_steward.warehouse.audit_log import AuditLog


@dataclass(frozen=True)
class ColumnReads:
    """The reads of one table that are alike. A job counts once, however many shards it reads."""

    #: None where Google has redacted it.
    principal: str | None
    #: A table, a shard family or a wildcard.
    table: TableName
    #: The views that the job used; none if its entry is not in the log.
    views: frozenset[TableName]
    #: Dotted paths, in lower case.
    fields: frozenset[str]
    #: The list was truncated, or a read that was no query had none.
    whole: bool
    #: Whether the query's own text names the table.
    names_table: bool
    reads: int
    last_read: datetime


def read_column_reads(
    cloud: Cloud, log: AuditLog, datasets: Collection[DatasetName], since: datetime
) -> list[ColumnReads]:
    def read(piece: Piece) -> list[Row]:
        sql = render("bq_steward.warehouse", "column_reads", log=log, has_end=bool(piece.end))
        bounds = {"log_horizon": piece.start, **({"until": piece.end} if piece.end else {})}
        names = {"datasets": sorted(map(str, datasets))}
        return list(query(cloud, sql, {**bounds, **names}, step="column-reads"))

    return [
        ColumnReads(
            row["principal"],
            table,
            frozenset(filter(None, map(TableName.observed, row["views"].split(",")))),
            frozenset(filter(None, row["fields"].lower().split(","))),
            row["whole"],
            row["names_table"],
            row["reads"],
            row["last_read"],
        )
        for row in chain.from_iterable(in_pieces(Piece(since), cloud.now(), read))
        if (table := TableName.observed(f"{row['dataset']}.{row['table_id']}"))
    ]
