import pytest

from bq_steward.pricing.function import step
from bq_steward.runtime.errors import EXPECTED, is_passing
from bq_steward.runtime.messages import Tick
from tests.pricing.jobs import TIB, row, section, seed, three_marts

ROUTES = "`acme-ops.bq_steward_pricing.routes`"


def test_a_repeated_message_and_an_unchanged_day_post_nothing_more(steward, sandbox):
    seed(steward, *three_marts())
    for message_id in ("1", "1", "2"):
        assert steward.push("pricing-router", message_id=message_id).json["outcome"] == "done"
    assert len(sandbox.rows(f"SELECT key FROM {ROUTES}")) == 2 * 3
    assert [post["text"] for post in sandbox.slack()] == ["Pricing: 2 routes changed"]


@pytest.mark.parametrize("next_id", ["1", "2"], ids=["redelivery", "next day"])
def test_slack_being_down_loses_no_change(steward, sandbox, next_id):
    seed(steward, *three_marts())
    sandbox.fault(path="chat.postMessage", times=None)
    assert steward.push("pricing-router", message_id="1").status_code == 503
    assert len(sandbox.rows(f"SELECT key FROM {ROUTES}")) == 3
    sandbox.clear_faults()
    assert steward.push("pricing-router", message_id=next_id).status_code == 200
    assert [post["text"] for post in sandbox.slack()] == ["Pricing: 2 routes changed"]


@pytest.mark.parametrize(
    "fault",
    [
        {"body": "pricing-history", "status": 429},
        {"body": "pricing-protection", "status": 403, "reason": "rateLimitExceeded"},
        {"body": "pricing-protection", "status": 0},
    ],
)
def test_a_passing_fault_is_retried_and_changes_no_route(steward, sandbox, fault):
    seed(steward, *three_marts())
    sandbox.fault(times=None, **fault)
    with pytest.raises(EXPECTED) as raised:
        step(Tick(run_id="1"), steward.cloud())
    assert is_passing(raised.value)
    assert list(sandbox.admin.list_datasets("acme-ops")) == []


def test_many_changes_come_as_a_file_and_names_stay_text(steward, sandbox):
    rows = [row(f"m {n}", at=n * 700, reads=["acme.raw.gone"]) for n in range(26)]
    seed(steward, *rows)
    sandbox.import_jobs([row("<!channel>", scanned=TIB)])
    steward.push("pricing-router")
    [attached] = [file for post in sandbox.slack() for file in post.get("files", ())]
    assert len(attached["content"].splitlines()) == 1 + 26
    assert "<!channel>" not in sandbox.slack_text()


def test_get_route_checks_its_input_caches_and_sees_a_refresh(steward, sandbox):
    seed(steward, *three_marts())
    get = steward.function("pricing-router").test_client().get
    assert [get(f"/route{query}").status_code for query in ("", "?table=nodots")] == [400, 400]
    assert get("/route?table=acme.marts.scans").json["route"] == "enterprise"
    steward.push("pricing-router")
    sandbox.clear_requests()
    assert get("/route?table=acme.marts.scans$20260101").json["route"] == "standard"
    assert get("/route?table=acme.marts.computes").json["project"] == "acme-on-demand"
    assert len(sandbox.requests()) == 1


def test_with_no_targets_the_function_says_so_and_is_not_retried(steward, sandbox):
    steward.configure(pricing=section(targets={}, job_projects=["acme"]))
    assert steward.push("pricing-router").status_code == 200
    assert "add pricing.targets" in sandbox.slack_text()


def test_a_redelivery_attaches_to_the_queries_that_were_paid_for(steward, sandbox):
    seed(steward, *three_marts())
    sandbox.fault(path="/upload/", times=None)
    with steward.impatient():
        assert steward.push("pricing-router", message_id="1").status_code == 503
    sandbox.clear_faults()
    assert steward.push("pricing-router", message_id="1").json["outcome"] == "done"
    jobs = "`acme-ops`.`region-us`.INFORMATION_SCHEMA.JOBS, UNNEST(labels) AS label"
    steps = [each["value"] for each in sandbox.rows(f"SELECT label.value FROM {jobs}")]
    assert (steps.count("pricing-history"), steps.count("pricing-protection")) == (3, 1)
