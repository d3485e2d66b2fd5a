import json
import re
import signal
import subprocess
import sys
import time

import pytest

from bq_sandbox.world import Call
from bq_steward._selftest import running
from bq_steward._selftest.checks import Check
from bq_steward.runtime.creation import create_dataset

SELFTEST = ("selftest", "--project", "acme", "--yes", "--json")
TESTER = "tester@acme.example"
JOBS = {"view_sync", "purge_and_restore", "retire_and_restore", "pricing_report"}


def datasets(sandbox):
    return [each.dataset_id for each in sandbox.admin.list_datasets("acme", include_all=True)]


def failures(outcome):
    assert outcome.exit_code == (0 if outcome.json["ok"] else 1)
    return {each["name"]: each["detail"] for each in outcome.json["checks"] if not each["ok"]}


@pytest.fixture
def only(steward, monkeypatch):
    """Runs the self-test with a few of its checks. It must leave no dataset."""

    def run(*names, options=(), left=0):
        monkeypatch.setattr(running, "CHECKS", [c for c in running.CHECKS if c.name in names])
        with steward.impatient():
            outcome = steward.run(*SELFTEST, *options)
        assert len(datasets(steward.sandbox)) == left
        return failures(outcome)

    return run


def test_it_passes_with_the_documented_roles_and_touches_nothing_else(steward, monkeypatch):
    sandbox = steward.sandbox
    sandbox.table("acme.bq_steward_purge.plans", {"id": "INT64"}, [{"id": 1}])
    sandbox.dataset("acme.bq_steward_selftest_000000000000_tables", location="europe-west3")
    before = datasets(sandbox)
    metadata = [
        f"bigquery.{kind}.{verb}"
        for kind in ("datasets", "tables", "routines")
        for verb in ("get", "list")
    ]
    sandbox.grant(TESTER, "acme", "bigquery.datasets.create", *metadata)
    (steward.folder / "steward.yaml").write_text("this is: [not read")
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-unused")
    sandbox.clear_requests()
    outcome = steward.run(*SELFTEST, "--location", "europe-west3", "--impersonate", TESTER)
    requests = sandbox.requests()

    assert failures(outcome) == {}
    checks = outcome.json["checks"]
    assert {tuple(each) for each in checks} == {("name", "ok", "detail")}
    assert JOBS | {"streaming_buffer", "job_history", "cleanup"} < {each["name"] for each in checks}
    assert datasets(sandbox) == before
    named = {name for r in requests for name in re.findall("/datasets/([^/]+)", r["path"])}
    named |= {on.split(".")[1] for r in requests for _, on in r["permissions"] if "." in on}
    assert named.isdisjoint(before)
    assert not [r for r in requests if "/slack/" in r["path"] or "topics" in r["path"]]
    assert [file.name for file in steward.folder.iterdir()] == ["steward.yaml"]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("purge_and_restore", {"body": "DELETE FROM", "when": "job"}),
        ("purge_and_restore", {"body": "INSERT INTO", "when": "job"}),
        ("retire_and_restore", {"body": "RESTORE", "when": "job"}),
        ("view_sync", {"method": "PATCH", "path": "_crm$"}),
        ("pricing_report", {"body": "JOBS_BY_PROJECT"}),
        ("wildcard_over_view", {"body": "_TABLE_SUFFIX"}),
        ("datasets", {"method": "POST", "path": "/datasets$", "when": "after"}),
    ],
)
def test_a_fault_fails_its_check_with_its_cause_and_leaves_nothing(sandbox, only, name, fault):
    sandbox.fault(**fault, status=400, reason="invalid", message="Out of order", times=None)
    failed = only(name, "table_etag")
    assert list(failed) == [name]
    assert "Out of order" in failed[name]


def test_a_false_assumption_is_a_failed_check(only, monkeypatch):
    monkeypatch.setattr(Call, "check_etag", lambda *_: None)
    expected = "The second change was not refused. Expected: A stale ETag of a table is refused."
    assert only("table_etag", "atomic_load") == {"table_etag": expected}


def test_a_bug_is_a_failed_check(only, monkeypatch):
    monkeypatch.setattr(running, "CHECKS", [Check("buggy", "It works.", lambda _: {}["k"], "t")])
    assert re.match(r"A bug at test_selftest.py:\d+: KeyError", only("buggy")["buggy"])


@pytest.mark.parametrize(
    ("permission", "name", "role"),
    [
        ("bigquery.jobs.create", "account", "bigquery.jobUser"),
        ("bigquery.datasets.create", "datasets", "bigquery.user"),
        ("bigquery.jobs.listAll", "pricing_report", "bigquery.resourceViewer"),
        ("bigquery.jobs.listAll", "retire_and_restore", "bigquery.resourceViewer"),
        ("bigquery.tables.createSnapshot", "purge_and_restore", "bigquery.dataOwner"),
        ("datalineage.*", "lineage", "datalineage.viewer"),
    ],
)
def test_a_missing_permission_names_its_role(sandbox, only, permission, name, role):
    sandbox.grant(TESTER, "acme", "bigquery.datasets.create", "bigquery.tables.get")
    sandbox.grant(TESTER, "acme", permission, deny=True)
    failed = only(name, options=("--impersonate", TESTER))
    assert list(failed) == [name]
    assert f"roles/{role}" in failed[name]
    assert "doctor" not in failed[name]


def test_the_ceiling_names_no_setting_since_there_is_no_file(sandbox, only):
    sandbox.fault(body="JOBS_BY_PROJECT", when="job", reason="bytesBilledLimitExceeded", times=None)
    assert "Try a project with fewer jobs" in only("pricing_report")["pricing_report"]


def test_the_report_leaves_out_the_account(sandbox, only):
    sandbox.fault(path="/tables$", status=400, message="No: admin@sandbox.example")
    assert only("table_etag")["table_etag"].startswith("No: ACCOUNT.")


def test_a_project_without_the_lineage_api_passes(sandbox, only):
    off = "Data Lineage API has not been used in project 1 before or it is disabled."
    sandbox.fault(path=":search", status=403, message=off, times=None)
    assert only("lineage", "retire_and_restore") == {}


def test_passing_faults_are_outlasted(steward, monkeypatch):
    sandbox = steward.sandbox
    monkeypatch.setattr(running, "CHECKS", [c for c in running.CHECKS if "buffer" in c.name])
    sandbox.fault(method="POST", path="/datasets$", when="after", status=0)
    sandbox.fault(path="/insertAll$", status=404)
    sandbox.fault(method="DELETE", status=400, reason="resourceInUse")
    assert (failures(steward.run(*SELFTEST)), datasets(sandbox)) == ({}, [])


def test_a_dataset_that_cannot_be_removed_is_named_and_its_tables_expire(sandbox, only):
    sandbox.fault(method="DELETE", path="_tables$", times=None)
    failed = only("table_etag", left=1)
    [name] = datasets(sandbox)
    assert failed["cleanup"].endswith(f"bq rm -r -f -d acme:{name}")
    assert [bool(each.expires) for each in sandbox.admin.list_tables(f"acme.{name}")] == [True]


def test_a_check_that_outlasts_the_run_fails_and_makes_no_dataset_anew(steward, monkeypatch):
    ended = []

    def late(scratch):
        while datasets(steward.sandbox):
            time.sleep(0.1)
        try:
            create_dataset(scratch.cloud, scratch.dataset, "purge")
        finally:
            ended.append(True)

    monkeypatch.setattr(running, "CHECKS", [Check("late", "It ends.", late, "late")])
    monkeypatch.setattr(running, "SECONDS", 5)
    assert failures(steward.run(*SELFTEST)) == {"late": "It had not finished after 5 seconds."}
    while not ended:
        time.sleep(0.05)
    assert datasets(steward.sandbox) == []


@pytest.mark.parametrize(
    ("number", "stalled"),
    [
        (signal.SIGINT, {"method": "POST", "path": "/datasets$", "delay_ms": 1500}),
        (signal.SIGTERM, {"body": "SNAPSHOT", "delay_ms": 600_000}),
    ],
)
def test_a_signal_ends_it_and_a_second_does_not_cut_the_removal_short(
    server, sandbox, number, stalled
):
    sandbox.fault(**stalled, status=None)
    sandbox.fault(method="DELETE", delay_ms=500, status=None)
    command = [sys.executable, "-m", "bq_steward", *SELFTEST]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        for fault in list(server.world.faults):
            while fault.times and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(number)
        document, said = process.communicate(timeout=120)
    assert process.returncode == 1
    assert json.loads(document) == {"error": "Interrupted. No scratch dataset is left."}
    assert "Traceback" not in said
    assert datasets(sandbox) == []


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("--project", "acme"), "add --yes"),
        (("--project", "a cme", "--yes"), '--project: "a cme" is no project id'),
        (("--project", "acme", "--location", "Mars", "--yes"), '--location: "Mars" is no BigQuery'),
    ],
)
def test_nothing_is_sent_without_consent_or_with_a_bad_flag(steward, arguments, error):
    outcome = steward.run("selftest", *arguments)
    assert (outcome.exit_code, steward.sandbox.requests()) == (2, [])
    assert error in outcome.stderr
