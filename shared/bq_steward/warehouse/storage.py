"""How many bytes tables hold, and how they are billed."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

from google.api_core.exceptions import BadRequest, Forbidden, NotFound
from google.cloud.bigquery import Row

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.warehouse.catalog import regional_sql
from bq_steward.warehouse.prices import Storage


def table_storage(
    cloud: Cloud,
    projects: Collection[str],
    needed: Collection[TableName],
    *,
    key: str | None = None,
) -> dict[TableName, Storage]:
    """All that TABLE_STORAGE knows of `projects`, and what it lacks of `needed` a table at a time.

    A table that cannot be read, or for which the deadline leaves no time, is left out.
    """
    sizes = {name: size for p in projects for name, size in _of_project(cloud, p, key)}

    @cache
    def is_physical(dataset: DatasetName) -> bool:
        found = cloud.bigquery.get_dataset(str(dataset), **cloud.limits)
        return bool(found.storage_billing_model == "PHYSICAL")

    def fetch(name: TableName) -> Storage | None:
        if cloud.seconds_left() <= 0:
            return None
        try:
            resource = cloud.bigquery.get_table(str(name), **cloud.limits).to_api_repr()
            physical = is_physical(name.parent)
        except (Forbidden, NotFound):
            return None
        logical = int(resource.get("numBytes", 0))
        long_term = int(resource.get(f"numLongTerm{'Physical' if physical else ''}Bytes", 0))
        active = int(resource.get("numActivePhysicalBytes", 0)) if physical else logical - long_term
        return Storage(logical, physical, active, long_term)

    missing = [name for name in needed if name not in sizes]
    fetched = zip(missing, each(cloud, "Measuring tables", fetch, missing, workers=8), strict=True)
    return sizes | {name: size for name, size in fetched if size}


def storage_rows(cloud: Cloud, project: str, *, key: str | None = None) -> Iterable[Row]:
    """Raises if the project's TABLE_STORAGE is off or refused."""
    sql = regional_sql(cloud, project, "table_storage")
    return query(cloud, sql, step="table-storage", page_size=20_000, key=key)


def _of_project(cloud: Cloud, project: str, key: str | None) -> Iterator[tuple[TableName, Storage]]:
    try:
        rows = storage_rows(cloud, project, key=key)
    except (BadRequest, Forbidden, NotFound):  # the view is off until the project enables it
        return
    for dataset, table, logical, physical, active, long_term in (row[:] for row in rows):
        size = Storage(logical or 0, physical, active or 0, long_term or 0)
        yield TableName(project, dataset, table), size
