"""Storing users' exports as Google would: audit-log entries and job history."""

import json
import re
from collections import defaultdict
from functools import cache
from typing import Any
from urllib.parse import unquote

from bq_sandbox.bigquery import datasets
from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import invalid
from bq_sandbox.schemas import Field, fields_of, repeated
from bq_sandbox.sql.job_history import JobHistory
from bq_sandbox.values import millis, parse_timestamp, row_reader
from bq_sandbox.world import Call

_DATA_ACCESS = "cloudaudit.googleapis.com/data_access"
_AUDIT_LOG = [
    *fields_of(
        serviceName="STRING",
        methodName="STRING",
        resourceName="STRING",
        status=fields_of(code="INTEGER", message="STRING"),
        authenticationInfo=fields_of(principalEmail="STRING", principalSubject="STRING"),
        requestMetadata=fields_of(callerIp="STRING", callerSuppliedUserAgent="STRING"),
    ),
    repeated(
        "authorizationInfo", fields_of(resource="STRING", permission="STRING", granted="BOOLEAN")
    ),
]
_ENTRY = fields_of(
    logName="STRING",
    timestamp="TIMESTAMP",
    receiveTimestamp="TIMESTAMP",
    severity="STRING",
    insertId="STRING",
    operation=fields_of(id="STRING", producer="STRING", first="BOOLEAN", last="BOOLEAN"),
)


@cache
def _snake(name: str) -> str:
    return re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", name)


def _snake_fields(fields: list[Field]) -> list[Field]:
    return [
        {**field, "name": _snake(field["name"])}
        | ({"fields": _snake_fields(field["fields"])} if "fields" in field else {})
        for field in fields
    ]


def _snake_keys(value: Any) -> Any:
    if isinstance(value, dict):  # JSON columns keep their keys
        return {_snake(k): v if k == "metadata" else _snake_keys(v) for k, v in value.items()}
    return list(map(_snake_keys, value)) if isinstance(value, list) else value


_SINK = _ENTRY + fields_of(
    resource=fields_of(
        type="STRING", labels=fields_of(project_id="STRING", dataset_id="STRING", location="STRING")
    ),
    protopayload_auditlog=_AUDIT_LOG + fields_of(metadataJson="STRING"),
)
_LOG_ANALYTICS = _snake_fields(_ENTRY) + fields_of(
    log_id="STRING",
    resource=fields_of(type="STRING", labels="JSON"),
    proto_payload=fields_of(audit_log=_snake_fields(_AUDIT_LOG) + fields_of(metadata="JSON")),
)


def audit(call: Call) -> Json:
    layout = call.body.get("layout", "partitioned")
    return {"imported": store_audit(call, call.body["table"], layout, call.body["entries"])}


def store_audit(call: Call, sink: str, layout: str, entries: list[Json]) -> int:
    """Store entries as the sink `P.D.T` would, and count those that it takes."""
    catalog, parts = call.world.catalog, sink.rsplit(".", 2)
    if len(parts) != 3 or layout not in ("partitioned", "daily", "log-analytics"):
        raise invalid("Name a table as P.D.T, and a layout of partitioned, daily or log-analytics.")
    ref = Ref(*parts)
    fields = _LOG_ANALYTICS if layout == "log-analytics" else _SINK
    read = row_reader(fields, ignore_unknown=True)
    by_table = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        try:
            payload, moment = entry["protoPayload"], parse_timestamp(entry["timestamp"])
            log_id = unquote(entry.get("logName", _DATA_ACCESS).rpartition("/logs/")[2])
            if layout == "log-analytics":
                row = _snake_keys(entry) | {"log_id": log_id}
                row["proto_payload"] = {"audit_log": row["proto_payload"]}
            elif log_id == _DATA_ACCESS:
                metadata = payload.get("metadata") and json.dumps(
                    payload["metadata"], separators=(",", ":")
                )
                row = {**entry, "protopayload_auditlog": {**payload, "metadataJson": metadata}}
            else:  # a sink gives each log a table of its own
                continue
            by_table[f"_{moment:%Y%m%d}" if layout == "daily" else ""].append(read(row))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise invalid(f"Entry {number} is no audit-log entry: {cause}") from error
    if ref.dataset not in catalog.projects[ref.project]:
        datasets.create(call, ref.parent, {})
    for suffix, rows in by_table.items():
        name = ref._replace(table=ref.table + suffix)
        resource: Json = {"schema": {"fields": fields}}
        if layout != "daily":
            resource["timePartitioning"] = {"type": "DAY", "field": "timestamp"}
        table = catalog.find(name) or catalog.add_table(name, resource)
        if table.fields != fields:
            raise invalid(f"{name} exists, with the schema of something else.")
        # The first entry creates a sink's table.
        first = millis(parse_timestamp(min(row["timestamp"] for row in rows)))
        table.json["creationTime"] = min(first, table.json["creationTime"], key=int)
        catalog.append(table, rows)
    return sum(map(len, by_table.values()))


def jobs(call: Call) -> Json:
    rows = call.body["rows"]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or not (row.get("project_id") and row.get("creation_time")):
            raise invalid(f"Row {number} is no job: it needs project_id and creation_time.")
    try:
        # BigQuery never leaves these two empty, but an export may leave them out.
        defaults = {"state": "DONE", "job_type": "QUERY"}
        call.world.service(JobHistory).add(defaults | row for row in rows)
    except ValueError as error:
        raise invalid(str(error)) from error
    return {"imported": len(rows)}
