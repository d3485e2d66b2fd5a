from datetime import timedelta

import pytest

from tests.harness.small_warehouse import furnish
from tests.purge.warehouse import CONFIG, FAMILY, FUNCTION, Purge
from tests.views.crm import Crm

READER = "reader@acme-ops.iam.gserviceaccount.com"


@pytest.fixture
def crm(steward):
    crm = Crm(steward)
    crm.table()
    return crm


def status(steward, *arguments):
    outcome = steward.run("status", "--json", *arguments)
    return outcome.exit_code, {job["job"]: job for job in outcome.json["jobs"]}, outcome.json


def test_a_function_goes_from_never_to_ok_to_failing_and_back_and_then_is_late(crm, steward):
    code, jobs, _ = status(steward)
    assert (code, [job["health"] for job in jobs.values()]) == (0, ["off", "never", "off", "off"])

    steward.deploy("view-sync")
    steward.schedule("view-sync")
    code, jobs, found = status(steward)
    assert (code, jobs["views"]["health"], jobs["views"]["cause"]) == (0, "ok", None)
    [item] = found["waiting"]
    assert (item["count"], item["command"]) == (2, "bq-steward views plan --source acme.crm")
    success = jobs["views"]["last_success"]

    (steward.folder / "pii.csv").unlink()
    steward.schedule("view-sync")
    code, jobs, _ = status(steward)
    assert (code, jobs["views"]["health"], jobs["views"]["last_success"]) == (1, "failing", success)
    assert "pii.csv" in jobs["views"]["cause"]
    [check] = (c for c in steward.run("doctor", "--json").json["checks"] if c["name"] == "Runs")
    assert check["status"] == "failed"
    assert jobs["views"]["cause"] in check["detail"]

    crm.rules("users,email")
    assert crm.apply("--adopt").exit_code == 0
    code, jobs, found = status(steward)
    assert (jobs["views"]["health"], found["waiting"]) == ("failing", [])  # other rights than ours
    steward.schedule("view-sync")
    assert status(steward)[0] == 0

    steward.sandbox.advance(timedelta(days=2))
    shown = steward.run("status")
    assert shown.exit_code == 1
    assert "late" in shown.stdout
    # As Terraform notes a weekly schedule.
    steward.sandbox.table(
        "acme-ops.bq_steward_views.schedule", {"x": "STRING"}, description="0 5 * * 1"
    )
    assert status(steward)[1]["views"]["health"] == "ok"
    steward.sandbox.advance(timedelta(days=8))
    assert status(steward)[1]["views"]["health"] == "late"


def test_a_refused_reader_is_told_what_could_not_be_seen(crm, steward):
    assert crm.apply().exit_code == 0
    steward.sandbox.grant(READER, "acme-ops.bq_steward_views", "bigquery.tables.getData", deny=True)
    code, jobs, found = status(steward, "--impersonate", READER)
    assert (code, found["waiting"], jobs["views"]["last_run"]) == (1, [], None)
    [gap] = found["unseen"]
    assert gap["cause"] == "This account may not read acme-ops.bq_steward_views."
    assert "unknown" in steward.run("status", "--impersonate", READER).stdout


def test_a_plan_waits_a_lost_purge_fails_and_no_record_quotes_the_condition(steward):
    sandbox = steward.sandbox
    sandbox.fault(body='"bq-steward": "job-history"', status=400, reason="invalid", times=None)
    purge = Purge(steward)
    purge.configure()
    purge.seed()
    request = purge.run("plan", "--tables", FAMILY, "--where", "user_id = 'alice'", "--json")
    request = request.json["id"]
    code, jobs, found = status(steward)
    assert (code, jobs["purge"]["health"]) == (0, "ok")
    assert [item["command"] for item in found["waiting"]] == [f"bq-steward purge apply {request}"]

    sandbox.call("PUT", f"/v1/{steward.topic(FUNCTION)}", {})  # to which nothing listens
    assert purge.run("apply", request, "--remote", "--yes").exit_code == 0
    assert status(steward)[2]["waiting"] == []
    sandbox.advance(timedelta(hours=7))
    code, jobs, found = status(steward)
    assert (code, jobs["purge"]["health"]) == (1, "failing")
    assert [item["kind"] for item in found["waiting"]] == ["unfinished"]

    sandbox.fault(
        body='"bq-steward": "purge_requests-state"',
        status=400,
        reason="invalid",
        message="bad: alice",
    )
    steward.push(FUNCTION)
    assert purge.run("apply", request, "--yes").exit_code == 0
    code, jobs, found = status(steward)
    assert (code, found["waiting"]) == (1, [])
    assert jobs["purge"]["cause"].startswith(f"{FUNCTION} failed")
    records = sandbox.rows("SELECT * FROM `acme-ops.bq_steward_purge.runs_current`")
    assert "failed" in {row["outcome"] for row in records}
    assert "alice" not in f"{records} {found}"
    steward.push(FUNCTION)
    assert status(steward)[0] == 0

    views = {"source": "acme.a", "full": "acme.b", "restricted": "acme.c", "rules": "pii.csv"}
    pricing = {"principals": ["marts@example.com"], "job_projects": ["acme"]}
    steward.configure(purge=CONFIG, views=[views], pricing=pricing, unused={"projects": ["acme"]})
    sandbox.clear_requests()
    assert "off" not in {job["health"] for job in status(steward)[1].values()}
    sent = [
        each["path"].partition("?")[0] for each in sandbox.requests() if each["method"] != "GET"
    ]
    assert sum(path.endswith(("/queries", "/jobs")) for path in sent) == 1


def test_the_scan_and_the_routes_are_recorded_by_function_and_by_command(steward):
    furnish(steward)
    steward.deploy("lineage-scan", "usage-report")
    with steward.impatient():
        steward.sandbox.fault(body="JOBS", status=400, reason="invalid", times=None)
        assert steward.run("pricing", "refresh").exit_code == 1
        steward.schedule("lineage-scan")
    code, jobs, _ = status(steward)
    assert (code, jobs["unused"]["health"], jobs["pricing"]["health"]) == (1, "failing", "failing")
    assert jobs["unused"]["cause"].startswith("usage-report failed")
    assert jobs["unused"]["last_success"] is None  # although lineage-scan did its part
    steward.run("report", "--html", "page.html")
    assert "usage-report failed" in (steward.folder / "page.html").read_text()

    steward.sandbox.clear_faults()
    steward.schedule("lineage-scan")
    steward.push("pricing-router")
    steward.push("pricing-router", b"not a message")
    code, jobs, found = status(steward)
    assert (code, jobs["unused"]["health"], jobs["pricing"]["health"]) == (0, "ok", "ok")
    [before] = found["waiting"]
    assert steward.run("unused", "keep", "acme.marts.daily", "--reason", "Audit").exit_code == 0
    _, later, found = status(steward)
    assert [item["count"] for item in found["waiting"]] == [before["count"] - 1]
    assert later["unused"]["last_run"] > jobs["unused"]["last_run"]

    steward.sandbox.advance(timedelta(days=3))
    code, jobs, _ = status(steward)
    assert (code, jobs["unused"]["health"], jobs["pricing"]["health"]) == (1, "ok", "late")
