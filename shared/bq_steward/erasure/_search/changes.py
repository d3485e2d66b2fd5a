"""Which tables and partitions have been written since they were last found clean."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from google.api_core.exceptions import BadRequest, Forbidden, NotFound
from google.cloud import bigquery

from bq_steward.erasure._model.places import Place
from bq_steward.erasure._search.marks import Source
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.warehouse.catalog import find_table

_TABLES_PER_QUERY = 500
#: More ranges than this make a filter that is slow to plan, so one range spans them.
_MOST_RANGES = 20
_DIGITS = {"YEAR": 4, "MONTH": 6, "DAY": 8, "HOUR": 10}
#: BigQuery's times of tables are whole milliseconds.
_ROUNDING = timedelta(milliseconds=1)


def changed_since(
    cloud: Cloud, places: Sequence[Place], clean: Mapping[TableName, datetime]
) -> list[Source]:
    """A table that has no time in `clean`, or of which anything is in doubt, is read whole."""
    since = {table: moment - _ROUNDING for table, moment in clean.items()}
    # Only what is needed is kept of each table's metadata, which may be megabytes.
    partitioned: dict[TableName, bigquery.Table] = {}

    def has_changed(place: Place) -> bool:
        if (moment := since.get(place.table)) is None:
            return True
        try:
            table = find_table(cloud, place.table)
        except Forbidden as error:
            if is_passing(error):
                raise
            return True
        if table is None or not (
            table.streaming_buffer or max(table.created, table.modified) >= moment
        ):
            return False
        # A table that was made anew may have brought its partitions' old times along.
        if place.partitioned_by and table.created < moment:
            table.schema = [f for f in table.schema if f.name == place.partitioned_by]
            partitioned[place.table] = table
        return True

    verdicts = each(cloud, "Looking for changes", has_changed, places)
    written = _written_partitions(cloud, {name: since[name] for name in sorted(partitioned)})
    sources = []
    for place in (place for place, changed in zip(places, verdicts, strict=True) if changed):
        if place.table not in written:
            sources.append(Source(place))
        elif ids := written[place.table]:
            sources.append(Source(place, partition_filter(partitioned[place.table], ids)))
    return sources


def partition_filter(table: bigquery.Table, ids: Iterable[str]) -> Sql | None:
    """True of the rows of those partitions, and maybe of more. None is the whole table."""
    by_time, by_range = table.time_partitioning, table.range_partitioning
    name = (by_time or by_range).field
    column = identifier(name) if name else "_PARTITIONTIME"
    tests, starts = [], []
    for partition in sorted(set(ids)):
        # What is being streamed gets its partition, and moves that one's time, when it is stored.
        if partition in ("__NULL__", "__STREAMING_UNPARTITIONED__") or (
            partition == "__UNPARTITIONED__" and not name
        ):
            tests.append(f"{column} IS NULL")
        elif partition.removeprefix("-").isdigit():
            starts.append(partition)
        else:
            return None
    spans: list[tuple[str, str]]
    if by_range:
        step = by_range.range_.interval
        spans = [(str(start), str(start + step)) for start in sorted(map(int, starts))]
    else:
        kind = table.schema[0].field_type if name else "TIMESTAMP"
        if any(len(start) != _DIGITS[by_time.type_ or "DAY"] for start in starts):
            return None
        spans = [_time_span(start, kind) for start in starts]
    joined = spans[:1]
    for first, end in spans[1:]:
        if first == joined[-1][1]:
            first = joined.pop()[0]
        joined.append((first, end))
    if len(joined) > _MOST_RANGES:
        joined = [(joined[0][0], joined[-1][1])]
    tests += [f"({column} >= {first} AND {column} < {end})" for first, end in joined]
    return Sql(f"({' OR '.join(dict.fromkeys(tests))})")


def _time_span(partition: str, kind: str) -> tuple[str, str]:
    digits = partition + "0000010100"[len(partition) :]
    first = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
    end = {
        4: lambda: first.replace(year=first.year + 1),
        6: lambda: (first + timedelta(days=31)).replace(day=1),
        8: lambda: first + timedelta(days=1),
        10: lambda: first + timedelta(hours=1),
    }[len(partition)]()
    spelling = "%Y-%m-%d" if kind == "DATE" else "%Y-%m-%d %H:%M:%S"
    # Partitions are in UTC, whatever the project's default time zone.
    spelling += "+00" * (kind == "TIMESTAMP")
    return f"{kind} '{first:{spelling}}'", f"{kind} '{end:{spelling}}'"


def _written_partitions(
    cloud: Cloud, since: Mapping[TableName, datetime]
) -> dict[TableName, list[str]]:
    """A table is absent if PARTITIONS, which is in Preview, could not be asked about it."""
    by_dataset: dict[DatasetName, list[TableName]] = defaultdict(list)
    for table in since:
        by_dataset[table.parent].append(table)

    def read(tables: Sequence[TableName]) -> dict[TableName, list[str]]:
        dataset = tables[0].parent
        names = [Sql(json.dumps(table.table, ensure_ascii=False)) for table in tables]
        sql = render(__package__, "partitions", dataset=dataset, names=names)
        try:
            rows = query(
                cloud,
                sql,
                {"since": min(map(since.__getitem__, tables))},
                step="erasure-partitions",
            )
        except (BadRequest, Forbidden, NotFound) as error:
            if is_passing(error):
                raise
            return {}
        written: dict[TableName, list[str]] = {table: [] for table in tables}
        for name, partition, modified in (row.values() for row in rows):
            if modified is None or modified >= since[dataset.table(name)]:
                written[dataset.table(name)].append(partition or "")
        return written

    parts = [
        tables[at : at + _TABLES_PER_QUERY]
        for tables in by_dataset.values()
        for at in range(0, len(tables), _TABLES_PER_QUERY)
    ]
    return {
        t: ids for part in each(cloud, "Listing partitions", read, parts) for t, ids in part.items()
    }
