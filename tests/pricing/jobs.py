"""Job history for tests: as rows for the sandbox, and as the records that decisions start from."""

import itertools
from datetime import UTC, datetime, timedelta

from bq_steward.pricing.decision import Observed, decide
from bq_steward.pricing.history import History, Job, Window
from bq_steward.pricing.marts import find_marts
from bq_steward.pricing.protection import Protections
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.names import TableName

MIB = 2**20
GIB = 2**30
TIB = 2**40
BUILDER = "marts@acme.iam.gserviceaccount.com"
SOURCE = "acme.raw.events"
TAGGED = "acme.crm.users"
TAG = {"names": ["projects/acme/locations/us/taxonomies/1/policyTags/2"]}
TARGETS = {
    "on_demand": {"project": "acme-on-demand"},
    "standard": {"project": "acme-standard", "max_slots": 1600},
    "enterprise": {"project": "acme-enterprise", "max_slots": 2000},
}
METADATA_VIEWER = [
    f"bigquery.{k}.{verb}" for k in ("tables", "routines") for verb in ("get", "list")
]
NOW = datetime(2026, 3, 9, 6, tzinfo=UTC)
_ids = itertools.count()


def section(**keys):
    return {"principals": [BUILDER], "window_days": 1, "targets": TARGETS, **keys}


def full(name):
    return name if "." in name else f"acme.marts.{name}"


def row(mart, *, at=3600, seconds=600, slots=100, scanned=GIB, reads=(SOURCE,), **columns):
    """A JOBS row: `slots` for `seconds`, from `at` seconds into yesterday, on Enterprise."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = midnight + timedelta(days=-1, seconds=at)
    return {
        "project_id": "acme-enterprise",
        "job_id": f"job_{next(_ids)}",
        "user_email": BUILDER,
        "job_type": "QUERY",
        "statement_type": "SELECT",
        "state": "DONE",
        "query": "SELECT 1",
        "cache_hit": False,
        "creation_time": start.isoformat(),
        "start_time": start.isoformat(),
        "end_time": (start + timedelta(seconds=seconds)).isoformat(),
        "total_slot_ms": round(slots * seconds * 1000),
        "total_bytes_processed": scanned,
        "edition": "ENTERPRISE",
        "reservation_id": "acme-admin:US.enterprise",
        "destination_table": mart and _reference(full(mart)),
        "referenced_tables": [_reference(name) for name in reads],
        **columns,
    }


def _reference(name):
    return dict(zip(("project_id", "dataset_id", "table_id"), name.split(".", 2), strict=True))


def seed(steward, *rows, **keys):
    """The rows, their marts' tables, a plain source, a tagged one, and the configuration."""
    sandbox = steward.sandbox
    sandbox.table(SOURCE, {"id": "INT64"})
    sandbox.table(TAGGED, [{"name": "email", "type": "STRING", "policyTags": TAG}])
    written = (each["destination_table"] for each in rows if each["destination_table"])
    for name in {".".join(table.values()).partition("$")[0] for table in written}:
        if name.startswith("acme.marts.") and "__dbt" not in name:
            sandbox.table(name, {"id": "INT64"})
    sandbox.import_jobs(rows)
    steward.configure(pricing=section(**keys))


def three_marts():
    """One mart for each model: 100 slots for an hour cost $4 on Standard and $6 on Enterprise."""
    hour = {"seconds": 3600, "slots": 100}
    return [
        row("computes", at=0, scanned=10 * GIB, **hour),  # $0.06 on demand
        row("scans", at=7200, scanned=2 * TIB, **hour),  # $12.50
        row("private", at=14400, scanned=2 * TIB, reads=[TAGGED], **hour),
    ]


def by_name(report):
    """The marts of a JSON report, by their tables' ids."""
    return {mart["table"].rpartition(".")[2]: mart for mart in report["marts"]}


def job(mart, *, at=3600, seconds=600, slots=100, scanned=GIB, reads=(SOURCE,), **fields):
    """Like `row`, as a record in the day that `decided` replays."""
    start = int(NOW.timestamp()) - 30 * 3600 + at
    record = {
        "project": "acme-enterprise",
        "start": start,
        "end": start + seconds,
        "slot_ms": round(slots * seconds * 1000),
        "model": "enterprise",
        "reservation": "acme-admin:US.enterprise",
        "by_principal": True,
        "bytes_processed": scanned,
        "bytes_billed": None if scanned is None else max(scanned, 10 * MIB),
        "destination": mart and TableName.parse(full(mart)),
        "drops_destination": False,
        "sources": reads and tuple(map(TableName.parse, reads)),
        **dict.fromkeys(("script", "label", "dbt_model", "feature", "refusal")),
    }
    return Job(**record | fields)


def decided(*jobs, by=decide, tables=None, routes=(), prices=None, **keys):
    """The report on `jobs`, in a warehouse of SOURCE, TAGGED, the marts and `tables`."""
    config = Config(project="acme-ops", pricing=section(**keys), prices=prices)
    start = NOW - timedelta(hours=30)
    days = config.pricing.window_days
    marts, others = find_marts(jobs)
    existing = {str(mart.table).replace("*", "20260101"): "" for mart in marts}
    existing |= {SOURCE: "", TAGGED: "policy tags", **(tables or {})}
    known = {TableName.parse(name): each for name, each in existing.items() if each is not None}
    history = History(Window(start, start + timedelta(days), days), jobs, {})
    stored = {route.table: route for route in routes}
    return by(Observed(NOW, history, marts, others, Protections(known, {}), stored), config)


def routes_of(report):
    return {mart.table.table: mart.route for mart in report.marts}


def decided_on(workload, by=decide):
    """The report on a benchmark's workload, with no margin."""
    runs = [
        (mart.name, run, {"reads": [TAGGED if mart.reads_tagged else SOURCE]})
        for mart in workload.marts
        for run in mart.runs
    ]
    runs += [(None, run, {"by_principal": False}) for run in workload.fixed]
    jobs = [
        job(
            name,
            at=run.start,
            seconds=run.seconds,
            slot_ms=run.slot_ms,
            scanned=-(-run.scanned // MIB) * MIB,
            **fields,
        )
        for name, run, fields in runs
    ]
    enterprise = TARGETS["enterprise"] | {"baseline_slots": workload.baseline_slots}
    targets = TARGETS | {"enterprise": enterprise}
    return decided(*jobs, by=by, targets=targets, window_days=workload.days, margin_percent=0)
