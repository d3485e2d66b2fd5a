import pytest
from google.api_core.exceptions import Forbidden, GoogleAPICallError

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError, describe, is_passing
from bq_steward.runtime.jobs import StillRunning, run_statement
from bq_steward.runtime.queries import query

INSERT = "INSERT INTO `acme.d.t` (id) VALUES (@id)"


@pytest.fixture
def sandbox(sandbox):
    sandbox.table("acme.d.t", {"id": "INT64"})
    return sandbox


def insert(cloud):
    return run_statement(cloud, INSERT, {"id": 1}, step="test", job_id="once")


def count(sandbox):
    return len(sandbox.rows("SELECT id FROM acme.d.t"))


def test_repeated_step_attaches_to_its_labelled_job(steward):
    first, second = insert(steward.cloud()), insert(steward.cloud())
    assert (first.job_id, first.labels) == (second.job_id, {"bq-steward": "test"})
    assert count(steward.sandbox) == 1


@pytest.mark.parametrize(
    "fault",
    [
        {"when": "after"},
        {"when": "after", "status": 0},
        {"status": 429, "times": 3},
        {"reason": "rateLimitExceeded"},
        {"when": "job", "reason": "jobBackendError", "times": 2},
    ],
)
def test_passing_fault_runs_the_statement_once(steward, fault):
    steward.sandbox.fault(method="POST", path="/jobs$", **fault)
    assert insert(steward.cloud()).num_dml_affected_rows == 1
    assert count(steward.sandbox) == 1


def test_refused_job_fails_now_and_runs_once_the_cause_is_mended(steward):
    steward.sandbox.fault(path="/jobs$", when="job", reason="accessDenied")
    with pytest.raises(Forbidden) as raised:
        insert(steward.cloud())
    assert not is_passing(raised.value)
    assert describe(raised.value).startswith("The sandbox injected this fault. ")
    assert insert(steward.cloud()).job_id == "once_1"


def test_job_that_outlasts_the_deadline_is_attached_to(steward):
    steward.sandbox.settings(job_seconds=0.5)
    with pytest.raises(StillRunning):
        insert(steward.cloud().within(0))
    assert insert(steward.cloud()).job_id == "once_0"
    steward.sandbox.settings(job_seconds=0)
    assert count(steward.sandbox) == 1


def jobs_run(sandbox):
    return sum(job.labels == {"bq-steward": "test"} for job in sandbox.admin.list_jobs("acme-ops"))


def test_long_query_is_paid_for_once_however_often_it_is_delivered(steward):
    sql = "SELECT COUNT(*) + @n FROM `acme.d.t`"
    steward.sandbox.settings(job_seconds=0.5)
    with pytest.raises(StillRunning):
        query(steward.cloud().within(0), sql, {"n": 1}, step="test", key="run")
    steward.sandbox.settings(job_seconds=0)
    for _ in range(2):
        assert [
            row[0] for row in query(steward.cloud(), sql, {"n": 1}, step="test", key="run")
        ] == [1]
    assert jobs_run(steward.sandbox) == 1
    assert [row[0] for row in query(steward.cloud(), sql, {"n": 2}, step="test", key="run")] == [2]


def test_long_query_whose_result_has_expired_runs_again(steward):
    query(steward.cloud(), "SELECT 1", step="test", key="run")
    steward.sandbox.fault(method="GET", path="/queries/", reason="notFound")
    assert [row[0] for row in query(steward.cloud(), "SELECT 1", step="test", key="run")] == [1]


def test_bigquery_is_asked_to_answer_long_before_we_would_give_up(steward, server):
    held = []
    server.world.call_observers.append(lambda call, _: held.append(call.body.get("timeoutMs")))
    cloud = Cloud.connect(steward.cloud().config)
    query(cloud, "SELECT 1", step="test")
    assert 2 * held[0] / 1000 < cloud.limits["timeout"] < cloud.retry_seconds


def test_reply_that_comes_after_the_time_asked_for_is_waited_for(steward, monkeypatch):
    monkeypatch.setattr("bq_steward.runtime.queries._HOLD_SECONDS", 0.1)
    steward.sandbox.fault(path="/queries$", status=None, delay_ms=300, times=None)
    assert [row[0] for row in query(steward.cloud(), "SELECT 1", step="test")] == [1]


def test_query_that_failed_inside_bigquery_is_submitted_again(steward):
    steward.sandbox.fault(path="/queries$", when="job", reason="jobInternalError")
    assert [row[0] for row in query(steward.cloud(), "SELECT 1", step="test")] == [1]


@pytest.mark.parametrize(
    ("reason", "setting"),
    [
        ("bytesBilledLimitExceeded", "max_bytes_billed"),
        ("timeout", "default_query_job_timeout_ms"),
        ("somethingNew", "injected"),
    ],
)
def test_job_that_a_limit_stopped_is_submitted_once(steward, reason, setting):
    steward.sandbox.fault(path="/jobs$", when="job", reason=reason, times=None)
    with pytest.raises(GoogleAPICallError) as raised:
        insert(steward.cloud())
    assert not is_passing(raised.value)
    assert describe(raised.value).count(setting) == 1
    assert jobs_run(steward.sandbox) == 1


def test_analysis_query_stops_at_the_ceiling(steward):
    steward.sandbox.table("acme.d.big", {"id": "INT64"}, numBytes=str(3 * 2**40))
    sql = "SELECT id FROM `acme.d.big`"
    with pytest.raises(StewardError, match="Raise `max_bytes_billed`"):
        query(steward.cloud(), sql, step="test")
