"""The rows of INFORMATION_SCHEMA.JOBS: imported ones, and the sandbox's own jobs."""

from collections.abc import Iterable
from typing import Any

from bq_sandbox.catalog import Json, Ref
from bq_sandbox.schemas import fields_of, repeated
from bq_sandbox.storage import Storage
from bq_sandbox.values import row_reader

_TABLE = fields_of(project_id="STRING", dataset_id="STRING", table_id="STRING")
FIELDS = [
    *fields_of(
        creation_time="TIMESTAMP",
        project_id="STRING",
        project_number="INTEGER",
        user_email="STRING",
        principal_subject="STRING",
        job_id="STRING",
        job_type="STRING",
        statement_type="STRING",
        priority="STRING",
        start_time="TIMESTAMP",
        end_time="TIMESTAMP",
        query="STRING",
        state="STRING",
        reservation_id="STRING",
        edition="STRING",
        total_bytes_processed="INTEGER",
        total_bytes_billed="INTEGER",
        total_slot_ms="INTEGER",
        total_modified_partitions="INTEGER",
        error_result=fields_of(reason="STRING", location="STRING", message="STRING"),
        cache_hit="BOOLEAN",
        destination_table=_TABLE,
        parent_job_id="STRING",
        transaction_id="STRING",
        session_info=fields_of(session_id="STRING"),
        dml_statistics=fields_of(
            inserted_row_count="INTEGER", deleted_row_count="INTEGER", updated_row_count="INTEGER"
        ),
        query_info=fields_of(
            resource_warning="STRING", query_hashes=fields_of(normalized_literals="STRING")
        ),
        bi_engine_statistics=fields_of(bi_engine_mode="STRING", acceleration_mode="STRING"),
        search_statistics=fields_of(index_usage_mode="STRING"),
        vector_search_statistics=fields_of(index_usage_mode="STRING"),
        query_dialect="STRING",
        continuous="BOOLEAN",
    ),
    repeated("referenced_tables", _TABLE),
    repeated("labels", fields_of(key="STRING", value="STRING")),
]
# An export names no location, so an imported job shows in every region.
_STORED = [*FIELDS, *fields_of(_location="STRING")]
_read = row_reader(_STORED, ignore_unknown=True)


class JobHistory:
    def __init__(self) -> None:
        self._relation: str | None = None
        self._waiting: list[Json] = []

    def add(self, rows: Iterable[Json]) -> None:
        self._waiting += list(map(_read, rows))

    def record(self, job: Json) -> None:
        configuration, statistics = job["configuration"], job["statistics"]
        config = configuration[configuration["jobType"].lower()]
        query = statistics.get("query", {})
        row = {
            "_location": job["jobReference"]["location"].lower(),
            "project_id": job["jobReference"]["projectId"],
            "job_id": job["jobReference"]["jobId"],
            "user_email": job["user_email"],
            "job_type": configuration["jobType"],
            "state": "DONE",
            "error_result": job["status"].get("errorResult"),
            "query": config.get("query"),
            "statement_type": query.get("statementType"),
            "cache_hit": query.get("cacheHit"),
            "total_bytes_processed": query.get("totalBytesProcessed"),
            "total_bytes_billed": query.get("totalBytesBilled"),
            "total_slot_ms": statistics["totalSlotMs"],
            "parent_job_id": statistics.get("parentJobId"),
            "reservation_id": statistics.get("reservation_id"),
            "edition": statistics.get("edition"),
            "destination_table": _table(config.get("destinationTable")),
            "referenced_tables": list(map(_table, query.get("referencedTables", ()))),
            "labels": [
                {"key": k, "value": v} for k, v in (configuration.get("labels") or {}).items()
            ],
        }
        for moment in ("creation", "start", "end"):
            row[f"{moment}_time"] = int(statistics[f"{moment}Time"]) / 1000
        self.add([row])

    def relation(self, storage: Storage) -> str:
        self._relation = self._relation or storage.create(_STORED)
        storage.insert(self._relation, _STORED, self._waiting)
        self._waiting = []
        return self._relation


def _table(reference: Json | None) -> dict[str, Any] | None:
    names = (field["name"] for field in _TABLE)
    return dict(zip(names, Ref.of(reference), strict=True)) if reference else None
