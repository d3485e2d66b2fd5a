"""Each button and each refusal: from the posted message, through slack-actions' zip, to the job."""

import shutil
from dataclasses import replace
from datetime import timedelta

import pytest
from google.api_core.exceptions import Forbidden

from bq_steward.ledger._clicks import CLICKS, Click, waking
from bq_steward.purge._tables.state import DECISIONS
from bq_steward.purge._worker import Resume
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.messages import publish
from tests.pricing.jobs import GIB, SOURCE, row
from tests.purge.warehouse import ALICE, DATASET, SCHEMA, rows
from tests.slack.people import ANA, BEN, COUNSEL, DESK, DPO, OUTSIDERS, RITA, ROY, member, signed
from tests.terraform.buttons import FUNCTION, plan_with_buttons, running
from tests.terraform.plans import Right
from tests.terraform.test_against_code import ANALYSTS, lacking, pytestmark  # noqa: F401
from tests.terraform.test_requesters import _is_trial
from tests.unused.history import Past

NOTICED = ["kept", "early", "raced", "guarded", "unstored", "read"]
HELD = {"id": "INT64", "tier": "STRING", "note": "STRING", "zone": "INT64", "raced": "STRING"}


@pytest.fixture(scope="module")
def site(workspace, tmp_path_factory):
    folder = workspace.module / "examples/buttons"
    plan = plan_with_buttons(workspace, folder)
    with (
        running(plan, tmp_path_factory.mktemp("buttons")) as site,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("BQ_STEWARD_SANDBOX", site.sandbox.url)
        patch.delenv("BQ_STEWARD_IMPERSONATE", raising=False)
        yield site
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def people(site):
    return site.people


@pytest.fixture(scope="module")
def noticed(site):
    past = Past(site.laptop)
    past.tables(*(f"web.{name}" for name in NOTICED))
    past.settle(days=32)
    site.run("unused", "notice", *(f"acme.web.{name}" for name in NOTICED), "--yes")


@pytest.fixture(scope="module")
def held(site):
    site.sandbox.table("acme.crm.users", HELD | {"email": "STRING"}, [{"id": 1}])
    sync(site)


def sync(site):
    site.send("view-sync", kind="sync-views", source="acme.crm")


def shown(site):
    return list(site.sandbox.rows("SELECT * FROM `acme.crm_safe.users`", ANALYSTS)[0])


def stage(site, name):
    tables = site.run("unused", "status", "--stored")["tables"]
    return next(each for each in tables if each["table"] == f"acme.web.{name}")


def ask_approval(site, name):
    site.sandbox.table(f"{DATASET}.{name}", SCHEMA, rows("alice", "bob"))
    plan = site.run("purge", "plan", "--tables", f"{DATASET}.{name}", "--where", ALICE, person=DESK)
    site.run("purge", "announce", plan["id"], "--remote", person=DESK)
    return plan


def apply(site, plan, status=0):
    return site.run("purge", "apply", plan["id"], "--remote", "--yes", person=DESK, status=status)


def left(site, name):
    return len(site.sandbox.rows(f"SELECT * FROM `{DATASET}.{name}`"))


def as_function(site):
    cloud = replace(Cloud.connect(site.plan.config, impersonate=site.account), now=site.sandbox.now)
    table = CLICKS.table(cloud)
    cloud.known_tables.update((table, table.parent.table("clicks_current")))
    return cloud


def forge(site, choice, subject, shown, by, part=""):
    """Write a click that nobody made, and wake its job, with slack-actions' account alone."""
    cloud = as_function(site)
    about = {"choice": choice, "subject": subject, "part": part, "shown": shown}
    click = Click(**about, by=by, at=cloud.now(), ts="1.2")
    CLICKS.stream(cloud, [click])
    publish(cloud, [waking(click)])
    site.sandbox.settle()


def test_anybody_keeps_a_table_for_a_year_and_a_reason_may_follow(site, people, noticed):
    assert people.question("web.kept") == ("", ["Keep", "Retire early"])
    people.click(BEN, "Keep", "web.kept")
    assert stage(site, "kept")["stage"] == "objected"
    assert site.sandbox.admin.get_table("acme.web.kept").labels == {}
    people.submit(BEN, {"Why": "Tax <!channel> audit"})
    people.click(BEN, "Keep", "web.kept", as_posted=True)
    said, buttons = people.question("web.kept")
    assert (buttons, said.count(f"*Keep*: <@{member(BEN)}> ({BEN}), <!date^")) == ([], 1)
    assert "Tax &lt;!channel&gt; audit" in said
    assert site.states("acme.web.kept") == [("keep", "accepted")]
    until = (site.sandbox.now() + timedelta(days=365)).astimezone(site.plan.config.zone).date()
    [found] = (t for t in site.run("unused", "scan")["tables"] if t["table"] == "acme.web.kept")
    assert found["reason"] == f"Kept by {BEN} until {until}: Tax <!channel> audit"


def test_only_the_owner_retires_early_and_a_person_still_drops_it(site, people, noticed):
    people.click(BEN, "Retire early", "web.early")
    assert people.told(BEN).endswith(f"may agree to an early date. Ask {ANA}.")
    assert stage(site, "early")["stage"] == "noticed"
    people.click(ANA, "Retire early", "web.early")
    site.deployment.run("notices")
    assert people.question("web.early")[1] == []
    assert stage(site, "early")["reason"].startswith(f"{ANA} agreed on")
    assert site.sandbox.admin.get_table("acme.web.early")
    retired = site.run("unused", "retire", "--due", "--yes")["retired"]
    assert [each["table"] for each in retired] == ["acme.web.early"]
    people.click(BEN, "Keep", "web.early", as_posted=True)
    assert "unused restore acme.web.early" in people.told(BEN)


def test_keep_beats_an_early_date(site, people, noticed):
    people.click(ANA, "Retire early", "web.raced")
    people.click(BEN, "Keep", "web.raced", as_posted=True)
    assert site.states("acme.web.raced") == [("retire_early", "overruled"), ("keep", "accepted")]
    assert stage(site, "raced")["stage"] == "objected"
    assert f"{BEN} chose “Keep” since" in people.told(ANA)


def test_an_early_date_for_a_notice_that_is_over_is_refused(site, people, noticed):
    site.run("unused", "keep", "acme.web.read", "--reason", "In use")
    people.click(ANA, "Retire early", "web.read")
    assert "The notice of acme.web.read is over" in people.told(ANA)
    assert "Does not count" in people.question("web.read")[0]


@pytest.mark.parametrize("who", OUTSIDERS)
def test_outsiders_are_refused_and_told_whom_to_ask(site, people, noticed, held, who):
    people.click(who, "Keep", "web.guarded")
    assert people.told(who).startswith(OUTSIDERS[who][1])
    people.click(who, "Safe to show", '"zone"')
    assert people.told(who).endswith(f"Ask one of {RITA}, {ROY}.")
    assert people.question("web.guarded") == ("", ["Keep", "Retire early"])
    assert site.decisions("acme.web.guarded") == []


@pytest.mark.parametrize("fault", [{"status": 503}, {"status": 403, "delay_ms": 3500}])
def test_a_click_that_is_not_stored_does_not_look_accepted(site, people, noticed, fault):
    site.sandbox.fault(path="/clicks/insertAll", times=None, **fault)
    try:
        people.click(ROY, "Keep", "web.unstored", status=503)
    finally:
        site.sandbox.clear_faults()
    assert "take it as not made" in people.told(ROY)
    assert people.question("web.unstored") == ("", ["Keep", "Retire early"])


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"payload={}", lambda _: {}, 401),
        (b"payload={}", lambda body: signed(body, secret="another"), 401),
        (b"payload={}", lambda body: signed(body + b" "), 401),
        (b"payload={}", lambda body: signed(body, age=310), 401),
        (b"payload={}", lambda body: signed(body, age=-310), 401),
        (b"payload={}", lambda body: signed(body) | {"X-Slack-Request-Timestamp": "9" * 400}, 401),
        (b"\xff", signed, 401),
        (b"x" * (2**20 + 1), signed, 413),
        (b"x" * 2**20, signed, 400),
        (b"payload={}", lambda body: signed(body, age=290), 400),
    ],
    ids=range(10),
)
def test_a_bad_request_is_turned_away_before_any_call(site, body, headers, status):
    def calls():
        return [c for c in site.sandbox.requests() if c["principal"] and c["status"] == 200]

    before = len(calls())
    reply = site.deployment.http.post(site.url, body, headers=headers(body))
    assert (reply.status_code, len(calls())) == (status, before)


def test_reviewers_alone_clear_a_column_or_call_it_personal(site, people, held):
    assert people.question("`tier`") == ("", ["Personal", "Safe to show"])
    people.click(BEN, "Safe to show", '"tier"')
    assert people.told(BEN).endswith(f"may decide this. Ask one of {RITA}, {ROY}.")
    assert "tier" not in shown(site)
    people.click(RITA, "Safe to show", '"tier"')
    people.click(RITA, "Personal", '"note"')
    assert people.question("`note`, STRING")[1] == []
    assert {"tier", "note"} & set(shown(site)) == {"tier"}
    assert f"`tier` (safe to show, says {RITA})" in site.sandbox.slack_text()
    waiting = site.run("views", "plan", "--source", "acme.crm")["held"]
    assert {"tier", "note"}.isdisjoint(each["column"] for each in waiting)


def test_personal_beats_safe_whichever_comes_first(site, people, held):
    people.click(RITA, "Safe to show", '"raced"')
    assert "raced" in shown(site)
    people.click(ROY, "Personal", '"raced"', as_posted=True)
    assert "raced" not in shown(site)
    people.click(ROY, "Safe to show", '"raced"', as_posted=True)
    assert "raced" not in shown(site)
    assert "the safe choice wins" in people.told(ROY)


def test_a_column_whose_type_has_changed_is_refused(site, people, held):
    site.sandbox.admin.delete_table("acme.crm.users")
    site.sandbox.table("acme.crm.users", HELD | {"zone": "STRING", "email": "STRING"}, [{"id": 1}])
    people.click(RITA, "Safe to show", '["zone","INT64"]')
    assert "It was shown as INT64, and is now STRING" in people.told(RITA)
    assert "zone" not in shown(site)


def test_a_long_list_is_reviewed_in_a_dialog(site, people, held):
    wide = {f"c{number:02}": "STRING" for number in range(12)}
    site.sandbox.table("acme.crm.wide", wide, [{"c00": "a"}])
    sync(site)
    people.click(BEN, "Review…", "crm.wide")
    assert "slack.reviewers" in people.told(BEN)
    people.click(RITA, "Review…", "crm.wide")
    people.submit(RITA, {"c00 (STRING)": "Safe to show", "c01": "Safe to show", "c02": "Personal"})
    found = site.sandbox.rows("SELECT * FROM `acme.crm_safe.wide`", ANALYSTS)
    assert found == [{"c00": "a", "c01": None}]
    said, buttons = people.question("`acme.crm.wide`, 12 columns")
    assert "*Safe to show* (`c00`, `c01`)" in said or "*Safe to show* (`c01`, `c00`)" in said
    assert buttons == ["Review…"]
    people.click(RITA, "Review…", "crm.wide")
    assert len(people.dialog()["blocks"]) == 1 + 9


def test_a_second_person_approves_and_nothing_runs_until_the_apply(site, people):
    plan = ask_approval(site, "approved")
    people.click(DESK, "Approve", plan["id"])
    assert people.told(DESK).startswith("You planned this purge")
    people.click(BEN, "Approve", plan["id"])
    assert people.told(BEN).endswith(f"may decide this. Ask one of {DPO}, {COUNSEL}.")
    apply(site, plan, status=2)
    people.click(COUNSEL, "Approve", plan["id"])
    site.deployment.run("purge")
    said, buttons = people.question("awaits the approval")
    assert (buttons, left(site, "approved")) == ([], 2)
    assert f"That is 1 row of {DATASET}.approved" in said
    apply(site, plan)
    receipt = site.run("purge", "status", plan["id"], person=DESK)
    assert (receipt["state"], receipt["approved_by"], left(site, "approved")) == (
        "done",
        [COUNSEL],
        1,
    )


def test_a_rejection_beats_an_approval_until_an_approver_undoes_it(site, people):
    plan = ask_approval(site, "rejected")
    people.click(COUNSEL, "Approve", plan["id"])
    people.click(DPO, "Reject", plan["id"], as_posted=True)
    assert site.run("purge", "status", plan["id"], person=DESK)["state"] == "cancelled"
    apply(site, plan, status=2)
    rejection = site.decisions(plan["id"])[-1]["id"]
    refused = site.run("decisions", "undo", rejection, person=DESK, status=2)
    assert refused["error"].startswith("Only an approver")
    site.run("decisions", "undo", rejection, person=DPO)
    assert "needs the approval" in apply(site, plan, status=2)["error"]
    people.click(COUNSEL, "Approve", plan["id"])
    apply(site, plan)
    assert left(site, "rejected") == 1


def test_a_plan_that_has_changed_is_refused(site, people):
    plan = ask_approval(site, "changed")
    site.sandbox.rows(
        "UPDATE `acme-ops.bq_steward_purge_requests.plans` "
        f"SET body = REPLACE(body, 'alice', 'bob') WHERE key = '{plan['id']}'"
    )
    people.click(DPO, "Approve", plan["id"])
    assert "is no longer the one that was shown" in people.told(DPO)
    apply(site, plan, status=2)


def test_a_reviewer_keeps_the_old_route_until_the_pin_is_lifted(site, people):
    mart = "acme.marts.computes"
    for table in (SOURCE, mart):
        site.sandbox.table(table, {"id": "INT64"})
    site.sandbox.import_jobs([row(mart, at=-86400, seconds=3600, scanned=10 * GIB)])

    def route():
        url = f"{site.deployment.urls['pricing-router']}/route?table={mart}"
        return site.deployment.http.get(url).json()

    site.deployment.run("pricing")
    people.click(BEN, "Keep the old route", mart)
    assert (route()["route"], "slack.reviewers" in people.told(BEN)) == ("on_demand", True)
    people.click(ROY, "Keep the old route", mart)
    assert (route()["route"], people.question(mart)[1]) == ("enterprise", [])
    site.deployment.run("pricing")
    assert route()["reason"].startswith(f"Pinned by {ROY} on")
    site.run("pricing", "unpin", mart)
    site.deployment.run("pricing")
    assert route()["route"] == "on_demand"
    site.run("pricing", "pin", mart, "standard")
    people.click(RITA, "Keep the old route", mart)
    assert "Its route has changed again, and is now Standard" in people.told(RITA)


def test_its_account_reads_and_changes_no_data(site, held):
    client = site.sandbox.client("acme-ops", site.account)
    clicks, view = "acme-ops.bq_steward_slack.clicks", "acme.crm_safe.users"
    for table in ("acme.crm.users", "acme.crm_full.users", view, clicks):
        for attempt in (client.get_table, client.delete_table):
            with pytest.raises(Forbidden):
                attempt(table)
        with pytest.raises(Forbidden):
            list(client.list_rows(site.sandbox.admin.get_table(table)))
        with pytest.raises(Forbidden):
            client.query_and_wait(f"SELECT * FROM `{table}`")
    with pytest.raises(Forbidden):
        client.update_table(site.sandbox.admin.get_table(view), ["view_query"])


def test_its_account_exposes_no_column_that_a_rule_hides(site, held):
    forge(site, "safe", "acme.crm.users", "STRING", RITA, "email")
    forge(site, "safe", "acme.crm.users", "STRING", BEN, "zone")
    assert {"email", "zone"}.isdisjoint(shown(site))
    *_, by_rule, by_stranger = site.decisions("acme.crm.users")
    assert by_rule["outcome"].startswith("A rule calls it PII")
    assert by_stranger["state"] == "refused"


def test_its_account_starts_no_purge(site):
    plan, cloud = ask_approval(site, "forged"), as_function(site)
    forge(site, "approve", plan["id"], plan["fingerprint"], DPO)
    decisions = str(DECISIONS.table(cloud))
    applied = {"request": plan["id"], "action": "applied", "by": DESK, "at": str(cloud.now())}
    with pytest.raises(Forbidden):
        cloud.bigquery.insert_rows_json(decisions, [{"body": "{}"}])
    with pytest.raises(Forbidden):
        cloud.bigquery.query(
            "SELECT 1", job_id=f"bq_steward_purge_{plan['id']}_approved0_0", job_retry=None
        )
    for _ in range(2):
        publish(cloud, [Resume(request=plan["id"])])
        site.deployment.run("purge")
        assert left(site, "forged") == 2
        # Not even if a row says that the plan was applied.
        DECISIONS.load(site.laptop.cloud(), [DECISIONS.event(**applied)])
    assert "approved in Slack, which starts nothing" in site.sandbox.slack_text()


def test_the_plan_gives_it_one_table_to_append_to_and_four_topics(site):
    woken = ("usage-report", "view-sync", "shard-purge-worker", "pricing-router")
    assert site.plan.rights(site.account) == {
        Right("bigquery.tables.updateData", "acme-ops.bq_steward_slack"),
        *(Right("pubsub.topics.publish", site.plan.config.topic(name)) for name in woken),
    }
    entries = site.plan.all("bigquery_dataset_access")
    addresses = {each.get("user_by_email") or each.get("group_by_email") for each in entries}
    need = Right("bigquery.tables.updateData", "acme-ops.bq_steward_slack.clicks")
    writers = {each for each in addresses - {None} if not lacking(site.plan.rights(each), [need])}
    assert writers == {site.account}
    assert not any(
        site.account in each["service_account_id"]
        for each in site.plan.all("service_account_iam_member")
    )
    public = site.plan.all("cloud_run_v2_service_iam_member")
    assert [e["name"] for e in public if e["member"] == "allUsers"] == ["bq-steward-slack-actions"]
    packages = {name.split("/")[1] for name in site.plan.zipped(FUNCTION) if "bq_steward/" in name}
    assert packages == {"__init__.py", "_actions", "ledger", "runtime", "warehouse"}


def test_the_plan_grants_what_the_jobs_and_the_requesters_needed(site):
    """It looks at the calls of the tests above."""
    jobs = [site.plan.account(name) for name in site.plan.functions if name != FUNCTION]
    for account in (*jobs, DESK, DPO):
        needs = {need for need in site.deployment.needs(account) if not _is_trial(need)}
        # `decisions undo` looks in each job's rulings, and passes over those that it may not read.
        needs = {
            n for n in needs if account in jobs or not ("rulings" in n.resource and not n.writes)
        }
        assert lacking(site.plan.rights(account), needs) == set(), account
