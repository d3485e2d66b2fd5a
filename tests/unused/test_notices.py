"""Owners, notices and their stages, through the command and the daily run."""

import csv
from datetime import timedelta

import pytest
from google.api_core.exceptions import NotFound

from bq_steward import unused
from bq_steward.ledger._savings import retirement_savings
from bq_steward.runtime.names import TableName
from tests.harness.steward import CHANNEL
from tests.unused.history import ANALYST, ETL, full
from tests.unused.notices import Office, short

GROWTH = {"labels": {"owner": "growth"}}


@pytest.fixture
def office(past):
    past.sandbox.grant(ANALYST, "acme", "bigquery.*")
    return Office(past)


def names(entries):
    return sorted(short(each["table"]) for each in entries)


def test_an_owner_comes_from_the_first_source_that_knows_one(office, past, sandbox, steward):
    def owners(*accounts):
        return {"access": [{"role": "OWNER", "userByEmail": each} for each in accounts]}

    sandbox.dataset("acme.team", labels={"team": "finance"})
    sandbox.dataset("acme.solo", **owners("Kim@example.com", ETL))
    sandbox.dataset("acme.shared", **owners("kim@example.com", "lee@example.com"))
    past.tables("team.tax", "team.tax_eu", "team.labelled", labels={"team": "growth"})
    past.tables("team.plain", "solo.written", "solo.built", "shared.orphan")
    for table in ("team.plain", "solo.written"):
        past.query(into=table, by="ana@example.com", ago=50)
    for table in ("solo.written", "solo.built", "shared.orphan"):
        past.query(into=table)
    globs = {"acme.team.tax_eu": "brussels", "acme:team.tax*": "=legal"}
    office.open(owner_label="team", owners=globs)
    found = past.scan("--csv", "unused.csv", "--slack")
    assert {name: (each["owner"], each["owner_source"]) for name, each in found.items()} == {
        "team.tax": ("=legal", "config"),
        "team.tax_eu": ("brussels", "config"),
        "team.labelled": ("growth", "table_label"),
        "team.plain": ("finance", "dataset_label"),
        "solo.written": ("ana@example.com", "writer"),
        "solo.built": ("kim@example.com", "dataset_owner"),
        "shared.orphan": (None, None),
    }
    rows = csv.DictReader((steward.folder / "unused.csv").read_text("utf-8-sig").splitlines())
    assert {"nobody", "'=legal", "growth"} <= {row["owner"] for row in rows}
    assert "owned by nobody" in sandbox.slack_text()


def test_a_notice_runs_its_course_and_the_silent_tables_go(office, past, sandbox):
    past.tables("kept", "kept_source", "quiet", description="Orders.", **GROWTH)
    past.tables("read", "read_source", "events_20200101", "events_20200102", "by_hand")
    past.view("quiet_view", "quiet", **GROWTH)
    past.query("kept_source", into="kept")
    past.query("read_source", into="read")
    past.query("quiet", ago=120)  # alone, this would stop `retire`
    office.open()
    due = f"{sandbox.now() + timedelta(days=14):%F}"

    assert {each["due"] for each in office.run("notice", "--all", "--yes")["tables"]} == {due}
    heard = dict(office.heard())
    assert heard.keys() == {"C0GROWTH", CHANNEL}
    assert f"`acme.d.quiet`: from {due}" in heard["C0GROWTH"]
    assert "bq-steward unused keep" in heard["C0GROWTH"]
    assert "acme.d.quiet" not in heard[CHANNEL]
    assert office.sign("events_20200101")[0] == office.sign("quiet")[0] == due
    assert office.sign("quiet")[1].endswith("keep acme.d.quiet --reason WHY\n\nOrders.")
    assert "given until" in office.run("retire", "acme.d.by_hand", "--yes", status=2)["error"]

    office.wait(5)
    again = office.run("notice", "--all", "--days", 30, "--yes")
    assert ({each["due"] for each in again["tables"]}, office.heard()) == ({due}, [])
    ended = office.run("keep", "acme.d.kept", "--reason", "Audit")["notices_ended"]
    assert sorted(map(short, ended)) == ["kept", "kept_source"]
    assert office.sign("kept_source") == (None, "Orders.")
    office.run("keep", "acme.d.kept", "--remove")  # its notice stays over
    office.query("read")
    sandbox.admin.delete_table("acme.d.by_hand")
    table = sandbox.admin.get_table("acme.d.quiet")
    table.description, table.labels = "Rewritten.", {"bq-steward-retire": None}
    sandbox.admin.update_table(table, ["description", "labels"])
    assert office.daily() == "done"
    [(channel, said)] = office.heard()
    assert (channel, f"queried by {ANALYST}" in said) == (CHANNEL, True)
    assert office.sign("read") == office.sign("read_source") == (None, None)
    assert office.sign("quiet")[0] == due

    reminders = []
    for days in (5, 1, 1):
        office.wait(days)
        office.daily()
        reminders.append(len(office.heard()))
    assert reminders == [0, 2, 0]
    assert office.run("retire", "--due", "--yes")["retired"] == []

    office.wait(2)
    assert office.stages() == {
        **dict.fromkeys(["events_*", "quiet", "quiet_view"], "due"),
        **dict.fromkeys(["kept", "kept_source", "read", "read_source"], "objected"),
        "by_hand": "gone",
    }
    assert len(office.run("retire", "--due", "--yes")["retired"]) == 4
    assert office.existing() == ["kept", "kept_source", "read", "read_source"]
    assert "`acme.d.quiet`: restorable until" in dict(office.heard())["C0GROWTH"]

    office.run("restore", "acme.d.quiet_view", "acme.d.quiet", "--yes")
    assert (office.sign("quiet"), office.sign("quiet_view")) == ((None, "Rewritten."), (None, None))
    office.wait(25)
    office.daily()
    assert "Expiring: 2 keep marks" in office.heard()[0][1]
    office.wait(66)
    office.daily()
    assert office.heard() == []
    assert office.stages("--stored").items() >= {"quiet": "restored", "events_*": "gone"}.items()


def test_an_objection_holds_back_only_its_table_and_what_feeds_it(office, past, steward):
    past.tables("source", "late", "last_minute", "silent", "old_read", "other", "tax")
    past.query("source", into="late")
    past.query("old_read", ago=120)
    office.open(lookback_days=2)
    noticed = map(full, ("source", "late", "last_minute", "silent"))
    office.run("notice", *noticed, "--days", 10, "--yes")
    office.wait(1)
    office.query("late")  # which leaves the window before any run has seen it
    office.wait(9)
    plan = unused.plan_due(cloud := steward.cloud())
    office.query("last_minute")
    outcome = unused.retire(cloud, plan)
    assert [each.table.table for each in outcome.retired] == ["silent"]
    assert [each.table.table for each in outcome.skipped] == ["late", "source", "last_minute"]
    assert office.stages()["source"] == "objected"

    rows = "table,decision,note\nacme.d.old_read,retire,\nacme.d.other,retire,\nacme.d.tax,keep,Law"
    (steward.folder / "meeting.csv").write_text(rows)
    office.run("retire", "--from", "meeting.csv", "--yes", status=2)
    assert past.scan()["tax"]["verdict"] == "unused"
    done = office.run("retire", "--from", "meeting.csv", "--skip-objections", "--yes")
    assert (names(done["retired"]), names(done["skipped"])) == (["other"], ["old_read"])
    assert past.scan()["tax"]["reason"].endswith(": Law")


def test_a_retired_table_is_missed_or_rebuilt_and_the_saving_follows(office, past, sandbox):
    airflow = {"airflow-dag": "nightly", "airflow-task": "build"}
    tables = ("missed", "rebuilt", "saved")
    past.tables(*tables, **GROWTH)
    for name in tables:  # $30 a month each
        past.query(into=name, ago=0, labels=airflow, total_bytes_billed=int(4.8 * 2**40))
    office.open()
    office.run("retire", *map(full, tables), "--yes")
    assert [channel for channel, _ in office.heard()] == ["C0GROWTH"]
    office.wait(3)
    with pytest.raises(NotFound):
        office.query("missed")
    past.tables("rebuilt", age=0)
    past.query(into="rebuilt", ago=0, labels=airflow)
    office.wait(1)
    assert [office.daily(), office.daily()] == ["done", "done"]
    heard = office.heard()
    assert sorted(channel for channel, _ in heard) == sorted([CHANNEL, "C0GROWTH"] * 2)
    said = "\n".join(text for channel, text in heard if channel == CHANNEL)
    assert f"of {ANALYST} failed for want of it" in said
    assert "bq-steward unused restore acme.d.missed" in said
    assert "Switch off Airflow task nightly.build" in said
    assert office.stages() == {"missed": "missed", "rebuilt": "rebuilt", "saved": "retired"}
    assert "Switch off Airflow task nightly.build" in office.steward.run("unused", "export").stdout

    office.run("restore", "acme.d.missed", "--yes")
    office.wait(36)
    saving = office.run("status")["saving"]
    assert (saving["monthly"], saving["to_date"]) == pytest.approx((30, 4 + 3 + 40))
    months = retirement_savings(office.steward.cloud())
    assert (len(months) > 1, sum(each.total for each in months)) == (True, pytest.approx(47))


def test_bad_input_changes_nothing(office, past, sandbox):
    past.tables("idle", "used", "events_20200101", "events_20200102")
    past.query("used")
    office.open()
    for arguments, message in {
        ("notice", "acme.d.idle", "acme.d.used"): "acme.d.used: It is active.",
        ("notice", "acme.d.idle", "acme.d.idel"): 'Did you mean "idle"?',
        ("notice", "acme.d.events_20200101"): "whole family",
        ("notice", "acme.d.idle", "--all"): "only one of these",
        ("notice", "--all", "--days", 0): "1 to 365 days",
        ("retire", "--due", "--force"): "neither --due",
    }.items():
        assert message in office.run(*arguments, "--yes", status=2)["error"]
    assert "add --yes" in office.run("notice", "--all", status=2)["error"]
    office.run("keep", "acme.d.idle", "acme.d.none", "--reason", "x", status=2)
    assert len(office.run("notice", "--all", "--dry-run")["plan"]["tables"]) == 2
    assert (office.stages(), office.sign("idle"), sandbox.slack()) == ({}, (None, None), [])


@pytest.mark.unjudged
def test_a_notice_that_reached_nobody_never_becomes_due(office, past, sandbox, steward):
    past.tables("unreached", **GROWTH)
    past.tables("locked")
    office.open()
    sandbox.fault(path="/slack/", body="C0GROWTH", status=403, times=None)
    sandbox.fault(method="PATCH", path="/locked$", status=403, reason="accessDenied", times=None)
    with steward.impatient():
        done = office.run("notice", "--all", "--yes", status=1)
        assert [each["owner"] for each in done["unreached"]] == ["growth"]
        assert names(done["unlabelled"]) == ["locked"]
        office.wait(20)
        assert office.daily() != "done"
    assert office.stages() == {"unreached": "noticed", "locked": "due"}
    assert "reached nobody" in office.status("--stored")["unreached"]["reason"]
    waiting = steward.run("status", "--json").json["waiting"]
    assert {each["kind"]: each["count"] for each in waiting} == {"due": 1, "unreached": 1}
    found = {check.name: check.status for check in unused.check_setup(steward.cloud())}
    assert (found["Contact C0GROWTH"], found["Notices in acme.d"]) == ("warning", "ok")
    assert names(office.run("retire", "--due", "--yes")["retired"]) == ["locked"]

    sandbox.clear_faults()
    assert office.daily() == "done"
    due = f"{sandbox.now() + timedelta(days=14):%F}"
    assert office.status("--stored")["unreached"]["due"] == office.sign("unreached")[0] == due


@pytest.mark.unjudged
@pytest.mark.parametrize("writes", range(4))
def test_each_step_can_die_and_run_again(office, past, sandbox, writes):
    def twice(*arguments):
        sandbox.fault(path="/(stages|savings)/insertAll", skip=writes, status=400, times=None)
        office.steward.run("unused", *arguments, "--yes")
        sandbox.clear_faults()
        office.steward.run("unused", *arguments, "--yes")

    past.tables("t", **GROWTH)
    office.open()
    twice("notice", "--all")
    assert office.sign("t")[0] == office.status("--stored")["t"]["due"]
    office.wait(14)
    twice("retire", "--due")
    office.daily()
    assert (office.existing(), office.stages("--stored")) == ([], {"t": "retired"})
    assert "Retired: 1 unused table" in sandbox.slack_text()
    twice("restore", "acme.d.t")
    assert (office.sign("t"), office.stages("--stored")) == ((None, None), {"t": "restored"})


def test_status_takes_in_retirements_that_left_no_events(office, past, sandbox, steward):
    past.tables("t", "back")
    past.query(into="t", ago=0, total_bytes_billed=int(4.8 * 2**40))
    office.open()
    past.scan()
    sandbox.fault(path="/stages/insertAll", status=403, reason="accessDenied", times=None)
    cloud = steward.cloud()
    tables = [TableName.parse(full(name)) for name in ("t", "back")]
    unused.retire(cloud, unused.plan_retirement(cloud, tables))
    unused.restore(cloud, unused.plan_restore(cloud, tables[1]))
    sandbox.clear_faults()
    office.wait(2)
    assert office.stages() == {"t": "retired", "back": "restored"}
    assert office.run("status", "--stored")["saving"]["to_date"] == pytest.approx(2)


def test_views_that_follow_a_table_do_not_take_its_notice(office, past, sandbox, steward):
    columns = {"id": "INT64", "email": "STRING"}
    sandbox.table("acme.d.t", columns, age_days=400, description="Orders.")
    office.open()
    (steward.folder / "pii.csv").write_text("table,column,pii\n*,id,no\n*,email,yes\n")
    views = [
        {"source": "acme.d", "full": "acme.full", "restricted": "acme.safe", "rules": "pii.csv"}
    ]
    settings = {"projects": ["acme"], "lookback_days": 30}
    steward.configure(audit_log=str(steward.cloud().config.audit_log), unused=settings, views=views)
    assert steward.run("views", "apply", "--adopt", "--yes").exit_code == 0
    assert names(office.run("notice", "--all", "--yes")["tables"]) == ["t"]
    assert steward.run("views", "plan", "--json").json["changes"] == []
    office.query("safe.t")
    assert office.stages() == {"t": "objected"}
