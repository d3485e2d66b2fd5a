"""This release takes over from 0.1.0, which was killed in the middle of a purge."""

from datetime import timedelta

import pytest
from bq_steward.unused.state import SCANS

from bq_steward.pricing.router import Router
from tests.formats.recording import ERASED, RETIRED, RETIRED_ROWS, SHARDS, USERS, replay

WORKER = "shard-purge-worker"
ROWS = [{"user": user, "n": n} for n, user in enumerate(USERS)]
KEPT = [row for row in ROWS if row["user"] not in ERASED]


@pytest.fixture
def left(steward):
    return replay(steward)


def run(steward, *arguments):
    outcome = steward.run(*arguments, "--json")
    assert outcome.exit_code == 0, outcome
    return outcome.json


def shards(sandbox):
    return [sandbox.rows(f"SELECT * FROM `{shard}` ORDER BY n") for shard in SHARDS]


def by_its_messages(steward, left):
    steward.deploy(WORKER)
    for message in left["in_flight"]:
        assert steward.push(WORKER, message.encode()).json["outcome"] == "done"
    steward.sandbox.settle()


def by_the_sweep(steward, left):
    steward.sandbox.advance(timedelta(hours=6))
    steward.deploy(WORKER)
    steward.schedule(WORKER)


def by_the_command(steward, left):
    run(steward, "purge", "apply", left["request"], "--yes")


@pytest.mark.parametrize("finish", [by_its_messages, by_the_sweep, by_the_command])
def test_half_done_purge_is_finished_and_restored(steward, sandbox, left, finish):
    assert shards(sandbox) == [KEPT, KEPT, ROWS, ROWS]
    finish(steward, left)
    assert shards(sandbox) == [KEPT] * 4
    receipt = run(steward, "purge", "status", left["request"])
    assert receipt["state"] == "done"
    assert [shard["rows_deleted"] for shard in receipt["shards"]] == [3] * 4
    run(steward, "purge", "restore", left["request"], "--yes")
    assert shards(sandbox) == [ROWS] * 4


def test_half_done_purge_is_restored_and_its_messages_then_erase_nothing(steward, sandbox, left):
    run(steward, "purge", "restore", left["request"], "--yes")
    by_its_messages(steward, left)
    assert shards(sandbox) == [ROWS] * 4


def test_the_other_jobs_go_on_where_they_were(steward, sandbox, left):
    assert {
        each.table_id for d in ("full", "safe") for each in sandbox.admin.list_tables(f"acme.{d}")
    } == {"users"}
    assert run(steward, "views", "plan")["changes"] == []
    route = Router(sandbox.client("acme")).route("acme.marts.daily")
    assert (route.route, route.project) == ("on_demand", "acme-on-demand")
    run(steward, "unused", "restore", RETIRED, "--yes")
    assert sandbox.rows(f"SELECT * FROM `{RETIRED}`") == RETIRED_ROWS
    [before] = SCANS.read(steward.cloud())
    run(steward, "unused", "scan")
    assert SCANS.read(steward.cloud())[:-1] == [before]


def test_first_write_gives_a_dashboard_view_the_new_fields_and_later_ones_cost_nothing(
    steward, sandbox, left
):
    view = "acme-ops.bq_steward_pricing.routes_current"
    assert "ruled_out" not in sandbox.rows(f"SELECT * FROM `{view}`")[0]
    run(steward, "pricing", "refresh")
    assert "ruled_out" in sandbox.rows(f"SELECT * FROM `{view}`")[0]
    sandbox.clear_requests()
    run(steward, "pricing", "refresh")
    assert not [call for call in sandbox.requests() if "_current" in call["path"]]


def test_writer_who_may_not_change_the_view_still_writes(steward, sandbox, left):
    sandbox.fault(method="PATCH", reason="accessDenied", times=None)
    run(steward, "pricing", "refresh")
    assert len(sandbox.rows("SELECT key FROM `acme-ops.bq_steward_pricing.routes`")) == 2
