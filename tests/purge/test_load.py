"""What a purge costs in messages, jobs and calls, alone and beside others."""

from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest

from bq_steward.purge._commands import apply_request, restore_request
from bq_steward.purge._erase.approval import Limits, approve
from bq_steward.purge._report.receipts import read_receipt
from bq_steward.purge._worker import EraseShard, Resume, Verify, step
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.messages import Tick
from bq_steward.runtime.names import TableName
from tests.purge.batches import ask_for, part, planned
from tests.purge.warehouse import DATASET, OLD, SCHEMA, rows

SHARDS = [f"{DATASET}.events_2024010{day}" for day in range(1, 6)]
TICK = Tick(run_id="1")
AN_HOUR = timedelta(hours=1)


@pytest.fixture
def applied(purge, sandbox):
    """An approved request for five shards, of which two may be in work at once."""
    purge.configure(concurrency=2)
    for table in SHARDS:
        sandbox.table(table, SCHEMA, rows("alice", "bob"))
    return approve(purge.cloud, purge.plan(), Limits())


def pump(purge, *messages, between=()):
    """Deliver these and all that follows. Gives the shards' messages, and the most in flight."""
    queue, sent, most = deque(messages), Counter(), 0
    while queue:
        assert sent.total() <= len(SHARDS), "a shard was sent again"
        most = max(most, sum(isinstance(each, EraseShard) for each in queue))
        for message in (queue.popleft(), *between):
            if isinstance(message, EraseShard):
                sent[str(message.table)] += 1
            queue += step(message, purge.cloud)
    return sent, most


def state(purge, request):
    return read_receipt(purge.cloud, request.id).state


def jobs(sandbox):
    return len(list(sandbox.admin.list_jobs("acme-ops")))


def test_no_more_than_concurrency_are_in_flight_and_no_sweep_repeats_one(purge, applied):
    sent, most = pump(purge, Resume(request=applied.id), between=[TICK])
    assert (sent, most, state(purge, applied)) == (Counter(SHARDS), 2, "done")


def test_a_sweep_that_overtakes_the_first_message_takes_its_place(purge, applied):
    sent, most = pump(purge, *step(TICK, purge.cloud), Resume(request=applied.id))
    assert (sent, most, state(purge, applied)) == (Counter(SHARDS), 2, "done")


def test_a_lost_lane_is_picked_up_once_it_has_been_silent(purge, sandbox, applied):
    kept, _lost = step(Resume(request=applied.id), purge.cloud)
    pump(purge, kept)
    assert (step(TICK, purge.cloud), state(purge, applied)) == ([], "running")
    sandbox.advance(AN_HOUR)
    assert (pump(purge, TICK)[0], state(purge, applied)) == (Counter(SHARDS[1::2]), "done")


def test_a_job_of_hours_is_not_taken_for_lost(purge, sandbox, applied):
    first, _ = step(Resume(request=applied.id), purge.cloud)
    sandbox.advance(AN_HOUR)
    purge.slow("purge-delete", 0.5)
    assert step(first, purge.cloud.within(0)) == [first]
    assert step(TICK, purge.cloud) == []


def test_a_repeated_message_does_not_double_its_lane(purge, applied):
    first, _ = step(Resume(request=applied.id), purge.cloud)
    [third] = step(first, purge.cloud)
    assert step(first, purge.cloud) == [third]  # its publishing may have failed
    step(third, purge.cloud)
    assert step(first, purge.cloud) == []


def test_applying_again_ends_the_lanes_of_before(purge, applied):
    old = step(Resume(request=applied.id), purge.cloud)
    approve(purge.cloud, applied, Limits())
    assert pump(purge, *old)[0] == Counter(SHARDS[:2])
    assert pump(purge, Resume(request=applied.id)) == (Counter(SHARDS[2:]), 2)
    assert state(purge, applied) == "done"


def test_a_fan_out_that_was_sent_whole_by_an_earlier_release_is_finished(purge, applied):
    *others, last = (
        EraseShard(request=applied.id, table=TableName.parse(table), run="0" * 16, shards=5)
        for table in SHARDS
    )
    assert [step(message, purge.cloud) for message in (*others, TICK)] == [[]] * 5
    assert step(last, purge.cloud) == [Verify(request=applied.id)]


def test_two_applies_at_the_same_moment_both_succeed(seeded, steward):
    request, together = seeded.plan(ids=[(seeded.ids("alice"), "user_id")]), Barrier(2)

    def apply(cloud):
        together.wait()
        return apply_request(cloud, request)

    with ThreadPoolExecutor(2) as pool:
        receipts = list(pool.map(apply, [steward.cloud(), steward.cloud()]))
    assert [(each.state, each.rows_deleted) for each in receipts] == [("done", 3)] * 2


def recent_shard(sandbox, days_ago):
    return f"{DATASET}.events_{sandbox.now() - timedelta(days=days_ago):%Y%m%d}"


def test_open_requests_cost_neither_an_apply_nor_an_idle_sweep_anything(purge, sandbox):
    purge.configure(slack=True)
    users = [f"user-{number}" for number in range(6)]
    sandbox.table(OLD, SCHEMA, rows(*users))
    sandbox.table(recent_shard(sandbox, 1), SCHEMA, rows("bob"))
    calls = []
    for user in users:
        request = purge.plan(ids=[(purge.ids(user), "user_id")])
        sandbox.clear_requests()
        assert apply_request(purge.cloud, request).state == "done"
        calls.append(len(sandbox.requests()))
    assert calls[-1] == calls[1]  # the first creates the state tables
    before = jobs(sandbox)
    assert step(TICK, Cloud.connect(purge.cloud.config)) == []
    assert jobs(sandbox) - before <= 5


@pytest.mark.parametrize("change", ["load", "update", "stream", "rewrite", "new shard"])
def test_a_sweep_notices_each_kind_of_change_and_then_rests(purge, sandbox, change):
    table = recent_shard(sandbox, 1)
    sandbox.table(table, SCHEMA, rows("alice", "bob"))
    request = purge.plan()
    apply_request(purge.cloud, request)
    assert step(TICK, purge.cloud) == []
    if change == "load":
        sandbox.load(table, rows("alice"))
    elif change == "update":
        sandbox.rows(f"UPDATE `{table}` SET user_id = 'alice' WHERE TRUE")
    elif change == "stream":
        sandbox.admin.insert_rows_json(table, rows("alice"))
        pump(purge, TICK)
        assert state(purge, request) == "waiting"
        sandbox.flush()
    elif change == "rewrite":
        sandbox.admin.delete_table(table)
        sandbox.table(table, SCHEMA, rows("alice"))
    else:
        sandbox.table(table := recent_shard(sandbox, 0), SCHEMA, rows("alice"))
    pump(purge, TICK)
    assert ("alice" in purge.users(table), state(purge, request)) == (False, "done")
    assert step(TICK, purge.cloud) == []


def test_a_failed_request_rests_and_one_whose_outcome_was_not_posted_does_not(seeded, sandbox):
    seeded.configure(slack=True)
    sandbox.grant("*", DATASET, "bigquery.tables.createSnapshot", deny=True)
    request = seeded.plan(OLD)
    sandbox.fault(path="/slack/", times=None)
    assert apply_request(seeded.cloud, request).state == "failed"
    sandbox.clear_faults()
    assert pump(seeded, TICK)[0] == Counter()
    assert sandbox.slack()[-1]["text"] == f"Purge {request.id}: failed"
    assert step(TICK, seeded.cloud) == []


@pytest.mark.parametrize("days", [14, 60])
def test_a_restore_has_the_ids_of_a_request_that_was_open_at_its_backup(seeded, sandbox, days):
    bob = seeded.plan(OLD, ids=[(seeded.ids("bob"), "user_id")])
    apply_request(seeded.cloud, bob)
    sandbox.advance(timedelta(days=4, hours=23))
    sandbox.load(OLD, rows("bob"))
    seeded.configure(backup_days=days)
    everybody = seeded.plan(OLD, where="user_id IS NOT NULL")
    apply_request(seeded.cloud, everybody)
    sandbox.advance(timedelta(days=days) - AN_HOUR)
    assert restore_request(seeded.cloud, seeded.reload(everybody)).complete
    assert seeded.users(OLD) == ["None", "alice", "alice"]


def jobs_to_erase(purge, name, shards, people):
    sandbox = purge.sandbox
    for day in range(1, shards + 1):
        sandbox.table(f"{DATASET}.{name}_202401{day:02}", SCHEMA, rows("user-0", "bob"))
    users = [("user", f"user-{number}") for number in range(people)]
    register = f"acme-ops.people.ids_{name}"
    ask = ask_for(sandbox, register, users, part(f"{DATASET}.{name}_*", user_id="user"))
    before = jobs(sandbox)
    assert apply_request(purge.cloud, planned(purge.cloud, ask)).rows_deleted == shards
    return jobs(sandbox) - before


@pytest.mark.unjudged
def test_jobs_grow_by_two_for_a_shard_and_not_with_the_people(purge):
    jobs_to_erase(purge, "first", 1, 1)  # it creates the state tables
    assert jobs_to_erase(purge, "many", 14, 10_000) - jobs_to_erase(purge, "few", 11, 10) == 2 * 3


@pytest.mark.unjudged
def test_jobs_do_not_grow_with_the_requests_that_a_process_has_served(purge):
    """A process keeps three things of a request and 32 in all, so twelve requests overflow it."""
    jobs_to_erase(purge, "first", 1, 1)
    counts = [jobs_to_erase(purge, f"next{number}", 2, 1) for number in range(12)]
    assert len(set(counts)) == 1, counts
