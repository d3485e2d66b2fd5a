"""The complete example's plan, run: each zip in a clean environment, with only its own grants."""

import base64
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from google.api_core.exceptions import Forbidden

from bq_sandbox.remote import Remote
from bq_sandbox.server import Sandbox
from bq_steward.pricing.router import Router
from bq_steward.runtime.cloud import Cloud
from bq_steward.unused._store import SEARCHES, SearchPart
from bq_steward.views.sync import apply_plan, plan_views
from tests.harness.steward import Steward
from tests.pricing.jobs import SOURCE, three_marts
from tests.purge.warehouse import FAMILY, MIDDLE, OLD, SCHEMA, deepen, rows
from tests.terraform.deployment import Deployment
from tests.terraform.plans import Right
from tests.unused.history import Past

pytestmark = pytest.mark.xdist_group("terraform")

FUNCTIONS = ["lineage-scan", "usage-report", "view-sync", "shard-purge-worker", "pricing-router"]
ANALYSTS = "analysts@example.com"
CONTACTS = {"id": "INT64", "email": "STRING"}
SOURCES = {"crm": "users", "support": "tickets"}

#: Google asks for these, and the sandbox does not: to edit a source's access list
#: without fine-grained ACLs, and to change the SQL of an authorized view.
UNRECORDED = {
    "view-sync": {
        Right("bigquery.datasets.update", f"acme.{dataset}")
        for dataset in ("support", "support_full", "support_safe", "crm_full", "crm_safe")
    },
    # It sends itself a message only once a query has outlasted its deadline of minutes.
    "usage-report": {
        Right("pubsub.topics.publish", "projects/acme-ops/topics/bq-steward-usage-report")
    },
}


@pytest.fixture(scope="module")
def deployed(complete, tmp_path_factory):
    with Sandbox() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("BQ_STEWARD_SANDBOX", server.url)
        patch.delenv("BQ_STEWARD_IMPERSONATE", raising=False)
        sandbox = Remote(server.url)
        for dataset in ("crm", "support", "analytics"):
            sandbox.dataset(f"acme.{dataset}")
        with Deployment(complete, sandbox, tmp_path_factory.mktemp("functions")) as deployment:
            deployment.apply()
            yield deployment


@pytest.fixture(scope="module")
def laptop(deployed, tmp_path_factory):
    return Steward(deployed.sandbox, tmp_path_factory.mktemp("laptop"))


@pytest.fixture(scope="module")
def scanned(deployed, laptop):
    past = Past(laptop)
    past.tables("web.log", "web.kpis", "web.old_report")
    past.view("web.summary", "web.kpis")
    past.link("web.log", "web.kpis")
    past.link("web.log", "web.old_report")
    past.query("web.kpis", views=["web.summary"])
    past.settle(days=deployed.plan.config.unused.lookback_days + 2)
    deployed.run("unused")

    # A search that ran out of time, whose message comes again.
    saved = SearchPart(
        run_id="7", part=0, pending=["bigquery:acme.web.log"], settled=[], gap=None, is_off=False
    )
    SEARCHES.load(laptop.cloud(), [saved])
    tick = {"data": base64.b64encode(b"{}").decode(), "messageId": saved.run_id}
    deployed.http.post(deployed.urls["lineage-scan"], json={"message": tick}).raise_for_status()
    deployed.sandbox.settle()
    return deployed.sandbox.slack_text()


@pytest.fixture(scope="module")
def followed_up(deployed, scanned, laptop):
    """The labels of a table under notice, before and after a read and the daily run."""
    table, config = "acme.web.old_report", deployed.plan.folder / "steward.yaml"
    outcome = laptop.run("unused", "notice", table, "--yes", "--config", config)
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    before = deployed.sandbox.admin.get_table(table).labels
    deployed.sandbox.client("acme").query_and_wait(f"SELECT id FROM `{table}`")
    deployed.run("notices")
    return list(before), list(deployed.sandbox.admin.get_table(table).labels)


@pytest.fixture(scope="module")
def synced(deployed):
    """In each source a table gets its views and changes, and another is long gone."""
    sandbox, config = deployed.sandbox, deployed.plan.config
    account = deployed.plan.account("view-sync")
    sheet = re.search("/d/([^/]+)", config.views[1].rules)[1]
    values = [
        ["table", "column", "pii"],
        ["*", "email", "yes"],
        ["*", "id", "no"],
        ["*", "plan", "no"],
    ]
    tab = {"title": "PII", "gid": 0, "values": values}
    sandbox.sheet(sheet, tab, readers=[account])
    for dataset, table in SOURCES.items():
        sandbox.table(f"acme.{dataset}.{table}", CONTACTS)
        sandbox.table(f"acme.{dataset}.scratch", {"id": "INT64"})
    deployed.run("views")

    # Views outlive their table by a day, and a function's clock cannot be moved.
    earlier = replace(
        Cloud.connect(config, impersonate=account), now=lambda: sandbox.now() - timedelta(days=2)
    )
    for source in config.views:
        sandbox.admin.delete_table(f"{source.source}.scratch")
        apply_plan(plan_views(source, earlier), earlier)
    for dataset, table in SOURCES.items():
        sandbox.admin.delete_table(f"acme.{dataset}.{table}")
        row = {"id": 1, "email": "user@example.com", "plan": "pro"}
        sandbox.table(f"acme.{dataset}.{table}", CONTACTS | {"plan": "STRING"}, [row])
    deployed.run("views")


@pytest.fixture(scope="module")
def purged(deployed, laptop):
    """Who is left in a shard after a remote purge, its restore, and a purge from the laptop."""
    sandbox = deployed.sandbox
    sandbox.table(OLD, SCHEMA, rows("alice", "bob", "carol"))
    sandbox.table(MIDDLE, SCHEMA, rows("alice", *["dave"] * 30))
    deepen(sandbox, MIDDLE)
    (laptop.folder / "ids.csv").write_text("alice\n")
    by_ids = ["--tables", FAMILY, "--ids", laptop.folder / "ids.csv", "--column", "user_id"]

    def purge(*arguments):
        config = deployed.plan.folder / "steward.yaml"
        options = ["--config", config, "--impersonate", deployed.plan.purge_account, "--json"]
        outcome = laptop.run("purge", *arguments, *options)
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
        sandbox.settle()
        return outcome.json

    def users():
        return sorted(row["user_id"] for row in sandbox.rows(f"SELECT user_id FROM `{OLD}`"))

    request = purge("plan", *by_ids)["id"]
    purge("announce", request)
    purge("apply", request, "--remote", "--yes")
    deployed.run("purge")
    seen = {"remote": (purge("status", request)["state"], users())}
    seen["restore"] = purge("restore", request, "--yes")["state"], users()
    request = purge("plan", "--tables", FAMILY, "--where", "user_id = 'bob'")["id"]
    seen["local"] = purge("apply", request, "--yes")["state"], users()
    purge("cancel", purge("plan", *by_ids)["id"])
    purge("list")
    return seen


@pytest.fixture(scope="module")
def routed(deployed):
    for table in (SOURCE, "acme.marts.computes", "acme.marts.scans"):
        deployed.sandbox.table(table, {"id": "INT64"})
    deployed.sandbox.import_jobs(three_marts()[:2])
    deployed.run("pricing")


@pytest.fixture(scope="module")
def exercised(deployed, followed_up, synced, purged, routed):
    """Every job has run, and every function has had to give a message up."""
    for name in FUNCTIONS:
        deployed.publish(deployed.plan.config.topic(name), base64.b64encode(b"?").decode())
    return deployed


def address(plan, who):
    return plan.purge_account if who == "purge account" else plan.account(who)


def lacking(rights, needs):
    return {need for need in needs if not any(right.covers(need) for right in rights)}


def idle(rights, needs):
    """The writes that nothing needed, apart from those with which a release upgrades its state."""
    state = (right.resource for right in rights if ".bq_steward_" in right.resource)
    writes = {r for r in rights if r.writes} - {Right("bigquery.tables.update", s) for s in state}
    return {right for right in writes if not any(map(right.covers, needs))}


def test_the_scan_names_the_unused_table_in_slack(scanned):
    assert "acme.web.old_report" in scanned
    assert "acme.web.kpis" not in scanned


def test_the_daily_run_ends_a_notice_and_may_drop_nothing(deployed, followed_up):
    assert followed_up == (["bq-steward-retire"], [])
    rights = deployed.plan.rights(deployed.plan.account("usage-report"))
    assert {r.permission for r in rights if r.writes and r.resource == "acme"} == {
        "bigquery.tables.update"
    }


def test_analysts_read_the_views_and_neither_pii_nor_the_source(deployed, synced):
    def read(table, reader=ANALYSTS):
        return deployed.sandbox.rows(f"SELECT * FROM `acme.{table}`", reader)

    assert read("crm_safe.users") == [{"id": 1, "plan": "pro"}]
    assert read("support_safe.tickets") == [{"id": 1, "plan": "pro"}]
    assert read("crm_full.users", "privacy@example.com")[0]["email"] == "user@example.com"
    for table in ("crm.users", "crm_full.users", "support.tickets", "support_full.tickets"):
        with pytest.raises(Forbidden):
            read(table)


def test_an_admin_adopts_columns_as_view_sync(deployed, synced, laptop):
    deployed.sandbox.table("acme.support.agents", CONTACTS | {"team": "STRING"})
    config, account = deployed.plan.folder / "steward.yaml", deployed.plan.account("view-sync")
    options = ["--adopt", "--yes", "--config", config, "--impersonate", account]
    outcome = laptop.run("views", "apply", *options)
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    view = deployed.sandbox.admin.get_table("acme.support_safe.agents")
    assert [field.name for field in view.schema] == ["id", "team"]


def test_operators_purge_and_restore_through_the_purge_account(purged):
    assert purged == {
        "remote": ("done", ["bob", "carol"]),
        "restore": ("restored", ["alice", "bob", "carol"]),
        "local": ("done", ["alice", "carol"]),
    }


def test_the_router_serves_the_cheapest_route(deployed, routed):
    url = f"{deployed.urls['pricing-router']}/route?table=acme.marts.computes"
    assert deployed.http.get(url).json()["project"] == "acme-on-demand"


def test_a_mart_follows_its_route_with_the_plans_grants(deployed, routed):
    [marts] = deployed.plan.config.pricing.principals
    client = deployed.sandbox.client("acme-enterprise", marts)
    router = Router(client, deployed.plan.folder / "steward.yaml")
    assert router.query("SELECT 1", mart="acme.marts.computes").project == "acme-on-demand"
    deployed.sandbox.fault(when="job", body="SELECT 2", reason="billingTierLimitExceeded")
    router.query("SELECT 2", mart="acme.marts.computes")
    router = Router(client, deployed.plan.folder / "steward.yaml")
    assert router.route("acme.marts.computes").route == "enterprise"
    assert lacking(deployed.plan.rights(marts), deployed.needs(marts)) == set()


@pytest.mark.parametrize("who", [*FUNCTIONS, "purge account"])
def test_the_plan_grants_every_permission_that_is_needed(exercised, who):
    account = address(exercised.plan, who)
    needs = exercised.needs(account)
    assert any(need.writes for need in needs)
    assert lacking(exercised.plan.rights(account), needs) == set()


@pytest.mark.parametrize("who", [*FUNCTIONS, "purge account"])
def test_the_plan_grants_no_write_that_is_never_used(exercised, who):
    account = address(exercised.plan, who)
    unused = idle(exercised.plan.rights(account), exercised.needs(account))
    assert unused == UNRECORDED.get(who, set())


@pytest.mark.parametrize("who", [*FUNCTIONS, "purge account"])
def test_whoever_creates_state_may_upgrade_it(complete, who):
    rights = complete.rights(address(complete, who))
    homes = {right.resource for right in rights if right.permission == "bigquery.tables.create"}
    [state, *_] = sorted(name for name in homes if ".bq_steward_" in name)
    assert {
        Right(f"bigquery.{each}", state) for each in ("datasets.get", "tables.update")
    } <= rights


def test_a_lost_implied_permission_and_an_extra_write_would_be_found(exercised):
    worker = exercised.plan.account("shard-purge-worker")
    rights, needs = exercised.plan.rights(worker), exercised.needs(worker)
    expiry = Right("bigquery.tables.deleteSnapshot", "acme-ops.purge_backup")
    assert {need.permission for need in lacking(rights - {expiry}, needs)} == {expiry.permission}
    extra = Right("bigquery.tables.updateData", "acme-ops.bq_steward_purge_requests")
    assert idle(rights | {extra}, needs) == {extra}


def test_the_code_publishes_to_the_plans_topics(exercised):
    published = {
        (call["path"].removeprefix("/v1/").removesuffix(":publish"), call["status"])
        for call in exercised.sandbox.requests()
        if call["principal"] and call["path"].endswith(":publish")
    }
    pushes = exercised.plan.keyed("pubsub_subscription", "push")
    assert published == {(pushes[name]["topic"], 200) for name in FUNCTIONS[:4]}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_only_the_bad_message_is_logged_as_an_error(exercised, name):
    errors = [entry["message"] for entry in exercised.log(name) if entry["severity"] == "ERROR"]
    assert errors == ["The message is not JSON. Send {} to start a run."]


def test_each_success_metric_matches_what_its_function_logged(exercised):
    services = {planned["name"]: name for name, planned in exercised.plan.functions.items()}
    metrics = exercised.plan.keyed("logging_metric", "succeeded")
    assert len(metrics) == 4
    for job, metric in metrics.items():
        terms = dict(re.findall(r'([\w.]+)="?([\w-]+)', metric["filter"]))
        wanted = {key.split(".")[1]: v for key, v in terms.items() if key.startswith("jsonPayload")}
        log = exercised.log(services[terms["resource.labels.service_name"]])
        matches = [all(str(entry.get(key)) == v for key, v in wanted.items()) for entry in log]
        assert set(matches) == {True, False}, job
