"""A built wheel, outside the checkout, and the story that its demo tells."""

import json
import os
import signal
import socket
import subprocess
import sys
import zipfile

import pytest
import requests

from bq_sandbox.remote import Remote
from tests.harness.steward import ROOT, Steward

pytestmark = pytest.mark.xdist_group("new-user")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """What `demo --keep --json` printed, while it keeps running."""
    folder = tmp_path_factory.mktemp("demo")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "installed")
    story = folder / "story.txt"
    with (
        story.open("w") as narration,
        subprocess.Popen(
            [sys.executable, "-m", "bq_steward", "demo", "--keep", "--json"],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": str(folder / "installed")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=narration,
            text=True,
        ) as process,
    ):
        try:
            lines = []
            while (line := process.stdout.readline()) not in ("}\n", ""):
                lines.append(line)
            printed = json.loads("".join([*lines, line]))
            assert "error" not in printed, printed
            yield printed | {"story": story.read_text(encoding="utf-8")}
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    for url in printed["functions"].values():
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))), "left running"


def test_demo_finds_the_dead_branches_and_no_used_table(demo):
    waves = {t["table"]: t["wave"] for t in demo["unused"]["tables"] if t["verdict"] == "unused"}
    assert waves == {
        "acme.reporting.devices": 1,
        "acme.marts.beacon_summary": 1,
        "acme.marts.beacon_by_device": 2,
        "acme.marts.beacon_weekly": 2,
        "acme.marts.beacon_daily": 3,
        "acme.staging.beacon_hits": 4,
        "acme.raw.beacons": 5,
        "acme.marts.ab_results": 1,
        "acme.staging.ab_assignments": 2,
        "acme.marts.funnel_old": 1,
    }
    assert "acme.marts.funnel_old" in json.dumps(demo["slack"])


def test_demo_shows_the_analyst_no_pii(demo):
    source, full, restricted = (sight["row"] for sight in demo["views"])
    assert (source, full) == (None, None)
    assert list(restricted) == ["customer_id", "plan", "address", "contacts"]
    assert list(restricted["address"]) == ["city", "country"]


def test_demo_takes_an_owners_and_a_reviewers_click(demo):
    assert demo["cleared"] == ["signup_channel"]
    said = json.dumps(demo["slack"])
    assert "*Keep*: <@UOWNER>" in said
    assert "*Safe to show*: <@UOFFICER>" in said


def test_demo_joins_two_restricted_views_on_a_hashed_email(demo):
    joined = demo["joined"]
    assert (joined["tickets"], joined["subscribers"]) == (10, 5)
    assert len(bytes.fromhex(joined["email"])) == 32


def test_demo_finds_addresses_in_free_text(demo):
    found = {(each["column"], each["kind"], each["share"]) for each in demo["discover"]["columns"]}
    assert found == {("email", "email", 1), ("body", "email", 0.5)}


def test_demo_erases_three_people_and_again_after_a_backfill(demo):
    story = demo["erasure"]
    assert story["states"] == ["erased", "returned", "erased"]
    [found] = story["returned"]
    assert (story["added"], story["rows"][1], story["other_rows_changed"]) == (3, found["rows"], 0)
    assert demo["purge"]["rows_redacted"] == 3


def test_demo_erases_the_users(demo):
    assert demo["purge"]["state"] == "done"
    assert demo["purge"]["rows_deleted"] == demo["purge"]["rows"] > 0
    sql = "SELECT 1 FROM `acme.analytics.events_*` WHERE user_id IN ('u0007', 'u0023', 'u0142')"
    assert Remote(demo["environment"]["BQ_STEWARD_SANDBOX"]).rows(sql) == []


@pytest.mark.parametrize(
    ("mart", "route"),
    [("recommendations", "on_demand"), ("funnel", "standard"), ("customer_value", "enterprise")],
)
def test_demo_serves_routes(demo, mart, route):
    url = f"{demo['functions']['pricing-router']}/route?table=acme.marts.{mart}"
    assert requests.get(url).json()["route"] == route


def test_demo_advises_on_the_idle_baseline_and_the_steady_service(demo):
    advice = {(each["kind"], each["target"]): each for each in demo["pricing"]["advice"]}
    assert advice["capacity", "enterprise"]["settings"]["baseline_slots"] == 100
    assert advice["commitment", "enterprise"]["settings"]["slots"] == 100
    assert advice["storage", "acme.raw"]["action"] == "physical"


def test_demo_retires_all_but_the_kept_branch(demo):
    noticed = {each["table"] for each in demo["notices"]}
    assert noticed - set(demo["retired"]) == {
        "acme.marts.ab_results",
        "acme.staging.ab_assignments",
    }


def test_demo_ends_with_a_ledger_of_every_lever(demo):
    ledger = demo["pricing"]["ledger"]
    for lever in ("routing", "retirement", "storage", "capacity"):
        assert sum(month[lever] for month in ledger["months"]) > 0
    assert ledger["notes"] == []


def test_demo_leaves_every_job_healthy(demo, tmp_path, monkeypatch):
    steward = Steward(None, tmp_path)
    for name, value in demo["environment"].items():
        monkeypatch.setenv(name, value)
    assert {job["health"] for job in steward.run("status", "--json").json["jobs"]} == {"ok"}


def test_story_fits_one_screen(demo):
    assert 20 < len(demo["story"].splitlines()) <= 55
