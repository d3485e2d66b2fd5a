from datetime import timedelta

import pytest

from bq_steward.purge._commands import apply_request, cancel_request
from bq_steward.purge._erase.approval import Limits, approve
from bq_steward.purge._report.receipts import read_receipt
from bq_steward.purge._worker import EraseShard, Resume, Verify, step
from bq_steward.runtime.messages import Tick
from bq_steward.runtime.names import TableName
from bq_steward.runtime.runner import drain
from tests.purge.warehouse import CONFIG, DATASET, FUNCTION, MIDDLE, OLD, SCHEMA, rows

ALICE_0 = {"user_id": "alice", "n": 0}


def shard_message(request, table):
    return EraseShard(request=request.id, table=TableName.parse(table), run="0" * 16, shards=1)


def deliver(purge, *messages, workers=1):
    assert drain(step, messages, purge.cloud, task="test", workers=workers) == []


def sweep(purge, request):
    deliver(purge, Tick(run_id="1"))
    return read_receipt(purge.cloud, request.id)


def steps(sandbox):
    return [job.labels.get("bq-steward") for job in sandbox.admin.list_jobs("acme-ops")]


def test_no_message_makes_it_go_beyond_an_applied_plan(seeded, steward, sandbox):
    strangers = [f"{DATASET}.events_intraday_20240101", "acme.crm.events_20240101"]
    for table in strangers:
        sandbox.table(table, SCHEMA, rows("alice"))
    unapplied, applied = seeded.plan(), seeded.plan(MIDDLE)
    approve(seeded.cloud, applied, Limits())
    refused = [
        shard_message(unapplied, OLD),
        Resume(request=unapplied.id),
        Verify(request=unapplied.id),
        Resume(request="20240101_00000000"),
        *(shard_message(applied, table) for table in (OLD, *strangers)),
        {"kind": "purge-resume", "version": 1, "request": applied.id, "where": "TRUE"},
        {"kind": "purge-resume", "version": 1, "request": "' OR TRUE"},
    ]
    for message in refused:
        reply = steward.push(FUNCTION, message)
        assert (reply.status_code, reply.json["outcome"]) == (200, "failed")
    assert {"purge-snapshot", "purge-delete"}.isdisjoint(steps(sandbox))


def test_a_dataset_taken_out_of_the_configuration_is_not_touched(seeded, steward):
    request = approve(seeded.cloud, seeded.plan(), Limits())
    steward.configure(purge=CONFIG | {"datasets": ["acme.crm"]})
    assert (
        "not in `purge.datasets`"
        in steward.push(FUNCTION, shard_message(request, OLD)).json["error"]
    )
    assert seeded.users(OLD).count("alice") == 2


def test_shards_that_end_together_start_one_recount(seeded, sandbox):
    request = approve(seeded.cloud, seeded.plan(), Limits())
    messages = step(Resume(request=request.id), seeded.cloud)
    first, second = messages
    assert step(first, seeded.cloud) == []
    assert step(second, seeded.cloud) == [Verify(request=request.id)]
    assert [len(step(message, seeded.cloud)) for message in messages] == [0, 1]
    assert steps(sandbox).count("purge-delete") == 2


def test_jobs_that_outlast_the_deadline_are_attached_to_again(seeded, sandbox):
    request = approve(seeded.cloud, seeded.plan(OLD), Limits())
    hurried = seeded.cloud.within(0)
    message = shard_message(request, OLD)
    seeded.slow("purge-delete", 0.2)
    assert step(message, hurried) == [message]
    [verify] = step(message, seeded.cloud)
    seeded.slow("purge-count", 0.2)
    [resumed] = step(verify, hurried)
    deliver(seeded, resumed)
    receipt = read_receipt(seeded.cloud, request.id)
    assert (receipt.state, receipt.rows_deleted) == ("done", 2)
    made = steps(sandbox)
    assert [made.count(f"purge-{name}") for name in ("snapshot", "delete", "count")] == [1, 1, 3]


@pytest.mark.parametrize("cause", ["streaming buffer", "quota"])
def test_a_waiting_shard_is_finished_by_the_sweep(seeded, sandbox, cause):
    seeded.configure(slack=True)
    request = seeded.plan(OLD)
    if cause == "quota":
        sandbox.fault(
            when="job",
            body="purge-snapshot",
            status=403,
            reason="quotaExceeded",
            message="Over quota",
            times=None,
        )
    else:
        sandbox.admin.insert_rows_json(OLD, [ALICE_0])
    outcome = seeded.run("apply", request.id, "--yes", "--json")
    assert (outcome.exit_code, outcome.json["state"]) == (1, "waiting")
    assert cause in outcome.json["reason"]
    assert sweep(seeded, request).state == "waiting"
    sandbox.flush()
    sandbox.clear_faults()
    assert (sweep(seeded, request).state, seeded.users(OLD)) == ("done", ["None", "bob"])
    titles = [message["text"].rpartition(": ")[2] for message in sandbox.slack()]
    assert titles == ["rows are to be erased", "waiting", "done"]


def test_the_sweep_erases_rewritten_and_new_shards_until_the_request_closes(purge, sandbox):
    yesterday, today = (
        f"{DATASET}.events_{sandbox.now() - timedelta(days=days):%Y%m%d}" for days in (1, 0)
    )
    sandbox.table(yesterday, SCHEMA, rows("alice", "bob"))
    request = purge.plan()
    assert apply_request(purge.cloud, request).state == "done"
    sandbox.advance(timedelta(days=2))
    sandbox.load(yesterday, [ALICE_0])
    sandbox.table(today, SCHEMA, rows("alice", "carol"))
    receipt = sweep(purge, request)
    assert (receipt.state, receipt.rows_deleted, receipt.recount.shards) == ("done", 3, 2)
    assert (purge.users(yesterday), purge.users(today)) == (["bob"], ["carol"])

    sandbox.advance(timedelta(days=3, minutes=1))
    sandbox.load(today, [ALICE_0])
    deliver(purge, Tick(run_id="2"), shard_message(request, today))
    assert purge.users(today) == ["alice", "carol"]


def test_a_request_that_never_finished_fails_when_its_approval_runs_out(seeded, sandbox):
    seeded.configure(slack=True)
    request = approve(seeded.cloud, seeded.plan(), Limits())
    sandbox.advance(timedelta(days=6))
    assert sweep(seeded, request).state == "failed"
    assert "Its approval ran out" in sandbox.slack_text()
    assert seeded.snapshots() == []


def test_messages_after_a_cancel_do_nothing(seeded):
    request = approve(seeded.cloud, seeded.plan(), Limits())
    messages = step(Resume(request=request.id), seeded.cloud)
    cancel_request(seeded.cloud, request)
    deliver(seeded, *messages, Resume(request=request.id), Verify(request=request.id))
    assert (sweep(seeded, request).state, seeded.snapshots()) == ("cancelled", [])


def test_slack_being_down_delays_only_the_posts(seeded, sandbox):
    seeded.configure(slack=True)
    request = approve(seeded.cloud, seeded.plan(OLD), Limits())
    sandbox.fault(path="/slack/", times=None)
    [failure] = drain(step, [Resume(request=request.id)], seeded.cloud, task="test")
    assert read_receipt(seeded.cloud, request.id).state == "done"
    made = [name for name in steps(sandbox) if name in ("purge-delete", "purge-count")]
    sandbox.clear_faults()
    deliver(seeded, failure.message)
    assert sandbox.slack()[-1]["text"] == f"Purge {request.id}: done"
    assert [name for name in steps(sandbox) if name in ("purge-delete", "purge-count")] == made
