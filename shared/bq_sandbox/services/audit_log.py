"""The data-access entries that jobs and reads leave, under the setting `audit_log`."""

import logging
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace

from bq_sandbox import importers
from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import ApiError
from bq_sandbox.footprint import Footprint
from bq_sandbox.services import lineage
from bq_sandbox.values import from_millis, millis
from bq_sandbox.world import Call, present

log = logging.getLogger(__name__)

_METADATA = "type.googleapis.com/google.cloud.audit.BigQueryAuditMetadata"
_MAX_SQL_BYTES = 50_000
_WRITES = ("SELECT", "CREATE_TABLE_AS_SELECT", "INSERT", "UPDATE", "DELETE", "MERGE")
#: The google.rpc.Code of an error's reason. Any other is an invalid argument.
_CODES = {"stopped": 1, "notFound": 5, "duplicate": 6, "accessDenied": 7, "internalError": 13}
_CODES |= {"quotaExceeded": 8, "rateLimitExceeded": 8, "backendError": 14}


def job_ended(call: Call, job: Json, result_rows: int) -> None:
    """Log a job, with what `call` has touched since its last job ended."""
    footprint, call.footprint = call.footprint, Footprint()
    if not call.world.settings.audit_log:
        return
    method = "Query" if call.path.endswith("/queries") else "InsertJob"
    rows = _output_rows(call, job, result_rows)
    entries = list(_job_entries(job, _outcome(job, footprint, rows), method))
    if "errorResult" not in job["status"] and _statement_type(job) != "SCRIPT":
        entries += _table_entries(job, footprint, rows)
        lineage.record(call, job, footprint)
    _store(call, f"JobService.{method}", job["user_email"], entries)


def results_fetched(call: Call, job: Json) -> None:
    """Fetching a job's results counts as reading its destination."""
    if call.world.settings.audit_log and (ref := _written(job)):
        is_inline = call.method == "POST"
        reason = "QUERY_REQUEST" if is_inline else "GET_QUERY_RESULTS_REQUEST"
        fields = job["statistics"]["query"].get("schema", {}).get("fields", ())
        entry = _read(ref, (field["name"] for field in fields), reason, job)
        _store(
            call, f"JobService.{'Query' if is_inline else 'GetQueryResults'}", call.user, [entry]
        )


def rows_listed(call: Call, columns: Iterable[str]) -> None:
    entry = _read(call.ref, columns, "TABLEDATA_LIST_REQUEST")
    _store(call, "TableDataService.List", call.user, [entry])


def _store(call: Call, method: str, principal: str, entries: list[Json]) -> None:
    table = call.world.settings.audit_log
    if not table:
        return
    now = _time(millis(call.world.now()))
    common = {"timestamp": now, "receiveTimestamp": now, "severity": "INFO"}
    payload = {
        "serviceName": "bigquery.googleapis.com",
        "methodName": f"google.cloud.bigquery.v2.{method}",
        "authenticationInfo": {"principalEmail": principal},
        "requestMetadata": {"callerSuppliedUserAgent": call.headers.get("user-agent")},
    }
    whole = [
        {**common, **entry, "insertId": uuid.uuid4().hex[:12]}
        | {"protoPayload": payload | entry["protoPayload"]}
        for entry in entries
    ]
    try:
        # As the administrator: whoever causes the first entry must not own the log's dataset.
        importers.store_audit(replace(call, headers={}), table, "partitioned", whole)
    except ApiError as error:  # a broken sink fails no job
        log.warning("Audit entries were dropped: %s", error)


def _job_entries(job: Json, outcome: Json, method: str) -> Iterator[Json]:
    reference, statistics = job["jobReference"], job["statistics"]
    project, created = reference["projectId"], statistics["creationTime"]
    begun = {"createTime": _time(created), "startTime": _time(statistics["startTime"])}
    if parent := statistics.get("parentJobId"):
        begun["parentJobName"] = f"projects/{project}/jobs/{parent}"
    failure = job["status"].get("errorResult")
    error = failure and {"code": _CODES.get(failure["reason"], 3), "message": failure["message"]}
    named = {"jobName": _job_name(job), "jobConfig": _config(job)}
    running = {**named, "jobStatus": {"jobState": "RUNNING"}, "jobStats": begun}
    done = {
        **named,
        "jobStatus": present(jobState="DONE", errorResult=error, errors=error and [error]),
        "jobStats": begun | outcome,
    }
    resource = {
        "type": "bigquery_project",
        "labels": {"project_id": project, "location": reference["location"]},
    }
    operation = {
        "id": f"{created}-{project}:{reference['jobId']}",
        "producer": "bigquery.googleapis.com",
    }

    def entry(event: Json, end: str) -> Json:
        granted = ("bigquery.jobs.create", f"projects/{project}")
        return _entry(resource, _job_name(job), granted, event) | {
            "operation": {**operation, end: True}
        }

    reason = "QUERY_REQUEST" if method == "Query" else "JOB_INSERT_REQUEST"
    first = entry({"jobInsertion": {"job": running, "reason": reason}}, "first")
    yield first | {"timestamp": _time(created)}
    last = entry({"jobChange": {"after": "DONE", "job": done}}, "last")
    if error:
        last["severity"], last["protoPayload"]["status"] = "ERROR", error
    yield last


def _config(job: Json) -> Json:
    configuration, config = job["configuration"], _settings(job)
    kind = configuration["jobType"]
    target = config.get("destinationTable")
    usual = "WRITE_APPEND" if kind == "LOAD" else "WRITE_EMPTY"
    if target and _is_anonymous(Ref.of(target)):
        usual = "WRITE_TRUNCATE"
    details = {
        "destinationTable": target and _table_name(Ref.of(target)),
        "createDisposition": config.get("createDisposition", "CREATE_IF_NEEDED"),
        "writeDisposition": config.get("writeDisposition", usual),
    }
    if kind == "QUERY":
        sql, default = config["query"].encode(errors="replace"), config.get("defaultDataset")
        project = (default or {}).get("projectId", job["jobReference"]["projectId"])
        details |= {
            "query": sql[:_MAX_SQL_BYTES].decode(errors="ignore"),
            "queryTruncated": len(sql) > _MAX_SQL_BYTES or None,
            "defaultDataset": default and f"projects/{project}/datasets/{default['datasetId']}",
            "priority": f"QUERY_{config.get('priority', 'INTERACTIVE')}",
            "statementType": _statement_type(job),
        }
    elif kind == "COPY":
        sources = config.get("sourceTables") or [config["sourceTable"]]
        details["sourceTables"] = [_table_name(Ref.of(source)) for source in sources]
        details["operationType"] = config.get("operationType")
    key = {"QUERY": "queryConfig", "LOAD": "loadConfig", "COPY": "tableCopyConfig"}[kind]
    return present(
        type="IMPORT" if kind == "LOAD" else kind,
        labels=configuration.get("labels"),
        **{key: present(**details)},
    )


def _output_rows(call: Call, job: Json, result_rows: int) -> str | None:
    statistics, kind, catalog = job["statistics"], _statement_type(job), call.world.catalog
    if kind == "CREATE_TABLE_AS_SELECT" and (ref := _written(job)) and (table := catalog.find(ref)):
        return str(catalog.size(table)[0])
    if kind == "SELECT":
        return str(result_rows)
    moved: Json = statistics.get("load") or statistics.get("copy") or {}
    return moved.get("outputRows") or moved.get("copiedRows")


def _outcome(job: Json, footprint: Footprint, rows: str | None) -> Json:
    statistics = job["statistics"]
    outcome: Json = {
        "endTime": _time(statistics["endTime"]),
        "totalSlotMs": str(int(statistics["endTime"]) - int(statistics["startTime"])),
    }
    if job["configuration"]["jobType"] == "QUERY":
        query = statistics.get("query", {})
        outcome["queryStats"] = present(
            totalProcessedBytes=query.get("totalBytesProcessed"),
            totalBilledBytes=query.get("totalBytesBilled"),
            referencedTables=[_table_name(Ref.of(t)) for t in query.get("referencedTables", ())],
            referencedViews=sorted(map(_table_name, footprint.views)) if query else None,
            outputRowCount=rows,
        )
    return outcome


def _table_entries(job: Json, footprint: Footprint, rows: str | None) -> Iterator[Json]:
    for ref, columns in footprint.reads.items():
        yield _read(ref, sorted(columns), "JOB", job)
    target = _written(job)
    if target and not _is_anonymous(target):
        counts = job["statistics"].get("query", {}).get("dmlStats")
        change = present(
            insertedRowsCount=(counts or {}).get("insertedRowCount", rows),
            deletedRowsCount=(counts or {}).get("deletedRowCount"),
            truncated=_settings(job).get("writeDisposition") == "WRITE_TRUNCATE" or None,
            reason="JOB" if counts is None else "QUERY",
            jobName=_job_name(job),
        )
        yield _table_entry(target, "bigquery.tables.updateData", {"tableDataChange": change})


def _read(ref: Ref, columns: Iterable[str], reason: str, job: Json | None = None) -> Json:
    read = present(fields=list(columns), reason=reason, jobName=job and _job_name(job))
    return _table_entry(ref, "bigquery.tables.getData", {"tableDataRead": read})


def _table_entry(ref: Ref, permission: str, event: Json) -> Json:
    labels = {"project_id": ref.project, "dataset_id": ref.dataset}
    name = _table_name(ref)
    return _entry({"type": "bigquery_dataset", "labels": labels}, name, (permission, name), event)


def _entry(resource: Json, name: str, granted: tuple[str, str], event: Json) -> Json:
    project = resource["labels"]["project_id"]
    return {
        "logName": f"projects/{project}/logs/cloudaudit.googleapis.com%2Fdata_access",
        "resource": resource,
        "protoPayload": {
            "resourceName": name,
            "authorizationInfo": [
                {"permission": granted[0], "resource": granted[1], "granted": True}
            ],
            "metadata": {"@type": _METADATA, **event},
        },
    }


def _settings(job: Json) -> Json:
    return dict(job["configuration"][job["configuration"]["jobType"].lower()])


def _statement_type(job: Json) -> str | None:
    kind: str | None = job["statistics"].get("query", {}).get("statementType")
    return kind


def _written(job: Json) -> Ref | None:
    """The table to which the job wrote rows."""
    target = _settings(job).get("destinationTable")
    return Ref.of(target) if target and _statement_type(job) in (None, *_WRITES) else None


def _is_anonymous(ref: Ref) -> bool:
    return ref.dataset.startswith("_") and ref.table.startswith("anon")


def _job_name(job: Json) -> str:
    return "projects/{projectId}/jobs/{jobId}".format(**job["jobReference"])


def _table_name(ref: Ref) -> str:
    return "projects/{}/datasets/{}/tables/{}".format(*ref)


def _time(moment: str) -> str:
    return from_millis(moment).isoformat(timespec="milliseconds").replace("+00:00", "Z")
