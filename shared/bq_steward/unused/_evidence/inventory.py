"""The tables in scope, with each shard family as one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime import parallel
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.creation import OWNER_LABEL
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.catalog import ListedDataset, ListedTable, list_datasets, list_tables
from bq_steward.warehouse.shards import family_of

_STATE_JOBS = ("unused", "retired", "views", "purge", "purge_requests", "pricing")
_FORBIDDEN = "in a dataset that we may not list"


@dataclass(frozen=True, slots=True)
class Subject:
    """A table, a view or a shard family."""

    name: TableName
    #: TABLE, VIEW, MATERIALIZED_VIEW, EXTERNAL or SNAPSHOT.
    kind: str
    #: The table itself, or the shards, oldest first.
    members: tuple[TableName, ...]
    created: datetime
    #: One of view-sync's views, which gets no verdict.
    managed: bool = False

    @property
    def is_view(self) -> bool:
        return self.kind in ("VIEW", "MATERIALIZED_VIEW")


@dataclass(frozen=True)
class Inventory:
    subjects: Mapping[TableName, Subject]
    #: Datasets whose tables are all among the subjects.
    listed: frozenset[DatasetName]
    #: Our own state and backups.
    own: frozenset[DatasetName]
    #: Datasets in other locations, with that location, and datasets that refuse a listing.
    elsewhere: Mapping[DatasetName, str]
    forbidden: tuple[DatasetName, ...]

    def find(self, name: TableName) -> Subject:
        """The subject of a table or family that a user named."""
        subject = self.subjects.get(family_of(name))
        if subject and (name.is_wildcard or name in subject.members):
            return subject
        if name.parent not in self.listed:
            raise InputError(
                f"{name} is in no dataset that this configuration covers. Check the name, "
                "`unused.projects` and `location`."
            )
        near = (each.table for each in self.subjects if each.parent == name.parent)
        raise InputError(f"{name} does not exist.{suggestion(name.table, near)}")


def take_inventory(cloud: Cloud) -> Inventory:
    config = cloud.config
    datasets = [
        dataset
        for project in dict.fromkeys(required(config.unused, "unused").projects)
        for dataset in _datasets(cloud, project)
    ]
    own = _own_datasets(config, datasets)
    covered = [d.name for d in datasets if config.covers(d.location) and d.name not in own]

    def tables_of(dataset: DatasetName) -> list[Subject] | None:
        try:
            return _subjects(list_tables(cloud, dataset))
        except NotFound:  # dropped since the listing
            return []
        except Forbidden:
            return None

    subjects: dict[TableName, Subject] = {}
    forbidden = []
    listings = parallel.each(cloud, "Listing datasets", tables_of, covered, workers=8)
    for dataset, found in zip(covered, listings, strict=True):
        if found is None:
            forbidden.append(dataset)
        subjects.update((subject.name, subject) for subject in found or ())
    elsewhere = {d.name: d.location for d in datasets if not config.covers(d.location)}
    listed = frozenset(covered).difference(forbidden)
    return Inventory(subjects, listed, own, elsewhere, tuple(forbidden))


def closed_datasets(
    cloud: Cloud, inventory: Inventory, datasets: Collection[DatasetName]
) -> dict[DatasetName, str]:
    """Those of `datasets` that may hold tables which the inventory lacks, and where they are."""

    def place(dataset: DatasetName) -> str | None:
        if dataset in inventory.elsewhere:
            return f"in {inventory.elsewhere[dataset]}, outside the scope"
        try:
            cloud.bigquery.get_dataset(str(dataset), **cloud.limits)
        except NotFound:
            return None
        except Forbidden:  # a listing leaves such datasets out without a word
            return _FORBIDDEN
        return _FORBIDDEN if dataset in inventory.forbidden else "outside the scope"

    unlisted = sorted(set(datasets) - inventory.listed)
    places = parallel.each(cloud, "Looking for datasets", place, unlisted)
    return {dataset: where for dataset, where in zip(unlisted, places, strict=True) if where}


def _datasets(cloud: Cloud, project: str) -> list[ListedDataset]:
    try:
        return list_datasets(cloud, project)
    except NotFound:
        raise InputError(f"unused.projects: the project {project} does not exist.") from None


def _own_datasets(config: Config, datasets: Iterable[ListedDataset]) -> frozenset[DatasetName]:
    own = {config.state_dataset(job) for job in _STATE_JOBS}
    own.update(d.name for d in datasets if d.labels.get(OWNER_LABEL, "views") != "views")
    if config.purge:
        own.add(config.purge.backup_dataset)
    return frozenset(own)


def _subjects(tables: Sequence[ListedTable]) -> list[Subject]:
    grouped = defaultdict(list)
    for table in sorted(tables, key=lambda each: each.name.table):
        grouped[family_of(table.name)].append(table)
    return [
        Subject(
            name,
            kind=members[-1].kind,
            members=tuple(member.name for member in members),
            created=min(member.created for member in members),
            managed=all(member.labels.get(OWNER_LABEL) == "view" for member in members),
        )
        for name, members in grouped.items()
    ]
