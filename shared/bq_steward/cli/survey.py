"""Looking at a project, for `init`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward import erasure
from bq_steward.pricing import find_builders
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import OWNER_LABEL
from bq_steward.runtime.errors import InputError, cause_of
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.wording import counted, some
from bq_steward.views import looks_like_pii
from bq_steward.warehouse._schemas import read_schemas
from bq_steward.warehouse.audit_log import ANALYTICS_VIEW, SINK_TABLE, find_audit_log, log_coverage
from bq_steward.warehouse.catalog import ListedDataset, ListedTable, list_datasets, list_tables
from bq_steward.warehouse.shards import families, family_of

T = TypeVar("T")

#: Each costs a query, so only the datasets with the most tables are searched for PII.
_DATASETS_SEARCHED = 50
_BUILDERS_NAMED = 10


@dataclass(frozen=True)
class Survey:
    project: str
    location: str
    dataset_count: int
    table_count: int
    audit_log: TableName | None
    #: Each family, with its number of shards, the largest first.
    families: list[tuple[TableName, int]]
    builders: list[str]
    #: The dataset with the most columns that look like PII, and those columns.
    pii_dataset: DatasetName | None
    pii_columns: list[tuple[TableName, str]]
    notes: list[str]
    #: A first `erasure` section.
    erasure: dict[str, object] = field(default_factory=dict)


def choose_location(cloud: Cloud, location: str | None) -> tuple[str, list[ListedDataset]]:
    """The location asked for, or that of most datasets, and all the project's datasets."""
    project = cloud.config.project
    try:
        datasets = [
            each for each in list_datasets(cloud, project) if OWNER_LABEL not in each.labels
        ]
    except (NotFound, BadRequest) as error:
        raise InputError(f"Cannot look at the project {project}: {cause_of(error)}") from error
    counts = Counter(dataset.location for dataset in datasets)
    if not counts:
        raise InputError(
            f"{project} has no dataset that this account can see. Check the project's id, and "
            "that the account has roles/bigquery.metadataViewer."
        )
    for found, _ in counts.most_common():
        if location is None or location.casefold() == found.casefold():
            return found, datasets
    raise InputError(f"{project} has no dataset in {location}, only in {some(list(counts))}.")


def survey(cloud: Cloud, datasets: list[ListedDataset]) -> Survey:
    config, notes = cloud.config, []

    def tolerant(look: Callable[[], list[T]], what: str) -> list[T]:
        try:
            return look()
        except (Forbidden, NotFound, BadRequest, InputError) as error:
            notes.append(f"Could not read {what}: {cause_of(error)}")
            return []

    def tables_of(dataset: DatasetName) -> list[ListedTable]:
        return tolerant(lambda: list_tables(cloud, dataset), str(dataset))

    def pii_of(dataset: DatasetName) -> list[tuple[TableName, str]]:
        return tolerant(lambda: _likely_pii(cloud, dataset, stored), f"the columns of {dataset}")

    here = [dataset.name for dataset in datasets if config.covers(dataset.location)]
    if elsewhere := sorted({d.location for d in datasets if not config.covers(d.location)}):
        notes.append(
            f"{counted(len(datasets) - len(here), 'dataset')} in {some(elsewhere)} would need "
            "another file: init --location LOCATION --config FILE."
        )
    tables = [
        table for listed in each(cloud, "Listing tables", tables_of, here) for table in listed
    ]
    sinks = _audit_logs([table.name for table in tables])
    logs = {sink.parent for sink in sinks}
    readable = (
        name for sink in sinks for name in tolerant(partial(_readable, cloud, sink), str(sink))
    )
    audit_log = next(readable, None)
    stored = {t.name for t in tables if t.kind == "TABLE" and t.name.parent not in logs}
    largest = Counter(name.parent for name in sorted(stored)).most_common(_DATASETS_SEARCHED)
    found = each(cloud, "Reading columns", pii_of, [dataset for dataset, _ in largest])
    pii = max(found, key=len, default=[])
    builders = tolerant(lambda: find_builders(cloud, config.project), "the job history")
    # People write tables too, but marts are what service accounts build, where there are any.
    robots = [b for b in builders if b.principal.endswith(".gserviceaccount.com")] or builders
    sizes = Counter({name: len(s) for name, s in families(stored).items() if len(s) > 1})
    return Survey(
        project=config.project,
        location=config.location,
        dataset_count=len(here),
        table_count=len(tables),
        audit_log=audit_log,
        families=sizes.most_common(),
        builders=[builder.principal for builder in robots[:_BUILDERS_NAMED]],
        pii_dataset=pii[0][0].parent if pii else None,
        pii_columns=pii,
        notes=notes,
        erasure=erasure.propose(config.project, (column for own in found for column in own)),
    )


def _audit_logs(tables: list[TableName]) -> list[TableName]:
    names = set(map(family_of, tables))
    return [
        name.parent.table(wanted)
        for wanted in (SINK_TABLE, ANALYTICS_VIEW)
        for name in sorted(names)
        if name.table in (wanted, f"{wanted}_*")
    ]


def _readable(cloud: Cloud, sink: TableName) -> list[TableName]:
    """Seeing a log is not yet reading it, and a scan fails on one that it cannot read."""
    if log := find_audit_log(cloud, sink):
        log_coverage(cloud, log, cloud.now())
    return [sink]


def _likely_pii(
    cloud: Cloud, dataset: DatasetName, stored: set[TableName]
) -> list[tuple[TableName, str]]:
    return sorted(
        {
            (family_of(table), name)
            for table, schema in read_schemas(cloud, dataset).items()
            if table in stored
            for path, column in schema.walk()
            if not column.fields and looks_like_pii(name := ".".join(path))
        }
    )
