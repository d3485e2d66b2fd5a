"""Tables with matching rows that BigQuery would not let a purge back up or erase."""

from collections.abc import Mapping, Sequence

from google.api_core.exceptions import Forbidden
from google.cloud import bigquery

from bq_steward.purge._model.matching import INGESTION_TIME, Misfit, matches, rows_of
from bq_steward.purge._model.records import Selection
from bq_steward.purge._tables.counts import Count, group
from bq_steward.purge._tables.jobs import MAX_PARTITIONS, check_statement, run_on_rows, wait_cause
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.warehouse.columns import Schema

# Of more alike tables than this, one is tried for all.
_TRIED_SINGLY = 20


def find_obstacles(
    cloud: Cloud,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    tables: Mapping[TableName, bigquery.Table],
    counts: Mapping[TableName, Count],
) -> dict[TableName, str]:
    """Why each of `tables` cannot be erased, for those that cannot."""

    def test(name: TableName) -> Sql:
        return matches(selection, rows_of(selection, name, schemas[name]))

    def refusals(names: Sequence[TableName]) -> dict[TableName, str]:
        said = each(cloud, "Trying the deletes", lambda n: _refusal(cloud, n, test(n)), names)
        return {name: cause for name, cause in zip(names, said, strict=True) if cause}

    obstacles, alike, singly = {}, {}, []
    for name, table in tables.items():
        if table.biglake_configuration:
            obstacles[name] = "It is an Iceberg table, of which BigQuery takes no snapshot."
        elif cause := _too_spread(cloud, name, table, counts[name], test(name)):
            obstacles[name] = cause
        elif table.table_constraints and table.table_constraints.primary_key:
            singly.append(name)  # change data capture needs a key, and shows in no metadata
        else:
            alike[name] = schemas[name]
    kinds = [kind.tables for kind in group(selection, alike)[0]]
    many = [kind for kind in kinds if len(kind) > _TRIED_SINGLY]
    refused = refusals([kind[-1] for kind in many])
    singly += [
        n for kind in kinds if len(kind) <= _TRIED_SINGLY or kind[-1] in refused for n in kind
    ]
    return obstacles | refusals(singly)


def _refusal(cloud: Cloud, name: TableName, test: Sql) -> str | None:
    said = _dry_run(cloud, Sql(f"DELETE FROM {name.sql} WHERE {test}"))
    if said and not wait_cause(said):
        return f"BigQuery refuses to delete from it: {said}"
    trial = required(cloud.config.purge, "purge").backup_dataset.table("purge_trial")
    said = _dry_run(cloud, Sql(f"CREATE SNAPSHOT TABLE {trial.sql} CLONE {name.sql}"))
    # The real backup gets round other refusals, by passing on a key or by making a copy.
    if "fine grained" in said.lower().replace("-", " ").replace("_", " "):
        return f"BigQuery refuses to back it up: {said}"
    return None


def _dry_run(cloud: Cloud, sql: Sql) -> str:
    """BigQuery's objection, if it has one."""
    try:
        check_statement(cloud, sql, step="purge-check")
    except Misfit as error:
        return str(error)
    except Forbidden as error:  # whoever plans may lack what the worker has
        if is_passing(error):
            raise
    return ""


def _too_spread(
    cloud: Cloud, name: TableName, table: bigquery.Table, count: Count, test: Sql
) -> str | None:
    if count.matching <= MAX_PARTITIONS or not (partition := _partition(table)):
        return None
    sql = render(__package__, "count_partitions", table=name, partition=partition, test=test)
    job = run_on_rows(cloud, sql, step="purge-count", capped=True)
    [[partitions]] = job.result(job_retry=None, **cloud.limits)
    if partitions <= MAX_PARTITIONS:
        return None
    return (
        f"Its matching rows lie in {partitions:,} partitions, and a job may change "
        f"{MAX_PARTITIONS:,}. Split the request with --from and --to, or with --where."
    )


def _partition(table: bigquery.Table) -> Sql | None:
    """A value that the rows of one partition share."""
    if by_time := table.time_partitioning:
        column = identifier(by_time.field) if by_time.field else INGESTION_TIME
        return Sql(f"TIMESTAMP_TRUNC(CAST({column} AS TIMESTAMP), {by_time.type_ or 'DAY'})")
    if by_range := table.range_partitioning:
        column, span = identifier(by_range.field), by_range.range_
        within = f"{column} >= {span.start} AND {column} < {span.end}"
        return Sql(f"IF({within}, DIV({column} - ({span.start}), {span.interval}), -1)")
    return None
