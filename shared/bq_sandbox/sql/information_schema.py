"""INFORMATION_SCHEMA, built from the catalog when a query names it."""

import json
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from bq_sandbox.bigquery.writes import check_location
from bq_sandbox.catalog import Catalog, Dataset, Json, Ref, Table
from bq_sandbox.errors import invalid_query, not_found, unimplemented
from bq_sandbox.schemas import Field, fields_of, literal, repeated, sql_type, walk
from bq_sandbox.sizes import id_of, partition_of
from bq_sandbox.sql import job_history, reservations, shared_usage, table_storage
from bq_sandbox.sql.sources import Source, pseudo_columns
from bq_sandbox.values import from_millis
from bq_sandbox.world import Call

#: Each function gives the columns that follow those which name the table or dataset.
Rows = Iterator[tuple[Any, ...]]

_REGIONAL = ("SCHEMATA", "TABLE_STORAGE", "OBJECT_PRIVILEGES")
_NEEDED = {"TABLE_SNAPSHOTS": ["tables.list"], "OBJECT_PRIVILEGES": ["tables.getIamPolicy"]}
_MOST_PARTITIONED = 1000
_TABLE_NAME = fields_of(table_catalog="STRING", table_schema="STRING", table_name="STRING")
_OPTION = fields_of(option_name="STRING", option_type="STRING", option_value="STRING")
_POLICIES = [
    repeated("data_policies", fields_of(name="STRING")),
    *fields_of(policy_tags="STRING[]"),
    repeated("data_governance_tags", fields_of(key="STRING", value="STRING")),
]


def source(
    call: Call,
    ref: Ref,
    location: str | None,
    scratch: list[str],
    wanted: Callable[[list[str]], set[str]] = set,
) -> tuple[Source, str]:
    """The view `ref`, and its location. Relations to drop after the query go into `scratch`.

    `wanted` picks the table names that the query's filters pass.
    """
    world, view = call.world, ref.table.upper().removeprefix("INFORMATION_SCHEMA.")
    region = ref.dataset.lower().partition("region-")[2]
    if region and location and location.lower() != region:
        raise not_found(f"Dataset {ref.parent} was not found in location {location}")
    scope = Ref(ref.project, "" if region else ref.dataset, "")
    if region and view in ("JOBS", "JOBS_BY_PROJECT"):
        call.need("bigquery.jobs.listAll", scope)
        return _jobs(call, ref.project, region), location or region
    if region and view == "SHARED_DATASET_USAGE":
        return shared_usage.source(call, scope, region, scratch), location or region
    if region and view == "SCHEMATA_LINKS":
        return shared_usage.links(call, scope), location or region
    if region and (name := view.removesuffix("_BY_PROJECT")) in reservations.VIEWS:
        return reservations.source(call, name, scope, scratch), location or region
    if view not in _VIEWS or (not region and view.startswith(_REGIONAL)):
        raise unimplemented(f"{ref.table} for {ref.dataset}")
    if region and view == "PARTITIONS":
        raise invalid_query("INFORMATION_SCHEMA.PARTITIONS needs a dataset qualifier.")
    needed = _NEEDED.get(view, ["tables.get", "tables.list"])
    for permission in ["datasets.get"] if "SCHEMATA" in view else needed:
        call.need(f"bigquery.{permission}", scope)
    if view in ("TABLES", "TABLE_OPTIONS"):
        call.need("bigquery.routines.get", scope)
        call.need("bigquery.routines.list", scope)
    if view.startswith("TABLE_STORAGE") and not world.settings.table_storage:
        raise invalid_query(
            f"INFORMATION_SCHEMA.TABLE_STORAGE hasn't been enabled for project {ref.project}. "
            "Set the option enable_info_schema_storage."
        )
    if region:
        everywhere = world.catalog.projects[ref.project].values()
        datasets = [each for each in everywhere if each.json["location"].lower() == region]
        datasets = [each for each in datasets if not each.ref.dataset.startswith("_")]
    else:
        region, datasets = check_location(call, ref, location), [world.catalog.dataset(ref)]
    fields, rows_of = _VIEWS[view]
    owners: list[Any] = datasets
    if "SCHEMATA" not in view:
        owners = [table for dataset in datasets for table in world.catalog.tables(dataset)]
    if view == "PARTITIONS":
        asked = wanted([table.ref.table for table in owners])
        owners = [table for table in owners if table.ref.table in asked]
        if len(owners) > _MOST_PARTITIONED:
            raise invalid_query(
                "INFORMATION_SCHEMA.PARTITIONS query attempted to read too many tables. Please "
                "add more restrictive filters."
            )
    names = [field["name"] for field in fields]
    rows: Iterator[Json] = (
        dict(zip(names, (*filter(None, owner.ref), *row), strict=True))
        for owner in owners
        for row in rows_of(world.catalog, owner)
    )
    if view.startswith("TABLE_STORAGE"):
        rows = table_storage.with_imported(world, ref.project, region, rows)
    scratch.append(world.storage.create(fields))
    world.storage.insert(scratch[-1], fields, rows)
    return Source(f"FROM {scratch[-1]}", fields), location or region


def _jobs(call: Call, project: str, region: str) -> Source:
    relation = call.world.service(job_history.JobHistory).relation(call.world.storage)
    oldest = (call.world.now() - timedelta(days=180)).isoformat()
    return Source(
        f"SELECT * EXCLUDE (_location) FROM {relation} WHERE project_id = {literal(project)} "
        f"AND coalesce(_location = {literal(region)}, true) AND creation_time >= '{oldest}'",
        job_history.FIELDS,
    )


def _time(resource: Json, key: str) -> str:
    return from_millis(resource[key]).isoformat()


def _yes(value: object) -> str:
    return "YES" if value else "NO"


def _table_type(table: Table) -> str:
    stored = "CLONE" if "cloneDefinition" in table.json else "BASE TABLE"
    return stored if table.kind == "TABLE" else table.kind.replace("_", " ")


def _policies(field: Field) -> tuple[list[Json], list[str], list[Json]]:
    tags = field.get("dataGovernanceTagsInfo", {}).get("dataGovernanceTags", {})
    governance = [{"key": key, "value": value} for key, value in tags.items()]
    return field.get("dataPolicies", []), field.get("policyTags", {}).get("names", []), governance


def _schemata(_: Catalog, dataset: Dataset) -> Rows:
    times = (_time(dataset.json, key) for key in ("creationTime", "lastModifiedTime"))
    yield *times, dataset.json["location"]


def _options(_: Catalog, owner: Table | Dataset) -> Rows:
    resource = owner.json
    texts = {
        "description": resource.get("description"),
        "friendly_name": resource.get("friendlyName"),
        "storage_billing_model": resource.get("storageBillingModel"),
        "kms_key_name": resource.get("encryptionConfiguration", {}).get("kmsKeyName"),
    }
    for name, value in texts.items():
        if value:
            yield name, "STRING", json.dumps(value, ensure_ascii=False)
    if hours := resource.get("maxTimeTravelHours"):
        yield "max_time_travel_hours", "INT64", str(hours)
    if labels := resource.get("labels"):
        pairs = ", ".join(f'STRUCT("{key}", "{value}")' for key, value in labels.items())
        yield "labels", "ARRAY<STRUCT<STRING, STRING>>", f"[{pairs}]"
    if "expirationTime" in resource:
        moment = from_millis(resource["expirationTime"]).isoformat(timespec="milliseconds")
        yield "expiration_timestamp", "TIMESTAMP", f'TIMESTAMP "{moment[:-6]}Z"'
    if resource.get("requirePartitionFilter"):
        yield "require_partition_filter", "BOOL", "true"


def _tables(_: Catalog, table: Table) -> Rows:
    origin = table.json.get("snapshotDefinition") or table.json.get("cloneDefinition") or {}
    base = Ref.of(origin["baseTableReference"]) if origin else (None, None, None)
    # Only a view's DDL is given, since that alone tells a materialized view's SQL.
    view = table.json.get("view") or table.json.get("materializedView")
    ddl = view and f"CREATE {_table_type(table)} `{'.'.join(table.ref)}`\nAS {view['query']};"
    taken = origin.get("snapshotTime") or origin.get("cloneTime")
    yield _table_type(table), _time(table.json, "creationTime"), *base, taken, ddl


def _snapshots(_: Catalog, table: Table) -> Rows:
    if origin := table.json.get("snapshotDefinition"):
        yield *Ref.of(origin["baseTableReference"]), origin["snapshotTime"]


def _views(_: Catalog, table: Table) -> Rows:
    if table.kind == "VIEW":
        yield table.json["view"]["query"], "YES"


def _materialized_views(_: Catalog, table: Table) -> Rows:
    if table.kind == "MATERIALIZED_VIEW":
        yield None, None, None  # none is ever refreshed: its query runs at each read


def _privileges(_: Catalog, table: Table) -> Rows:
    for binding in table.policy.get("bindings", ()):
        for member in binding["members"]:
            yield table.kind, binding["role"], member


def _columns(_: Catalog, table: Table) -> Rows:
    clustering = table.json.get("clustering", {}).get("fields", [])
    numbered: list[tuple[int | None, Field]] = list(enumerate(table.fields, 1))
    for position, field in numbered + [(None, each) for each in pseudo_columns(table)]:
        name, hidden = field["name"], _yes(position is None)
        nullable = _yes(field.get("mode", "NULLABLE") == "NULLABLE")
        clustered = clustering.index(name) + 1 if name in clustering else None
        layout = _yes(name == table.partition_column), clustered
        yield name, position, nullable, sql_type(field), hidden, hidden, *layout, *_policies(field)


def _field_paths(_: Catalog, table: Table) -> Rows:
    for path, field in walk(table.fields):
        column = path.partition(".")[0]
        yield column, path, sql_type(field), field.get("description"), *_policies(field)


def _storage(catalog: Catalog, table: Table) -> Rows:
    if table.kind not in ("VIEW", "EXTERNAL"):
        (rows, size), old = catalog.size(table), catalog.long_term_bytes(table)
        times = (_time(table.json, key) for key in ("creationTime", "lastModifiedTime"))
        yield (
            table.ref.project,
            *times,
            _table_type(table),
            False,
            rows,
            *[size, size - old, old] * 2,
            0,
            0,
        )


def _partitions(catalog: Catalog, table: Table) -> Rows:
    if table.kind in ("VIEW", "MATERIALIZED_VIEW", "EXTERNAL"):
        return
    (rows, size), measured = catalog.size(table), catalog.sizes(table)
    tier = "LONG_TERM" if catalog.long_term_bytes(table) else "ACTIVE"
    changed = _time(table.json, "lastModifiedTime")
    if not table.partition_column:
        yield None, rows, size, size, changed, tier
        return
    sql = f"SELECT DISTINCT {partition_of(table.json, table.partition_column)} FROM {table.buffer}"
    streamed = (
        {key: table.buffered_at for (key,) in catalog.storage.run(sql)} if table.buffer else {}
    )
    written = table.written | streamed
    for partition, count in (dict.fromkeys(streamed, 0) | dict(measured.partition_rows)).items():
        share = size * sum(measured.cells.get(partition, {}).values()) // max(measured.total, 1)
        moment = written.get(partition)
        name = id_of(table.json, partition)
        yield name, count, share, share, moment.isoformat() if moment else changed, tier


def _legacy_tables(catalog: Catalog, table: Table) -> Rows:
    times = (int(table.json[key]) for key in ("creationTime", "lastModifiedTime"))
    yield *times, *catalog.size(table), {"VIEW": 2, "EXTERNAL": 3}.get(table.kind, 1)


def _typed(kind: str, *names: str) -> list[Field]:
    return fields_of(**dict.fromkeys(names, kind))


_SCHEMA_NAME = _typed("STRING", "catalog_name", "schema_name")
_BASE_TABLE = _typed("STRING", "base_table_catalog", "base_table_schema", "base_table_name")
_VIEWS: dict[str, tuple[list[Field], Callable[[Catalog, Any], Rows]]] = {
    "SCHEMATA": (
        _SCHEMA_NAME
        + _typed("TIMESTAMP", "creation_time", "last_modified_time")
        + _typed("STRING", "location"),
        _schemata,
    ),
    "SCHEMATA_OPTIONS": (_SCHEMA_NAME + _OPTION, _options),
    "TABLES": (
        _TABLE_NAME
        + fields_of(table_type="STRING", creation_time="TIMESTAMP")
        + _BASE_TABLE
        + fields_of(snapshot_time_ms="TIMESTAMP", ddl="STRING"),
        _tables,
    ),
    "TABLE_SNAPSHOTS": (
        _TABLE_NAME + _BASE_TABLE + _typed("TIMESTAMP", "snapshot_time"),
        _snapshots,
    ),
    "TABLE_OPTIONS": (_TABLE_NAME + _OPTION, _options),
    "VIEWS": (_TABLE_NAME + _typed("STRING", "view_definition", "use_standard_sql"), _views),
    "MATERIALIZED_VIEWS": (
        _TABLE_NAME
        + _typed("TIMESTAMP", "last_refresh_time", "refresh_watermark")
        + fields_of(last_refresh_status=_typed("STRING", "reason", "location", "message")),
        _materialized_views,
    ),
    "OBJECT_PRIVILEGES": (
        _typed("STRING", "object_catalog", "object_schema", "object_name", "object_type")
        + _typed("STRING", "privilege_type", "grantee"),
        _privileges,
    ),
    "COLUMNS": (
        _TABLE_NAME
        + fields_of(column_name="STRING", ordinal_position="INTEGER")
        + _typed("STRING", "is_nullable", "data_type", "is_hidden", "is_system_defined")
        + fields_of(is_partitioning_column="STRING", clustering_ordinal_position="INTEGER")
        + _POLICIES,
        _columns,
    ),
    "COLUMN_FIELD_PATHS": (
        _TABLE_NAME
        + _typed("STRING", "column_name", "field_path", "data_type", "description")
        + _POLICIES,
        _field_paths,
    ),
    "TABLE_STORAGE": (table_storage.FIELDS, _storage),
    "PARTITIONS": (
        _TABLE_NAME
        + _typed("STRING", "partition_id")
        + _typed("INTEGER", "total_rows", "total_logical_bytes", "total_billable_bytes")
        + fields_of(last_modified_time="TIMESTAMP", storage_tier="STRING"),
        _partitions,
    ),
    "__TABLES__": (
        _typed("STRING", "project_id", "dataset_id", "table_id")
        + _typed(
            "INTEGER", "creation_time", "last_modified_time", "row_count", "size_bytes", "type"
        ),
        _legacy_tables,
    ),
}
_VIEWS["TABLE_STORAGE_BY_PROJECT"] = _VIEWS["TABLE_STORAGE"]
