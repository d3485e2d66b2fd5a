"""Notices, where no job is woken: a click must count at the next command or run all the same."""

from datetime import timedelta

import pytest

from bq_steward import unused
from tests.slack.people import ANA, BEN, RITA, member
from tests.unused.history import Past
from tests.unused.notices import Office


@pytest.fixture
def office(steward, people):
    return Office(Past(steward))


def notice(office, *names, owner=ANA):
    office.past.tables(*names)
    office.open(owners={"acme.d": owner}, contacts={"cai": member(BEN), "growth": "C0GROWTH"})
    office.run("notice", "--all", "--yes")


def undo_last(run, **expected):
    return run("decisions", "undo", run("decisions", "list")["decisions"][0]["id"], **expected)


def test_a_click_that_no_job_has_seen_stops_a_retirement_that_is_under_way(office, people, run):
    notice(office, "kept", "other")
    office.wait(15)
    plan = unused.plan_due(office.steward.cloud())
    people.click(BEN, "Keep", "d.kept")
    assert [each["state"] for each in run("decisions", "list")["decisions"]] == ["waiting"]
    assert office.past.verdicts()["kept"] == "kept"
    unused.retire(office.steward.cloud(), plan)
    assert office.existing() == ["kept"]
    undo_last(run)
    assert office.past.verdicts()["kept"] == "unused 1"
    assert "undid it" in people.question("d.kept")[0]


def test_nothing_is_retired_by_whoever_cannot_read_the_clicks(office, people):
    notice(office, "kept")
    people.click(BEN, "Keep", "d.kept")
    office.wait(15)
    office.sandbox.grant("*", "acme-ops.bq_steward_slack", "*", deny=True)
    assert office.run("retire", "--due", "--yes")["retired"] == []
    assert office.existing() == ["kept"]


def test_keep_shortens_no_mark_and_its_end_is_no_bar_to_another(office, people, run):
    notice(office, "for_good", "a_year")
    office.run("keep", "acme.d.for_good", "--reason", "Tax")
    people.click(BEN, "Keep", "d.for_good")
    people.click(BEN, "Keep", "d.a_year")
    assert office.daily() == "done"
    assert "The notice is over for 1 unused table" in office.sandbox.slack_text()
    office.sandbox.advance(timedelta(days=335))
    office.wait(32)
    assert {k: v for k, v in office.past.verdicts().items() if k != "ops.heartbeat"} == {
        "for_good": "kept",
        "a_year": "unused 1",
    }


def test_an_early_date_can_be_undone_and_given_by_command(office, people, run):
    notice(office, "t")
    first = office.status("--stored")["t"]["due"]
    people.click(ANA, "Retire early", "d.t")
    assert office.stages("--stored") == {"t": "due"}
    assert office.daily() == "done"
    assert office.sign("t")[0] == str(office.sandbox.now().date())
    undo_last(run)
    assert (office.stages("--stored"), office.sign("t")[0]) == ({"t": "noticed"}, first)
    assert people.question("d.t")[1] == ["Keep", "Retire early"]
    assert "no notice" in office.run("agree", "acme.d.t", "acme.d.x", "--yes", status=2)["error"]
    assert office.stages("--stored") == {"t": "noticed"}
    [agreed] = office.run("agree", "acme.d.t", "--yes")["decisions"]
    assert agreed["via"] == "command"
    office.run("retire", "--due", "--yes")
    assert "has been retired" in undo_last(run, status=2)["error"]


@pytest.mark.parametrize(("owner", "who"), [("cai", BEN), ("growth", RITA)])
def test_an_owner_is_a_contacts_member_or_a_teams(office, people, set_slack, owner, who):
    notice(office, "t", owner=owner)
    set_slack(teams={"Growth": [RITA]})
    people.click(ANA, "Retire early", "d.t")
    assert people.told(ANA).startswith(f"Only the table's owner, {owner},")
    people.click(who, "Retire early", "d.t")
    assert office.stages("--stored") == {"t": "due"}


def test_the_job_checks_its_own_configuration_and_offers_the_buttons_again(
    office, people, set_slack
):
    notice(office, "t", owner="growth")
    set_slack(teams={"growth": [RITA]})
    people.click(RITA, "Retire early", "d.t")
    set_slack(teams={"growth": [ANA]})
    assert office.daily() == "done"
    assert office.stages("--stored") == {"t": "noticed"}
    assert people.told(RITA).endswith(f"Ask {ANA}.")
    people.click(ANA, "Retire early", "d.t")
    assert office.stages("--stored") == {"t": "due"}


def test_the_buttons_of_an_earlier_notice_do_not_shorten_the_next(office, people):
    notice(office, "t")
    [first] = office.sandbox.slack()
    office.run("keep", "acme.d.t", "--reason", "Perhaps")
    office.run("keep", "acme.d.t", "--remove")
    office.run("notice", "--all", "--yes")
    people.click(ANA, "Retire early", ts=first["ts"])
    assert office.daily() == "done"
    assert "has had a newer notice" in people.told(ANA)
    assert office.stages("--stored") == {"t": "noticed"}


@pytest.mark.parametrize("path", ["chat.update", ":publish", "views.open"])
def test_a_stored_click_counts_whatever_fails_after_it(office, people, path):
    notice(office, "t")
    office.sandbox.fault(path=path, times=None)
    people.click(BEN, "Keep", "d.t")
    office.sandbox.clear_faults()
    assert office.daily() == "done"
    assert office.stages("--stored") == {"t": "objected"}
    assert "It is kept until" in people.question("d.t")[0]


def test_a_member_who_cannot_be_looked_up_decides_nothing(office, people, run):
    notice(office, "t")
    office.sandbox.fault(path="users.info", times=None)
    people.click(BEN, "Keep", "d.t", status=503)
    assert run("decisions", "list", "--all")["decisions"] == []


def test_many_tables_have_their_buttons_in_the_thread(office, people):
    notice(office, *(f"t{number:02}" for number in range(17)))
    opening, *thread = office.sandbox.slack()
    assert all(block["type"] != "actions" for block in opening["blocks"])
    assert [(m["thread_ts"], len(m["blocks"])) for m in thread] == [
        (opening["ts"], 30),
        (opening["ts"], 4),
    ]
    people.click(BEN, "Keep", "d.t16")
    assert office.past.verdicts()["t16"] == "kept"


def test_without_actions_there_is_no_button_and_no_look_for_clicks(office, people, set_slack, run):
    office.past.tables("t")
    office.open()
    set_slack(actions=False)
    office.run("notice", "--all", "--yes")
    assert office.daily() == "done"
    assert {b["type"] for m in office.sandbox.slack() for b in m["blocks"]} == {"header", "section"}
    state = {
        each.table_id for each in office.sandbox.admin.list_tables("acme-ops.bq_steward_unused")
    }
    assert state.isdisjoint({"questions", "rulings"})
    assert "Decisions are off" in run("decisions", "list", status=2)["error"]
