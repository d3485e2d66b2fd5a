"""Reading each day of the log once: what the rollup saves, and what it must never lose."""

from datetime import timedelta

import pytest

from bq_steward.runtime.messages import Tick
from bq_steward.runtime.names import TableName
from bq_steward.unused._evidence.observation import observe
from bq_steward.unused.checks import checks
from bq_steward.unused.steps import report_step, search_step
from bq_steward.warehouse import _rollup
from tests.unused.history import ANALYST, ETL, LOG

STATE = "acme-ops.bq_steward_unused"
READER = "reader@example.com"
GIB = 2**30


def expire(sandbox, days, log=LOG):
    cut = f"TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL {days} DAY)"
    sandbox.rows(f"DELETE FROM `{log}` WHERE timestamp < {cut}")


def later(past, elapsed, **settings):
    past.sandbox.advance(timedelta(days=elapsed))
    past.settle(**{"days": elapsed + 1, **settings})


def billed(sandbox, work):
    def total():
        jobs = sandbox.admin.list_jobs("acme-ops", all_users=True)
        return sum(getattr(job, "total_bytes_billed", 0) or 0 for job in jobs)

    before = total()
    work()
    return total() - before


def test_later_commands_pay_for_the_new_days_whatever_the_settings(past, steward, sandbox):
    past.tables("old", "scanned", "late")
    past.list_rows("old", ago=60)
    past.list_rows("scanned", by="scanner@example.com", ago=20)
    past.settle(days=181)
    sandbox.call(
        "PATCH",
        "/bigquery/v2/projects/{}/datasets/{}/tables/{}".format(*LOG.split(".")),
        {"numBytes": str(181 * GIB)},
    )
    first = billed(sandbox, past.scan)
    past.list_rows("late", ago=1.9)
    later(past, 1, days=1, lookback_days=100, ignore_principals=["scanner@*"])
    explain = ("unused", "explain", "acme.d.old")
    assert 0 < billed(sandbox, lambda: steward.run(*explain)) < 0.02 * first
    retire = ("unused", "retire", "acme.d.scanned", "--dry-run")
    assert 0 < billed(sandbox, lambda: steward.run(*retire)) < 0.05 * first
    found = {}
    assert billed(sandbox, lambda: found.update(past.verdicts())) < 0.05 * first
    assert found == {"old": "active", "scanned": "unused 1", "late": "active"}


def test_it_outlives_the_log_and_the_job_history_and_a_gap_stays(past, steward, sandbox):
    past.tables("yearly", "listed", "dead", age=900)
    past.query("yearly", ago=170, logged=False)
    past.list_rows("listed", ago=170)
    past.settle(days=181)
    past.scan()
    later(past, 150)
    past.scan()
    expire(sandbox, 30)
    # A new source has all days read again, and most of them are gone from the log.
    later(past, 2, lookback_days=330, job_projects=["acme-bi"])
    assert past.verdicts() == {"yearly": "active", "listed": "active", "dead": "unused 1"}

    later(past, 40, lookback_days=330)
    expire(sandbox, 30)
    for _ in range(2):
        found = past.scan()
        assert found["dead"]["verdict"] == "likely_unused"  # the job history has no gap
        assert "lacks 11 of" in found["dead"]["reason"]  # and the day that was read in part


def test_a_new_log_or_project_is_read_back_and_an_old_log_is_not_forgotten(past, sandbox):
    past.tables("a", "b", "dead", "second.d.read", "second.d.dead")
    past.view("v", "a")
    past.query("a", ago=20, sql="SELECT * FROM a", views=[])
    past.list_rows("second.d.read", ago=20)
    for ago in range(32):
        past.list_rows("second.d.other", ago=ago)
    entries, past.entries = past.entries, []
    past.settle(log=None)
    assert past.verdicts()["v"] == "unknown"  # until the log tells that no view was involved
    past.entries = entries
    past.settle()
    assert past.verdicts() == {"a": "active", **dict.fromkeys(["v", "b", "dead"], "unused 1")}
    past.settle(projects=["acme", "second"], days=0)
    assert past.verdicts()["second.d.read"] == "active"
    past.list_rows("b", ago=10)
    past.settle(projects=["acme", "second"], log="acme-ops.other.log", days=12)
    found = past.verdicts()
    assert [found[name] for name in ("b", "second.d.read")] == ["active", "active"]
    assert [found[name] for name in ("dead", "second.d.dead")] == ["unused 1", "unused 1"]


def test_a_job_that_was_seen_in_part_is_put_right(past):
    past.tables("source", "dead")
    past.query("source", into="dead", ago=0, project="far")
    end = past.entries.pop(0)
    past.settle()
    assert past.verdicts()["source"] == "active"
    past.entries.append(end)
    past.settle()
    assert past.verdicts() == {"source": "unused 2", "dead": "unused 1"}


def test_a_backfill_is_seen_by_reading_again_which_forgets_nothing(past, sandbox):
    past.tables("expired", "backfilled")
    past.list_rows("expired", ago=25)
    past.settle()
    past.scan()
    expire(sandbox, 20)
    past.list_rows("backfilled", ago=10)
    past.settle(days=0)
    assert past.verdicts() == {"expired": "active", "backfilled": "unused 1"}
    assert past.verdicts("--reread") == {"expired": "active", "backfilled": "active"}


def test_a_run_that_dies_keeps_its_pieces_and_one_that_loses_a_race_reads_on(
    past, steward, sandbox, monkeypatch
):
    past.tables("old", "new", "dead")
    past.list_rows("old", ago=95)
    past.list_rows("new", ago=5)
    past.settle(days=110, lookback_days=100)
    replace_table, stored = _rollup.replace_table, []

    def die_after_one(*arguments, **options):
        if stored:
            raise KeyboardInterrupt
        stored.append(replace_table(*arguments, **options))

    sandbox.fault(body="table-activity", when="job", reason="bytesBilledLimitExceeded")
    monkeypatch.setattr(_rollup, "replace_table", die_after_one)
    with pytest.raises(KeyboardInterrupt):
        observe(steward.cloud(), remember=True)
    sandbox.rows(f"CREATE TABLE `{STATE}.half` AS SELECT * FROM `{STATE}.rollup`")

    def be_overtaken(*arguments, **options):
        replace_table(*arguments, **options)
        sandbox.rows(f"CREATE OR REPLACE TABLE `{STATE}.rollup` AS SELECT * FROM `{STATE}.half`")

    for run in (be_overtaken, replace_table):
        monkeypatch.setattr(_rollup, "replace_table", run)
        found = past.scan()
        assert [(found[name]["verdict"], found[name]["reads"]) for name in sorted(found)] == [
            ("unused", 0),
            ("active", 1),
            ("active", 1),
        ]


def test_a_reader_gets_the_rollup_and_the_days_since_and_changes_nothing(past, steward, sandbox):
    past.tables("old", "new", "dead")
    past.list_rows("old", ago=20)
    past.settle()
    past.scan()
    expire(sandbox, 5)
    sandbox.advance(timedelta(days=3))
    past.list_rows("new", ago=1)
    past.settle(days=4)
    reading = ("datasets.get", "tables.get", "tables.list", "tables.getData")
    for dataset in ("acme.d", "acme-ops.audit"):
        sandbox.grant(READER, dataset, *(f"bigquery.{permission}" for permission in reading))
    sandbox.grant(READER, "acme", "bigquery.datasets.listSharedDatasetUsage")
    assert past.verdicts("--impersonate", READER)["old"] == "likely_unused 1"
    assert "The rollup is refused" in " ".join(past.outcome.json["summary"]["notes"])
    sandbox.grant(READER, STATE, "bigquery.tables.getData")
    before = sandbox.admin.get_table(f"{STATE}.rollup").modified
    verdicts = {"old": "active", "new": "active", "dead": "unused 1"}
    assert past.verdicts("--impersonate", READER) == verdicts
    assert steward.run("unused", "explain", "acme.d.new", "--json").json["verdict"] == "active"
    assert sandbox.admin.get_table(f"{STATE}.rollup").modified == before


def test_it_tells_who_wrote_and_who_missed_a_table_and_keeps_no_text(past, steward, sandbox):
    def fail(message, **job):
        error = {"reason": "notFound", "message": message}
        past.query(sql="SELECT 1", logged=False, error_result=error, **job)

    past.tables("t")
    past.query(into="t", by=ANALYST, ago=9)
    past.query(into="t", by=ETL, ago=3)
    past.query(sql="SELECT * FROM t WHERE name = 'jane.doe'", cache_hit=True)
    fail("Not found: Table acme:d.gone was not found in location US", ago=4)
    fail("Not found: Table acme:d.log_20260101", by=ETL)
    fail("acme:d.log_* does not match any table.")
    fail("Not found: Table acme:d.ours", labels={"bq-steward": "purge"})
    fail("Not found: Dataset acme:nowhere was not found in location US")
    past.settle()
    evidence = observe(steward.cloud(), remember=True).evidence
    writers = sorted(evidence.writings[TableName.parse("acme.d.t")], key=lambda each: each.last)
    assert [each.principal for each in writers] == [ANALYST, ETL]
    missed = {t.table: {each.principal for each in found} for t, found in evidence.misses.items()}
    assert missed == {"gone": {ANALYST}, "log_*": {ANALYST, ETL}}
    assert "jane" not in str(sandbox.rows(f"SELECT * FROM `{STATE}.rollup`"))


def test_state_that_nothing_needs_goes_and_the_rest_stays(past, steward, sandbox):
    def rows(name):
        return len(sandbox.rows(f"SELECT 1 FROM `{STATE}.{name}`"))

    past.tables("t", "u", "retired")
    past.query("t", into="u", by="former@example.com")
    past.link("t", "u")
    past.settle()
    report_step(*search_step(Tick(run_id="first"), steward.cloud()), steward.cloud())
    steward.run("unused", "keep", "acme.d.t", "--reason", "Tax")
    steward.run("unused", "retire", "acme.d.retired", "--yes")
    tables = ("links", "searches", "starts", "scans", "verdicts", "keeps")
    assert [rows(name) for name in tables] == [1, 1, 1, 1, 3, 1]
    later(past, 470, days=1)
    past.scan()
    assert [rows(name) for name in tables] == [0, 0, 0, 2, 5, 1]
    assert "former" not in str(sandbox.rows(f"SELECT * FROM `{STATE}.rollup`"))
    later(past, 32, days=1)
    past.scan()
    assert [rows(name) for name in tables] == [0, 0, 0, 2, 4, 1]
    assert sandbox.rows("SELECT 1 FROM `acme-ops.bq_steward_retired.retirements`")


def test_doctor_says_how_far_the_rollup_is_and_who_can_read_it(past, steward, sandbox):
    def check(name="Rollup"):
        return next(each for each in checks(steward.cloud()) if each.name == name)

    past.tables("t")
    past.settle()
    past.scan()
    expire(sandbox, 5)
    assert {each.status for each in checks(steward.cloud())} == {"ok"}
    sandbox.advance(timedelta(days=40))
    assert (check().status, "40 days ago" in check().detail) == ("warning", True)
    everybody = {"access": [{"role": "READER", "specialGroup": "projectReaders"}]}
    sandbox.call("PATCH", "/bigquery/v2/projects/acme-ops/datasets/bq_steward_unused", everybody)
    assert "projectReaders" in check("Readers of the rollup").detail
