"""The table of keyed hashes, and the short-lived lists that queries join it with."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from google.cloud import bigquery

from bq_steward.erasure._register.key import DATASET, Key
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.errors import EXPECTED
from bq_steward.runtime.jobs import run_load, run_statement
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, render

Row = Mapping[str, object]

_STEP = "erasure-register"
_DIGESTS = [
    bigquery.SchemaField(name, "STRING") for name in ("person", "draft", "kind", "exact", "folded")
]
#: A row without a `draft` was given in a file. Those with one are all that a plan knew of them.
_HASHES = [
    *_DIGESTS,
    bigquery.SchemaField("shared", "BOOLEAN"),
    bigquery.SchemaField("added", "TIMESTAMP"),
]
_LIST = [*_DIGESTS, bigquery.SchemaField("label", "INTEGER")]
#: An `add` writes its hashes before its record, and may be between the two.
_GRACE = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Acquaintance:
    """A row of a file has `count` of a registered person's identifiers."""

    row: int
    person: str
    draft: str
    count: int
    #: How many of those are of a kind that is one person's alone.
    personal: int


def hashes_table(cloud: Cloud) -> TableName:
    return cloud.config.state_dataset(DATASET).table("hashes")


def kinds_sql(kinds: Iterable[str]) -> Sql:
    """A list for `IN`. The configuration allows a kind only letters, digits and underscores."""
    return Sql("({})".format(", ".join(f"'{kind}'" for kind in ("", *kinds))))


def digest_sql(cloud: Cloud, alias: str) -> Sql:
    """The one of a row's two hashes that today's configuration compares."""
    caseless = kinds_sql(required(cloud.config.erasure, "erasure").caseless_kinds)
    return Sql(f"IF({alias}.kind IN {caseless}, {alias}.folded, {alias}.exact)")


def hashed(key: Key, identifiers: Iterable[tuple[str, str]], **fields: object) -> Iterator[Row]:
    for kind, text in identifiers:
        exact, folded = key.digests(text)
        yield {**fields, "kind": kind, "exact": exact, "folded": folded}


def prepare_hashes(cloud: Cloud) -> None:
    table = bigquery.Table(str(hashes_table(cloud)), _HASHES)
    table.description = "Keyed hashes of the people to erase. Pseudonymous personal data."
    table.clustering_fields = ["draft"]
    create_table(cloud, table, "state")


def store_hashes(cloud: Cloud, rows: Iterable[Row]) -> None:
    given = {"draft": "", "shared": False, "added": cloud.now().isoformat()}
    run_load(cloud, hashes_table(cloud), _HASHES, ({**given, **row} for row in rows), step=_STEP)


@contextmanager
def listed(cloud: Cloud, rows: Iterable[Row], name: str | None = None) -> Iterator[TableName]:
    """A table of `rows` while it is needed: 100,000 people do not fit a query's parameters.

    A step that is repeated gives the same `name`, so that its queries stay the same.
    """
    table = cloud.config.state_dataset(DATASET).table(f"list_{name or secrets.token_hex(8)}")
    resource = bigquery.Table(str(table), _LIST)
    resource.expires = cloud.now() + timedelta(days=1)
    create_table(cloud, resource, "state")
    run_load(cloud, table, _LIST, rows, step=_STEP)
    # After a failure it is left to expire, since a job that reads it may still be running.
    yield table
    with suppress(*EXPECTED):
        cloud.bigquery.delete_table(str(table), not_found_ok=True, **cloud.limits)


def acquaintances(cloud: Cloud, file: TableName) -> list[Acquaintance]:
    """`file` is a list of hashes, labelled by their row."""
    shareable = kinds_sql(required(cloud.config.erasure, "erasure").shareable_kinds)
    digests = {"theirs": digest_sql(cloud, "file"), "ours": digest_sql(cloud, "known")}
    sql = render(
        __package__,
        "acquaintances",
        file=file,
        hashes=hashes_table(cloud),
        shareable=shareable,
        **digests,
    )
    return [Acquaintance(*row) for row in query(cloud, sql, step=_STEP, page_size=50_000)]


def keep_only(cloud: Cloud, people: Iterable[str], now: datetime) -> None:
    """Delete everybody else's hashes."""
    with listed(cloud, ({"person": name} for name in people)) as kept:
        sql = render(__package__, "delete", hashes=hashes_table(cloud), people=kept, others=True)
        run_statement(cloud, sql, {"before": now - _GRACE}, step=_STEP)


def delete_hashes(cloud: Cloud, people: Iterable[str]) -> None:
    with listed(cloud, ({"person": name} for name in people)) as gone:
        sql = render(__package__, "delete", hashes=hashes_table(cloud), people=gone, others=False)
        run_statement(cloud, sql, step=_STEP)
