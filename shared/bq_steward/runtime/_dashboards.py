"""The view `<table>_current` of a state table. The table's label says which release made it."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from google.cloud import bigquery

from bq_steward import __version__
from bq_steward.runtime._events import Event
from bq_steward.runtime._migrations import is_before
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import OWNER_LABEL
from bq_steward.runtime.errors import EXPECTED, cause_of
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, identifier, render

log = logging.getLogger(__name__)

_LABEL = "bq-steward-view"
UP_TO_DATE = {_LABEL: __version__.replace(".", "-")}
_COLUMN_TYPES = {
    "boolean": "BOOL",
    "integer": "INT64",
    "number": "FLOAT64",
    "date-time": "TIMESTAMP",
    "date": "DATE",
}


def view_name(table: TableName) -> TableName:
    return table.parent.table(f"{table.table}_current")


def view_of(table: TableName, event: type[Event], first_wins: bool, version: int) -> bigquery.Table:
    view = bigquery.Table(str(view_name(table)))
    view.description = event.__doc__
    columns = list(_columns(event))
    view.view_query = render(
        __package__,
        "state_view",
        table=table,
        columns=columns,
        first_wins=first_wins,
        version=version,
    )
    return view


def has_outdated_view(table: bigquery.Table) -> bool:
    """A later release's view stays, so that two releases do not undo each other's."""
    is_ours = table.labels.get(OWNER_LABEL) == "state"
    return is_ours and is_before(table.labels.get(_LABEL, ""), __version__)


def update_view(cloud: Cloud, table: bigquery.Table, view: bigquery.Table) -> None:
    """One try. No work waits for a dashboard, and not every writer may change it."""
    table.labels = UP_TO_DATE
    limits = replace(cloud, retry_seconds=0).limits
    try:
        cloud.bigquery.update_table(view, ["view_query"], **limits)
        cloud.bigquery.update_table(table, ["labels"], **limits)
    except EXPECTED as error:
        log.info("%s was not brought up to date: %s", view.table_id, cause_of(error))


def _columns(event: type[Event]) -> Iterator[Sql]:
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
