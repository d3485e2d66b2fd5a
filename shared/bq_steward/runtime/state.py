"""State: append-only tables of versioned events, deduplicated by key when read."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery
from pydantic import ValidationError

from bq_steward.runtime._events import Event as Event
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.errors import PassingFault, StewardError, is_passing
from bq_steward.runtime.jobs import run_load
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, identifier, render

_SCHEMA = (
    bigquery.SchemaField("format_version", "INTEGER", "REQUIRED"),
    bigquery.SchemaField("scope", "STRING", "REQUIRED"),
    bigquery.SchemaField("key", "STRING", "REQUIRED"),
    bigquery.SchemaField("recorded_at", "TIMESTAMP", "REQUIRED"),
    bigquery.SchemaField("body", "STRING", "REQUIRED"),
)
_ROWS_PER_INSERT = 500
_ROWS_PER_PAGE = 20_000
_COLUMN_TYPES = {
    "boolean": "BOOL",
    "integer": "INT64",
    "number": "FLOAT64",
    "date-time": "TIMESTAMP",
    "date": "DATE",
}

E = TypeVar("E", bound=Event)


def _no_scope(_event: Event) -> str:
    return ""


@dataclass(frozen=True)
class StateTable(Generic[E]):
    """The table `<state_prefix>_<job>.<name>`, and its dashboard view `<name>_current`.

    Of the events that share a scope and a key, the last recorded counts, or with `first_wins` the
    first. A scope is what is read together: a run, a request, a dataset.
    """

    job: str
    name: str
    event: type[E]
    key: Callable[[E], object]
    scope: Callable[[E], object] = _no_scope
    first_wins: bool = False
    #: The newest that this release reads.
    format_version: int = 1
    #: Lets an event that earlier releases understand keep their version.
    version_of: Callable[[E], int] | None = None

    def table(self, cloud: Cloud) -> TableName:
        return cloud.config.state_dataset(self.job).table(self.name)

    def load(self, cloud: Cloud, events: Iterable[E]) -> None:
        """Write whole results: all events or none. BigQuery allows a table 1,500 loads a day."""
        if rows := self._rows(cloud, events):
            self._write(cloud, lambda table: run_load(cloud, table, _SCHEMA, rows, step=self._step))

    def stream(self, cloud: Cloud, events: Iterable[E]) -> None:
        """Write progress: no job and no daily limit, but a failure may leave some events."""
        if rows := self._rows(cloud, events):
            self._write(cloud, lambda table: _insert(cloud, table, rows))

    def create(self, cloud: Cloud) -> None:
        """Create the table if it is missing, for writers who may not."""
        self._write(cloud, lambda _table: None)

    def read(
        self,
        cloud: Cloud,
        *,
        scopes: Sequence[str] = (),
        keys: Sequence[str] = (),
        since: datetime | None = None,
    ) -> list[E]:
        """The events that count, oldest first. An empty filter is no filter.

        A table that was never written is empty; one that cannot be read is an error.
        """
        return read_together(cloud, [self], scopes=scopes, keys=keys, since=since).of(self)

    @property
    def _step(self) -> str:
        return f"{self.job}-state"

    def open(self, table: TableName, version: int, body: str) -> E:
        """The event in a row of `table`, for a reader with a query of its own."""
        if not 1 <= version <= self.format_version:
            raise StewardError(
                f"{table} holds format version {version}, and this release reads version "
                f"{self.format_version}. Upgrade bq-steward."
            )
        try:
            return self.event.model_validate_json(body)
        except ValidationError as error:
            cause = error.errors()[0]
            raise StewardError(
                f"{table} holds a row that bq-steward did not write: "
                f"{'.'.join(map(str, cause['loc'])) or 'body'}: {cause['msg']}."
            ) from error

    def _rows(self, cloud: Cloud, events: Iterable[E]) -> list[dict[str, object]]:
        # One write has one time, so its own repeats are settled here.
        counted: dict[tuple[str, str], E] = {}
        for event in events:
            identity = str(self.scope(event)), str(self.key(event))
            if not (self.first_wins and identity in counted):
                counted[identity] = event
        now = cloud.now().isoformat()
        return [
            {
                "format_version": self.version_of(event)
                if self.version_of
                else self.format_version,
                "recorded_at": now,
                "scope": scope,
                "key": key,
                "body": event.model_dump_json(),
            }
            for (scope, key), event in counted.items()
        ]

    def _write(self, cloud: Cloud, write: Callable[[TableName], object]) -> None:
        table = self.table(cloud)
        if table in cloud.known_tables:
            # The table may have been dropped since this process last looked.
            with suppress(NotFound):
                write(table)
                return
        try:
            cloud.bigquery.get_table(str(table), **cloud.limits)
        except NotFound:
            self._create(cloud, table)
        cloud.known_tables.add(table)
        write(table)

    def _create(self, cloud: Cloud, name: TableName) -> None:
        table = bigquery.Table(str(name), _SCHEMA)
        table.description = self.event.__doc__
        table.time_partitioning = bigquery.TimePartitioning("MONTH", "recorded_at")
        table.clustering_fields = ["scope", "key"]
        create_table(cloud, table, "state")
        view = bigquery.Table(f"{name}_current")
        view.description = self.event.__doc__
        view.view_query = render(
            "bq_steward.runtime",
            "state_view",
            table=name,
            columns=list(_dashboard_columns(self.event)),
            first_wins=self.first_wins,
        )
        create_table(cloud, view, "state")


@dataclass(frozen=True)
class Stored:
    """What `read_together` found."""

    _events: Mapping[StateTable[Any], list[Any]]

    def of(self, table: StateTable[E]) -> list[E]:
        return self._events.get(table, [])

    def by_scope(self, table: StateTable[E]) -> Mapping[str, list[E]]:
        """A scope without events gives an empty list."""
        grouped = defaultdict(list)
        for event in self.of(table):
            grouped[str(table.scope(event))].append(event)
        return grouped


def read_together(
    cloud: Cloud,
    tables: Sequence[StateTable[Any]],
    *,
    scopes: Sequence[str] = (),
    keys: Sequence[str] = (),
    since: datetime | None = None,
) -> Stored:
    """What `read` gives for each of the tables, in one job."""
    filters: dict[str, Any] = {"scopes": scopes, "keys": keys, "since": since}
    parameters = {name: value for name, value in filters.items() if value}
    # One missing table would fail the query for all, and asking beforehand is no job.
    if len(tables) > 1:
        tables = [each for each in tables if _may_exist(cloud, each.table(cloud))]
    if not tables:
        return Stored({})
    names = [each.table(cloud) for each in tables]
    sources = [(each.table(cloud), each.first_wins) for each in tables]
    sql = render("bq_steward.runtime", "read_state", tables=sources, **filters)
    try:
        rows = query(cloud, sql, parameters, step=tables[0]._step, page_size=_ROWS_PER_PAGE)
    except NotFound:
        cloud.known_tables.difference_update(names)
        alone = tables if len(tables) > 1 else ()
        return Stored({each: each.read(cloud, **filters) for each in alone})
    events: list[list[Any]] = [[] for _ in tables]
    for row in rows:
        version, body, part = row[:]
        events[part].append(tables[part].open(names[part], version, body))
    return Stored(dict(zip(tables, events, strict=True)))


def _may_exist(cloud: Cloud, table: TableName) -> bool:
    if table not in cloud.known_tables:
        try:
            cloud.bigquery.get_table(str(table), **cloud.limits)
            cloud.known_tables.add(table)
        except NotFound:
            return False
        except Forbidden:  # a query needs only tables.getData
            pass
    return True


def _insert(cloud: Cloud, table: TableName, rows: list[dict[str, object]]) -> None:
    limits = cloud.limits

    def will_pass(error: Exception) -> bool:
        if isinstance(error, NotFound):
            # A new table can be unknown to the streaming service for a while. A dropped one raises.
            return bool(cloud.bigquery.get_table(str(table), **limits))
        return is_passing(error)

    retry = limits["retry"].with_predicate(will_pass)
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        batch = rows[start : start + _ROWS_PER_INSERT]
        ids = [hashlib.sha256(repr(row).encode()).hexdigest() for row in batch]
        refused = cloud.bigquery.insert_rows_json(
            str(table), batch, ids, retry=retry, timeout=limits["timeout"]
        )
        if refused:
            raise PassingFault(f"{table} refused a row: {refused[0]['errors'][0].get('reason')}.")


def _dashboard_columns(event: type[Event]) -> Iterator[Sql]:
    """A typed column for each plain field of the event, and JSON text for the others."""
    schema = event.model_json_schema()
    for name, described in schema["properties"].items():
        kind = described.get("anyOf", [described])[0]
        kind = schema["$defs"][kind["$ref"].rpartition("/")[2]] if "$ref" in kind else kind
        value = f"JSON_VALUE(body, '$.{name}')"
        if kind.get("type") in ("array", "object"):
            value = f"JSON_QUERY(body, '$.{name}')"
        elif column_type := _COLUMN_TYPES.get(kind.get("format", kind.get("type"))):
            value = f"CAST({value} AS {column_type})"
        yield Sql(f"{value} AS {identifier(name)}")
