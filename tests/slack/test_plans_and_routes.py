"""Clicks on a purge and on a route, beside the commands, and what `status` and `doctor` say."""

from datetime import timedelta

import pytest
import yaml

from bq_steward.purge._tables import state
from tests.harness.steward import ROOT
from tests.pricing.jobs import section, seed, three_marts
from tests.purge.warehouse import ALICE, CONFIG, FAMILY, FUNCTION, OLD, Purge
from tests.slack.people import COUNSEL, DESK, DPO, RITA, member

MART = "acme.marts.computes"


@pytest.fixture
def purge(steward, people):
    site = Purge(steward)
    site.seed()
    steward.configure(purge=CONFIG | {"approvers": [DPO, COUNSEL]})
    for person in (DESK, DPO):
        steward.sandbox.grant(person, "*", "*")
    return site


@pytest.fixture
def desk(run):
    def command(*arguments, **expected):
        state._kept.cache_clear()
        return run(*arguments, "--impersonate", DESK, **expected)

    return command


@pytest.fixture
def request_id(purge, desk):
    found = desk("purge", "plan", "--tables", FAMILY, "--where", ALICE)["id"]
    assert [desk("purge", "announce", found)["posted"] for _ in range(2)] == [True, False]
    return found


def waits_for(run):
    return [each["kind"] for each in run("status")["waiting"]]


def test_an_approval_counts_while_its_giver_is_an_approver(
    steward, purge, people, desk, request_id
):
    people.click(DPO, "Approve")
    steward.configure(purge=CONFIG | {"approvers": [COUNSEL]})
    desk("purge", "apply", request_id, "--yes", status=2)
    steward.configure(purge=CONFIG | {"approvers": [DPO]})
    assert desk("purge", "apply", request_id, "--yes")["approved_by"] == [DPO]
    assert purge.users(OLD) == ["None", "bob"]
    assert sum("rows are to be erased" in m["text"] for m in steward.sandbox.slack()) == 1


def test_status_follows_an_approval_and_its_undoing(steward, people, desk, run, request_id):
    people.click(DPO, "Approve")
    steward.push(FUNCTION)
    assert waits_for(run) == ["plan"]
    desk("decisions", "undo", desk("decisions", "list")["decisions"][0]["id"])
    assert waits_for(run) == ["approval"]
    desk("purge", "apply", request_id, "--yes", status=2)


def test_a_rejection_beats_the_commands_approval_before_any_ruling(people, desk, run, request_id):
    people.click(COUNSEL, "Reject")
    refused = run("purge", "approve", request_id, "--impersonate", DPO, status=2)
    assert f"{COUNSEL} rejected" in refused["error"]
    assert f"{COUNSEL} stopped" in desk("purge", "apply", request_id, "--yes", status=2)["error"]


def test_a_rejection_stops_a_purge_that_was_handed_over(
    steward, purge, people, desk, run, request_id
):
    run("purge", "approve", request_id, "--impersonate", DPO)
    desk("purge", "apply", request_id, "--remote", "--yes")
    people.click(COUNSEL, "Reject")
    state._kept.cache_clear()
    for message in ({"kind": "purge-resume", "request": request_id}, {"kind": "plan-clicked"}):
        assert steward.push(FUNCTION, {"version": 1, **message}).json["published"] == 0
    assert desk("purge", "status", request_id)["reason"] == f"{COUNSEL} cancelled it."
    rejection = desk("decisions", "list")["decisions"][0]["id"]
    run("decisions", "undo", rejection, "--impersonate", DPO, status=2)
    assert purge.users(OLD) == ["None", "alice", "alice", "bob"]


def test_a_cancelled_plan_refuses_the_click(steward, people, desk, request_id):
    desk("purge", "cancel", request_id)
    people.click(DPO, "Approve")
    steward.push(FUNCTION)
    assert "had been stopped already" in people.told(DPO)


def test_a_refresh_heeds_a_click_and_the_configuration_wins(steward, people, run):
    def route(command):
        return next(m for m in run("pricing", command)["marts"] if m["table"] == MART)

    seed(steward, *three_marts())
    assert route("refresh")["route"] == "on_demand"
    people.click(RITA, "Keep the old route", MART)
    assert route("report")["route"] == route("refresh")["route"] == "enterprise"
    refused = run("pricing", "pin", "acme.marts.private", "standard", status=2)
    assert refused["error"].startswith("Standard is out")
    assert "not among pricing.targets" in run("pricing", "pin", MART, "free", status=2)["error"]
    steward.configure(pricing=section(pins={MART: "standard"}))
    assert route("refresh")["reason"] == "Pinned in the configuration."
    steward.configure(pricing=section())
    run("decisions", "undo", run("decisions", "list")["decisions"][0]["id"])
    assert route("refresh")["route"] == "on_demand"
    assert "Nobody has pinned" in run("pricing", "unpin", MART, status=2)["error"]


def test_doctor_names_a_missing_member_and_a_click_that_waits(steward, people, request_id):
    def failures():
        checks = steward.run("doctor", "--json").json["checks"]
        return [c["detail"] for c in checks if c["job"] == "decisions" and c["status"] != "ok"]

    assert failures() == ["Its table does not exist, so no click can be stored."]
    people.click(DPO, "Approve")
    assert failures() == []
    steward.sandbox.slack_user(member(COUNSEL), COUNSEL, is_restricted=True)
    steward.sandbox.advance(timedelta(hours=2))
    assert failures() == [
        f"No full member of the workspace has the address {COUNSEL}.",
        "For over an hour, purge has not ruled on 1 click.",
    ]


def test_without_its_secret_the_function_takes_nothing(people, request_id, monkeypatch, run):
    monkeypatch.setenv("SLACK_SIGNING_SECRET", " ")
    people.click(DPO, "Approve", status=500)
    assert run("decisions", "list")["decisions"] == []


def test_the_manifest_has_the_scopes_of_the_slack_methods_that_the_code_calls():
    scopes = {
        "chat_postMessage": {"chat:write"},
        "files_upload_v2": {"files:write"},
        "conversations_info": {"channels:read"},
        "users_info": {"users:read", "users:read.email"},
    }
    source = "".join(path.read_text() for path in (ROOT / "shared/bq_steward").rglob("*.py"))
    manifest = yaml.safe_load((ROOT / "functions/slack-actions/manifest.yaml").read_text())
    needed = {scope for method in scopes if method in source for scope in scopes[method]}
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == needed
    assert manifest["settings"]["interactivity"]["is_enabled"]
