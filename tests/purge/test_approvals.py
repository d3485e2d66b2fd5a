"""`purge.approvers`: no row goes until two people have signed the very same plan."""

import time
from datetime import timedelta
from unittest import mock

import pytest

from bq_steward.purge._model.signatures import fingerprint
from bq_steward.purge._tables import state
from bq_steward.purge._tables.state import APPROVALS, PLANS, load_request, record_decision
from bq_steward.purge._worker import EraseShard, Restore, Resume, Verify
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from tests.purge.warehouse import ALICE, DATASET, FAMILY, FUNCTION, NEW, OLD, SCHEMA, rows

ANN, BEN, CAT = (f"{name}@example.com" for name in ("ann", "ben", "cat"))
REQUESTS = "acme-ops.bq_steward_purge_requests"
WHOLE = ["None", "alice", "alice", "bob"]


class Team:
    """Ann and Ben are approvers, and Cat is none. All three may write any row."""

    def __init__(self, purge):
        self.purge, self.steward, self.sandbox = purge, purge.steward, purge.sandbox
        for person in (ANN, BEN, CAT):
            self.sandbox.grant(person, "*", "bigquery.*")
        purge.configure(approvers=[" Ann@Example.com", f"user:{BEN}"], concurrency=1)

    def run(self, person, *arguments):
        state._kept.cache_clear()  # each command is a process of its own
        return self.purge.run(*arguments, "--impersonate", person, "--json")

    def plan(self, person):
        return self.run(person, "plan", "--tables", FAMILY, "--where", ALICE).json["id"]

    def refusal(self, person, verb, request, *options):
        outcome = self.run(person, verb, request, "--yes", *options)
        assert outcome.exit_code == 2, outcome.stdout
        return " ".join(outcome.stderr.split())

    def rewrite_plans(self, old, new):
        change = f"SET body = REPLACE(body, '{old}', '{new}') WHERE TRUE"
        self.sandbox.rows(f"UPDATE `{REQUESTS}.plans` {change}")

    def worker_erases_nothing(self, request):
        """Even if a row says that it was applied."""
        state._kept.cache_clear()
        record_decision(self.purge.cloud, load_request(self.purge.cloud, request), "applied")
        shard = EraseShard(request=request, table=TableName.parse(OLD), run="0" * 16, shards=1)
        messages = (Resume(request=request), shard, Verify(request=request))
        replies = [self.steward.push(FUNCTION, message).json for message in messages]
        assert self.purge.users(OLD) == WHOLE
        assert not any(reply.get("published") for reply in replies)
        return replies[0].get("error", "")

    def waiting(self):
        found = self.steward.run("status", "--json").json["waiting"]
        return [(each["kind"], each["command"].split()[2]) for each in found]


@pytest.fixture
def team(seeded):
    return Team(seeded)


def test_a_plan_runs_once_another_approver_has_approved_it(team, sandbox):
    request = team.plan(ANN)
    assert f"Ask {BEN} to run" in team.refusal(ANN, "apply", request)
    assert "cannot approve it" in team.refusal(ANN, "approve", request)
    assert "not in `purge.approvers`" in team.refusal(CAT, "approve", request)
    assert "another fingerprint" in team.refusal(BEN, "approve", request, "--fingerprint", "x")
    assert BEN in team.run(CAT, "status", request).json["reason"]
    assert team.waiting() == [("approval", "approve")]

    shown = team.purge.run("approve", request, "--impersonate", BEN)
    assert f"Where: {ALICE}" in shown.stdout
    assert f"Planned by {ANN}" in shown.stdout
    again = team.run(BEN, "approve", request).json
    assert (again["approved_by"], again["planned_by"], again["rows"]) == (BEN, ANN, 3)
    assert team.waiting() == [("plan", "apply")]
    assert "second person" in team.refusal(ANN, "apply", team.plan(ANN))

    receipt = team.run(ANN, "apply", request, "--yes").json
    assert (receipt["state"], receipt["approved_by"]) == ("done", [BEN])
    assert team.purge.users(OLD) == ["None", "bob"]
    team.purge.configure()  # so no job is asked, as when BigQuery has forgotten it
    assert team.run(CAT, "status", request).json["approved_by"] == [BEN]


def test_no_row_stands_for_a_person(team, sandbox):
    request, approved = team.plan(ANN), team.plan(ANN)
    team.run(BEN, "approve", approved)
    [real] = APPROVALS.read(team.purge.cloud)
    exact = fingerprint(load_request(team.purge.cloud, request).plan)
    forged = real.model_copy(update={"request": request, "fingerprint": exact})
    APPROVALS.load(team.purge.cloud, [forged])
    for number, person in enumerate((ANN, CAT)):  # what `approve` would run, if it let them
        job_id = f"bq_steward_purge_{request}_approved{number}_0"
        client = sandbox.client("acme-ops", person)
        client.query(f"SELECT '{exact}'", job_id=job_id, job_retry=None).result()
    assert "second person" in team.refusal(ANN, "apply", request)
    assert "second person" in team.worker_erases_nothing(request)
    assert team.run(ANN, "status", request).json["approved_by"] == []

    assert team.run(BEN, "approve", request).json["job"].endswith("_approved2_0")
    assert team.run(ANN, "apply", request, "--yes").json["approved_by"] == [BEN]


@pytest.mark.parametrize(("old", "new"), [("alice", "bob"), (ANN, CAT)])
def test_a_rewritten_plan_has_lost_its_approval(team, old, new):
    request = team.plan(ANN)
    team.run(BEN, "approve", request)
    team.rewrite_plans(old, new)
    for person, verb in ((ANN, "approve"), (BEN, "approve"), (ANN, "apply")):
        assert "was changed" in team.refusal(person, verb, request)
    assert "was changed" in team.worker_erases_nothing(request)
    assert team.run(ANN, "status", request).json["planned_by"] == ANN
    assert f"Changed after it was signed: {request}" in team.steward.run("doctor", "--json").stdout


def test_an_unsigned_plan_needs_two_people_whatever_name_it_bears(team):
    team.purge.configure()
    request = team.plan(ANN)
    team.rewrite_plans(ANN, CAT)
    team.purge.configure(approvers=[ANN, BEN])
    assert team.run(ANN, "approve", request).exit_code == 0
    assert f"Ask {BEN} to run" in team.refusal(ANN, "apply", request)
    assert "no record of who made" in team.worker_erases_nothing(request)
    receipt = team.run(CAT, "apply", request, "--yes").json
    assert (receipt["state"], receipt["approved_by"]) == ("done", [ANN])


@pytest.mark.parametrize("end", ["cancelled", "approver removed", "too old"])
def test_an_approval_ends_whatever_the_decisions_say(team, sandbox, end):
    request = team.plan(ANN)
    team.run(BEN, "approve", request)
    if end == "cancelled":
        team.run(BEN, "cancel", request)
        sandbox.rows(f"DELETE FROM `{REQUESTS}.decisions` WHERE TRUE")
    elif end == "too old":
        sandbox.advance(timedelta(days=96))
    else:
        team.purge.configure(approvers=[ANN, CAT])
    team.refusal(ANN, "apply", request)
    team.worker_erases_nothing(request)


def test_the_worker_erases_and_restores_for_those_who_may_not(team, steward, sandbox):
    request = team.plan(CAT)
    team.run(BEN, "approve", request)
    sandbox.grant(CAT, DATASET, "bigquery.tables.updateData", deny=True)
    steward.deploy(FUNCTION)
    assert team.run(CAT, "apply", request, "--remote", "--yes").exit_code == 0
    sandbox.settle()
    assert "Nobody asked" in steward.push(FUNCTION, Restore(request=request)).json["error"]
    assert team.purge.users(OLD) == ["None", "bob"]

    def restore(*options):
        handed = team.run(CAT, "restore", request, "--remote", "--yes", *options)
        assert (handed.exit_code, handed.json["state"]) == (0, "running")
        sandbox.settle()
        return team.run(CAT, "status", request).json

    sandbox.admin.delete_table(NEW)
    receipt = restore()
    assert (receipt["state"], receipt["restore_notes"][0]["table"]) == ("failed", NEW)
    assert team.purge.users(OLD) == WHOLE
    sandbox.table(NEW, SCHEMA, rows("carol"))
    receipt = restore()
    assert (receipt["state"], receipt["reason"]) == ("restored", f"{CAT} put the rows back.")
    assert (team.purge.users(OLD), team.purge.users(NEW)) == (WHOLE, ["alice", "carol"])
    assert team.run(CAT, "list").json["requests"][0]["state"] == "restored"
    assert team.waiting() == []


def test_the_workers_check_runs_no_job_and_is_not_repeated_for_each_shard(team, steward, sandbox):
    request = team.plan(ANN)
    team.run(BEN, "approve", request)
    record_decision(team.purge.cloud, load_request(team.purge.cloud, request), "applied")

    def looks_for(table):
        before = len(sandbox.requests())
        shard = EraseShard(request=request, table=TableName.parse(table), run="0" * 16, shards=9)
        assert steward.push(FUNCTION, shard).json["outcome"] == "done"
        return [c["method"] for c in sandbox.requests()[before:] if "_approved0" in c["path"]]

    assert (looks_for(OLD), looks_for(NEW)) == (["GET"], [])
    with mock.patch.object(state, "time", mock.Mock(monotonic=lambda: time.monotonic() + 301)):
        assert looks_for(NEW) == ["GET"]


def test_a_fingerprint_survives_storage_and_any_order_of_a_set(team):
    plan = load_request(team.purge.cloud, team.plan(ANN)).plan
    skipped = frozenset(TableName.parse(f"{DATASET}.t{number}") for number in range(50))
    selection = plan.selection.model_copy(update={"skipped": skipped})
    made = plan.model_copy(update={"id": "20260101_00000000", "selection": selection})
    PLANS.load(team.purge.cloud, [made])
    stored = load_request(team.purge.cloud, made.id).plan
    assert fingerprint(stored) == fingerprint(made) != fingerprint(plan)


@pytest.mark.parametrize(
    "entry", ["group:dpo@example.com", "dpo", "*@example.com", f"{ANN}, {BEN}"]
)
def test_an_approver_is_one_account(purge, entry):
    with pytest.raises(InputError, match="is no account"):
        purge.configure(approvers=[entry])
