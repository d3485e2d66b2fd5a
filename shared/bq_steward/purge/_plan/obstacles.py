"""Tables with matching rows that BigQuery would not let a purge back up or erase."""

from collections.abc import Mapping, Sequence

from google.api_core.exceptions import Forbidden
from google.cloud import bigquery

from bq_steward.purge._model.dml import erasing
from bq_steward.purge._model.matching import Misfit, matches, rows_of
from bq_steward.purge._model.records import Selection
from bq_steward.purge._tables.counts import group
from bq_steward.purge._tables.jobs import MAX_PARTITIONS, check_statement, wait_cause
from bq_steward.purge._tables.partitions import Spread
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.templates import Sql
from bq_steward.warehouse.columns import Schema

# Of more alike tables than this, one is tried for all.
_TRIED_SINGLY = 20


def find_obstacles(
    cloud: Cloud,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    tables: Mapping[TableName, bigquery.Table],
    spreads: Mapping[TableName, Spread],
) -> dict[TableName, str]:
    """Why each of `tables` cannot be erased, for those that cannot."""

    def statement(name: TableName) -> Sql:
        rows = rows_of(selection, name, schemas[name])
        return Sql(f"{erasing(rows)} WHERE {matches(selection, rows)}")

    def refusals(names: Sequence[TableName]) -> dict[TableName, str]:
        said = each(cloud, "Trying the deletes", lambda n: _refusal(cloud, n, statement(n)), names)
        return {name: cause for name, cause in zip(names, said, strict=True) if cause}

    obstacles, alike, singly = {}, {}, []
    for name, table in tables.items():
        try:
            erasing(rows_of(selection, name, schemas[name]))
        except Misfit as error:
            obstacles[name] = str(error)
            continue
        if table.biglake_configuration:
            obstacles[name] = "It is an Iceberg table, of which BigQuery takes no snapshot."
        elif name in spreads and spreads[name].partitions > MAX_PARTITIONS:
            obstacles[name] = (
                f"Its matching rows lie in {spreads[name].partitions:,} partitions, and a job may "
                f"change {MAX_PARTITIONS:,}. Split the request with --from and --to, or with "
                "--where."
            )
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


def _refusal(cloud: Cloud, name: TableName, statement: Sql) -> str | None:
    said = _dry_run(cloud, statement)
    if said and not wait_cause(said):
        verb = "redact" if statement.startswith("UPDATE") else "delete from"
        return f"BigQuery refuses to {verb} it: {said}"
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
