"""The two functions under redelivery, deadlines and faults."""

from datetime import timedelta

import pytest

from bq_steward.runtime.errors import PassingFault
from bq_steward.runtime.messages import Tick
from bq_steward.unused.steps import ContinueSearch, Report, report_step, search_step


def reports(sandbox):
    return [message for message in sandbox.slack() if message.get("blocks")]


def test_a_search_that_meets_its_deadline_goes_on_in_new_messages(past, steward, sandbox):
    names = [f"t{number}" for number in range(45)]
    past.tables(*names)
    past.link("t0", "gcs:bucket.first")
    past.link("t44", "gcs:bucket.last")
    past.settle()
    cloud = steward.cloud()
    sent = [Tick(run_id="run")]
    while not isinstance(sent[-1], Report):
        sent += search_step(sent[-1], cloud.within(0))
    assert [type(message) for message in sent] == [Tick, ContinueSearch, ContinueSearch, Report]

    sandbox.clear_requests()
    assert search_step(sent[1], cloud) == [sent[2]]  # delivered twice
    report_step(sent[-1], cloud)
    assert not any(":search" in request["path"] for request in sandbox.requests())
    assert "43 candidates among 45 tables" in sandbox.slack_text()


def test_slack_being_down_loses_nothing_and_a_redelivery_posts_nothing(past, steward, sandbox):
    past.tables("t")
    past.settle()
    cloud = steward.cloud()
    [report] = search_step(Tick(run_id="run"), cloud)
    sandbox.fault(path="/slack/", times=None)
    with pytest.raises(PassingFault):
        report_step(report, cloud)
    sandbox.clear_faults()
    sandbox.fault(body="cloudaudit", status=400, times=None)  # the log is not queried again
    for _ in range(2):
        report_step(report, cloud)
    assert len(reports(sandbox)) == 1
    assert "acme.d.t" in sandbox.slack_text()


def paid_for(sandbox, step):
    jobs = sandbox.admin.list_jobs("acme-ops", all_users=True)
    return sum(job.labels.get("bq-steward") == step for job in jobs)


@pytest.mark.parametrize("first", ["tick", "report"])
def test_a_report_waits_for_its_queries_in_new_messages_and_pays_once(
    past, steward, sandbox, first
):
    past.tables("t", "read")
    past.view("v", "read")
    past.query("read", views=["v"])
    past.settle()
    cloud, tick = steward.cloud(), Tick(run_id="run")
    sent = [tick] if first == "tick" else [*search_step(tick, cloud)]
    sandbox.settings(job_seconds=0.05)
    while following := report_step(sent[-1], cloud.within(0)):
        report_step(sent[-1], cloud.within(0))  # delivered twice
        sent += following
        sandbox.advance(timedelta(minutes=8))
        past.view(f"new{len(sent)}", "read", age=0)
        if paid_for(sandbox, "table-storage"):
            break
    sandbox.settings(job_seconds=0)
    assert len(sent) > 2
    assert steward.push("usage-report", sent[-1]).json["outcome"] == "done"
    steps = ["table-activity", "view-definitions", "table-storage"]
    assert [paid_for(sandbox, step) for step in steps] == [1, 1, 1]
    assert (len(reports(sandbox)), "1 unused" in sandbox.slack_text()) == (1, True)


def test_the_next_report_says_what_is_new_and_keeps_text_as_text(past, steward, sandbox):
    past.tables("old", "revived")
    past.settle()
    report_step(Tick(run_id="first"), steward.cloud())
    past.tables("表 new")
    past.query(into="表 new", sql='/* {"node_id": "<!channel> & co"} */ SELECT 1', by="=1+1")
    past.query(into="old", by="=1+1")
    past.query("revived")
    past.settle()
    report_step(Tick(run_id="second"), steward.cloud())
    new = sandbox.slack_text().partition("New since the last report")[2]
    assert "|acme.d.表 new>" in new
    assert "acme.d.old" not in new
    assert "1 new, and 1 no longer listed" in new
    assert "&lt;!channel&gt; &amp; co" in new
    assert ",'=1+1," in sandbox.slack()[-1]["files"][0]["content"]


@pytest.mark.parametrize("status", [429, 503, 0])
def test_passing_faults_of_each_service_are_outlasted(past, steward, sandbox, status):
    past.tables("t")
    past.settle()
    for path in (":search", "/datasets$", "/tables$", "/queries$", "^/upload/"):
        sandbox.fault(path=path, status=status)
    [report] = search_step(Tick(run_id="run"), steward.cloud())
    report_step(report, steward.cloud())
    assert "1 unused" in sandbox.slack_text()


def test_a_message_about_an_unknown_run_is_a_permanent_fault(steward):
    steward.configure(unused={"projects": ["acme"]})
    reply = steward.push("usage-report", Report(run_id="made up", part=3))
    assert (reply.status_code, reply.json["outcome"]) == (200, "failed")
    assert "never saved" in reply.json["error"]
