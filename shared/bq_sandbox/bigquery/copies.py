"""Copy jobs: copies, snapshots, clones and restores. None takes the streaming buffer."""

import copy

from bq_sandbox.bigquery.writes import check_location, layout_of, write
from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import duplicate, invalid, unimplemented
from bq_sandbox.restrictions import check_snapshot
from bq_sandbox.sql.sources import need_every_row
from bq_sandbox.values import millis, parse_timestamp
from bq_sandbox.world import Call

_LONGEST_CHAIN = 3


def run(call: Call, config: Json) -> Json:
    catalog = call.world.catalog
    sources = config.get("sourceTables") or [config["sourceTable"]]
    if len(sources) != 1:
        raise unimplemented("a copy of several tables")
    source_ref, ref = Ref.of(sources[0]), Ref.of(config["destinationTable"])
    operation = config.get("operationType", "COPY")
    call.need("bigquery.tables.get", source_ref)
    call.need("bigquery.tables.getData", source_ref)
    source = catalog.table(source_ref)
    check_location(call, ref, source.json["location"])
    need_every_row(call, source)
    check_snapshot(call, source)
    wanted = {"RESTORE": ["SNAPSHOT"], "SNAPSHOT": ["TABLE"]}.get(operation, ["TABLE", "SNAPSHOT"])
    if source.kind not in wanted:
        raise invalid(f"{source_ref} is not allowed for this operation: it is a {source.kind}.")
    resource = {"schema": {"fields": copy.deepcopy(source.fields)}, **layout_of(source.json)}
    resource |= _encryption(config, catalog.dataset(ref).json)
    if "numBytes" in source.json:
        resource["numBytes"] = source.json["numBytes"]
    if expires := config.get("destinationExpirationTime"):
        resource["expirationTime"] = millis(parse_timestamp(expires))
    if operation == "RESTORE":
        call.need("bigquery.tables.restoreSnapshot", source_ref)
    if operation == "SNAPSHOT":
        call.need("bigquery.tables.createSnapshot", source_ref)
        call.need("bigquery.datasets.get", source_ref.parent)
    # A plain copy has the type of its source.
    frozen = operation == "SNAPSHOT" or (operation, source.kind) == ("COPY", "SNAPSHOT")
    if expires:
        call.need(f"bigquery.tables.{'deleteSnapshot' if frozen else 'delete'}", ref)
    overwrites = not frozen and config.get("writeDisposition", "") != "WRITE_EMPTY"
    if catalog.find(ref) and not (overwrites and "writeDisposition" in config):
        raise duplicate(f"Table {ref}")
    depth = 0 if operation == "COPY" else source.depth + 1
    if depth > _LONGEST_CHAIN:  # Google documents the limit, and not its words
        raise invalid(f"{source_ref} ends a chain of {_LONGEST_CHAIN} clones and snapshots.")
    table = write(call, ref, resource, config, f"FROM {catalog.relation(source)}")
    table.depth = depth
    table.row_policies = copy.deepcopy(source.row_policies) or table.row_policies
    call.footprint.reads[source_ref] = {field["name"] for field in source.fields}
    call.footprint.inputs.add((source_ref, None))
    origin = {"baseTableReference": source_ref.json}
    now = call.world.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if operation == "SNAPSHOT":
        table.json.update(type="SNAPSHOT", snapshotDefinition={**origin, "snapshotTime": now})
    elif frozen:
        table.json.update(type="SNAPSHOT", snapshotDefinition=source.json["snapshotDefinition"])
    elif operation == "CLONE":
        table.json.update(cloneDefinition={**origin, "cloneTime": now})
    rows, size = catalog.size(source)
    return {"copy": {"copiedRows": str(rows), "copiedLogicalBytes": str(size)}}


def _encryption(config: Json, dataset: Json) -> Json:
    """The key that the job names, or else the dataset's default: never the source's."""
    asked = config.get("destinationEncryptionConfiguration")
    key = (asked or dataset.get("defaultEncryptionConfiguration") or {}).get("kmsKeyName")
    if key and "/cryptoKeyVersions/" in key:
        raise invalid(f"{key} is a version of a key. Name the key.")
    return {"encryptionConfiguration": {"kmsKeyName": f"{key}/cryptoKeyVersions/1"}} if key else {}
