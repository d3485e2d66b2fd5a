"""A history that is too much for one query, and how much of it a scan reads."""

from datetime import timedelta

import pytest
from google.cloud import bigquery

from bq_steward.runtime.messages import Tick
from bq_steward.runtime.names import TableName
from bq_steward.unused.steps import report_step
from tests.unused.history import ANALYST, LOG, path
from tests.unused.test_steps import paid_for

PROJECTS = {"job_projects": ["acme-bi", "acme-etl"], "lookback_days": 50}
ACTIVITY = "table-activity"


def across_midnights(past, days):
    """On each of those nights, whatever can straddle a cut does."""
    now = past.sandbox.now()
    today = now - now.replace(hour=0, minute=0, second=0, microsecond=0)
    past.tables("daily", "raw_20260101")
    for day in days:
        midnight = day + today / timedelta(days=1)
        before, after = midnight + 0.1, midnight - 0.1
        project = ["acme", "acme-bi", "acme-etl", "unwatched"][day % 4]
        past.tables(*(f"{name}{day}" for name in ("long", "script", "mart", "cached", "jdbc")))
        # A job that the history dates by its start, and the log by its end.
        past.query(f"long{day}", into="daily", ago=after, project=project, total_bytes_billed=2**40)
        past.jobs[-1]["creation_time"] = (now - timedelta(days=before)).isoformat()
        for run, (first, second) in enumerate([(before, after), (before + 0.5, before + 0.4)]):
            temporary = f"{project}._script{day}x{run}.tmp"
            past.query(f"script{day}", "raw_20260101", into=temporary, ago=first, project=project)
            past.query(temporary, into=f"mart{day}", ago=second, project=project)
        past.query(f"mart{day}")
        result = {"into": f"{project}._cache.anon_{day}", "statement": "SELECT", "project": project}
        past.query(f"cached{day}", ago=before, by="scanner@example.com", **result)
        past.query(sql="SELECT * FROM t", cache_hit=True, ago=after, by=ANALYST, **result)
        job = past.query(f"jdbc{day}", into=f"tmp.result{day}", statement="SELECT", ago=before)
        past.read(f"tmp.result{day}", "GET_QUERY_RESULTS_REQUEST", job=job, ago=after)


def findings(past):
    found = past.scan()
    assert past.outcome.exit_code == 0
    return found, sorted(map(str, past.outcome.json["edges"]))


def forget(sandbox):
    sandbox.admin.delete_dataset("acme-ops.bq_steward_unused", delete_contents=True)


@pytest.mark.parametrize(
    ("reason", "layout"),
    [
        ("bytesBilledLimitExceeded", "partitioned"),
        ("bytesBilledLimitExceeded", "daily"),
        ("resourcesExceeded", "log-analytics"),
    ],
)
def test_pieces_give_the_findings_of_one_whole_read(past, sandbox, reason, layout):
    across_midnights(past, [5, 6, 11, 12, 22, 23, 44, 45, 46, 89, 90])
    past.settle(layout=layout, days=52, ignore_principals=["scanner@*"], **PROJECTS)
    whole = findings(past)
    assert whole[0]["cached45"]["verdict"] == whole[0]["jdbc45"]["verdict"] == "active"
    forget(sandbox)
    sandbox.fault(body=ACTIVITY, when="job", reason=reason, times=5)
    assert findings(past) == whole
    assert paid_for(sandbox, ACTIVITY) == 1 + 5 + 6


def test_job_histories_that_cannot_be_read_together_are_read_apart(past, sandbox):
    across_midnights(past, [2, 3, 4, 5])
    past.list_rows("daily")
    past.settle(days=52, **PROJECTS)
    whole = findings(past)
    forget(sandbox)
    union = r"acme-bi`.*\.JOBS.*acme-ops`.*\.JOBS"
    sandbox.fault(body=union, when="job", reason="resourcesExceeded", times=None)
    assert findings(past) == whole


def test_a_day_that_is_over_the_limit_names_the_setting(past, steward, sandbox):
    past.tables("t")
    past.settle()
    sandbox.fault(body=ACTIVITY, when="job", reason="bytesBilledLimitExceeded", times=None)
    outcome = steward.run("unused", "scan")
    assert (outcome.exit_code, "max_bytes_billed" in outcome.stderr) == (1, True)


def test_a_later_message_does_not_run_a_query_that_exceeded_resources_again(past, steward, sandbox):
    past.tables("t")
    past.settle()
    sandbox.fault(body=ACTIVITY, when="job", reason="resourcesExceeded")
    sandbox.fault(body="table-storage", status=503, times=None)
    with steward.impatient():
        assert steward.push("usage-report", message_id="run").status_code == 503
    sandbox.clear_faults()
    report_step(Tick(run_id="run"), steward.cloud())
    assert (paid_for(sandbox, ACTIVITY), "1 unused" in sandbox.slack_text()) == (3, True)


def test_a_later_scan_and_retire_still_know_the_old_log(past, steward):
    past.tables("copied", "live", "listed")
    copy = {"sourceTables": [path("copied")], "destinationTable": path("live")}
    past.job({"type": "COPY", "tableCopyConfig": copy}, ago=150)
    past.list_rows("listed", ago=150)
    past.query("live")
    past.settle()
    verdicts = {"copied": "active", "live": "active", "listed": "unused"}
    for _ in range(2):
        found = past.scan()
        assert {name: each["verdict"] for name, each in found.items()} == verdicts
        assert found["listed"]["last_reader"] == ANALYST
    assert "It was read by" in steward.run("unused", "retire", "acme.d.listed", "--yes").stderr

    past.settle(job_projects=["acme-bi"])  # what no scan has seen is read whole
    assert past.scan()["listed"]["last_reader"] == ANALYST


def test_a_log_of_12_gib_a_day_is_scanned_under_the_default_cap(past, steward, sandbox):
    def billed():
        jobs = sandbox.admin.list_jobs("acme-ops", all_users=True)
        return sum(job.total_bytes_billed or 0 for job in jobs if ACTIVITY in job.labels.values())

    past.tables("dead", "read")
    past.query("read")
    past.query("read", into="dead")
    for ago in range(181):  # as in a real log, the column that the scan reads is most of it
        past.job({"type": "QUERY", "queryConfig": {"query": "SELECT 1" + " " * 2000}}, ago=ago)
    past.settle(days=181, lookback_days=100)
    size = 181 * 12 * 2**30
    log = bigquery.Table.from_api_repr({"tableReference": TableName.parse(LOG).reference})
    log._properties["numBytes"] = str(size)
    sandbox.admin.update_table(log, ["numBytes"])

    assert past.verdicts() == {"dead": "unused 1", "read": "active"}
    first = billed()
    assert 2 * 2**40 < first < 1.03 * size
    assert past.verdicts() == {"dead": "unused 1", "read": "active"}
    assert billed() - first < 0.03 * size
    assert steward.run("unused", "retire", "acme.d.dead", "--yes").exit_code == 0
