"""What exists: the source's tables, the views, the access list and the reviews.

The number of requests grows only with the pages of the listings.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._notice_signs import without_notice
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import InputError, describe, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render
from bq_steward.views.labels import is_ours
from bq_steward.views.memory import AUTHORIZATIONS, Review, recall
from bq_steward.warehouse._datasets import Dataset, get_dataset
from bq_steward.warehouse._schemas import schemas_in
from bq_steward.warehouse.catalog import ListedTable, list_tables
from bq_steward.warehouse.columns import Schema

_ESCAPE = re.compile(r"\\(?:[xX](\w{2})|u(\w{4})|U(\w{8})|([0-7]{3})|(.))", re.DOTALL)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True)
class View:
    """A view of ours, as it is."""

    name: TableName
    sql: str
    description: str
    #: As BigQuery stored it when the SQL was last written.
    schema: Schema
    created: datetime


@dataclass(frozen=True)
class Observed:
    #: The source, and those of the two view datasets that exist.
    datasets: Mapping[DatasetName, Dataset]
    tables: Sequence[ListedTable]
    schemas: Mapping[TableName, Schema]
    descriptions: Mapping[TableName, str]
    filter_required: frozenset[TableName]
    views: Mapping[TableName, View]
    #: Everything else in the view datasets.
    foreign: Mapping[TableName, ListedTable]
    reviews: Mapping[TableName, Review]
    #: Why the reviews could not be read, if they could not.
    reviews_refused: str
    now: datetime
    #: When our entries in the source's access list were last written, if that is on record.
    authorized: datetime | None = None


def observe(source: ViewSource, cloud: Cloud) -> Observed:
    datasets = covered_datasets(source, cloud)
    task = f"Reading {source.source}"
    listings = {}
    for done, name in enumerate(datasets):
        cloud.progress(task, done, len(datasets) + 1)
        listings[name] = list_tables(cloud, name)
    schemas = schemas_in(cloud, [name for name in datasets if listings[name]])
    options = _options(cloud, list(datasets))
    tables = listings.pop(source.source)
    views, foreign = {}, {}
    for table in (table for listing in listings.values() for table in listing):
        if is_ours(table.name, table.kind, table.labels, source.source):
            views[table.name] = View(
                table.name,
                options["query"].get(table.name, ""),
                _unquote(options["description"].get(table.name, "")),
                schemas.get(table.name, Schema(())),
                table.created,
            )
        else:
            foreign[table.name] = table
    # Last: a sync writes reviews before views, so no view that we have seen lacks its review.
    reviews, refused, authorized = {}, "", []
    try:
        authorized = AUTHORIZATIONS.read(cloud, keys=[str(source.source)])
        reviews = recall(cloud, source.source)
    except Forbidden as error:
        if is_passing(error):
            raise
        refused = describe(error)
    cloud.progress(task, len(datasets) + 1, len(datasets) + 1)
    filters = options["require_partition_filter"]
    return Observed(
        datasets=datasets,
        tables=tables,
        schemas={name: each for name, each in schemas.items() if name.parent == source.source},
        # A retirement notice is the table's alone: on a view it would outlive its end.
        descriptions={
            name: without_notice(_unquote(text)) for name, text in options["description"].items()
        },
        filter_required=frozenset(name for name in filters if filters[name].lower() == "true"),
        views=views,
        foreign=foreign,
        reviews=reviews,
        reviews_refused=refused,
        now=cloud.now(),
        authorized=authorized[0].as_of if authorized else None,
    )


def covered_datasets(source: ViewSource, cloud: Cloud) -> dict[DatasetName, Dataset]:
    """The source first, and then the view datasets that exist."""
    found = {}
    for name in (source.source, source.full, source.restricted):
        try:
            found[name] = get_dataset(cloud, name)
        except NotFound as error:
            if name == source.source:
                raise InputError(f"The source dataset {name} does not exist.") from error
            continue
        advice = "A source and its views must share that location."
        cloud.config.check_location(name, found[name].location, advice)
    return found


def _options(cloud: Cloud, datasets: Sequence[DatasetName]) -> dict[str, dict[TableName, str]]:
    """Each table's value of each option. A view's SQL is the option `query`."""
    options: dict[str, dict[TableName, str]] = defaultdict(dict)
    sql = render("bq_steward.views", "options", datasets=datasets)
    for row in query(cloud, sql, step="views-options"):
        index, table, option, value = row.values()
        options[option][datasets[index].table(table)] = value or ""
    return options


def _unquote(literal: str) -> str:
    """The text of a GoogleSQL string literal, which is how TABLE_OPTIONS gives a description."""

    def character(escape: re.Match[str]) -> str:
        *hexadecimal, octal, plain = escape.groups()
        if plain:
            return _CONTROLS.get(plain, plain)
        return chr(int(octal, 8) if octal else int("".join(filter(None, hexadecimal)), 16))

    text = _ESCAPE.sub(character, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins any pairs
