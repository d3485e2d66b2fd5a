"""What a plan and a receipt say of the copies that may hold the rows."""

from datetime import timedelta

import pytest

from bq_steward.purge._commands import apply_request
from bq_steward.purge._report.receipts import read_receipt, read_receipts
from bq_steward.purge._tables.state import load_request
from tests.harness.copies import copy_table
from tests.purge.warehouse import (
    ALICE,
    CONFIG,
    FAMILY,
    MIDDLE,
    NEW,
    OLD,
    WORKER,
    deepen,
    grant_worker,
)

SAVED, MINE = "acme.saved.events", "acme-ops.mine.events"
BOB = "user_id = 'bob'"


def days_left(purge, at):
    return round((at - purge.sandbox.now()) / timedelta(days=1))


def others(receipt):
    return [str(copy.table) for copy in receipt.copies if copy.request != receipt.id]


def test_a_dropped_shards_snapshot_sets_the_date_everywhere(seeded, sandbox):
    seeded.configure(slack=True)
    copy_table(sandbox, OLD, SAVED, days=90)
    sandbox.admin.delete_table(OLD)
    plan = seeded.run("plan", "--tables", FAMILY, "--where", ALICE, "--json").json
    assert [(copy["table"], copy["base"]) for copy in plan["copies"]] == [(SAVED, OLD)]
    receipt = apply_request(seeded.cloud, load_request(seeded.cloud, plan["id"]))
    assert (others(receipt), days_left(seeded, receipt.beyond_recovery)) == ([SAVED], 90 + 14)

    named = f"{SAVED}: snapshot of {OLD}, expires {receipt.copies[0].expires:%Y-%m-%d}"
    seeded.steward.run("report", "--html", "page.html")
    for said in (
        seeded.run("plan", "--tables", FAMILY, "--where", ALICE).stdout,
        seeded.run("status", receipt.id).stdout,
        (seeded.steward.folder / "page.html").read_text(encoding="utf-8"),
    ):
        assert named in " ".join(said.split())
    assert sandbox.slack_text().count(named) == 2  # the announcement and the outcome


@pytest.mark.parametrize("plain_copy", [False, True])
def test_another_purges_backup_of_a_shard_that_no_longer_matches_counts(seeded, plain_copy):
    if plain_copy:
        deepen(seeded.sandbox, OLD)
    seeded.configure(backup_days=60)
    earlier = apply_request(seeded.cloud, seeded.plan(OLD))
    seeded.configure(backup_days=14)
    receipt = apply_request(seeded.cloud, seeded.plan())
    assert [str(shard.table) for shard in receipt.shards] == [NEW]
    assert (days_left(seeded, receipt.beyond_recovery), receipt.held_by) == (74, (earlier.id,))


def test_copies_of_other_tables_or_of_the_erased_table_do_not_count(seeded, sandbox):
    copy_table(sandbox, MIDDLE, SAVED)
    request = seeded.plan(OLD)
    apply_request(seeded.cloud, request)
    copy_table(sandbox, OLD, MINE, "CLONE")
    receipt = read_receipt(seeded.cloud, request.id)
    assert (others(receipt), days_left(seeded, receipt.beyond_recovery)) == ([], 28)
    sandbox.advance(timedelta(days=40))
    later = read_receipt(seeded.cloud, request.id)
    assert abs(later.beyond_recovery - receipt.beyond_recovery) <= timedelta(seconds=1)


def test_a_copy_of_a_copy_keeps_the_rows_until_two_weeks_after_it_is_dropped(seeded, sandbox):
    copy_table(sandbox, OLD, SAVED, days=3)
    request = seeded.plan()
    apply_request(seeded.cloud, request)
    copy_table(sandbox, SAVED, MINE, "CLONE")
    sandbox.advance(timedelta(days=50))  # nothing that BigQuery lists ties the clone to OLD now

    receipt = seeded.run("status", request.id, "--json").json
    assert (receipt["beyond_recovery"], receipt["kept_by"]) == (None, [MINE])
    assert f"not while {MINE} exists" in " ".join(seeded.run("status", request.id).stdout.split())

    sandbox.admin.delete_table(MINE)
    date = read_receipt(seeded.cloud, request.id).beyond_recovery
    assert days_left(seeded, date) == 14
    sandbox.advance(timedelta(days=5))
    assert read_receipt(seeded.cloud, request.id).beyond_recovery == date


def test_a_copy_still_counts_when_it_has_expired_or_been_replaced(seeded, sandbox):
    expires = copy_table(sandbox, OLD, SAVED, days=30)
    copy_table(sandbox, OLD, MINE, "CLONE")
    request = seeded.plan()
    apply_request(seeded.cloud, request)
    sandbox.admin.delete_table(MINE)
    copy_table(sandbox, OLD, MINE, "CLONE")
    assert read_receipt(seeded.cloud, request.id).kept_by == ()
    sandbox.advance(timedelta(days=35))
    assert read_receipt(seeded.cloud, request.id).beyond_recovery == expires + timedelta(days=14)


def test_a_backup_whose_expiry_was_put_off_moves_the_date(seeded, sandbox):
    request = seeded.plan(OLD)
    apply_request(seeded.cloud, request)
    backup = sandbox.admin.get_table(*seeded.snapshots())
    backup.expires += timedelta(days=10)
    sandbox.admin.update_table(backup, ["expires"])
    for days in (0, 30):
        sandbox.advance(timedelta(days=days))
        assert (
            days_left(seeded, read_receipt(seeded.cloud, request.id).beyond_recovery) == 38 - days
        )


def test_a_clone_that_the_request_purges_too_is_no_copy(seeded, sandbox):
    copy_table(sandbox, OLD, "acme.analytics.events_20240104", "CLONE")
    request = seeded.plan()
    receipt = apply_request(seeded.cloud, request)
    assert (request.plan.copies, others(receipt), receipt.rows_deleted) == ((), [], 5)


def test_rows_that_left_with_a_dropped_shard_can_come_back_for_two_weeks(seeded, sandbox):
    for shard in (OLD, NEW):
        sandbox.admin.delete_table(shard)
    receipt = apply_request(seeded.cloud, seeded.plan())
    assert (receipt.rows_deleted, days_left(seeded, receipt.beyond_recovery)) == (0, 14)


def test_a_reader_who_cannot_list_copies_gets_no_certain_date(seeded, sandbox):
    copy_table(sandbox, OLD, SAVED, days=90)
    request = seeded.plan()
    apply_request(seeded.cloud, request)
    grant_worker(sandbox, "acme.analytics")
    sandbox.grant(WORKER, "acme", "bigquery.tables.list", deny=True)

    receipt = read_receipt(seeded.steward.cloud(WORKER), request.id)
    assert (receipt.beyond_recovery, days_left(seeded, receipt.recoverable_until)) == (None, 104)
    shown = " ".join(seeded.run("status", request.id, "--impersonate", WORKER).stdout.split())
    assert "clones in acme cannot be listed" in shown
    assert "Beyond recovery: unknown, and not before" in shown
    checks = seeded.steward.run("doctor", "--impersonate", WORKER, "--json").json["checks"]
    assert [c["status"] for c in checks if c["name"] == "Copies of purged tables"] == ["warning"]


@pytest.mark.unjudged
def test_many_receipts_take_the_jobs_of_one(seeded, sandbox):
    ids = [apply_request(seeded.cloud, seeded.plan(where=where)).id for where in (ALICE, BOB)]
    ids.append(seeded.plan().id)

    def jobs(ids):
        sandbox.clear_requests()
        receipts = read_receipts(seeded.cloud, ids)
        return sum(call["method"] == "POST" for call in sandbox.requests()), receipts

    (for_one, _), (for_all, receipts) = jobs(ids[:1]), jobs(ids)
    assert for_all == for_one <= 3
    assert receipts == [read_receipt(seeded.cloud, each) for each in ids]


def test_a_failed_purge_is_not_said_to_be_retried(seeded, sandbox):
    request = seeded.plan()
    sandbox.fault(
        body='"bq-steward": "purge-delete"', status=403, reason="accessDenied", times=None
    )
    assert apply_request(seeded.cloud, request).state == "failed"
    shown = " ".join(seeded.run("status", request.id).stdout.split())
    assert "sweep" not in shown
    assert f"run `bq-steward purge apply {request.id}`" in shown


@pytest.mark.parametrize("saved_by", ["purge", "retirement"])
def test_a_clone_of_our_backup_counts_long_after_the_backup_expired(seeded, sandbox, saved_by):
    seeded.steward.configure(purge=CONFIG, unused={"projects": ["acme"]})
    if saved_by == "purge":
        backup = apply_request(seeded.cloud, seeded.plan(OLD, where=BOB)).shards[0].snapshots[0]
    else:
        sandbox.clear_faults()
        retired = seeded.steward.run("unused", "retire", OLD, "--yes", "--force", "--json")
        backup = retired.json["retired"][0]["snapshot"]
    copy_table(sandbox, str(backup), SAVED, "CLONE")
    sandbox.advance(timedelta(days=120))
    covering, other = (apply_request(seeded.cloud, seeded.plan(t)) for t in (FAMILY, NEW))
    assert (covering.beyond_recovery, list(map(str, covering.kept_by))) == (None, [SAVED])
    assert other.beyond_recovery
