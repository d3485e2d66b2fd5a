"""cloudbuild.yaml: its shape, and what its Terraform steps run."""

import json
import os
import re
from importlib.resources import files

import pytest
import yaml

from tests.harness.steward import ROOT
from tests.terraform.tools import run

BUILD = yaml.safe_load((ROOT / "cloudbuild.yaml").read_text())


@pytest.fixture
def build(tmp_path):
    """Run the steps that use Terraform's image, with a `terraform` that prints its arguments."""
    (tmp_path / BUILD["substitutions"]["_ROOT"]).mkdir()
    (tmp_path / "terraform").write_text('#!/bin/sh\necho terraform "$@"\n')
    (tmp_path / "terraform").chmod(0o755)

    def build(**substitutions):
        variables = BUILD["substitutions"] | substitutions | {"PATH": f"{tmp_path}:{os.defpath}"}
        said = ""
        for step in (each for each in BUILD["steps"] if "terraform" in each["name"]):
            done = run(["sh", "-c", step["script"]], cwd=tmp_path, env=variables)
            said += done.stdout + done.stderr
            if done.returncode:
                break
        return said

    return build


def test_its_keys_are_cloud_builds_and_the_checks_come_first():
    document = files("googleapiclient") / "discovery_cache/documents/cloudbuild.v1.json"
    schemas = json.loads(document.read_text(encoding="utf-8"))["schemas"]
    parts = [("Build", BUILD), ("BuildOptions", BUILD["options"])]
    for schema, part in parts + [("BuildStep", step) for step in BUILD["steps"]]:
        assert part.keys() <= schemas[schema]["properties"].keys()
    assert [step["id"] for step in BUILD["steps"]] == ["tools", "check", "plan", "apply"]


def test_each_image_is_one_release():
    assert [s["name"] for s in BUILD["steps"] if not re.search(r":\d+\.\d+\.\d+", s["name"])] == []


def test_it_applies_the_saved_plan_only_when_told_to(build):
    planned = build(_STATE_BUCKET="acme-state")
    assert "-backend-config=bucket=acme-state" in planned
    assert "-out=deploy.tfplan" in planned
    assert "terraform apply" not in planned
    applied = build(_STATE_BUCKET="acme-state", _APPLY="true").splitlines()[-1].split()
    assert (applied[1], applied[-1]) == ("apply", "deploy.tfplan")


def test_it_plans_nothing_without_a_state_bucket(build):
    said = build(_APPLY="true")
    assert "name the bucket that holds the state" in said
    assert "terraform " not in said
