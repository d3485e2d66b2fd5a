from datetime import date, timedelta

import pytest

from bq_steward.purge._commands import apply_request, cancel_request, restore_request
from bq_steward.purge._erase.approval import Limits
from bq_steward.purge._report.receipts import read_receipt
from bq_steward.purge._tables.state import load_request
from bq_steward.runtime.errors import InputError, StewardError
from tests.purge.warehouse import ALICE, BACKUPS, DATASET, FAMILY, MIDDLE, NEW, OLD, SCHEMA, rows

ALICE_0 = {"user_id": "alice", "n": 0}


def test_a_plan_above_a_limit_needs_an_explicit_higher_one(seeded):
    seeded.configure(max_percent=10, max_cost=0.0001)
    planned = seeded.run("plan", "--tables", FAMILY, "--where", ALICE, "--json")
    assert (planned.exit_code, "`apply` will refuse it" in planned.stderr) == (0, True)
    request = load_request(seeded.cloud, planned.json["id"])
    for flags, cause in (
        ([], "37.5% of the rows, above the limit of 10%"),
        (["--max-percent", "37"], "above the limit of 37%"),
        (["--max-percent", "40"], "give a higher --max-cost"),
    ):
        refused = seeded.run("apply", request.id, "--yes", *flags)
        assert (refused.exit_code, cause in refused.stderr) == (2, True)
    assert seeded.snapshots() == []
    assert apply_request(seeded.cloud, request, Limits(40, 1)).state == "done"
    # Resuming needs no flag again, and proves `done` by a new recount.
    first = read_receipt(seeded.cloud, request.id).recount
    again = apply_request(seeded.cloud, seeded.reload(request))
    assert (again.state, again.rows_deleted, len(seeded.snapshots())) == ("done", 3, 2)
    assert set(again.recount.jobs).isdisjoint(first.jobs)


@pytest.mark.parametrize(
    "change",
    [
        f"INSERT INTO `{OLD}` VALUES ('alice', 0)",  # the twin of a row that is backed up
        f"UPDATE `{OLD}` SET n = 9 WHERE user_id = 'alice' AND n = 0",
        f"DELETE FROM `{OLD}` WHERE user_id = 'alice' AND n = 0",
    ],
)
def test_a_write_between_snapshot_and_delete_starts_a_new_round(seeded, sandbox, change):
    request = seeded.plan(OLD)
    written = []

    def write():
        sandbox.rows(change)
        written.append(seeded.contents(OLD))

    seeded.before("purge-delete", write)
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, seeded.users(OLD)) == ("done", ["None", "bob"])
    assert len(receipt.shards[0].snapshots) == 2
    restore_request(seeded.cloud, seeded.reload(request))
    assert [seeded.contents(OLD)] == written


def test_the_last_recount_finds_rows_in_shards_that_had_none(seeded, sandbox):
    request = seeded.plan()
    late = f"{DATASET}.events_20240104"
    sandbox.load(MIDDLE, [ALICE_0])
    sandbox.table(late, SCHEMA, rows("alice", "bob"))
    sandbox.admin.delete_table(NEW)
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, receipt.recount.shards) == ("done", 3)
    assert {str(s.table): (s.state, s.rows_deleted) for s in receipt.shards} == {
        OLD: ("clean", 2),
        MIDDLE: ("clean", 1),
        NEW: ("vanished", 0),
        late: ("clean", 1),
    }


def test_a_shard_with_far_more_matches_than_planned_stops(seeded, sandbox):
    request = seeded.plan()
    sandbox.load(OLD, rows(*["alice"] * 103))
    outcome = seeded.run("apply", request.id, "--yes", "--json")
    assert (outcome.exit_code, outcome.json["state"]) == (1, "failed")
    assert "105 matching rows, where 2 were planned" in outcome.json["reason"]
    assert (seeded.users(OLD).count("alice"), seeded.users(NEW)) == (105, ["carol"])
    assert seeded.run("status", request.id).exit_code == 1


def test_a_new_shard_that_the_condition_misfits_is_not_done(seeded, sandbox):
    request = seeded.plan()
    sandbox.table(f"{DATASET}.events_20240104", {"uid": "STRING"}, [{"uid": "alice"}])
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, "events_20240104" in receipt.reason) == ("failed", True)


def test_a_recount_that_fails_is_not_done(seeded, sandbox):
    request = seeded.plan(OLD)
    sandbox.fault(body="_recount_", status=403, reason="accessDenied", message="No access")
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, receipt.rows_deleted) == ("failed", 2)
    assert "The last recount did not complete: No access" in receipt.reason


def test_an_outage_leaves_it_waiting_and_applying_again_resumes(seeded, sandbox):
    request = seeded.plan()
    sandbox.fault(when="job", body=f"DELETE FROM `{NEW}`", reason="backendError", times=None)
    assert apply_request(seeded.cloud, request).state == "waiting"
    sandbox.clear_faults()
    receipt = apply_request(seeded.cloud, seeded.reload(request))
    assert (receipt.state, receipt.rows_deleted, seeded.users(NEW)) == ("done", 3, ["carol"])


def test_hostile_names_stay_names(purge, sandbox):
    table = f"{DATASET}.顧客 list-1"
    sandbox.table(
        table, {"select": "STRING", "_content": "STRING"}, [{"select": "a'b"}, {"select": "c"}]
    )
    request = purge.plan(table, ids=[(purge.ids("a'b", "') OR TRUE --"), "select")])
    assert apply_request(purge.cloud, request).rows_deleted == 1
    assert restore_request(purge.cloud, purge.reload(request)).rows == 1


def test_a_snapshot_left_by_an_old_try_is_not_relied_on(seeded, sandbox):
    request = seeded.plan(OLD)
    buffered = (
        f"UPDATE or DELETE statement over table {OLD} would affect rows in the streaming buffer"
    )
    sandbox.fault(body="purge-delete", status=400, reason="invalidQuery", message=buffered)
    assert apply_request(seeded.cloud, request).state == "waiting"
    sandbox.advance(timedelta(days=10))
    receipt = apply_request(seeded.cloud, seeded.reload(request))
    assert receipt.state == "done"
    assert receipt.restorable_until - sandbox.now() > timedelta(days=13, hours=23)


@pytest.mark.parametrize("by_column", [True, False])
def test_dates_bound_a_table_that_requires_a_partition_filter(purge, sandbox, by_column):
    table = f"{DATASET}.visits"
    at = "seen" if by_column else "_PARTITIONTIME"
    sandbox.table(
        table,
        [
            {"name": "user_id", "type": "STRING", "mode": "REQUIRED"},
            {"name": "seen", "type": "TIMESTAMP"},
        ],
        timePartitioning={"type": "DAY"} | ({"field": "seen"} if by_column else {}),
        requirePartitionFilter=True,
    )
    values = ", ".join(f"(TIMESTAMP '2024-01-0{day}', 'alice')" for day in (1, 2, 3, 4))
    sandbox.rows(f"INSERT INTO `{table}` ({at}, user_id) VALUES {values}")

    def days():
        found = sandbox.rows(f"SELECT {at} AS t FROM `{table}` WHERE {at} > '2000-01-01'")
        return sorted(row["t"].day for row in found)

    bounded = purge.plan(table, first_day=date(2024, 1, 2), last_day=date(2024, 1, 3))
    assert (apply_request(purge.cloud, bounded).state, days()) == ("done", [1, 4])
    restore_request(purge.cloud, purge.reload(bounded))
    assert days() == [1, 2, 3, 4]
    assert (apply_request(purge.cloud, purge.plan(table)).state, days()) == ("done", [])


def test_streamed_rows_without_an_ingestion_time_hold_up_a_request_until_today(purge, sandbox):
    table = f"{DATASET}.visits"
    sandbox.advance(timedelta(hours=(12 - sandbox.now().hour) % 24))
    sandbox.table(table, SCHEMA, timePartitioning={"type": "DAY"})
    sandbox.admin.insert_rows_json(table, rows("alice", "bob"))
    today = sandbox.now().date()
    assert purge.plan(table, last_day=today - timedelta(days=1)).plan.rows == 0
    request = purge.plan(table, last_day=today)
    assert (request.plan.rows, apply_request(purge.cloud, request).state) == (1, "waiting")
    sandbox.advance(timedelta(hours=2))
    receipt = apply_request(purge.cloud, purge.reload(request))
    assert (receipt.state, purge.users(table)) == ("done", ["bob"])


def test_a_replaced_id_table_erases_nothing(seeded, sandbox):
    request = seeded.plan(ids=[(seeded.ids("alice"), "user_id")])
    name = str(request.plan.selection.id_table)
    assert sandbox.admin.get_table(name).table_type == "SNAPSHOT"
    sandbox.admin.delete_table(name)
    sandbox.table(name, {"list": "INT64", "id": "STRING"}, [{"list": 0, "id": "bob"}])
    with pytest.raises(StewardError, match="expired or was replaced"):
        apply_request(seeded.cloud, request)
    assert "bob" in seeded.users(OLD)


def test_cancelling_during_a_run_stops_the_rest_for_good(seeded):
    seeded.configure(concurrency=1)
    request = seeded.plan()
    seeded.before(
        "purge-count", lambda: cancel_request(seeded.steward.cloud(), seeded.reload(request))
    )
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, receipt.rows_deleted) == ("cancelled", 2)
    assert seeded.users(NEW) == ["alice", "carol"]
    with pytest.raises(InputError, match="cancelled, which is final"):
        apply_request(seeded.cloud, seeded.reload(request))


def test_cancelling_a_plan_drops_its_identifiers(seeded, sandbox):
    request = seeded.plan(ids=[(seeded.ids("alice"), "user_id")])
    assert seeded.run("cancel", request.id, "--json").json["state"] == "cancelled"
    assert list(sandbox.admin.list_tables(BACKUPS)) == []


def test_an_old_plan_must_be_made_again(seeded, sandbox):
    request = seeded.plan()
    sandbox.advance(timedelta(days=15))
    with pytest.raises(InputError, match="more than 14 days old"):
        apply_request(seeded.cloud, request)


def test_the_receipt_counts_the_snapshots_of_earlier_requests(seeded, sandbox):
    seeded.configure(backup_days=60)
    earlier = seeded.plan(OLD, where="user_id = 'bob'")
    apply_request(seeded.cloud, earlier)
    seeded.configure(backup_days=14)
    same, other = (apply_request(seeded.cloud, seeded.plan(table)) for table in (OLD, NEW))

    def days_left(receipt):
        return round((receipt.beyond_recovery - sandbox.now()) / timedelta(days=1))

    assert (days_left(same), same.held_by) == (60 + 14, (earlier.id,))
    assert (days_left(other), other.held_by) == (14 + 14, ())
    assert days_left(read_receipt(seeded.cloud, earlier.id)) == 60 + 14
    shown = seeded.run("status", same.id).stdout
    for job in (*same.shards[0].jobs, *same.recount.jobs):
        assert sandbox.admin.get_job(job, "acme-ops").state == "DONE"
        assert job in shown
    assert str(same.shards[0].snapshots[0]) in shown
    assert f"applied by {same.decisions[0].by}" in shown
