"""What a decision on a column does at the next sync, and at the syncs after it."""

from datetime import timedelta

import pytest

from bq_steward.ledger._clicks import CLICKS
from tests.formats.rows import store
from tests.slack.people import RITA, ROY
from tests.views.crm import TAG, USER, USERS, Crm, field

TABLE = "acme.crm.users"


@pytest.fixture
def crm(steward, people):
    """`plan` is held."""
    source = Crm(steward)
    source.rules("users,email", "*,id,no")
    source.table()
    assert source.apply().exit_code == 0
    return source


def shown(crm):
    outcome = crm.apply()
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    return list(crm.safe()[0])


def test_a_rule_beats_a_click_and_its_removal_does_not_revive_it(crm, people):
    people.click(RITA, "Safe to show", "plan")
    assert crm.plan().held == []
    assert shown(crm) == ["id", "plan"]
    crm.rules("users,email", "*,id,no", "users,plan,yes")
    assert shown(crm) == ["id"]
    crm.rules("users,email", "*,id,no")
    assert shown(crm) == ["id"]
    people.click(RITA, "Safe to show", "plan")
    assert shown(crm) == ["id", "plan"]


def test_a_rule_or_a_tag_that_came_after_the_message_refuses_the_click(crm, people):
    people.click(RITA, "Safe to show", "plan")
    crm.rules("users,email", "*,id,no", "users,plan,yes")
    assert shown(crm) == ["id"]
    assert "a rule always wins: pii.csv, row 4" in people.told(RITA)
    crm.rules("*,id,no")
    crm.table(schema=[field("id", "INT64"), field("plan", policyTags=TAG)], rows=[{"id": 1}])
    people.click(ROY, "Safe to show", "plan", as_posted=True)
    assert shown(crm) == ["id"]
    assert "policy tag" in people.told(ROY)


def test_values_that_turned_out_personal_since_the_message_refuse_the_click(crm, people):
    crm.configure(scan_values=True)
    crm.table(rows=[USER | {"plan": "someone@example.com"}])
    people.click(RITA, "Safe to show", "plan")
    assert shown(crm) == ["id"]
    assert "a sample found that 100% of values are email addresses" in people.told(RITA)
    people.click(RITA, "Safe to show", "likely PII")
    assert shown(crm) == ["id", "plan"]


def test_personal_outlasts_adopting_exposing_and_the_buttons(crm, people, set_slack):
    people.click(RITA, "Personal", "plan")
    assert crm.apply("--adopt").exit_code == 0
    crm.configure(new_columns="expose")
    set_slack(actions=False)
    assert shown(crm) == ["id"]


def test_a_clearance_is_of_one_type_and_of_one_table(crm, people):
    people.click(RITA, "Safe to show", "plan")
    assert shown(crm) == ["id", "plan"]
    crm.table(schema=USERS | {"plan": "JSON"}, rows=[{"id": 1}])
    assert shown(crm) == ["id"]
    crm.table("other", {"id": "INT64"})
    crm.drop("users")
    crm.sync()
    crm.sandbox.advance(timedelta(days=2))
    crm.sync()
    crm.table()
    assert shown(crm) == ["id"]


def test_the_command_makes_and_undoes_both_decisions(crm, run):
    def decide(*arguments, status=0):
        return run("views", "decide", TABLE, *arguments, "--yes", status=status)

    assert 'Did you mean "plan"' in decide("plan", "pln", "--safe", status=2)["error"]
    assert "a rule always wins" in decide("email", "--safe", status=2)["error"]
    assert run("decisions", "list")["decisions"] == []
    [safe] = decide("PLAN", "--safe")["decisions"]
    assert (shown(crm), decide("plan", "--safe")["decisions"]) == (["id", "plan"], [])
    run("decisions", "undo", safe["id"])
    assert shown(crm) == ["id"]
    assert "it is undone" in run("decisions", "undo", safe["id"], status=2)["error"]
    [personal] = decide("plan", "--personal")["decisions"]
    assert personal["id"] in decide("plan", "--safe", status=2)["error"]
    assert crm.sync().held == []
    run("decisions", "undo", personal["id"])
    assert [each.column for each in crm.sync().held] == ["plan"]


def test_a_row_that_cannot_be_read_stops_no_rule_from_hiding(crm, people, steward):
    people.click(RITA, "Safe to show", "plan")
    assert shown(crm) == ["id", "plan"]
    store(steward, CLICKS, {"choice": "everything"}, 1, scope="views", key="x")
    crm.rules("users,email", "*,id,no", "users,plan,yes")
    assert shown(crm) == ["id"]
    assert crm.apply("--adopt").exit_code == 1


def test_any_list_fits_slacks_limits(crm, people):
    crm.table("wide", {f"{'c' * 200}{number}": "STRING" for number in range(40)})
    crm.table("narrow", {f"n{number}": "INT64" for number in range(120)})
    assert crm.apply().json["warnings"] == []
    people.click(RITA, "Review…", '"n119"')
    assert len(people.dialog()["blocks"]) == 1 + 20
    people.click(RITA, "Review…", "c39")
    people.submit(RITA, {f"{'c' * 200}39": "Safe to show"})
    assert len(crm.sync().held) == 40 + 120


def test_a_dialog_is_refused_to_one_who_is_no_longer_a_reviewer(crm, people, set_slack, run):
    crm.table("wide", {f"c{number}": "STRING" for number in range(11)})
    crm.apply()
    people.click(RITA, "Review…", "wide")
    set_slack(reviewers=[ROY])
    assert f"Ask {ROY}." in people.submit(RITA, {"c10": "Safe to show"})["body"]
    assert run("decisions", "list", "--all")["decisions"] == []
