"""Storage advice through the command. Each figure is worked out from Google's rules and US prices.

Logical: $0.02 active and $0.01 long-term. Physical: $0.04 and $0.02. All per GiB-month.
"""

import json

from typer.testing import CliRunner

from bq_sandbox.cli import app as sandbox_app
from bq_steward.pricing import check_setup
from tests.pricing.jobs import GIB, row, section, seed
from tests.pricing.stored import appended, rewritten, stored
from tests.unused.history import LOG, LOOKBACK, Past

PHYSICAL = {"storageBillingModel": "PHYSICAL"}


def advise(steward):
    result = steward.run("pricing", "advise", "--json").json
    found = {
        (each["target"].removeprefix("acme."), each["action"]): each
        for each in result["advice"]
        if each["kind"] in ("storage", "time_travel")
    }
    unjudged = {each["target"]: each for each in result["unjudged"] if each["kind"] == "storage"}
    return found, unjudged, result


def import_file(path):
    return CliRunner().invoke(sandbox_app, ["import", "storage", str(path)])


def test_worked_examples_agree_to_the_cent(steward, sandbox, tmp_path):
    for dataset in ("trapped", "busy", "right"):
        sandbox.dataset(f"acme.{dataset}", **PHYSICAL)
    sandbox.dataset("acme.short", **PHYSICAL, maxTimeTravelHours="96")
    sandbox.dataset("acme.abroad", location="EU")
    rows = [
        appended("logs.t"),
        appended("right.t"),
        appended("abroad.t"),
        rewritten("daily.t"),
        rewritten("trapped.t"),
        stored("mixed.t", (1234, 56_789), (321, 9876), time_travel=77, fail_safe=55),
        stored("mixed.view", (500, 0), (50, 0), table_type="MATERIALIZED VIEW"),
        # Dropped and made again each day: the old ones have no logical charge, but a physical one.
        appended("dropped.t"),
        *[stored("dropped.t", (10_000, 0), time_travel=1000, deleted=True)] * 7,
        appended("copied.t"),
        stored("copied.snap", (10_000, 0), (9000, 0), table_type="SNAPSHOT"),
        stored("copied.clone", (10_000, 0), (9000, 0), table_type="CLONE"),
        stored("backups.snap", (10_000, 0), (1000, 0), table_type="SNAPSHOT"),
        stored("busy.t", (100_000, 0), (5000, 0), time_travel=7000, fail_safe=7000),
        stored("short.t", (100_000, 0), (5000, 0), time_travel=4000, fail_safe=7000),
        stored("young.t", (10_000, 0), (1000, 0), time_travel=3500),
        stored("close.t", (10_000, 0), (4800, 0)),  # $8 of $200 is below the margin
        stored("tiny.t", (10, 0), (1, 0)),
        appended("_script1.t"),
    ]
    export = tmp_path / "storage.json"
    export.write_text("\n".join(map(json.dumps, rows)), encoding="utf-16")
    assert import_file(export).exit_code == 0
    steward.configure(unused={"projects": ["acme"]})
    sandbox.clear_requests()

    found, unjudged, result = advise(steward)
    assert {key: round(each["monthly_saving"], 2) for key, each in found.items()} == {
        ("logs", "physical"): 160,
        ("trapped", "logical"): 400,
        # 1,734 * .02 + 56,789 * .01 = 602.57, and (371 + 77 + 55) * .04 + 9,876 * .02 = 217.64
        ("mixed", "physical"): 384.93,
        ("copied", "physical"): 160,
        ("busy", "48 hours"): 200,  # five of seven days: 5,000 * .04
        ("short", "48 hours"): 80,  # two of four: 2,000 * .04
        ("young", "physical"): 20,  # 200 - 4,500 * .04
        ("young", "48 hours"): 100,
    }
    assert round(result["monthly_saving"], 2) == 1504.93
    assert result["advice"][0]["statement"] == (
        "ALTER SCHEMA `acme`.`trapped` SET OPTIONS (storage_billing_model = 'LOGICAL');"
    )
    assert "14 days" in found["logs", "physical"]["risk"]
    assert "would change by -$320.00" in found["copied", "physical"]["risk"]
    assert "loses $120.00 a month" in found["young", "physical"]["risk"]
    assert "2 days, not 4" in found["short", "48 hours"]["risk"]
    assert list(unjudged) == ["acme.backups"]
    assert all(r["method"] == "GET" or r["path"].endswith("/queries") for r in sandbox.requests())
    assert "Time travel of acme.busy: 48 hours" in steward.run("pricing", "advise").stdout

    export.write_text(json.dumps([appended("new.t"), {"job_id": "1"}]))
    refused = import_file(export)
    assert (refused.exit_code, "Row 2 is no row of TABLE_STORAGE" in refused.stderr) == (2, True)


def test_what_cannot_be_judged_is_named_with_its_remedy(steward, sandbox):
    seed(steward, row("m"), job_projects=["acme"])
    sandbox.settings(table_storage=False)
    [(project, off)] = advise(steward)[1].items()
    assert project == "acme"
    assert "`region-us.enable_info_schema_storage` = TRUE" in off["remedy"]
    [check] = [each for each in check_setup(steward.cloud()) if "Storage" in each.name]
    assert (check.status, check.fix) == ("warning", off["remedy"])

    sandbox.settings(table_storage=True)
    sandbox.grant("*", "acme", "bigquery.tables.list", deny=True)
    assert "roles/bigquery.metadataViewer" in advise(steward)[1]["acme"]["remedy"]

    steward.configure(unused={"projects": ["acme"]}, location="europe-west9")
    assert "prices.long_term_physical" in advise(steward)[1]["every dataset"]["remedy"]
    had = steward.run("pricing", "savings", "--json").json["still_to_be_had"]
    assert had["storage"] is None


def test_a_table_that_is_to_be_retired_saves_nothing_more(steward, sandbox):
    past = Past(steward)
    past.tables("marts.old", "marts.used", "marts.day_20240101", "raw.events")
    past.query("marts.used", "raw.events")
    past.settle()
    sandbox.import_storage(map(appended, ("marts.old", "marts.used", "marts.day_20240101")))
    # Each costs $6 a day on Enterprise, and $0.0625 on demand.
    hour = {"seconds": 3600, "slots": 100, "scanned": 1024 * GIB // 100}
    sandbox.import_jobs([row("old", at=0, **hour), row("used", at=7200, **hour)])
    unused = {"projects": ["acme"], "lookback_days": LOOKBACK}
    steward.configure(audit_log=LOG, unused=unused, pricing=section())
    candidates = {name for name, each in past.scan().items() if "unused" in each["verdict"]}
    assert candidates == {"marts.old", "marts.day_*"}

    def to_be_had():
        had = steward.run("pricing", "savings", "--json").json["still_to_be_had"]
        return round(had["routing"]), had["storage"], had["retirement"]

    assert to_be_had() == (178, 160, 400 + 6)
    assert steward.run("unused", "keep", "acme.marts.old", "--reason", "Audit").exit_code == 0
    assert to_be_had() == (356, 320, 200)
