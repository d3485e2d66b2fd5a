"""The datasets of a project and the tables of a dataset, as the REST API gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.templates import Sql, region, render

_PAGE_SIZE = 1000


@dataclass(frozen=True, slots=True)
class ListedDataset:
    name: DatasetName
    location: str
    labels: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class ListedTable:
    name: TableName
    #: TABLE, VIEW, MATERIALIZED_VIEW, EXTERNAL or SNAPSHOT.
    kind: str
    created: datetime
    labels: Mapping[str, str]
    #: The REST API's `timePartitioning` and `rangePartitioning`, where set.
    time_partitioning: Mapping[str, object] | None
    range_partitioning: Mapping[str, object] | None
    clustering: tuple[str, ...]


def list_datasets(cloud: Cloud, project: str) -> list[ListedDataset]:
    """The datasets that the caller may see, in every location, without the hidden `_` ones."""
    return [
        ListedDataset(
            DatasetName(project, item.dataset_id),
            item._properties["location"],  # the reply has it; the client offers no property
            item.labels,
        )
        for item in cloud.bigquery.list_datasets(project, page_size=_PAGE_SIZE, **cloud.limits)
        if cloud.only_dataset in (None, DatasetName(project, item.dataset_id))
    ]


def list_tables(cloud: Cloud, dataset: DatasetName) -> list[ListedTable]:
    """Every table and view of `dataset`. A listing that fails part-way raises."""
    listed = []
    for item in cloud.bigquery.list_tables(str(dataset), page_size=_PAGE_SIZE, **cloud.limits):
        resource = item.to_api_repr()
        listed.append(
            ListedTable(
                name=dataset.table(item.table_id),
                kind=item.table_type,
                created=item.created,
                labels=item.labels,
                time_partitioning=resource.get("timePartitioning"),
                range_partitioning=resource.get("rangePartitioning"),
                clustering=tuple(item.clustering_fields or ()),
            )
        )
    return listed


def find_table(cloud: Cloud, name: TableName) -> bigquery.Table | None:
    try:
        return cloud.bigquery.get_table(str(name), **cloud.limits)
    except NotFound:
        return None


def regional_sql(cloud: Cloud, project: str, template: str, **parts: object) -> Sql:
    """A query of the project's INFORMATION_SCHEMA in the configured location."""
    place = region(project, cloud.config.location)
    return render("bq_steward.warehouse", template, region=place, **parts)
