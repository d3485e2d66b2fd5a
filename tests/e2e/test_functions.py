"""What all five functions do with messages and services that misbehave."""

import json

import pytest

from bq_steward.demo.deployment import FUNCTIONS
from tests.harness.small_warehouse import furnish

SECRET = "jane@example.com"
BAD_MESSAGES = [
    b"",
    b"\xff\x00",
    b"[" * 60_000,
    json.dumps(SECRET).encode(),
    json.dumps({"kind": SECRET, "version": 1}).encode(),
    json.dumps({"pad": SECRET * 10_000}).encode(),
]
OWN_KINDS = {
    "lineage-scan": "continue-search",
    "usage-report": "report",
    "shard-purge-worker": "purge-shard",
    "view-sync": "sync-views",
}


def logs(capsys):
    return [json.loads(line) for line in capsys.readouterr().err.splitlines() if line[:1] == "{"]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_bad_message_is_acknowledged_recorded_and_not_repeated_back(steward, function, capsys):
    for message in BAD_MESSAGES:
        reply = steward.push(function, message)
        assert (reply.status_code, reply.json["outcome"]) == (200, "failed")
    entries = logs(capsys)
    assert [entry["severity"] for entry in entries] == ["ERROR"] * len(BAD_MESSAGES)
    assert {entry["function"] for entry in entries} == {function}
    [dataset] = steward.sandbox.admin.list_datasets("acme-ops")
    faults = steward.sandbox.rows(f"SELECT * FROM `acme-ops.{dataset.dataset_id}.faults_current`")
    assert len(faults) == len(BAD_MESSAGES)
    assert f"{function} failed" in steward.sandbox.slack_text()
    assert SECRET not in str([entries, faults, steward.sandbox.slack()])


@pytest.mark.parametrize(("function", "kind"), OWN_KINDS.items())
def test_unknown_version_and_unknown_fields_are_refused(steward, function, kind):
    assert "version 1 only" in steward.push(function, {"kind": kind, "version": 2}).json["error"]
    error = steward.push(function, {"kind": kind, "version": 1, SECRET: 1}).json["error"]
    assert "bad fields" in error
    assert SECRET not in error


@pytest.mark.parametrize(
    "body", [b"{}", b"not json", b'{"message": {"messageId": "1", "data": "?"}}']
)
def test_request_that_is_no_push_is_not_retried(steward, body):
    reply = steward.function("view-sync").test_client().post("/", data=body)
    assert (reply.status_code, reply.json["outcome"]) == (200, "failed")
    assert steward.sandbox.requests() == []


@pytest.mark.parametrize(
    ("method", "path"), [("POST", "/route"), ("POST", "/health"), ("PUT", "/"), ("GET", "/")]
)
def test_only_a_post_to_the_push_path_runs_a_step(steward, method, path):
    tick = {"message": {"messageId": "1", "data": "e30="}}
    reply = steward.function("pricing-router").test_client().open(path, method=method, json=tick)
    assert reply.status_code == 404
    assert steward.sandbox.requests() == []


@pytest.mark.parametrize("function", FUNCTIONS)
def test_job_that_is_off_says_so(steward, function):
    assert "This job is off" in steward.push(function).json["error"]


def test_bad_configuration_keeps_the_message(steward):
    steward.configure(unussed={})
    reply = steward.push("lineage-scan")
    assert reply.status_code == 500
    assert 'Did you mean "unused"?' in reply.json["error"]


def test_failure_to_refresh_the_credentials_keeps_the_message(steward, monkeypatch):
    furnish(steward)
    monkeypatch.setenv("BQ_STEWARD_IMPERSONATE", "expired@example.com")
    steward.sandbox.fault(status=401, times=None)  # the token cannot be refreshed
    reply = steward.push("shard-purge-worker")
    assert (reply.status_code, reply.json["outcome"]) == (503, "retry")


def test_account_that_may_run_no_job_tells_slack_once(steward):
    furnish(steward)
    steward.sandbox.fault(method="POST", path="/(jobs|queries)$", reason="accessDenied", times=None)
    for _ in range(3):
        assert steward.push("shard-purge-worker").json["outcome"] == "failed"
    assert len(steward.sandbox.slack()) == 1
    assert "shard-purge-worker failed" in steward.sandbox.slack_text()


def test_missing_topic_keeps_the_message(steward):
    furnish(steward)
    reply = steward.push("lineage-scan")
    assert reply.status_code == 503
    assert "bq-steward-usage-report does not exist" in reply.json["error"]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("status", [429, 503, 0])
def test_outage_is_retried_and_the_redelivery_succeeds(steward, function, status):
    furnish(steward)
    for name in FUNCTIONS:
        steward.sandbox.call("PUT", f"/v1/{steward.topic(name)}", {})
    steward.sandbox.fault(status=status, times=None)
    with steward.impatient():
        first = steward.push(function, message_id="7")
        assert (first.status_code, first.json["outcome"]) == (503, "retry")
        steward.sandbox.clear_faults()
        assert steward.push(function, message_id="7").json["outcome"] == "done"
