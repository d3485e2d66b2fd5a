from dataclasses import replace
from datetime import timedelta

import pytest
from google.cloud import bigquery

from bq_steward.purge._commands import apply_request, restore_request
from bq_steward.purge._erase.approval import Limits, approve
from bq_steward.purge._model.records import Deletion
from bq_steward.purge._report.receipts import read_receipt
from bq_steward.purge._tables.state import DELETIONS
from bq_steward.purge._worker import Resume, step
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import TableName
from tests.purge.warehouse import NEW, OLD, SCHEMA, field, multiset, rows


def erase(purge, *tables, **asked):
    request = purge.plan(*tables, **asked)
    assert apply_request(purge.cloud, request).state == "done"
    return purge.reload(request)


def test_it_keeps_later_writes_and_adds_no_duplicate(seeded, sandbox):
    request = erase(seeded, OLD)
    sandbox.rows(f"DELETE FROM `{OLD}` WHERE user_id = 'bob'")
    # A rewrite has brought one of the two erased rows back.
    sandbox.load(OLD, [{"user_id": "alice", "n": 2}, {"user_id": "dave", "n": 7}])
    assert [restore_request(seeded.cloud, request).rows for _ in range(2)] == [1, 0]
    assert seeded.users(OLD) == ["None", "alice", "alice", "dave"]


def test_it_fits_rows_to_a_schema_that_has_grown(purge, sandbox):
    def schema(*added, amount="INT64"):
        return [
            field("user_id", mode="REQUIRED"),
            field("amount", amount),
            field("device", "RECORD", *added, field("os")),
            field("items", "RECORD", field("sku"), *added, mode="REPEATED"),
            *added,
        ]

    full = {
        "user_id": "alice",
        "amount": 1,
        "device": {"os": "x"},
        "items": [{"sku": "b"}, {"sku": "a"}],
    }
    bare = {"user_id": "alice", "amount": 2, "device": None, "items": []}
    sandbox.table(OLD, schema(), [full, full, bare])
    request = erase(purge, OLD)
    sandbox.admin.delete_table(OLD)
    extra = field("extra", "RECORD", field("tags", mode="REPEATED"))
    rewritten = full | {"extra": {"tags": ["new"]}}
    sandbox.table(OLD, schema(extra, amount="FLOAT64"), [rewritten])

    assert [restore_request(purge.cloud, request).rows for _ in range(2)] == [2, 0]
    grown = {
        "user_id": "alice",
        "amount": 1.0,
        "device": {"extra": None, "os": "x"},
        "items": [{"sku": "b", "extra": None}, {"sku": "a", "extra": None}],
    }
    assert purge.contents(OLD) == multiset(
        [
            grown | {"extra": {"tags": ["new"]}},
            grown | {"extra": None},
            bare | {"amount": 2.0, "extra": None},
        ]
    )


def test_an_id_column_that_was_widened_is_restored(purge, sandbox):
    sandbox.table(OLD, {"n": "INT64"}, [{"n": 70}, {"n": 70}])
    request = erase(purge, OLD, ids=[(purge.ids("70"), "n")])
    sandbox.admin.delete_table(OLD)
    sandbox.table(OLD, {"n": "BIGNUMERIC"}, [{"n": "70"}])
    assert restore_request(purge.cloud, request).rows == 1
    assert sandbox.rows(f"SELECT n FROM `{OLD}`") == [{"n": 70}] * 2


def test_a_changed_type_fails_its_shard_and_a_dropped_table_is_noted(seeded, sandbox):
    request = erase(seeded)
    for table in (OLD, NEW):
        sandbox.admin.delete_table(table)
    sandbox.table(OLD, SCHEMA | {"n": "DATE"})
    outcome = seeded.run("restore", request.id, "--yes", "--json")
    assert (outcome.exit_code, outcome.json["state"]) == (1, "failed")
    assert [(shard["state"], shard["reason"]) for shard in outcome.json["shards"]] == [
        ("failed", '"n" was INT64, and is DATE now.'),
        ("vanished", "The table no longer exists."),
    ]


def test_rows_of_another_request_stay_erased_until_that_is_restored(seeded, sandbox):
    before = seeded.contents(OLD)
    alice = erase(seeded, ids=[(seeded.ids("alice"), "user_id")])
    zeros = erase(seeded, ids=[(seeded.ids("0"), "n")])
    seeded.plan(where="n = 2")  # never applied, so it claims nothing
    done = restore_request(seeded.cloud, alice)
    assert (done.rows, done.rows_left_out, done.other_requests) == (2, 1, (zeros.id,))
    assert sandbox.rows(f"SELECT n FROM `{OLD}` WHERE user_id = 'alice'") == [{"n": 2}]
    restore_request(seeded.cloud, zeros)
    assert restore_request(seeded.cloud, alice).rows == 1
    assert seeded.contents(OLD) == before


def test_the_ids_of_another_request_outlive_this_backup(seeded, sandbox):
    bob = erase(seeded, OLD, ids=[(seeded.ids("bob"), "user_id")])
    sandbox.advance(timedelta(days=4))
    sandbox.load(OLD, rows("bob"))
    seeded.configure(backup_days=30)
    everybody = erase(seeded, OLD, where="user_id IS NOT NULL")
    sandbox.advance(timedelta(days=29))
    done = restore_request(seeded.cloud, everybody)
    assert (done.other_requests, seeded.users(OLD)) == ((bob.id,), ["None", "alice", "alice"])


@pytest.mark.parametrize("closed_by", ["time", "cancel"])
def test_a_closed_request_holds_back_no_row_that_came_later(seeded, sandbox, closed_by):
    closed = erase(seeded, OLD, where="n < 2")
    if closed_by == "time":
        sandbox.advance(timedelta(days=6))
    else:
        assert seeded.run("cancel", closed.id).exit_code == 0
    sandbox.load(OLD, rows("a", "a", "a"))
    request = erase(seeded, OLD, where="user_id = 'a'")
    done = restore_request(seeded.cloud, request)
    assert (done.rows, done.rows_left_out, done.other_requests) == (3, 0, ())


def test_a_closed_request_is_not_blamed_for_what_an_open_one_holds_back(seeded, sandbox):
    erase(seeded, OLD, where="n = 1")
    sandbox.advance(timedelta(days=6))
    alice, zeros = erase(seeded, OLD), erase(seeded, OLD, where="n = 0")
    assert restore_request(seeded.cloud, alice).other_requests == (zeros.id,)


def test_a_restore_is_not_finished_while_a_table_is_gone(seeded, sandbox):
    request = erase(seeded)
    sandbox.admin.delete_table(NEW)
    outcome = seeded.run("restore", request.id, "--yes")
    assert (outcome.exit_code, "unused restore" in outcome.stdout) == (1, True)
    assert read_receipt(seeded.cloud, request.id).state == "failed"
    sandbox.table(NEW, SCHEMA)
    assert seeded.run("restore", request.id, "--yes").exit_code == 0
    assert seeded.users(NEW) == ["alice"]

    # Neither the finished request nor its finished inserts stand for a table that went since.
    sandbox.admin.delete_table(NEW)
    assert not restore_request(seeded.cloud, request).complete
    sandbox.table(NEW, SCHEMA)
    assert restore_request(seeded.cloud, request).rows == 1


def test_partial_gives_up_a_dropped_table_but_not_every_table(seeded, sandbox):
    alice, carol = erase(seeded), erase(seeded, NEW, where="user_id = 'carol'")
    sandbox.admin.delete_table(NEW)
    done = [restore_request(seeded.cloud, each, partial=True) for each in (alice, carol)]
    assert [(each.state, each.complete) for each in done] == [("restored", True), ("failed", False)]


@pytest.mark.unjudged
def test_a_table_of_5000_columns_is_restored_after_it_gained_one(purge, sandbox):
    wide = {f"answer_to_question_number_{n:04}_of_the_survey": "INT64" for n in range(5000)}
    last = list(wide)[-1]
    sandbox.table(OLD, {"user_id": "STRING"} | wide, [{"user_id": "alice", last: 7}])
    request = erase(purge, OLD)
    sandbox.rows(f"ALTER TABLE `{OLD}` ADD COLUMN added STRING")
    assert restore_request(purge.cloud, request).rows == 1
    assert sandbox.rows(f"SELECT {last} AS answer FROM `{OLD}`") == [{"answer": 7}]


def test_columns_that_were_moved_respelled_and_dropped_make_no_duplicate(purge, sandbox):
    row = {"user_id": "alice", "n": 1, "_content": "x", "gone": 2}
    sandbox.table(OLD, SCHEMA | {"_content": "STRING", "gone": "INT64"}, [row, row])
    request = erase(purge, OLD)
    sandbox.admin.delete_table(OLD)
    moved = {"N": 1, "_content": "x", "user_id": "alice"}
    sandbox.table(OLD, {"N": "INT64", "_content": "STRING", "user_id": "STRING"}, [moved])
    assert restore_request(purge.cloud, request).rows == 1
    assert purge.contents(OLD) == multiset([moved, moved])


def test_without_the_ids_of_another_request_nothing_comes_back(seeded, sandbox):
    alice = erase(seeded, OLD)
    other = erase(seeded, OLD, ids=[(seeded.ids("0"), "n")])
    sandbox.admin.delete_table(str(other.plan.selection.id_table))
    with pytest.raises(StewardError, match=f"identifiers of request {other.id} are gone"):
        restore_request(seeded.cloud, alice)
    assert "alice" not in seeded.users(OLD)


def test_an_old_request_on_a_dropped_column_does_not_block_it(seeded, sandbox):
    erase(seeded, OLD, where="n = 1")
    sandbox.advance(timedelta(days=6))
    sandbox.admin.delete_table(OLD)
    sandbox.table(OLD, {"user_id": "STRING"}, [{"user_id": "alice"}])
    done = restore_request(seeded.cloud, erase(seeded, OLD))
    assert (done.state, seeded.users(OLD)) == ("restored", ["alice"])


def test_a_later_request_that_the_backup_misfits_is_named_and_so_is_a_lost_column(seeded, sandbox):
    request = erase(seeded, OLD)
    sandbox.admin.delete_table(OLD)
    sandbox.table(OLD, {"user_id": "STRING", "renamed": "INT64"})
    later = erase(seeded, OLD, where="renamed = 0")
    [shard] = restore_request(seeded.cloud, request).shards
    assert (shard.state, seeded.users(OLD)) == ("failed", [])
    assert f"The --where of request {later.id} does not fit the backup" in shard.reason
    restore_request(seeded.cloud, later)
    [shard] = restore_request(seeded.cloud, request).shards
    assert (shard.state, shard.rows) == ("restored", 2)
    assert shard.reason == "It no longer has n: those values are only in the snapshot."


def test_an_expired_backup_is_reported_before_anything_changes(seeded, sandbox):
    request = erase(seeded)
    [lost] = [name for name in seeded.snapshots() if name.endswith("0103")]
    table = bigquery.Table(lost)
    table.expires = sandbox.now() + timedelta(hours=1)
    sandbox.admin.update_table(table, ["expires"])
    sandbox.advance(timedelta(hours=2))
    refused = seeded.run("restore", request.id, "--yes")
    assert refused.exit_code == 1
    assert f"{NEW}: Its backup has expired" in refused.stderr
    assert (read_receipt(seeded.cloud, request.id).state, seeded.users(OLD)) == (
        "done",
        ["None", "bob"],
    )
    done = restore_request(seeded.cloud, request, partial=True)
    assert [(shard.state, shard.rows) for shard in done.shards] == [("restored", 2), ("expired", 0)]


def test_a_delete_that_was_about_to_begin_never_runs(seeded):
    before = seeded.contents(OLD)
    request = seeded.plan(OLD)
    seeded.before(
        "purge-delete", lambda: restore_request(seeded.steward.cloud(), seeded.reload(request))
    )
    assert apply_request(seeded.cloud, request).state == "restored"
    assert seeded.contents(OLD) == before


def test_a_delete_that_is_running_is_waited_for(seeded, sandbox):
    before = seeded.contents(OLD)
    request = approve(seeded.cloud, seeded.plan(OLD), Limits())
    [message] = step(Resume(request=request.id), seeded.cloud)
    seeded.slow("purge-delete")
    assert step(message, seeded.cloud.within(0)) == [message]
    assert restore_request(seeded.cloud, request).rows == 2
    assert step(message, seeded.cloud) == []
    assert seeded.contents(OLD) == before


def test_a_second_restore_waits_for_the_insert_of_the_first(seeded, sandbox):
    request = erase(seeded, OLD)
    seeded.slow("purge-restore")
    assert not restore_request(seeded.cloud.within(0), request).complete
    assert restore_request(seeded.cloud, request).rows == 0
    assert seeded.users(OLD).count("alice") == 2


def test_forged_records_bring_back_no_row(seeded, sandbox):
    request = erase(seeded, OLD)
    sandbox.table("acme.public.users", SCHEMA)
    stranger = TableName.parse("acme.public.users")
    forged = Deletion(
        request=request.id, table=stranger, round=0, at=sandbox.now(), rows=2, job="x"
    )
    # The earliest record of a round counts, so this one replaces the true one.
    earlier = replace(seeded.cloud, now=lambda: request.plan.planned_at)
    miscounted = forged.model_copy(update={"table": TableName.parse(OLD), "rows": 1})
    DELETIONS.stream(earlier, [forged, miscounted])
    [shard] = restore_request(seeded.cloud, request).shards
    assert (str(shard.table), shard.state, shard.rows) == (OLD, "failed", 0)
    assert "shows 2 matching rows, but the record says that its round deleted 1" in shard.reason


def test_a_plan_that_was_never_applied_has_nothing_to_restore(seeded):
    with pytest.raises(InputError, match="never applied"):
        restore_request(seeded.cloud, seeded.plan())
