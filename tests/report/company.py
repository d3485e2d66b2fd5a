"""A warehouse in which every job has done some work, and left some for a person."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from bq_steward.ledger._savings import SAVINGS, TableSaving
from tests.harness.small_warehouse import READER, let_read
from tests.pricing.jobs import GIB, TARGETS, row, section
from tests.pricing.stored import appended, stored
from tests.unused.history import LOG, LOOKBACK, Past

ANN, BOB, CYD = (f"{name}@people.example" for name in ("ann", "bob", "cyd"))
HOSTILE = '</script></title><img src="x" onerror="console.error(1)">{{7*7}}<!--'
_VIEWER = ("datasets.get", "tables.get", "tables.list", "tables.getData")
LONG = "weekly_revenue_by_region_and_channel_with_refunds_v2_final"


@dataclass
class Reported:
    page: Path
    json: dict
    #: The label of each statement that the report ran, and of each that came before.
    steps: list
    earlier_steps: list
    #: The same page for somebody with read access alone.
    readers_page: Path
    #: What `pricing savings` says of the same warehouse.
    savings: dict


def report_on_a_company(steward, world):
    sandbox, folder = steward.sandbox, steward.folder

    def run(*arguments):
        outcome = steward.run(*arguments, "--json")
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
        return outcome.json

    steps = []
    world.statement_observers.append(lambda each: steps.append(each["labels"].get("bq-steward")))
    _furnish(steward)
    run("views", "apply", "--adopt", "--yes")
    sandbox.table("acme.crm.tickets", {"body": "STRING"}, [{"body": f"I am {CYD}"}])
    run("views", "apply", "--yes")
    run("unused", "retire", "acme.marts.gone", "--yes")
    run("unused", "notice", "acme.marts.old", "--yes")
    run("unused", "scan")
    began = sandbox.now() - timedelta(days=10)
    costs = {"compute": 300, "compute_from": began.date(), "storage": 0, "storage_from": date.max}
    earlier = TableSaving(table="acme.marts.earlier", retired_at=began, currency="USD", **costs)
    SAVINGS.stream(steward.cloud(), [earlier])

    def register(person, reference, days_ago):
        received = sandbox.now() - timedelta(days=days_ago)
        (folder / "people.csv").write_text(f"email,received\n{person},{received:%F}\n")
        run("erasure", "add", "people.csv", "--reference", reference)

    register(ANN, "DSR-1", 50)
    run("purge", "apply", run("erasure", "plan")["id"], "--yes")
    register(BOB, "DSR-2", 2)
    register(CYD, "DSR-3", 40)
    where = ("--where", f"email = '{BOB}'", "--reference", HOSTILE)
    run("purge", "plan", "--tables", "acme.crm.users", *where)

    savings = run("pricing", "savings")
    before = len(steps)
    report = run("report", "--html", "page.html")
    own = steps[before:]
    let_read(sandbox)
    sandbox.grant(READER, LOG.rpartition(".")[0], *(f"bigquery.{each}" for each in _VIEWER))
    run("report", "--html", "reader.html", "--impersonate", READER)
    return Reported(
        folder / "page.html", report, own, steps[:before], folder / "reader.html", savings
    )


def _furnish(steward):
    sandbox, past = steward.sandbox, Past(steward)
    people = [{"id": n, "email": email} for n, email in enumerate((ANN, BOB, CYD))]
    sandbox.table("acme.crm.users", {"id": "INT64", "email": "STRING"}, people)
    sandbox.table("acme.web.signups", {"email": "STRING"})
    past.tables("raw.events", "marts.used", "marts.gone", "marts.old", "marts.lone")
    past.tables("staging.clicks", f"marts.{LONG}")
    past.query("marts.used")
    past.query("raw.events", into="marts.used", ago=9)
    past.query("raw.events", into="marts.lone", ago=9)
    past.query("staging.clicks", into=f"marts.{LONG}", ago=9)
    past.settle()
    # Each costs $2.0034 a month, so the rounded parts do not add up by themselves.
    dead = ("marts.gone", "marts.old", "marts.lone", "staging.clicks", f"marts.{LONG}")
    odd = {"active_logical_bytes": str(int(100.17 * GIB)), "total_logical_bytes": str(100 * GIB)}
    sandbox.import_storage([appended("raw.events"), *(stored(name, **odd) for name in dead)])
    # Each costs $6 a day on Enterprise, and $0.0625 on demand. Nobody reads `old`.
    hour = {"seconds": 3600, "slots": 100, "scanned": 1024 * GIB // 100}
    sandbox.import_jobs([row("old", at=0, **hour), row("used", at=7200, **hour)])
    (steward.folder / "rules.csv").write_text("table,column\nusers,email\n")
    views = {"source": "acme.crm", "full": "acme.full", "restricted": "acme.safe"}
    idle = TARGETS | {"enterprise": TARGETS["enterprise"] | {"baseline_slots": 50}}
    owners = {"acme.marts": "growth", "acme.staging": "platform"}
    steward.configure(
        audit_log=LOG,
        unused={"projects": ["acme"], "lookback_days": LOOKBACK, "owners": owners},
        views=[views | {"rules": "rules.csv", "scan_values": True}],
        purge={"datasets": ["acme.crm"], "backup_dataset": "acme-ops.backup", "max_percent": 100},
        erasure={"projects": ["acme"], "identifiers": {"email": {"columns": ["email"]}}},
        pricing=section(targets=idle),
    )
