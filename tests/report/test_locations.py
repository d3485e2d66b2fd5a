from dataclasses import replace

import pytest
import yaml

from bq_steward.report.savings import total_savings
from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.config.model import Config
from tests.report.contents import forest

pytestmark = pytest.mark.xdist_group("browser")

BOTH = ("--config", "us.yaml", "--config", "eu.yaml")


def init(steward, location, file):
    outcome = steward.run("init", "--project", "acme", "--location", location, "--config", file)
    assert outcome.exit_code == 0
    return load_config(steward.folder / file)


@pytest.fixture
def abroad(steward):
    """A dead TiB in each of two locations."""
    steward.sandbox.dataset("acme.eu", location="EU")
    for dataset in ("us", "eu"):
        table = f"acme.{dataset}.users"
        steward.sandbox.table(table, {"email": "STRING"}, age_days=400, numBytes=str(2**40))
    (steward.folder / "steward.yaml").unlink()


def test_two_locations_keep_apart_and_are_shown_together(abroad, steward, visit):
    us, eu = init(steward, "US", "us.yaml"), init(steward, "EU", "eu.yaml")
    assert (us.state_prefix, eu.state_prefix) == ("bq_steward", "bq_steward_eu")
    assert us.views[0].rules != eu.views[0].rules
    assert steward.run("unused", "scan", "--config", "us.yaml").exit_code == 0
    assert steward.run("views", "apply", "--yes", "--config", "us.yaml").exit_code == 0
    scan = steward.run("unused", "scan", "--config", "eu.yaml", "--json")
    assert "Not covered, being in other locations: acme.us (US)." in scan.json["summary"]["notes"]

    found = steward.run("status", "--json", *BOTH).json
    health = {(job["location"], job["job"]): job["health"] for job in found["jobs"]}
    assert (health["US", "views"], health["EU", "views"]) == ("ok", "never")
    assert [item["command"].split()[-1] for item in found["waiting"]] == ["us.yaml", "eu.yaml"]

    report = steward.run("report", "--html", "page.html", "--json", *BOTH).json
    assert (report["jobs"], report["waiting"]) == (found["jobs"], found["waiting"])
    assert report["savings"]["retiring"] == pytest.approx(2 * 10.24, abs=0.01)
    page = visit(steward.folder / "page.html")
    assert "Not covered" not in page.content()
    assert page.locator("#status-2 .badge").all_text_contents() == ["ok", "never", "off", "off"]
    assert "--config eu.yaml" in page.inner_text("#next")
    page.fill("#filter", "zzz")
    assert page.locator("#candidates summary").count() == 0
    assert page.locator("#candidates-2 summary").all_text_contents() == ["acme.eu.users"]


def test_state_of_another_location_is_avoided_by_init_and_fails_status(abroad, steward):
    init(steward, "US", "us.yaml")
    assert steward.run("unused", "scan", "--config", "us.yaml").exit_code == 0
    shared = yaml.safe_load((steward.folder / "us.yaml").read_text()) | {"location": "EU"}
    (steward.folder / "far").mkdir()
    assert init(steward, "EU", "far/eu.yaml").state_prefix == "bq_steward_eu"

    (steward.folder / "eu.yaml").write_text(yaml.safe_dump(shared))
    for command in ("status", "doctor"):
        outcome = steward.run(command, "--config", "eu.yaml", "--json")
        assert (outcome.exit_code, "`state_prefix` of its own" in outcome.stdout) == (1, True)
    refused = steward.run("status", *BOTH)
    assert (refused.exit_code, "us.yaml and eu.yaml" in refused.stderr) == (2, True)


def test_savings_are_added_only_in_one_currency_and_never_twice():
    us = forest(4)
    eu = replace(us, config=Config(project="acme", location="EU"))
    in_yen = eu.config.prices.model_copy(update={"currency": "JPY"})
    tokyo = replace(eu, config=eu.config.model_copy(update={"prices": in_yen}))
    assert total_savings([us, eu]).at_most == 12
    assert (total_savings([us, us]), total_savings([us, tokyo])) == (None, None)
