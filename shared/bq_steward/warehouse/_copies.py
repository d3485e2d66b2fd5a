"""The snapshots and clones that BigQuery lists, whoever made them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import cause_of, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import region, render
from bq_steward.warehouse.history import job_projects


@dataclass(frozen=True, slots=True)
class ListedCopy:
    table: TableName
    kind: Literal["snapshot", "clone"]
    #: It may have been dropped since, or be a copy itself.
    base: TableName
    #: The moment that it shows. With time travel, a clone's is before it was `created`.
    taken: datetime
    created: datetime
    expires: datetime | None


@dataclass(frozen=True)
class CopyListing:
    copies: tuple[ListedCopy, ...]
    #: The projects that were listed, and a sentence for each that could not be.
    projects: frozenset[str]
    gaps: tuple[str, ...]


def known_projects(config: Config) -> list[str]:
    """Every project in which the configuration says that there are tables or jobs."""
    datasets = [name for v in config.views for name in (v.source, v.full, v.restricted)]
    if config.purge:
        datasets += [*config.purge.datasets, config.purge.backup_dataset]
    mapped = config.erasure.projects if config.erasure else ()
    homes = (each.project for each in datasets)
    return sorted({config.project, *job_projects(config), *mapped, *homes})


def list_copies(cloud: Cloud, also: Iterable[str] = ()) -> CopyListing:
    """In the known projects, and `also` in these: a copy is listed where it is stored."""
    projects = sorted({*known_projects(cloud.config), *also})
    listing = _list(cloud, projects)
    if not listing.gaps or len(projects) == 1:
        return listing
    parts = each(cloud, "Listing copies", lambda project: _list(cloud, [project]), projects)
    return CopyListing(
        tuple(copy for part in parts for copy in part.copies),
        frozenset(project for part in parts for project in part.projects),
        tuple(gap for part in parts for gap in part.gaps),
    )


def _list(cloud: Cloud, projects: Sequence[str]) -> CopyListing:
    regions = [region(project, cloud.config.location) for project in projects]
    sql = render("bq_steward.warehouse", "copies", regions=regions)
    try:
        rows = query(cloud, sql, step="copies", page_size=20_000)
    except (BadRequest, Forbidden, NotFound) as error:
        if is_passing(error):
            raise
        gap = (
            f"The snapshots and clones in {', '.join(projects)} cannot be listed, which takes "
            f"roles/bigquery.metadataViewer on the project: {cause_of(error)}"
        )
        return CopyListing((), frozenset(), (gap,))
    copies = (
        ListedCopy(
            table=TableName(*row[1:4]),
            kind=row["kind"],
            base=TableName(*row[4:7]),
            taken=row["taken"] or row["created"],
            created=row["created"],
            expires=_timestamp(row["option_value"]),
        )
        for row in rows
    )
    return CopyListing(tuple(copies), frozenset(projects), ())


def _timestamp(literal: str | None) -> datetime | None:
    """An option's value is SQL: TIMESTAMP "2020-01-16T21:12:28.000Z"."""
    return datetime.fromisoformat(literal.split('"')[1]) if literal else None
