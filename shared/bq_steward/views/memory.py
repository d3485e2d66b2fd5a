"""What the job remembers: reviews, exposed columns, and when it last authorized its views."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.state import Event, StateTable

JOB = "views"


class Review(Event):
    """Which leaf paths of a table or shard family are approved, and which its view shows."""

    table: TableName
    #: When the rules behind it were read.
    as_of: datetime
    #: Each path in lower case, with the type that it had when it was approved.
    approved: dict[str, str] = {}  # noqa: RUF012 (pydantic copies a default)
    #: Paths that have been PII or tagged since they were last approved.
    revoked: tuple[str, ...] = ()
    #: The `pii=no` and `show_as` rules that have had their effect.
    applied: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    missing_since: datetime | None = None
    #: The PII paths that the view shows in a safe form, each with it. They are not in `shown`.
    forms: dict[str, str] = {}  # noqa: RUF012
    #: The paths that a person called personal, each with who did. Only undoing that shows one.
    personal: dict[str, str] = {}  # noqa: RUF012
    #: The decisions "safe to show" that have had their effect, each with its path.
    cleared: dict[str, str] = {}  # noqa: RUF012


class Exposure(Event):
    """Columns that a sync added to a restricted view, and on whose word."""

    table: TableName
    columns: tuple[str, ...]
    reason: str
    #: The row of the `pii=no` or `show_as` rule, if a rule is the reason.
    rule_row: int | None
    exposed_at: datetime
    #: How an earlier release remembered the post, which is now a row of `posts`.
    posted: bool = False


class Authorization(Event):
    """The views and view datasets that existed at this time were authorized on the source."""

    source: DatasetName
    as_of: datetime


class RuleVersion(Event):
    """Rules that a sync applied to a source, in place of others."""

    source: DatasetName
    digest: str
    read_at: datetime
    #: The file's own time, if it had one.
    saved_at: datetime | None = None


RULE_VERSIONS = StateTable(
    JOB, "rule_versions", RuleVersion, key=lambda each: each.digest, scope=lambda each: each.source
)
AUTHORIZATIONS = StateTable(JOB, "authorizations", Authorization, key=lambda each: each.source)
REVIEWS = StateTable(
    JOB, "reviews", Review, key=lambda each: each.table.table, scope=lambda each: each.table.parent
)
EXPOSURES = StateTable(
    JOB,
    "exposures",
    Exposure,
    key=lambda each: f"{each.exposed_at.isoformat()} {each.table.table} {each.columns[0]}",
    scope=lambda each: each.table.parent,
)


def key_table(config: Config) -> TableName:
    """The key of the hashes is apart from the state, which dashboards and planners may read."""
    return config.state_dataset("views_key").table("hash_key")


def recall(cloud: Cloud, source: DatasetName) -> dict[TableName, Review]:
    return {review.table: review for review in REVIEWS.read(cloud, scopes=[str(source)])}


def remember(cloud: Cloud, reviews: Sequence[Review], exposures: Sequence[Exposure]) -> None:
    # Exposures go first: a crash in between repeats a record, and loses none.
    EXPOSURES.load(cloud, exposures)
    if reviews:
        # Dated by its rules, a slow sync's review does not replace that of a later sync.
        as_of = max(review.as_of for review in reviews)
        REVIEWS.load(replace(cloud, now=lambda: as_of), reviews)


def is_later(stamp: datetime, read_at: datetime, now: datetime) -> bool:
    """Whether another sync read its rules after ours. A time yet to come is only a wrong clock."""
    return read_at < stamp <= now
