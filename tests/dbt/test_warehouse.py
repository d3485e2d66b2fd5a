"""The four jobs on a warehouse that dbt built. No evidence is imported."""

import json
from datetime import timedelta

import pytest
from google.api_core.exceptions import Forbidden

from tests.dbt.shop import AUDIT_LOG, BUILDER, RESERVATIONS

pytestmark = pytest.mark.xdist_group("dbt")

DAYS = 3
INTERN = "intern@acme.example"
CONFIG = {
    "unused": {"projects": ["acme"], "lookback_days": DAYS, "ignore_principals": ["admin@*"]},
    "views": [
        {"source": "acme.marts", "full": "acme.full", "restricted": "acme.safe", "rules": "pii.csv"}
    ],
    "purge": {
        "datasets": ["acme.raw", "acme.marts"],
        "backup_dataset": "acme-ops.backups",
        "max_percent": 100,
    },
    "pricing": {
        "principals": [BUILDER],
        "job_projects": ["acme"],
        "window_days": DAYS,
        "targets": {
            "on_demand": {"reservation": "none"},
            **{model: {"reservation": path} for model, path in RESERVATIONS.items()},
        },
        # The tables are tiny, and a job's slot time is the machine's: costs would decide by chance.
        "pins": {
            "acme.marts.daily_revenue": "standard",
            "acme.marts.customer_history": "standard",
            "acme.marts.daily_traffic": "on_demand",
            "acme.marts.orders": "on_demand",
            "acme.marts.customers": "enterprise",
        },
    },
}
#: Each with its wave, and the dbt node that builds it. dbt's checks read three of them every day.
UNREAD = {
    "acme.marts.customer_history": (1, "dbt snapshot.shop.customer_history"),
    "acme.marts.plan_mix": (1, "dbt model.shop.plan_mix"),
    "acme.marts.top_pages": (1, "dbt model.shop.top_pages"),
    "acme.marts.daily_traffic": (2, "dbt model.shop.daily_traffic"),
    "acme.raw.page_views": (3, None),
}
BUILT = {
    f"acme.marts.{node.rpartition('.')[2]}": node
    for node in (
        *("model.shop.customers", "model.shop.orders", "model.shop.top_pages"),
        *("model.shop.daily_revenue", "model.shop.daily_traffic", "snapshot.shop.customer_history"),
    )
}


def test_dbt_builds_each_kind_of_node_rightly(shop):
    shop.play(2)
    support = "support@acme.example"
    assert shop.ask("SELECT COUNT(*) FROM acme.marts.customers", support) == [(2,)]

    results = shop.play(1, "--vars", "{customer_readers: ['user:bob@acme.example']}")

    assert {each["status"] for each in results.values()} == {"success", "pass"}
    assert shop.ask("SELECT * FROM acme.marts.customers ORDER BY 1", "bob@acme.example") == [
        (1, "person1@example.com", "pro", "Japan"),
        (2, "person2@example.com", "pro", "Korea, Republic of"),
        (3, "person3@example.com", "free", "Germany"),
    ]
    with pytest.raises(Forbidden):
        shop.ask("SELECT COUNT(*) FROM acme.marts.customers", support)
    assert shop.ask("SELECT COUNT(*), COUNT(DISTINCT order_id) FROM acme.marts.orders") == [(5, 5)]
    days = [shop.sandbox.now().date() - timedelta(days=ago) for ago in (3, 2, 1)]
    assert shop.ask("SELECT day, revenue FROM acme.marts.daily_revenue ORDER BY day") == list(
        zip(days, (10, 20, 20), strict=True)
    )
    assert shop.ask("SELECT * FROM acme.marts.top_pages ORDER BY 1") == [("/", 6), ("/pricing", 3)]
    history = "SELECT plan, DATE(dbt_valid_to) FROM acme.marts.customer_history"
    assert shop.ask(f"{history} WHERE customer_id = 2 ORDER BY dbt_valid_from") == [
        ("free", days[2]),
        ("pro", None),
    ]
    shop.dbt.run("docs", "generate")
    catalog = json.loads(shop.dbt.manifest.with_name("catalog.json").read_text())["nodes"]
    assert catalog["model.shop.customers"]["metadata"]["comment"].startswith("One row for each")


def test_the_four_jobs_look_after_it_day_after_day(shop, steward):
    def run(*arguments):
        outcome = steward.run(*arguments, "--json")
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
        return outcome.json

    steward.configure(audit_log=AUDIT_LOG, **CONFIG)
    shop.play(DAYS + 1)
    scan_names_what_nobody_read(run, "unused")
    pricing_charges_each_step_to_its_model(run, shop)
    views_are_synced(run, shop, steward.folder)
    a_person_is_purged_and_restored(run, shop, steward.folder)
    dbt_follows_the_routes(run, shop, steward)

    # dbt has rebuilt the tables under the views, and our own jobs have read most of them.
    assert shop.ask("SELECT COUNT(*) FROM acme.safe.customers", INTERN) == [(shop.days,)]
    assert run("views", "plan")["changes"] == []
    scan_names_what_nobody_read(run, "unused")
    steward.configure(**CONFIG)
    scan_names_what_nobody_read(run, "likely_unused")


def scan_names_what_nobody_read(run, verdict):
    tables = {each["table"]: each for each in run("unused", "scan", "--all")["tables"]}
    idle = {name: each for name, each in tables.items() if each["verdict"] != "active"}
    assert {name: each["verdict"] for name, each in idle.items()} == dict.fromkeys(UNREAD, verdict)
    assert {name: (e["wave"], e["writer"]["pipeline"]) for name, e in idle.items()} == UNREAD
    assert len(tables) == 14


def pricing_charges_each_step_to_its_model(run, shop):
    marts = {each["table"]: each for each in run("pricing", "report")["marts"]}
    jobs = shop.jobs(since=shop.sandbox.now() - timedelta(days=DAYS, hours=2))
    assert not [name for name in marts if "__dbt" in name or "._" in name]
    for table, node in BUILT.items():
        # dbt's questions about grants and columns write nothing, and are no step of a script.
        steps = [j for j in jobs[node] if j["parent_job_id"] or j["statement_type"] != "SELECT"]
        slot_hours = sum(job["total_slot_ms"] for job in steps) / 3_600_000
        assert marts[table]["daily_cost"]["standard"] == pytest.approx(slot_hours * 0.04 / DAYS), (
            table
        )
        assert marts[table]["ruled_out"] == {}
    assert len(jobs["model.shop.daily_revenue"]) == 5 * DAYS


def views_are_synced(run, shop, folder):
    (folder / "pii.csv").write_text("table,column,pii\n*,email,yes\n")
    run("views", "apply", "--adopt", "--yes")
    shop.sandbox.grant(INTERN, "acme.safe", "bigquery.tables.getData")
    sql = "SELECT * FROM acme.{}.customers WHERE customer_id = 1"
    assert shop.ask(sql.format("safe"), INTERN) == [(1, "pro", "Japan")]
    with pytest.raises(Forbidden):
        shop.ask(sql.format("marts"), INTERN)


def a_person_is_purged_and_restored(run, shop, folder):
    tables = [f"acme.marts.{name}" for name in ("customers", "customer_history", "orders")]

    def contents():
        return [
            shop.sandbox.rows(f"SELECT * FROM {name} AS t ORDER BY TO_JSON_STRING(t)")
            for name in tables
        ]

    before = contents()
    (folder / "ids.csv").write_text("customer_id\n2\n")
    named = [word for name in tables for word in ("--tables", name)]
    plan = run("purge", "plan", *named, "--ids", "ids.csv", "--column", "customer_id")
    assert plan["audience"]["downstream"] == ["acme.marts.daily_revenue"]
    assert run("purge", "apply", plan["id"], "--yes")["rows_deleted"] == 5
    assert contents() == [[row for row in rows if row["customer_id"] != 2] for rows in before]
    run("purge", "restore", plan["id"], "--yes")
    assert contents() == before


def dbt_follows_the_routes(run, shop, steward):
    routes = {each["table"]: each["route"] for each in run("pricing", "refresh")["marts"]}
    assert routes.items() >= CONFIG["pricing"]["pins"].items()
    exported = steward.run("pricing", "export", "--format", "dbt", "--manifest", shop.dbt.manifest)
    shop.dbt.merge_settings(exported.stdout)
    since = shop.sandbox.now()
    shop.play()
    jobs = shop.jobs(since)
    for table, node in BUILT.items():
        place = None if routes[table] == "on_demand" else f"acme-admin:US.{routes[table]}"
        assert {job["reservation_id"] for job in jobs[node]} == {place}, node
    after = {each["table"]: each["today"] for each in run("pricing", "report")["marts"]}
    assert after.items() >= {table: routes[table] for table in BUILT}.items()
