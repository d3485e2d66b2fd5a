"""The tables that a selection covers right now, with their schemas."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix

from google.cloud import bigquery

from bq_steward.purge._model.matching import INGESTION_TIME
from bq_steward.purge._model.records import Selection
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.warehouse._schemas import read_schemas
from bq_steward.warehouse.catalog import ListedTable, find_table, list_tables
from bq_steward.warehouse.columns import Column, Schema

VANISHED = "The table no longer exists."

_SQL_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
# For this few tables, asking for each is quicker than a query, and free.
_FEW = 8


def list_datasets_of(cloud: Cloud, selection: Selection) -> list[ListedTable]:
    return [table for dataset in selection.datasets for table in list_tables(cloud, dataset)]


def covered(selection: Selection, listed: Iterable[ListedTable]) -> list[TableName]:
    return sorted(t.name for t in listed if t.kind == "TABLE" and selection.covers(t.name))


def schemas_of(cloud: Cloud, tables: Sequence[TableName]) -> dict[TableName, Schema]:
    """Only a table that has vanished is absent."""
    known: dict[TableName, Schema] = {}
    for dataset in {table.parent for table in tables}:
        names = [table.table for table in tables if table.parent == dataset]
        if len(names) > _FEW:
            known |= read_schemas(cloud, dataset, commonprefix(names))  # noqa: RUF071
    schemas = {}
    for table in tables:
        if table in known:
            schemas[table] = known[table]
        elif found := find_table(cloud, table):
            schemas[table] = schema_of(found)
    return schemas


def schema_of(table: bigquery.Table) -> Schema:
    partitioned_by = None
    if table.time_partitioning:
        partitioned_by = table.time_partitioning.field or INGESTION_TIME
    elif table.range_partitioning:
        partitioned_by = table.range_partitioning.field
    return Schema(tuple(map(_column, table.schema)), partitioned_by=partitioned_by)


def _column(field: bigquery.SchemaField) -> Column:
    kind = _SQL_TYPES.get(field.field_type, field.field_type)
    if field.range_element_type:
        kind = f"RANGE<{field.range_element_type.element_type}>"
    repeated, required = field.mode == "REPEATED", field.mode == "REQUIRED"
    return Column(field.name, kind, repeated, tuple(map(_column, field.fields)), required=required)
