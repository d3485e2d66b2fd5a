"""What BigQuery refuses on particular kinds of table."""

from collections.abc import Iterable

from bq_sandbox.catalog import Table
from bq_sandbox.errors import invalid, invalid_query
from bq_sandbox.sizes import Partition, partition_of
from bq_sandbox.world import Call

_MAX_PARTITIONS = 4000


def check_snapshot(call: Call, table: Table) -> None:
    """Also for a clone or a copy."""
    if "biglakeConfiguration" in table.json:
        raise invalid(f"{table.ref} is an Iceberg managed table, which cannot be copied.")
    if ".".join(table.ref) in call.world.settings.fine_grained_tables:
        raise invalid(f"{table.ref} cannot be copied after fine-grained DML has changed it.")


def check_dml(call: Call, table: Table, kind: str, inserted: Iterable[str]) -> None:
    if kind != "INSERT" and ".".join(table.ref) in call.world.settings.cdc_tables:
        raise invalid_query(f"{kind} is not supported on {table.ref}, which has active CDC.")
    names = set(map(str.lower, inserted))
    for field in table.fields:
        generated = field.get("generatedColumn")
        always = generated is not None and generated.get("generatedMode") != "GENERATED_BY_DEFAULT"
        if always and field["name"].lower() in names:
            raise invalid_query(f"Cannot insert into the generated column {field['name']}.")


def check_partitions(call: Call, table: Table, sql: str) -> set[Partition]:
    """Try the DuckDB statement `sql`, to learn the partitions that it would change."""
    if not table.partition_column:
        return {None}
    partition, storage = partition_of(table.json, table.partition_column), call.world.storage
    storage.run("BEGIN")
    try:
        changed = {key for (key,) in storage.run(f"{sql} RETURNING {partition}")}
    finally:
        storage.run("ROLLBACK")
    if len(changed) > _MAX_PARTITIONS:
        raise invalid_query(
            f"Too many partitions produced by query, allowed {_MAX_PARTITIONS}, query produces at "
            f"least {len(changed)} partitions"
        )
    return changed
