"""The complete example with `slack.actions`, running: six zips, each with the plan's grants."""

import base64
import json
import shutil
from contextlib import contextmanager

import yaml

from bq_sandbox.remote import Remote
from bq_sandbox.server import Sandbox
from bq_steward.purge._tables import state
from tests.harness.steward import Steward
from tests.slack.people import ANA, COUNSEL, DESK, DPO, SECRET, SETTINGS, People
from tests.terraform.deployment import Deployment
from tests.terraform.plans import Plan

FUNCTION = "slack-actions"


def plan_with_buttons(workspace, folder):
    left = shutil.ignore_patterns(".terraform*", "*.tfplan")
    shutil.copytree(workspace.module / "examples/complete", folder, ignore=left)
    config = yaml.safe_load((folder / "steward.yaml").read_text()) | {"slack": SETTINGS}
    config["unused"] |= {"owners": {"acme.web": ANA}, "lookback_days": 30}
    config["purge"] |= {"approvers": [DPO, COUNSEL, DESK], "max_percent": 100}
    (folder / "steward.yaml").write_text(yaml.safe_dump(config))
    main = (folder / "main.tf").read_text()
    secret = f'  slack_signing_secret = "{SECRET}"\n  region '
    (folder / "main.tf").write_text(main.replace("  region ", secret))
    return Plan(workspace, folder)


class Site:
    def __init__(self, deployment, laptop):
        self.deployment, self.laptop = deployment, laptop
        self.plan, self.sandbox = deployment.plan, deployment.sandbox
        self.account = self.plan.account(FUNCTION)
        self.url = deployment.urls[FUNCTION]
        self.people = People(self.sandbox, self.url)

    def run(self, *arguments, person=None, status=0):
        state._kept.cache_clear()
        options = ["--config", self.plan.folder / "steward.yaml", "--json"]
        outcome = self.laptop.run(*arguments, *options, *["--impersonate", person] * bool(person))
        assert outcome.exit_code == status, outcome.stdout + outcome.stderr
        self.sandbox.settle()
        return outcome.json

    def send(self, function, **message):
        data = base64.b64encode(json.dumps({"version": 1, **message}).encode()).decode()
        self.deployment.publish(self.plan.config.topic(function), data)

    def decisions(self, subject):
        listed = self.run("decisions", "list", "--all")["decisions"]
        return [each for each in reversed(listed) if each["subject"] == subject]

    def states(self, subject):
        return [(each["choice"], each["state"]) for each in self.decisions(subject)]


@contextmanager
def running(plan, folder):
    with Sandbox() as server:
        sandbox = Remote(server.url)
        for dataset in ("crm", "support", "analytics"):
            sandbox.dataset(f"acme.{dataset}")
        # The sandbox lets anybody run jobs. Here, as in Google Cloud, that takes a grant.
        account = plan.account(FUNCTION)
        if not any(each.permission == "bigquery.jobs.create" for each in plan.rights(account)):
            sandbox.grant(account, "*", "bigquery.jobs.*", deny=True)
        for person in (DESK, DPO):  # what they use is held against the plan
            sandbox.grant(person, "*", "*")
        with Deployment(plan, sandbox, folder) as deployment:
            deployment.apply()
            yield Site(deployment, Steward(sandbox, folder))
