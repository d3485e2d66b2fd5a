"""Which of the shards that GA4 may still rewrite have changed since a request counted them.

Metadata tells, and asking for it is no job.
"""

from collections.abc import Iterable, Mapping
from datetime import date

from bq_steward.purge._model.records import JOB
from bq_steward.purge._model.requests import REWRITTEN_FOR
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import Event, StateTable
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.shards import as_shard

#: None stands for a table whose metadata cannot vouch for its rows.
Versions = Mapping[TableName, str | None]


class CountedShard(Event):
    """A recent shard as it was when a request last counted it."""

    request: str
    table: TableName
    version: str


COUNTED = StateTable(JOB, "counted", CountedShard, key=lambda c: c.table, scope=lambda c: c.request)


def recent(tables: Iterable[TableName], today: date) -> list[TableName]:
    shards = filter(None, map(as_shard, tables))
    return [shard.table for shard in shards if shard.day >= today - REWRITTEN_FOR]


def version_of(cloud: Cloud, name: TableName) -> str | None:
    table = find_table(cloud, name)
    # Streamed rows move neither the time nor the number of rows until they leave the buffer.
    if table is None or table.streaming_buffer:
        return None
    return f"{table.modified.isoformat()} {table.num_rows}"


def read_versions(cloud: Cloud, tables: Iterable[TableName]) -> Versions:
    """Of the recent ones. Read them before the count, so that a write during it shows later."""
    return {table: version_of(cloud, table) for table in recent(tables, cloud.today())}


def changed(versions: Versions, counted: Iterable[CountedShard]) -> Versions:
    known = {(each.table, each.version) for each in counted}
    return {table: now for table, now in versions.items() if (table, now) not in known}


def record_versions(cloud: Cloud, request_id: str, versions: Versions) -> None:
    """Only after the count's findings are recorded, which carry on what it found."""
    counted = (
        CountedShard(request=request_id, table=table, version=version)
        for table, version in versions.items()
        if version
    )
    COUNTED.stream(cloud, counted)
