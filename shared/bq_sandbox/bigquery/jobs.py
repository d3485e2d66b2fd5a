"""jobs.*"""

import re
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from sqlglot import exp

from bq_sandbox.bigquery import copies, loads
from bq_sandbox.bigquery.tabledata import MAX_REQUEST_BYTES, rows_page
from bq_sandbox.bigquery.writes import check_location
from bq_sandbox.catalog import Json, Ref, check_labels
from bq_sandbox.errors import ApiError, duplicate, invalid, not_found, unimplemented
from bq_sandbox.services import audit_log
from bq_sandbox.sql import scripts, statements
from bq_sandbox.sql.job_history import JobHistory
from bq_sandbox.values import millis
from bq_sandbox.world import Call, page, present

_RESERVATION = re.compile(r"projects/(.+)/locations/(.+)/reservations/(.+)")
_JOB_LEVEL = ("labels", "dryRun", "jobTimeoutMs", "reservation", "maxSlots")
_REQUEST_LEVEL = ("location", "maxResults", "timeoutMs", "requestId", "formatOptions", "kind")


@dataclass
class Job:
    json: Json
    rows: Sequence[Json] = field(default_factory=list)
    error: ApiError | None = None

    @property
    def done(self) -> bool:
        return bool(self.json["status"]["state"] == "DONE")


class Jobs(dict[tuple[str, str], Job]):
    """Every job, by project and id."""


def insert(call: Call) -> Json:
    return start(call, call.body).json


def query(call: Call) -> Json:
    body = call.body
    configuration = {key: body[key] for key in _JOB_LEVEL if key in body}
    configuration["query"] = {
        key: value
        for key, value in body.items()
        if key not in (*_JOB_LEVEL, *_REQUEST_LEVEL, "jobCreationMode")
    }
    job_id = f"job_{body.get('requestId') or uuid.uuid4().hex}"
    reference = {"jobId": job_id, "location": body.get("location")}
    job = call.world.service(Jobs).get((call.ref.project, job_id))  # a repeated request
    job = job or start(call, {"jobReference": reference, "configuration": configuration})
    reply = _results(call, job, body)
    statistics = job.json["statistics"]
    times = {key: statistics.get(key) for key in ("creationTime", "startTime", "endTime")}
    return {"kind": "bigquery#queryResponse", **reply, **present(**times)}


def results(call: Call) -> Json:
    reply = _results(call, _find(call, "bigquery.jobs.get"), dict(call.args))
    return {"kind": "bigquery#getQueryResultsResponse", **reply}


def get(call: Call) -> Json:
    return _find(call, "bigquery.jobs.get").json


def cancel(call: Call) -> Json:
    job = _find(call, "bigquery.jobs.update")
    if not job.done:
        _finish(call, job, ApiError("stopped", "Job execution was cancelled"))
    return {"kind": "bigquery#jobCancelResponse", "job": job.json}


def list_(call: Call) -> Json:
    everyone = call.args.get("allUsers", "").lower() == "true"
    if everyone:
        call.need("bigquery.jobs.listAll", call.ref)
    parent = call.args.get("parentJobId")
    jobs = [
        job.json
        for (project, _), job in reversed(call.world.service(Jobs).items())
        if project == call.ref.project and (everyone or job.json["user_email"] == call.user)
        if job.json["statistics"].get("parentJobId") == parent
    ]
    items, token = page(jobs, call.args.get("pageToken"), int(call.args.get("maxResults", 50)))
    return present(kind="bigquery#jobList", jobs=items, nextPageToken=token)


def result_table(call: Call) -> Json:
    """tables.get of the anonymous table that holds a query's result."""
    for job in reversed(call.world.service(Jobs).values()):
        if job.json["configuration"].get("query", {}).get("destinationTable") == call.ref.json:
            if job.json["user_email"] != call.user:
                raise ApiError("accessDenied", f"Access Denied: Table {call.ref}")
            statistics = job.json["statistics"]
            return {
                "kind": "bigquery#table",
                "type": "TABLE",
                "tableReference": call.ref.json,
                "location": job.json["jobReference"]["location"],
                "creationTime": statistics["endTime"],
                "schema": statistics["query"]["schema"],
                "numRows": str(len(job.rows)),
            }
    raise not_found(f"Table {call.ref}")


def start(call: Call, resource: Json, data: bytes = b"") -> Job:
    world, project = call.world, call.ref.project
    configuration, given = resource["configuration"], resource.get("jobReference") or {}
    job_id = given.get("jobId") or f"job_{uuid.uuid4().hex}"
    kind = next((kind for kind in ("query", "load", "copy") if kind in configuration), None)
    if kind is None:
        raise unimplemented("jobs other than query, load and copy")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,1024}", job_id):
        raise invalid(f'Invalid job ID "{job_id}".')
    if not data and len(call.data) > MAX_REQUEST_BYTES:
        raise ApiError("invalid", "Request payload size exceeds the limit of 10 MB.", 413)
    if (project, job_id) in world.service(Jobs):
        raise duplicate(f"Job {project}:{given.get('location') or 'US'}.{job_id}")
    check_labels(configuration.get("labels"))
    job = _new(call, job_id, given.get("location"), {**configuration, "jobType": kind.upper()})
    if configuration.get("dryRun"):
        _execute(call, job, data)
        job.json["status"]["state"] = "DONE"
        return job
    world.service(Jobs)[project, job_id] = job
    if world.settings.job_seconds:
        timer = threading.Timer(world.settings.job_seconds, _run, (call, job, data))
        timer.daemon = True
        timer.start()
    else:
        _run(call, job, data)
    return job


def _new(call: Call, job_id: str, location: str | None, configuration: Json) -> Job:
    now = millis(call.world.now())
    return Job(
        {
            "kind": "bigquery#job",
            "jobReference": present(projectId=call.ref.project, jobId=job_id, location=location),
            "user_email": call.user,
            "configuration": configuration,
            "status": {"state": "RUNNING"},
            "statistics": {"creationTime": now, "startTime": now},
        }
    )


def _run(call: Call, job: Job, data: bytes) -> None:
    with call.world.lock:
        if not (job.done or call.world.closed):
            with _finishing(call, job):
                _execute(call, job, data)


@contextmanager
def _finishing(call: Call, job: Job) -> Iterator[None]:
    error: ApiError | None = ApiError("invalid", "The sandbox cannot run this job.")
    try:
        yield
        error = None
    except ApiError as raised:
        error = raised
    finally:
        _finish(call, job, error)


def _execute(call: Call, job: Job, data: bytes) -> None:
    if call.job_error:
        raise call.job_error
    configuration, reference = job.json["configuration"], job.json["jobReference"]
    if "query" in configuration:
        trees = statements.parse(configuration["query"])
        if len(trees) > 1 or isinstance(trees[0], scripts.ASSIGNMENTS):
            return _run_script(call, job, trees)
        statistics, job.rows = statements.run(call, configuration, reference, trees[0])
    else:
        config = configuration.get("load") or configuration["copy"]
        destination = Ref.of(config["destinationTable"])
        reference["location"] = check_location(call, destination, reference.get("location"))
        is_load = "load" in configuration
        statistics = loads.run(call, config, data) if is_load else copies.run(call, config)
    job.json["statistics"].update(statistics)
    return None


def _run_script(call: Call, job: Job, trees: list[exp.Expr]) -> None:
    """Run each statement as a child job, until one fails."""
    configuration, reference = job.json["configuration"], job.json["jobReference"]
    query, script = configuration["query"], scripts.Script(call, reference["projectId"])
    scripts.check(query, trees)
    children: list[Job] = []
    try:
        for tree, context in zip(trees, scripts.contexts(query["query"], trees), strict=True):
            own = {**configuration, "query": {**query, "query": context["stackFrames"][0]["text"]}}
            child_id = f"script_job_{script.id}_{len(children)}"
            child = _new(call, child_id, reference.get("location"), own)
            child.json["statistics"] |= {
                "parentJobId": reference["jobId"],
                "scriptStatistics": context,
            }
            is_free = isinstance(tree, scripts.ASSIGNMENTS) and not tree.find(exp.Table)
            is_job = not (is_free or configuration.get("dryRun"))
            if is_job:
                call.world.service(Jobs)[reference["projectId"], child_id] = child
            if not is_free:
                children.append(child)
            with _finishing(call, child) if is_job else nullcontext():
                statistics, child.rows = statements.run(
                    call, own, child.json["jobReference"], tree, script
                )
                child.json["statistics"].update(statistics)
            if child.error:
                raise child.error
            if not is_free:
                reference["location"], job.rows = child.json["jobReference"]["location"], child.rows
    finally:
        job.json["statistics"] |= scripts.totals([child.json["statistics"] for child in children])


def _finish(call: Call, job: Job, error: ApiError | None) -> None:
    job.error = error
    job.json["jobReference"].setdefault("location", "US")
    statistics = job.json["statistics"]
    statistics["endTime"] = millis(call.world.now())
    elapsed = int(statistics["endTime"]) - int(statistics["startTime"])
    statistics.setdefault("totalSlotMs", str(elapsed))
    reservation = job.json["configuration"].get("reservation") or ""
    if (path := _RESERVATION.fullmatch(reservation)) and "numChildJobs" not in statistics:
        edition = call.world.settings.reservations.get(reservation)
        statistics |= present(reservation_id=path.expand(r"\1:\2.\3"), edition=edition)
    failure = {"errorResult": error.proto, "errors": [error.proto]} if error else {}
    job.json["status"] = {"state": "DONE", **failure}
    call.world.service(JobHistory).record(job.json)
    audit_log.job_ended(call, job.json, len(job.rows))
    call.world.lock.notify_all()


def _find(call: Call, permission: str) -> Job:
    job = call.world.service(Jobs).get((call.ref.project, call.named["job"]))
    location = job.json["jobReference"].get("location", "US").lower() if job else ""
    # Outside the multi-regions, a job is found only by its location.
    asked = call.args.get("location", location if location in ("us", "eu") else "us").lower()
    if job is None or asked != location:
        raise not_found(f"Job {call.ref.project}:{call.named['job']}")
    if job.json["user_email"] != call.user:
        call.need(permission, call.ref)
    return job


def _results(call: Call, job: Job, request: Json) -> Json:
    seconds = int(request.get("timeoutMs", 10_000)) / 1000
    call.world.lock.wait_for(lambda: job.done or call.world.closed, seconds)
    if job.error:
        raise job.error
    reply = {"jobReference": job.json["jobReference"], "jobComplete": job.done}
    if not job.done:
        return reply
    if str(request.get("maxResults")) != "0":  # which only waits for the job
        audit_log.results_fetched(call, job.json)
    statistics = job.json["statistics"]["query"]
    shown = ("schema", "totalBytesProcessed", "numDmlAffectedRows", "cacheHit")
    return (
        reply | {k: statistics[k] for k in shown if k in statistics} | rows_page(job.rows, request)
    )
