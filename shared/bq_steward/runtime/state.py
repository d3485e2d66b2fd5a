"""State: append-only tables of versioned events, deduplicated by key when read."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar, cast

from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery
from pydantic import ValidationError

from bq_steward import __version__
from bq_steward.runtime._dashboards import (
    UP_TO_DATE,
    has_outdated_view,
    update_view,
    view_name,
    view_of,
)
from bq_steward.runtime._events import Event as Event
from bq_steward.runtime._migrations import (
    MISFIT,
    Migration,
    later_release,
    lowest,
    newest,
    upgraded,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.errors import PassingFault, StewardError
from bq_steward.runtime.jobs import also_retrying, run_load
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render

_SCHEMA = (
    bigquery.SchemaField("format_version", "INTEGER", "REQUIRED"),
    bigquery.SchemaField("scope", "STRING", "REQUIRED"),
    bigquery.SchemaField("key", "STRING", "REQUIRED"),
    bigquery.SchemaField("recorded_at", "TIMESTAMP", "REQUIRED"),
    bigquery.SchemaField("body", "STRING", "REQUIRED"),
)
_ROWS_PER_INSERT = 500
_ROWS_PER_PAGE = 20_000
#: What a later release may have added, by pydantic's name for the error.
_UNKNOWN = {"extra_forbidden": "the field", "literal_error": "a value of"}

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
    #: The newest that this release reads. By default, the one that its migrations lead to.
    format_version: int = 0
    #: Oldest first. They run on read: no stored row ever changes.
    migrations: tuple[Migration, ...] = ()
    #: Whether a field that this release does not know, at any depth, refuses the row.
    strict: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "format_version", self.format_version or newest(self.migrations))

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

    def count_rows(self, cloud: Cloud) -> int | None:
        """For a table that is never streamed into, without a job. None if BigQuery will not say."""
        name = str(self.table(cloud))
        try:
            rows = cloud.bigquery.list_rows(name, _SCHEMA[:1], 1, **cloud.limits)
            list(rows)
        except (Forbidden, NotFound):
            return None
        return cast(int | None, rows.total_rows)

    @property
    def _step(self) -> str:
        return f"{self.job}-state"

    def open(self, table: TableName, version: int, body: str) -> E:
        """The event in a row of `table`, for a reader with a query of its own."""
        if not 1 <= version <= self.format_version:
            raise _refusal(table, f"format version {version}", body)
        try:
            text = body
            if self.migrations:
                text = json.dumps(upgraded(self.migrations, version, json.loads(body)))
            return self.event.model_validate_json(text, extra="forbid" if self.strict else None)
        except ValidationError as error:
            cause = error.errors()[0]
            where = ".".join(map(str, cause["loc"])) or "body"
            if cause["type"] in _UNKNOWN:
                raise _refusal(table, f"{_UNKNOWN[cause['type']]} {where}", body) from error
            problem = f"{where}: {cause['msg']}"
        except MISFIT:
            problem = f"its body is not of version {version}"
        raise StewardError(f"{table} holds a row that bq-steward did not write: {problem}.")

    def _rows(self, cloud: Cloud, events: Iterable[E]) -> list[dict[str, object]]:
        # One write has one time, so its own repeats are settled here.
        counted: dict[tuple[str, str], E] = {}
        for event in events:
            identity = str(self.scope(event)), str(self.key(event))
            if not (self.first_wins and identity in counted):
                counted[identity] = event
        now = cloud.now().isoformat()
        return [
            {"recorded_at": now, "scope": scope, "key": key, **self._encode(event)}
            for (scope, key), event in counted.items()
        ]

    def _encode(self, event: E) -> dict[str, object]:
        version, body = self.format_version, event.model_dump_json()
        if version > 1:
            version, fields = lowest(self.migrations, version, json.loads(body))
            body = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        return {"format_version": version, "body": body}

    def _write(self, cloud: Cloud, write: Callable[[TableName], object]) -> None:
        table = self.table(cloud)
        if {table, view_name(table)} <= cloud.known_tables:
            # The table may have been dropped since this process last looked.
            with suppress(NotFound):
                write(table)
                return
        view = view_of(table, self.event, self.first_wins, self.format_version)
        try:
            if has_outdated_view(found := cloud.bigquery.get_table(str(table), **cloud.limits)):
                update_view(cloud, found, view)
        except NotFound:
            self._create(cloud, table)
            create_table(cloud, view, "state")
        cloud.known_tables.update((table, view_name(table)))
        write(table)

    def _create(self, cloud: Cloud, name: TableName) -> None:
        table = bigquery.Table(str(name), _SCHEMA)
        table.description = self.event.__doc__
        table.time_partitioning = bigquery.TimePartitioning("MONTH", "recorded_at")
        table.clustering_fields = ["scope", "key"]
        table.labels = UP_TO_DATE
        create_table(cloud, table, "state")


@dataclass(frozen=True)
class Refused:
    """A row that this release cannot read."""

    recorded_at: datetime
    reason: str


@dataclass(frozen=True)
class Stored:
    """What `read_together` found."""

    _events: Mapping[StateTable[Any], list[Any]]
    #: The scopes that were set apart. None of their events is given, from any table.
    refused: Mapping[str, Refused] = field(default_factory=dict)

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
    set_apart: bool = False,
) -> Stored:
    """What `read` gives for each of the tables, in one job.

    A row that cannot be read is an error, or with `set_apart` costs only its own scope.
    """
    # One missing table would fail the query for all, and asking beforehand is no job.
    if len(tables) > 1:
        tables = [each for each in tables if _may_exist(cloud, each.table(cloud))]
    names = {each: each.table(cloud) for each in tables}
    opened = []
    refused: dict[str, Refused] = {}
    for table, row in _select(cloud, tables, {"scopes": scopes, "keys": keys, "since": since}):
        version, body, _, scope, recorded_at = row[:]
        try:
            opened.append((table, scope, table.open(names[table], version, body)))
        except StewardError as error:
            if not set_apart:
                raise
            refused.setdefault(scope, Refused(recorded_at, str(error)))
    events = defaultdict(list)
    for table, scope, event in opened:
        if scope not in refused:
            events[table].append(event)
    return Stored(events, refused)


def _select(
    cloud: Cloud, tables: Sequence[StateTable[Any]], filters: dict[str, Any]
) -> Iterable[tuple[StateTable[Any], bigquery.Row]]:
    if not tables:
        return ()
    sources = [(each.table(cloud), each.first_wins) for each in tables]
    sql = render("bq_steward.runtime", "read_state", tables=sources, **filters)
    parameters = {name: value for name, value in filters.items() if value}
    try:
        rows = query(cloud, sql, parameters, step=tables[0]._step, page_size=_ROWS_PER_PAGE)
    except NotFound:
        cloud.known_tables.difference_update(name for name, _ in sources)
        alone = tables if len(tables) > 1 else ()
        return [found for each in alone for found in _select(cloud, [each], filters)]
    return ((tables[row[2]], row) for row in rows)


def _refusal(table: TableName, what: str, body: str) -> StewardError:
    release = later_release(body)
    return StewardError(
        f"{table} holds {what}, which bq-steward {__version__} does not understand. Upgrade "
        + (
            f"bq-steward to {release} or later."
            if release
            else "bq-steward to the release that wrote it."
        )
    )


def _may_exist(cloud: Cloud, table: TableName) -> bool:
    if table not in cloud.known_tables:
        try:
            if not has_outdated_view(cloud.bigquery.get_table(str(table), **cloud.limits)):
                cloud.known_tables.add(view_name(table))
            cloud.known_tables.add(table)
        except NotFound:
            return False
        except Forbidden:  # a query needs only tables.getData
            pass
    return True


def _insert(cloud: Cloud, table: TableName, rows: list[dict[str, object]]) -> None:
    # A new table can be unknown to the streaming service for a while. A dropped one raises.
    look = partial(cloud.bigquery.get_table, str(table), **cloud.limits)
    limits = also_retrying(cloud, lambda error: isinstance(error, NotFound) and bool(look()))
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        batch = rows[start : start + _ROWS_PER_INSERT]
        ids = [hashlib.sha256(repr(row).encode()).hexdigest() for row in batch]
        if refused := cloud.bigquery.insert_rows_json(str(table), batch, ids, **limits):
            raise PassingFault(f"{table} refused a row: {refused[0]['errors'][0].get('reason')}.")
