"""The tables in scope, with each shard family as one, and which of them are kept."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import translate

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime import parallel
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import STATE_DATASETS, Config, required
from bq_steward.runtime.creation import OWNER_LABEL
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import some
from bq_steward.unused._model.evidence import Subject
from bq_steward.unused._store import KeepMark
from bq_steward.warehouse.audit_log import AuditLog
from bq_steward.warehouse.catalog import ListedDataset, ListedTable, list_datasets, list_tables
from bq_steward.warehouse.nodes import by_node
from bq_steward.warehouse.shards import family_of

_FORBIDDEN = "in a dataset that we may not list"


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
    dataset_labels: Mapping[DatasetName, Mapping[str, str]] = field(default_factory=dict)

    @property
    def places(self) -> list[str]:
        return [f"{name} ({location})" for name, location in self.elsewhere.items()]

    @property
    def gaps(self) -> Iterator[str]:
        if self.elsewhere:
            yield f"Not covered, being in other locations: {some(self.places, 10)}."
        if self.forbidden:
            yield f"Not covered, since their tables may not be listed: {some(self.forbidden, 10)}."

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
    datasets = []
    for project in dict.fromkeys(required(config.unused, "unused").projects):
        try:
            datasets += list_datasets(cloud, project)
        except NotFound:
            raise InputError(f"unused.projects: the project {project} does not exist.") from None
    own = _own_datasets(config, datasets)
    covered = [d.name for d in datasets if config.covers(d.location) and d.name not in own]

    def tables_of(dataset: DatasetName) -> list[Subject] | None:
        try:
            return _subjects(list_tables(cloud, dataset))
        except NotFound:  # dropped since the listing
            return []
        except Forbidden:
            return None

    listings = parallel.each(cloud, "Listing datasets", tables_of, covered, workers=8)
    subjects = {subject.name: subject for found in listings for subject in found or ()}
    forbidden = [name for name, found in zip(covered, listings, strict=True) if found is None]
    elsewhere = {d.name: d.location for d in datasets if _is_uncovered(cloud, d)}
    listed = frozenset(covered).difference(forbidden)
    labels = {dataset.name: dataset.labels for dataset in datasets}
    return Inventory(subjects, listed, own, elsewhere, tuple(forbidden), labels)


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


def _is_uncovered(cloud: Cloud, dataset: ListedDataset) -> bool:
    """Another location's state, backups and views are ours, and want no scan of their own."""
    return OWNER_LABEL not in dataset.labels and not any(
        each.covers(dataset.location) and dataset.name.project in each.unused.projects
        for each in (cloud.config, *cloud.beside)
        if each.unused
    )


def _own_datasets(config: Config, datasets: Iterable[ListedDataset]) -> frozenset[DatasetName]:
    own = {config.state_dataset(job) for job in STATE_DATASETS}
    own.update(d.name for d in datasets if d.labels.get(OWNER_LABEL, "views") != "views")
    if config.purge:
        own.add(config.purge.backup_dataset)
    return frozenset(own)


def _subjects(tables: Sequence[ListedTable]) -> list[Subject]:
    by_name = sorted(tables, key=lambda each: each.name.table)
    grouped = by_node(([family_of(table.name)], table) for table in by_name)
    return [
        Subject(
            name,
            kind=members[-1].kind,
            members=tuple(member.name for member in members),
            created=min(member.created for member in members),
            managed=all(member.labels.get(OWNER_LABEL) == "view" for member in members),
            labels=members[-1].labels,
        )
        for name, members in grouped.items()
    ]


def kept_tables(
    cloud: Cloud, subjects: Iterable[Subject], marks: Iterable[KeepMark], log: AuditLog | None
) -> dict[TableName, str]:
    """The reason for each kept table. One kept shard keeps its family."""
    kept = {log.table: "It is the audit log that this scan reads."} if log else {}
    for glob, table in _listed(cloud, subjects):
        kept[table] = f'It is on the keep list, as "{glob}".'
    for mark in marks:
        if mark.kept and (mark.until is None or mark.until >= cloud.today()):
            end = f" until {mark.until}" if mark.until else ""
            kept[mark.table] = f"Kept by {mark.by}{end}: {mark.reason}"
    return kept


def idle_globs(cloud: Cloud, subjects: Iterable[Subject]) -> list[str]:
    """The entries of the keep list that keep nothing, and so are probably mistyped."""
    used = {glob for glob, _ in _listed(cloud, subjects)}
    return [glob for glob in required(cloud.config.unused, "unused").keep if glob not in used]


def _listed(cloud: Cloud, subjects: Iterable[Subject]) -> Iterator[tuple[str, TableName]]:
    globs = required(cloud.config.unused, "unused").keep
    patterns = [(glob, re.compile(translate(glob))) for glob in globs]
    for subject in subjects if patterns else ():
        names = set(map(str, (subject.name, subject.name.parent, *subject.members)))
        for glob, pattern in patterns:
            if any(map(pattern.match, names)):
                yield glob, subject.name
