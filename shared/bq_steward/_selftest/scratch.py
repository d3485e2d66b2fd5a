"""The datasets of one run, and the tiny tables that its checks make in them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from google.api_core.exceptions import Forbidden
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import private_dataset
from bq_steward.runtime.errors import reason_of
from bq_steward.runtime.jobs import also_retrying, run_copy, run_load
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql

STEP = "selftest"
ID = bigquery.SchemaField("id", "INT64")

#: What outlives a run that is killed is some empty datasets.
_TABLE_LIFE = timedelta(days=1)


class Datasets:
    """All are made before any check starts, so that no job creates one of which we do not know."""

    def __init__(self, cloud: Cloud, names: Sequence[DatasetName]) -> None:
        self._cloud = cloud
        self._pool = ThreadPoolExecutor(len(names))
        self.created = {name: self._pool.submit(self._create, name) for name in names}

    def remove(self) -> dict[DatasetName, BaseException]:
        """Those that stay, and why."""
        removals = {n: self._pool.submit(self._remove, n, made) for n, made in self.created.items()}
        self._pool.shutdown()
        return {name: error for name, each in removals.items() if (error := each.exception())}

    def _create(self, name: DatasetName) -> None:
        dataset = private_dataset(self._cloud, name)
        dataset.description = "Made by `bq-steward selftest`. Safe to delete once that has ended."
        dataset.default_table_expiration_ms = _TABLE_LIFE // timedelta(milliseconds=1)
        self._cloud.bigquery.create_dataset(dataset, exists_ok=True, **self._cloud.limits)

    def _remove(self, name: DatasetName, creation: Future[None]) -> None:
        # A creation that is under way is waited for. One that failed may have lost only its reply.
        failed = creation.exception()
        # A job that is still running can add a table while the dataset is being emptied.
        limits = also_retrying(self._cloud, lambda error: reason_of(error) == "resourceInUse")
        try:
            self._cloud.bigquery.delete_dataset(
                str(name), delete_contents=True, not_found_ok=True, **limits
            )
        except Forbidden:
            if not isinstance(failed, Forbidden):  # had we made it, we would own it
                raise


@dataclass(frozen=True)
class Scratch:
    """One check's share of a dataset."""

    cloud: Cloud
    dataset: DatasetName
    #: Begins the names of its tables.
    prefix: str = ""

    def name(self, table: str) -> TableName:
        return self.dataset.table(self.prefix + table)

    def sql(self, text: str) -> Sql:
        """`$.` stands for the start of a table's full name."""
        return Sql(text.replace("$.", f"{self.dataset}.{self.prefix}"))

    def rows(self, text: str) -> list[tuple[Any, ...]]:
        return [row.values() for row in query(self.cloud, self.sql(text), step=STEP)]

    def table(
        self,
        name: str,
        schema: Sequence[bigquery.SchemaField] = (ID,),
        rows: Sequence[Mapping[str, object]] = (),
        **properties: object,
    ) -> bigquery.Table:
        """Its rows are loaded, since streamed ones could be neither deleted nor backed up."""
        table = bigquery.Table(str(self.name(name)), schema or None)
        for key, value in properties.items():
            setattr(table, key, value)
        self.cloud.bigquery.create_table(table, exists_ok=True, **self.cloud.limits)
        if rows:
            run_load(self.cloud, self.name(name), schema, rows, step=STEP)
        return self.get(name)

    def view(self, name: str, text: str) -> bigquery.Table:
        return self.table(name, (), view_query=self.sql(text))

    def copy(self, operation: str, source: str, target: str, **settings: object) -> bigquery.Table:
        job_config = bigquery.CopyJobConfig(operation_type=operation, **settings)
        run_copy(self.cloud, self.name(source), self.name(target), job_config, step=STEP)
        return self.get(target)

    def get(self, name: str) -> bigquery.Table:
        return self.cloud.bigquery.get_table(str(self.name(name)), **self.cloud.limits)

    def patch(self, table: bigquery.Table, field: str, value: object) -> bigquery.Table:
        setattr(table, field, value)
        return self.cloud.bigquery.update_table(table, [field], **self.cloud.limits)

    def get_dataset(self) -> bigquery.Dataset:
        return self.cloud.bigquery.get_dataset(str(self.dataset), **self.cloud.limits)

    def patch_dataset(
        self, dataset: bigquery.Dataset, field: str, value: object
    ) -> bigquery.Dataset:
        setattr(dataset, field, value)
        return self.cloud.bigquery.update_dataset(dataset, [field], **self.cloud.limits)
