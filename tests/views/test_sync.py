"""Order, races, faults and quotas."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from bq_steward.runtime.errors import PassingFault
from bq_steward.views.function import SyncViews, step
from bq_steward.views.memory import EXPOSURES
from bq_steward.views.sync import apply_plan, plan_views
from tests.views.crm import USERS, held

MESSAGE = SyncViews(source="acme.crm")
REFUSAL = {"status": 400, "reason": "invalid", "message": "No good", "times": None}


@pytest.fixture
def crm(crm):
    crm.configure(new_columns="expose")
    crm.table()
    return crm


def test_changes_that_hide_go_first(crm):
    crm.sync()
    for name in ("a", "b", "z"):
        crm.table(name, {"id": "INT64"})
    crm.rules("users,email", "users,plan")
    crm.sandbox.clear_requests()
    crm.sync()
    assert crm.writes()[0] == ("PATCH", "crm_safe/tables/users")


def test_a_plan_whose_rules_have_changed_is_not_applied(crm):
    plan = crm.plan()
    crm.rules("users,email", "users,plan")
    with pytest.raises(PassingFault, match="have changed since the plan was made"):
        apply_plan(plan, crm.steward.cloud())
    assert crm.views() == []


@pytest.mark.parametrize(
    ("stalled", "rule", "columns"),
    [
        ("GET", "users,plan", ["id", "tier"]),
        ("PATCH", "users,plan", ["id", "tier"]),
        ("PATCH", "users,tier", ["id", "plan"]),
        ("GET", "users,*", None),
    ],
)
def test_a_slower_sync_with_older_rules_cannot_undo_a_hiding(crm, stalled, rule, columns):
    crm.sync()
    crm.table(schema=USERS | {"tier": "STRING"})
    (crm.steward.folder / "old.csv").write_text("table,column\nusers,email\n")
    crm.configure(new_columns="expose", rules="old.csv")
    cloud = crm.steward.cloud()
    plan = crm.plan(cloud=cloud)
    crm.configure(new_columns="expose")
    crm.rules("users,email", rule)
    newer = crm.plan()
    crm.sandbox.fault(method=stalled, path="crm_safe/tables/users", status=None, delay_ms=900)
    crm.sandbox.clear_requests()
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(apply_plan, plan, cloud)
        crm.await_request("PATCH", "crm_full/tables/users", slow)
        apply_plan(newer, crm.steward.cloud())
        slow.result()
    assert crm.columns() == columns
    if rule == "users,plan":  # the older SQL was never written, even for a moment
        assert crm.writes().count(("PATCH", "crm_safe/tables/users")) == 1


def test_a_rule_added_during_a_sync_is_caught_up_with(crm):
    plan = crm.plan()
    crm.sandbox.fault(method="POST", path="crm_safe/tables", status=None, delay_ms=400)
    with ThreadPoolExecutor(1) as pool:
        sync = pool.submit(apply_plan, plan, crm.steward.cloud())
        crm.await_request("POST", "crm_full/tables", sync)
        crm.rules("users,email", "users,plan")
        sync.result()
    assert crm.columns() == ["id"]


def test_a_sync_from_a_clock_that_runs_ahead_blocks_no_later_hiding(crm):
    crm.configure()
    ahead = replace(crm.steward.cloud(), now=lambda: crm.sandbox.now() + timedelta(hours=9))
    apply_plan(crm.plan(adopt=True, cloud=ahead), ahead)
    crm.rules("users,email", "users,plan")
    crm.sync()
    crm.rules("users,email")
    assert held(crm.sync()) == ["users.plan"]
    assert crm.columns() == ["id"]


def test_one_bad_table_does_not_stop_the_rest(crm):
    crm.table("orders", {"id": "INT64"})
    crm.sandbox.fault(method="POST", path="crm_safe/tables", body="orders", **REFUSAL)
    outcome = crm.apply()
    assert outcome.exit_code == 1
    assert outcome.json["problems"] == [{"target": "acme.crm_safe.orders", "cause": "No good."}]
    assert crm.safe() == [{"id": 1, "plan": "pro"}]
    assert crm.steward.push("view-sync", MESSAGE).json["outcome"] == "failed"
    assert "acme.crm_safe.orders: No good." in crm.sandbox.slack_text()


@pytest.mark.parametrize("authorize", ["dataset", "view"])
def test_a_view_that_refuses_to_hide_a_column_is_removed_and_comes_back(crm, authorize):
    crm.configure(new_columns="expose", authorize=authorize)
    crm.sync()
    crm.rules("users,email", "users,plan")
    crm.sandbox.fault(method="PATCH", path="crm_safe/tables", **REFUSAL)
    outcome = crm.apply()
    assert (outcome.exit_code, crm.columns()) == (1, None)
    assert [each["action"] for each in outcome.json["changes"]] == ["remove"]
    [problem] = outcome.json["problems"]
    assert problem["cause"].startswith("No good. It was removed to hide plan.")
    crm.sync()
    assert crm.safe() == [{"id": 1}]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([{"method": "PATCH", "times": None}], "Not done: hides plan"),
        ([{"method": "PATCH", **REFUSAL}, {"method": "DELETE", **REFUSAL}], "It still shows plan"),
    ],
)
def test_a_view_that_still_shows_a_column_is_reported(crm, faults, cause):
    crm.sync()
    crm.rules("users,email", "users,plan")
    for fault in faults:
        crm.sandbox.fault(path="crm_safe/tables", **fault)
    assert cause in crm.sync(problems=1).problems[0].cause
    assert crm.columns() == ["id", "plan"]


def test_a_refused_update_that_hides_nothing_locks_nobody_out(crm):
    crm.sync()
    crm.table(schema={"id": "INT64", "tier": "STRING"})
    crm.sandbox.fault(method="PATCH", path="crm_safe/tables", **REFUSAL)
    crm.sync(problems=1)
    assert crm.columns() == ["id", "plan"]


@pytest.mark.parametrize(
    "fault",
    [
        {"method": "POST", "path": "crm_safe/tables", "when": "after"},
        {"method": "PATCH", "path": "datasets/crm", "when": "after"},
        {"method": "GET", "status": 429, "times": 2},
        {"method": "POST", "path": "queries", "status": 0},
    ],
)
def test_a_lost_reply_or_a_passing_fault_is_ridden_out(crm, fault):
    crm.sandbox.fault(**fault)
    crm.sync()
    assert crm.safe() == [{"id": 1, "plan": "pro"}]
    assert crm.sync().changes == []


def test_an_outage_is_retried_by_pubsub(crm):
    crm.sandbox.fault(method="POST", path="crm_safe/tables", times=None)
    with pytest.raises(PassingFault):
        step(MESSAGE, crm.steward.cloud())
    crm.sandbox.clear_faults()
    assert step(MESSAGE, crm.steward.cloud()) == []
    assert crm.columns() == ["id", "plan"]


def test_a_large_first_sync_paces_itself_once_bigquery_refuses(crm):
    for number in range(14):
        crm.table(f"t{number}", {"id": "INT64"})
    crm.sandbox.settings(rate_limits=True)
    cloud = replace(crm.steward.cloud(), retry_seconds=30)
    assert apply_plan(crm.plan(), cloud).problems == []
    assert len(crm.views()) == 15
    # Sixteen workers that only retried after 10 ms would be refused hundreds of times.
    assert sum(request["status"] == 403 for request in crm.sandbox.requests()) < 60


@pytest.mark.unjudged
def test_a_sync_that_meets_the_deadline_continues_in_a_new_message(crm):
    for number in range(20):
        crm.table(f"t{number}", {"id": "INT64"})

    class Hurried(type(crm.steward.cloud())):
        def seconds_left(self):
            return 0 if next(checks, None) is None else 400

    checks = iter(range(25))
    hurried = Hurried(**vars(crm.steward.cloud()))
    assert step(MESSAGE, hurried) == [MESSAGE]
    assert 0 < len(crm.views()) < 21
    assert step(MESSAGE, crm.steward.cloud()) == []
    assert len(crm.views()) == len(crm.views("crm_full")) == 21


def test_slack_being_down_loses_no_post_and_repeats_no_change(crm):
    crm.sandbox.fault(path="/slack/", times=None)
    assert crm.steward.push("view-sync", MESSAGE).status_code == 503
    assert crm.columns() == ["id", "plan"]
    crm.sandbox.clear_faults()
    crm.sandbox.clear_requests()
    for _ in range(2):
        assert crm.steward.push("view-sync", MESSAGE).status_code == 200
    assert crm.writes() == []
    assert crm.sandbox.slack_text().count("2 columns newly shown") == 1


def test_what_an_earlier_release_marked_as_posted_is_not_posted_again(crm):
    cloud = crm.steward.cloud()
    exposures = apply_plan(plan_views(cloud.config.views[0], cloud), cloud).exposures
    assert exposures
    EXPOSURES.stream(cloud, [each.model_copy(update={"posted": True}) for each in exposures])
    assert crm.steward.push("view-sync", MESSAGE).status_code == 200
    assert "newly shown" not in crm.sandbox.slack_text()


def test_the_waiting_list_is_posted_once_a_day_as_text_with_a_file(crm):
    crm.configure()
    crm.table(
        schema={"<a|b> & c": "STRING", "=1+1": "STRING"} | {f"c{n}": "BOOL" for n in range(20)}
    )
    crm.rules("users,c0")
    for hours in (0, 0, 24):
        crm.sandbox.advance(timedelta(hours=hours))
        step(MESSAGE, crm.steward.cloud())
    assert crm.sandbox.slack_text().count("`&lt;a|b&gt; &amp; c`") == 2
    [upload, _] = [message["files"][0] for message in crm.sandbox.slack() if "files" in message]
    assert "crm,users,'=1+1,," in upload["content"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"kind": "sync-views", "version": 1, "source": "acme.hr"}, "acme.hr is no source"),
        ({"kind": "sync-views", "version": 1, "source": "acme.crm", "adopt": True}, "bad fields"),
        ({"kind": "sync-views", "version": 2, "source": "acme.crm"}, "version 1 only"),
    ],
)
def test_a_message_cannot_adopt_or_reach_beyond_the_configuration(crm, message, cause):
    reply = crm.steward.push("view-sync", message)
    assert (reply.status_code, reply.json["outcome"]) == (200, "failed")
    assert cause in reply.json["error"]
    assert crm.views("crm_full") == []
    assert "view-sync failed" in crm.sandbox.slack_text()
    assert "acme.hr" not in crm.sandbox.slack_text()


@pytest.mark.parametrize("action", ["create", "update", "remove"])
def test_a_view_that_took_our_name_after_the_plan_is_left_alone(crm, action):
    crm.configure(new_columns="expose")
    crm.table()
    if action != "create":
        crm.sync()
        crm.rules("users,*" if action == "remove" else "users,plan")
    plan = crm.plan()
    assert action in [write.action for write in plan.writes]
    crm.admin.delete_table("acme.crm_safe.users", not_found_ok=True)
    crm.sandbox.view("acme.crm_safe.users", "SELECT 1 AS theirs")
    [problem] = apply_plan(plan, crm.steward.cloud()).problems
    assert "not ours" in problem.cause
    assert crm.columns() == ["theirs"]
