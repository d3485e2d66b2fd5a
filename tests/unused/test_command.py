"""`unused explain`, `unused keep`, the read-only user and `doctor`'s checks."""

from datetime import timedelta

import pytest

from bq_steward.unused.checks import checks
from bq_steward.unused.scanning import scan

READER = "reader@example.com"


def test_explain_draws_the_way_to_the_reader_or_the_dead_branch(past, steward):
    past.tables("raw", "mart", "x", "y")
    past.view("dashboard", "mart")
    past.link("raw", "staging", "mart")
    past.link("raw", "x", "y", "x")
    past.read("dashboard", "JOB", by="ceo@example.com")
    past.settle()
    tree = steward.run("unused", "explain", "acme.d.raw", "--json").json["tree"]
    assert [(each["depth"], each["name"][7:], each["origin"]) for each in tree] == [
        (0, "raw", None),
        (1, "staging", "lineage"),
        (2, "mart", "lineage"),
        (3, "dashboard", "view"),
    ]
    assert "dropped" in tree[1]["note"]
    assert "queried by ceo@example.com" in tree[3]["note"]
    shown = steward.run("unused", "explain", "acme.d.x").stdout
    assert shown.startswith("acme.d.x: unused, wave 1\n")
    assert "└── acme.d.y  unused, wave 1" in shown
    outcome = steward.run("unused", "explain", "acme.d.marts")
    assert (outcome.exit_code, 'Did you mean "mart"?' in outcome.stderr) == (2, True)


def test_a_mark_keeps_a_family_and_its_source_until_it_ends_or_is_lifted(past, steward, sandbox):
    past.tables("source", "tax_20200101", "other")
    past.query("source", into="tax_20200101")
    past.settle(log=None)
    until = f"{sandbox.now() + timedelta(days=5):%Y-%m-%d}"
    steward.run("unused", "keep", "acme.d.tax_20200101", "--reason", "Audit", "--until", until)
    steward.run("unused", "keep", "acme.d.other", "--reason", "Maybe")
    steward.run("unused", "keep", "acme.d.other", "--remove")
    found = past.scan()
    assert found["tax_*"]["reason"].endswith(f"until {until}: Audit")
    assert [found[name]["verdict"] for name in ("source", "other")] == ["active", "likely_unused"]
    sandbox.advance(timedelta(days=6))
    assert len(scan(steward.cloud(), remember=False).candidates) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["keep", "acme.d.t"], "Say why"),
        (["keep", "acme.d.tt", "--reason", "x"], 'Did you mean "t"?'),
        (["keep", "acme.d.t", "--reason", "x", "--until", "01/02/2031"], "Write YYYY-MM-DD"),
        (["keep", "acme.d.t", "--reason", "x", "--until", "2020-01-01"], "in the past"),
        (["keep", "acme.d.t", "--remove"], "has no mark"),
        (["retire", "--yes"], "Name the tables"),
        (["restore", "acme.d.t", "--yes"], "never retired"),
    ],
)
def test_bad_usage_exits_2(past, steward, arguments, message):
    past.tables("t")
    steward.configure(unused={"projects": ["acme"]})
    outcome = steward.run("unused", *arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_somebody_who_can_only_read_gets_verdicts_and_a_note(past, sandbox):
    past.tables("t")
    past.view("v", "t")
    past.settle()
    reading = ("datasets.get", "tables.get", "tables.list", "tables.getData")
    for dataset in ("acme.d", "acme-ops.audit"):
        sandbox.grant(READER, dataset, *(f"bigquery.{permission}" for permission in reading))
    likely = {"t": "likely_unused 2", "v": "likely_unused 1"}
    assert past.verdicts("--impersonate", READER) == likely
    sandbox.grant(READER, "acme", "bigquery.datasets.listSharedDatasetUsage")
    assert past.verdicts("--impersonate", READER) == {"t": "unused 2", "v": "unused 1"}
    assert past.outcome.exit_code == 0
    assert "not remembered" in past.outcome.json["summary"]["notes"][-1]


def test_doctor_names_each_hole_with_its_fix(past, steward, sandbox):
    past.tables("t")
    past.settle(job_projects=["acme-bi"])
    assert {check.status for check in checks(steward.cloud())} == {"ok"}
    past.settle(job_projects=["acme-bi"], lookback_days=60, roots=["acme.d.gone"])
    sandbox.grant("*", "acme-bi", "bigquery.jobs.listAll", deny=True)
    sandbox.settings(table_storage=False)
    sandbox.fault(path=":search", status=403, times=None)
    faults = {check.name: check for check in checks(steward.cloud()) if check.status != "ok"}
    assert {name: check.status for name, check in faults.items()} == {
        **dict.fromkeys(["Roots", "Job history of acme-bi"], "failed"),
        **dict.fromkeys(["Audit log coverage", "Data Lineage", "Table sizes of acme"], "warning"),
    }
    assert "roles/bigquery.resourceViewer" in faults["Job history of acme-bi"].fix
