"""The traces that the demo's pipelines left: job history and audit-log entries."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from bq_steward.demo.pipelines import BUILDER, READERS, TABLES, VIEWS, Reader

Json = dict[str, Any]

_DAYS = 150
_RESERVED = {"edition": "ENTERPRISE", "reservation_id": "acme:US.enterprise"}
#: Where a build runs under each pricing model, as its row in the job history shows it.
_PLACES = {
    "enterprise": _RESERVED,
    "standard": {
        "project_id": "acme-standard",
        "edition": "STANDARD",
        "reservation_id": "acme:US.standard",
    },
    "on_demand": {"project_id": "acme-on-demand"},
}
_SERVICE = "scoring@acme.iam.gserviceaccount.com"
_API_READS = {
    "storage": ("storage.v1.BigQueryRead.CreateReadSession", "CREATE_READ_SESSION"),
    "list": ("v2.TableDataService.List", "TABLEDATA_LIST_REQUEST"),
}


@dataclass(frozen=True)
class _Job:
    id: str
    principal: str
    start: datetime
    #: Tables and views, as the SQL names them.
    sources: Sequence[str]
    destination: str | None = None
    #: TiB scanned, slot-hours and minutes.
    work: Sequence[float] = (0.001, 0.01, 0.05)
    place: Mapping[str, str] = field(default_factory=dict)

    @property
    def tables(self) -> list[str]:
        return [VIEWS.get(source, source) for source in self.sources]

    @property
    def sql(self) -> str:
        select = "SELECT * FROM " + ", ".join(f"`acme.{source}`" for source in self.sources)
        if not self.destination:
            return select
        model = f'{{"app": "dbt", "node_id": "model.acme.{self.destination.partition(".")[2]}"}}'
        return f"/* {model} */ CREATE OR REPLACE TABLE `acme.{self.destination}` AS {select}"

    @property
    def statement_type(self) -> str:
        return "CREATE_TABLE_AS_SELECT" if self.destination else "SELECT"


def history(now: datetime, rng: random.Random) -> tuple[list[Json], list[Json]]:
    """INFORMATION_SCHEMA.JOBS rows, and audit-log entries."""
    built = {table.name: "enterprise" for table in TABLES}
    return traces(now, now, range(1, _DAYS), built, rng)


def traces(
    began: datetime, now: datetime, ages: range, built: Mapping[str, str], rng: random.Random
) -> tuple[list[Json], list[Json]]:
    """The same, of the days `ages` before `now`. `built` has each table's pricing model."""
    passed = (now - began).days
    jobs = [job for age in ages for job in _night(now, age, passed, built, rng)]
    entries, gone = [], {table.name for table in TABLES} - built.keys()
    for number, reader in enumerate(READERS):
        for age in ages:
            since_last = age - passed - reader.idle_days
            has_stopped = since_last < 0 and reader.idle_days >= reader.every_days
            if since_last % reader.every_days or has_stopped or reader.table in gone:
                continue
            moment = now - timedelta(days=age, minutes=rng.uniform(1, 5))
            if reader.how == "query":
                job_id = f"read_{moment:%Y%m%d}_{number}"
                jobs.append(_Job(job_id, reader.principal, moment, [reader.table]))
            else:
                entries.append(_api_read(reader, moment))
    return list(map(_job_row, jobs)), entries + [e for job in jobs for e in _job_entries(job)]


def service_jobs(now: datetime, days: int = 35) -> Iterator[Json]:
    """A service keeps 100 slots of the Enterprise reservation busy."""
    for shift in range(1, days * 6 + 1):
        start = _midnight(now) - timedelta(hours=4 * shift)
        job = _Job(f"service_{start:%Y%m%d%H}", _SERVICE, start, (), work=(0, 400, 240))
        yield _job_row(job) | _RESERVED | {"project_id": "acme-enterprise", "query": "SELECT 1"}


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _night(
    now: datetime, age: int, passed: int, models: Mapping[str, str], rng: random.Random
) -> Iterator[_Job]:
    """Each table is built as soon as its sources are."""
    begin = _midnight(now) - timedelta(days=age, hours=-2)
    built: dict[str, datetime] = {}
    for table in TABLES:
        if table.build and table.name in models and age - passed <= table.age_days:
            start = max(built.get(source, begin) for source in table.sources)
            load = rng.uniform(0.9, 1.1)
            work = [amount * load for amount in table.build]
            built[table.name] = start + timedelta(minutes=work[2])
            job_id, place = f"build_{begin:%Y%m%d}_{len(built)}", _PLACES[models[table.name]]
            yield _Job(job_id, BUILDER, start, table.sources, table.name, work, place)


def _job_row(job: _Job) -> Json:
    def reference(name: str) -> Json:
        dataset, table = name.split(".")
        return {"project_id": "acme", "dataset_id": dataset, "table_id": table}

    tib, slot_hours, minutes = job.work
    return {
        "project_id": "acme",
        "job_id": job.id,
        "user_email": job.principal,
        "job_type": "QUERY",
        "statement_type": job.statement_type,
        "state": "DONE",
        "cache_hit": False,
        "query": job.sql,
        "creation_time": job.start.isoformat(),
        "start_time": job.start.isoformat(),
        "end_time": (job.start + timedelta(minutes=minutes)).isoformat(),
        "total_bytes_processed": int(tib * 2**40),
        "total_bytes_billed": int(tib * 2**40),
        "total_slot_ms": int(slot_hours * 3_600_000),
        "referenced_tables": list(map(reference, job.tables)),
        "destination_table": reference(job.destination or f"_results.anon{job.id}"),
        **job.place,
    }


def _job_entries(job: _Job) -> Iterator[Json]:
    name = f"projects/{job.place.get('project_id', 'acme')}/jobs/{job.id}"
    method = "v2.JobService.InsertJob"
    for table in job.tables:
        read = {"tableDataRead": {"jobName": name, "reason": "JOB"}}
        yield _entry(job.start, job.principal, method, _resource(table), read)
    query = {
        "query": job.sql,
        "statementType": job.statement_type,
        "destinationTable": _resource(job.destination or f"_results.anon{job.id}"),
    }
    referenced = {
        "referencedTables": list(map(_resource, job.tables)),
        "referencedViews": [_resource(source) for source in job.sources if source in VIEWS],
    }
    done = {
        "jobName": name,
        "jobConfig": {"type": "QUERY", "queryConfig": query},
        "jobStatus": {"jobState": "DONE"},
        "jobStats": {"queryStats": referenced},
    }
    yield _entry(
        job.start, job.principal, method, name, {"jobChange": {"after": "DONE", "job": done}}
    )


def _api_read(reader: Reader, moment: datetime) -> Json:
    method, reason = _API_READS[reader.how]
    read = {"tableDataRead": {"reason": reason}}
    return _entry(moment, reader.principal, method, _resource(reader.table), read)


def _entry(moment: datetime, principal: str, method: str, resource: str, metadata: Json) -> Json:
    return {
        "logName": "projects/acme/logs/cloudaudit.googleapis.com%2Fdata_access",
        "timestamp": moment.isoformat(),
        "resource": {"labels": {"project_id": "acme"}},
        "protoPayload": {
            "serviceName": "bigquery.googleapis.com",
            "methodName": f"google.cloud.bigquery.{method}",
            "resourceName": resource,
            "authenticationInfo": {"principalEmail": principal},
            "metadata": {
                "@type": "type.googleapis.com/google.cloud.audit.BigQueryAuditMetadata",
                **metadata,
            },
        },
    }


def _resource(name: str) -> str:
    return "projects/acme/datasets/{}/tables/{}".format(*name.split("."))
