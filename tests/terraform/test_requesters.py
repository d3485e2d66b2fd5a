"""`purge_requesters` get all that their commands need, and no way to change a row or a backup."""

import shutil

import pytest
import yaml

from bq_steward.purge._tables import state
from tests.purge.warehouse import BACKUPS, CONFIG, DATASET, FAMILY, FUNCTION, OLD, Purge
from tests.terraform.deployment import Deployment
from tests.terraform.plans import Plan, Right
from tests.terraform.test_against_code import lacking, pytestmark  # noqa: F401

DESK, DPO = "privacy-desk@example.com", "dpo@example.com"
ERASURE = {"identifiers": {"user_id": {"columns": ["user_id"]}}}
_LEFT_BY_A_PLAN = shutil.ignore_patterns(".terraform*", "*.tfplan")


@pytest.fixture(scope="module")
def planned(workspace):
    """The complete example, with an erasure section."""
    examples = workspace.module / "examples"
    folder = shutil.copytree(examples / "complete", examples / "requesters", ignore=_LEFT_BY_A_PLAN)
    config = yaml.safe_load((folder / "steward.yaml").read_text()) | {"erasure": ERASURE}
    config["purge"]["approvers"] = [DPO]
    (folder / "steward.yaml").write_text(yaml.safe_dump(config))
    yield Plan(workspace, folder)
    shutil.rmtree(folder)


def test_requesters_plan_approve_and_hand_over_with_the_plans_grants(planned, steward, sandbox):
    purge = Purge(steward)
    steward.configure(purge=CONFIG | {"approvers": [DPO]}, erasure=ERASURE)
    purge.seed()
    own = ("purge", "purge_requests", "erasure", "erasure_register")
    for dataset in (BACKUPS, *(f"acme-ops.bq_steward_{name}" for name in own)):
        sandbox.dataset(dataset)
    for person in (DESK, DPO):  # what they use is held against the plan below
        sandbox.grant(person, "*", "*")
    steward.deploy(FUNCTION)

    def run(*arguments, person=DESK):
        state._kept.cache_clear()
        outcome = steward.run(*arguments, "--impersonate", person, "--json")
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
        sandbox.settle()
        return outcome.json

    people = purge.ids("user_id", "alice")
    run("erasure", "add", people, "--reference", "R1")
    request = run("erasure", "plan")["id"]
    run("purge", "announce", request)
    run("purge", "approve", request, person=DPO)
    run("purge", "apply", request, "--remote", "--yes")
    assert run("purge", "status", request)["approved_by"] == [DPO]
    assert purge.users(OLD) == ["None", "bob"]
    run("erasure", "status", "R1", "--html", steward.folder / "certificate.html")
    assert DPO in (steward.folder / "certificate.html").read_text()
    run("purge", "restore", request, "--remote", "--yes")
    assert run("purge", "status", request)["state"] == "restored"
    plan = run("purge", "plan", "--tables", FAMILY, "--ids", people, "--column", "user_id")
    run("purge", "cancel", plan["id"])

    for person in (DESK, DPO):
        rights = planned.rights(person)
        with Deployment(planned, sandbox, steward.folder) as deployment:
            needs = {need for need in deployment.needs(person) if not _is_trial(need)}
        assert lacking(rights, needs) == set()
        verbs = ("updateData", "update", "delete", "deleteSnapshot", "createSnapshot")
        recounts = "acme-ops.bq_steward_purge.recounts"
        backups = [*purge.snapshots(), f"{BACKUPS}.purge_{request}_{'0' * 16}_r0_user_ids"]
        barred = {
            Right(f"bigquery.tables.{v}", t) for v in verbs for t in (OLD, recounts, *backups)
        }
        barred |= {Right("bigquery.tables.getData", backup) for backup in backups}
        assert lacking(rights, barred) == barred


def _is_trial(need):
    """A plan tries the delete and the snapshot by dry run, and goes on if it may not."""
    return (need.writes and need.resource.startswith(DATASET)) or "purge_trial" in need.resource
