import json

import pytest
import yaml

from bq_steward.pricing.checks import checks
from tests.pricing.jobs import (
    BUILDER,
    METADATA_VIEWER,
    TARGETS,
    by_name,
    section,
    seed,
    three_marts,
)

ANALYST = "analyst@example.com"
STANDARD = "projects/acme-admin/locations/US/reservations/standard"
OVERRIDES = TARGETS | {"on_demand": {"reservation": "none"}, "standard": {"reservation": STANDARD}}


def test_the_report_reads_at_80_columns_and_calls_estimates_estimates(steward, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    seed(steward, *three_marts())
    shown = steward.run("pricing", "report").stdout
    assert "acme.marts.scans  enterprise → standard" in shown
    assert "On demand $12.50, Standard $4.00, Enterprise $6.00" in shown
    assert "Estimated saving against today at $18.00: $7.94 a day (44%)" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_the_report_needs_no_targets_and_no_state(steward, sandbox):
    seed(steward, *three_marts(), targets={}, job_projects=["acme-enterprise"])
    sandbox.grant(ANALYST, "acme", *METADATA_VIEWER)
    sandbox.table("acme-ops.bq_steward_pricing.routes", {"body": "STRING"})
    report = steward.run("pricing", "report", "--json", "--impersonate", ANALYST).json
    assert by_name(report)["scans"]["route"] == "standard"
    assert "stored routes and refusals were left out" in report["notes"][-1]
    assert steward.run("pricing", "refresh").exit_code == 2


def test_a_target_that_does_not_exist_yet_is_reported_on_but_not_routed_to(steward, sandbox):
    seed(steward, *three_marts())
    sandbox.grant("*", "acme-standard", "*", deny=True)
    report = steward.run("pricing", "report", "--json")
    assert (report.exit_code, by_name(report.json)["scans"]["route"]) == (0, "standard")
    assert "acme-standard" in report.json["notes"][0]
    refresh = steward.run("pricing", "refresh")
    assert (refresh.exit_code, "No route was stored" in refresh.stderr) == (1, True)


def test_an_empty_history_says_what_to_check(steward):
    steward.configure(pricing=section())
    outcome = steward.run("pricing", "refresh")
    assert (outcome.exit_code, "Check pricing.principals" in outcome.stderr) == (0, True)


def test_an_unknown_location_asks_for_prices_before_any_query(steward, sandbox):
    steward.configure(location="me-central2", prices={"standard": 0.05}, pricing=section())
    outcome = steward.run("pricing", "report")
    assert (outcome.exit_code, sandbox.requests()) == (2, [])
    assert "Set prices.on_demand, prices.enterprise in" in outcome.stderr


def test_own_prices_change_the_route_and_the_currency(steward):
    seed(steward, *three_marts())
    prices = {"currency": "JPY", "on_demand": 100, "standard": 6, "enterprise": 9}
    steward.configure(prices=prices, pricing=section())
    report = steward.run("pricing", "report", "--json").json
    scans = by_name(report)["scans"]
    assert (report["currency"], scans["route"]) == ("JPY", "on_demand")
    assert list(scans["daily_cost"].values()) == [2 * 100, 100 * 6, 100 * 9, None]


def test_a_refresh_that_cannot_post_keeps_its_routes(steward, sandbox):
    seed(steward, *three_marts())
    sandbox.fault(path="chat.postMessage", times=None)
    outcome = steward.run("pricing", "refresh")
    assert (outcome.exit_code, "The routes are stored" in outcome.stderr) == (1, True)
    shown = steward.run("pricing", "route", "acme.marts.scans").stdout
    assert shown.startswith("acme.marts.scans: standard in the project acme-standard\n")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"targets": {"standard": {"project": "s"}}}, "default is enterprise, which is not"),
        ({"pins": {"a.b.c": "enterprise_plus"}}, "the pin of a.b.c is enterprise_plus"),
        ({"principals": ["serviceAccount:a@b.c"]}, "plain address"),
        ({"targets": {}}, "pricing.job_projects"),
        *(
            ({"targets": TARGETS | {model: target}}, words)
            for model, target, words in (
                ("standard", {"project": "s", "baseline_slots": 50}, "no baseline"),
                ("standard", {"project": "s", "max_slots": 2000}, "at most 1,600"),
                ("standard", {"project": "s", "max_slots": 70}, "multiple of 50"),
                ("standard", {"max_slots": 100}, "name a project or a reservation"),
                ("standard", {"reservation": "admin:US.std"}, "projects/PROJECT/locations"),
                ("standard", {"project": "acme-on-demand"}, "acme-on-demand is also in"),
                ("on_demand", {"project": "o", "max_slots": 100}, "no slots to set"),
                ("on_demand", {"reservation": STANDARD}, "on demand is none"),
                ("enterprise", {"project": "e", "baseline_slots": 2050}, "includes baseline"),
                ("standart", {"project": "s"}, "'standard'"),
            )
        ),
    ],
)
def test_a_bad_configuration_exits_2_with_its_cause(steward, keys, words):
    steward.configure(pricing=section(**keys))
    outcome = steward.run("pricing", "report")
    assert outcome.exit_code == 2
    assert words in outcome.stderr


def manifest(folder, **changes):
    def model(*fqn, alias):
        names = {"database": "acme", "schema": "marts", "alias": alias}
        return {"resource_type": "model", "fqn": ["shop", *fqn], **names, **changes}

    nodes = [
        model("marts", "finance", "big_scan", alias="scans"),
        model("computes", "v2", alias="computes"),
        model("marts", "private", alias="private"),
        model("staging", "a_view", alias="a_view"),
        {"resource_type": "test"},
    ]
    (folder / "target").mkdir(exist_ok=True)
    (folder / "target/manifest.json").write_text(json.dumps({"nodes": dict(enumerate(nodes))}))


def test_routes_are_exported_as_json_and_as_dbt_settings(steward):
    seed(steward, *three_marts(), targets=OVERRIDES)
    steward.run("pricing", "refresh")
    manifest(steward.folder)

    exported = steward.run("pricing", "export").json
    assert exported["default"]["project"] == "acme-enterprise"
    assert [each["reservation"] for each in exported["routes"]] == ["none", None, STANDARD]

    dbt = steward.run("pricing", "export", "--format", "dbt")
    assert yaml.safe_load(dbt.stdout)["models"]["shop"] == {
        "marts": {"finance": {"big_scan": {"+reservation": STANDARD}}},
        "computes": {"v2": {"+reservation": "none"}},
    }
    assert "set pricing.targets.enterprise.reservation" in dbt.stderr

    manifest(steward.folder, resource_type="snapshot")
    snapshots = steward.run("pricing", "export", "--format", "dbt")
    assert yaml.safe_load(snapshots.stdout) == {"snapshots": yaml.safe_load(dbt.stdout)["models"]}

    manifest(steward.folder, schema="dev")
    dev = steward.run("pricing", "export", "--format", "dbt")
    assert (dev.exit_code, "production target" in dev.stderr) == (2, True)


@pytest.mark.parametrize(
    "content",
    ["", "[]", '{"nodes": 3}', "[" * 10**5, '{"nodes": {"a": {"resource_type": "model"}}}'],
    ids=range(5),
)
def test_a_file_that_is_no_manifest_is_refused(steward, content):
    (steward.folder / "m.json").write_text(content)
    outcome = steward.run("pricing", "export", "--format", "dbt", "--manifest", "m.json")
    assert (outcome.exit_code, "`dbt parse`" in outcome.stderr) == (2, True)


def test_doctor_passes_a_working_setup_and_names_the_mend_of_each_fault(steward, sandbox):
    seed(steward, *three_marts())
    steward.run("pricing", "refresh")
    assert {check.status for check in checks(steward.cloud())} == {"ok"}

    targets = TARGETS | {"standard": {"reservation": STANDARD.replace("US", "EU")}}
    steward.configure(pricing=section(targets=targets, principals=["a@b.c", BUILDER]))
    sandbox.grant(ANALYST, "acme-on-demand", "bigquery.jobs.listAll", deny=True)
    found = {check.name: check for check in checks(steward.cloud(ANALYST)) if check.status != "ok"}
    assert {name: check.status for name, check in found.items()} == {
        "Reservation of standard": "failed",
        "Job history of acme-on-demand": "failed",
        "Mart builders": "warning",
        "Policy tags of the marts' tables": "warning",
        "Stored routes": "warning",
        "Storage figures of acme-enterprise": "warning",
        "Storage figures of acme-on-demand": "warning",
    }
    assert f"--member=user:{ANALYST} --role=roles/bigquery.resourceViewer" in (
        found["Job history of acme-on-demand"].fix
    )
