"""`scan_values`: what adopting and the daily sync do with the values."""

import json
from datetime import timedelta

import pytest

from tests.views.crm import held

GIB = 2**30
NOTES = {"id": "INT64", "note": "STRING"}
CLEAN = [{"id": 1, "note": "Thanks."}]
PERSONAL = [*CLEAN, *({"id": 2, "note": f"user{n}@example.com"} for n in range(3))]


@pytest.fixture
def crm(crm):
    crm.configure(scan_values=True)
    crm.table()
    return crm


def sampled(judges):
    """The tables whose values were read since the last call."""
    samples = [s for s in judges.statements if s["labels"]["bq-steward"] == "views-sample"]
    judges.statements[:] = [each for each in judges.statements if each not in samples]
    return {name.rpartition(".")[2] for each in samples for name in each["tables"]}


def advance(crm, days):
    crm.sandbox.advance(timedelta(days=days))


def test_without_the_key_nothing_is_sampled(crm, judges):
    crm.configure()
    crm.table("tickets", NOTES, PERSONAL)
    crm.sync(adopt=True)
    assert crm.columns("tickets") == ["id", "note"]
    assert sampled(judges) == set()


@pytest.mark.parametrize("mode", ["hold", "expose"])
def test_adopting_holds_a_personal_column_until_a_rule_names_it(crm, mode):
    crm.configure(scan_values=True, new_columns=mode)
    crm.rules("users,email", "*,*,no")
    crm.table("tickets", NOTES, PERSONAL)
    result = crm.apply("--adopt")
    assert "will bill" in result.stderr
    [waiting] = result.json["held"]
    assert (waiting["column"], waiting["likely_pii"]) == ("note", True)
    assert "75% of values are email addresses" in waiting["reason"]
    assert crm.columns("tickets") == ["id"]

    advance(crm, 1)
    crm.table("tickets", NOTES, CLEAN)  # a sample that misses them clears nothing
    assert held(crm.sync()) == ["tickets.note"]

    crm.rules("users,email", "tickets,note,no")
    outcome = crm.sync()
    assert (crm.columns("tickets"), outcome.warnings) == (["id", "note"], [])


def test_the_daily_sync_tells_slack_of_held_and_of_turned_columns(crm, judges):
    crm.rules("users,email", "cleared,note,no")
    for name in ("tickets", "cleared"):
        crm.table(name, NOTES, CLEAN)
    crm.sync(adopt=True)
    sampled(judges)
    assert crm.sync().warnings == []
    assert sampled(judges) == set()

    advance(crm, 1)
    for name in ("tickets", "cleared", "calls"):
        crm.table(name, NOTES, PERSONAL)
    message = {"kind": "sync-views", "version": 1, "source": "acme.crm"}
    assert crm.steward.push("view-sync", message).status_code == 200
    assert sampled(judges) == {"tickets", "cleared", "calls"}
    posts = json.dumps(crm.sandbox.slack())
    assert "calls` (not reviewed; 75% of values are email addresses)" in posts
    assert "tickets: the restricted view shows note, and 75% of values are email" in posts
    assert "cleared: the restricted view shows note by a pii=no rule, but it has turned" in posts
    assert "@example.com" not in posts + repr(
        crm.sandbox.rows("SELECT body FROM `acme-ops.bq_steward_views.samples`")
    )
    assert crm.columns("tickets") == ["id", "note"]

    advance(crm, 4)
    [warning] = crm.sync().warnings
    assert "tickets" in warning


def test_tables_take_turns_within_the_daily_budget(crm, judges):
    for name in "ab":
        crm.table(name, NOTES, CLEAN, numBytes=str(GIB))
    crm.configure(scan_values=True, daily_scan_bytes=3 * GIB // 2)
    crm.sync(adopt=True)

    def as_of():
        rows = crm.sandbox.rows("SELECT * FROM `acme-ops.bq_steward_views.samples_current`")
        today = crm.sandbox.now().date()
        return {r["table"][-1] for r in rows if r["as_of"].date() == today and r["billed_today"]}

    turns = []
    for days in (8, 0, 1):
        advance(crm, days)
        assert crm.sync().warnings == []
        turns.append(as_of() & set("ab"))
    assert turns == [{"a"}, {"a"}, {"b"}]


def test_what_cannot_be_sampled_is_not_adopted_and_stops_no_hiding(crm):
    crm.sync(adopt=True)
    crm.table("tickets", NOTES, CLEAN)
    crm.rules("users,email", "users,plan")
    crm.sandbox.fault(body="distinct_valid", times=None, status=403, reason="accessDenied")
    outcome = crm.sync(adopt=True)
    assert held(outcome) == ["tickets.id", "tickets.note"]
    assert "values unread" in outcome.held[0].reason
    assert "could not be sampled" in outcome.warnings[-1]
    assert (crm.columns("tickets"), crm.columns()) == (None, ["id"])
    checks = crm.steward.run("doctor", "--json").json["checks"]
    assert [c["status"] for c in checks if c["name"] == "Values of acme.crm"] == ["warning"]

    crm.sandbox.clear_faults()
    checks = crm.steward.run("doctor", "--json").json["checks"]
    assert [c["status"] for c in checks if c["name"] == "Values of acme.crm"] == ["ok"]
    assert held(crm.sync(adopt=True)) == []


def test_a_source_s_view_is_sampled_and_a_hash_is_not_shown(crm):
    crm.configure(scan_values=True, include_views=True)
    crm.rules("users,email,yes,hash", header="table,column,pii,show_as")
    crm.sandbox.view("acme.crm.stg", "SELECT id, email AS login FROM `acme.crm.users`")
    assert held(crm.sync(adopt=True)) == ["stg.login"]
    result = crm.steward.run("views", "discover", "--json")
    assert [(each["column"], each["shown"]) for each in result.json["columns"]] == [
        ("login", False),
        ("email", False),
    ]
