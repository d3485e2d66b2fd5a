"""Formats change by ordered migrations, and a release refuses what a later one wrote."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from bq_steward.purge._worker import step
from bq_steward.runtime._migrations import RELEASE, Migration
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.messages import Message, Tick, decode
from bq_steward.runtime.runner import drain
from bq_steward.runtime.state import Event, StateTable, read_together
from tests.formats.recording import SHARDS, replay
from tests.formats.rows import store
from tests.formats.test_stored_state import STORED, TABLES
from tests.formats.test_upgrade import KEPT, ROWS, WORKER, shards

LATER = "99.1.0"
#: Version 1 has `hours`, 2 has `minutes` and 3 has `seconds`. Each step needs the one before.
STEPS = (
    Migration(
        lambda old: {"minutes": old["hours"] * 60},
        "0.2.0",
        lambda new: {"hours": new["minutes"] // 60},
    ),
    Migration(
        lambda old: {"seconds": old["minutes"] * 60},
        LATER,
        lambda new: {"minutes": new["seconds"] // 60},
    ),
)
VERSIONS = [
    (3600, 1, {"hours": 1}),
    (120, 2, {"minutes": 2, RELEASE: "0.2.0"}),
    (5, 3, {"seconds": 5, RELEASE: LATER}),
]


class Wait(Event):
    seconds: int


class Waiting(Message):
    kind = "wait"
    migrations = STEPS

    seconds: int


WAITS = StateTable("purge", "waits", Wait, key=str, scope=lambda w: w.seconds, migrations=STEPS)


def test_rows_are_written_in_their_lowest_version_and_migrated_in_order(steward, sandbox):
    cloud, waits = steward.cloud(), [Wait(seconds=seconds) for seconds, _, _ in VERSIONS]
    WAITS.load(cloud, waits)
    rows = sandbox.rows(f"SELECT * FROM `{WAITS.table(cloud)}` ORDER BY format_version")
    written = [(row["format_version"], json.loads(row["body"])) for row in rows]
    assert written == [(version, fields) for _, version, fields in VERSIONS]
    assert sorted(each.seconds for each in WAITS.read(cloud)) == [5, 120, 3600]

    class Minutes(Event):
        minutes: int

    earlier = replace(WAITS, event=Minutes, migrations=STEPS[:1], format_version=0)
    with pytest.raises(StewardError, match=f"format version 3.*Upgrade bq-steward to {LATER}"):
        earlier.read(cloud)
    stored = read_together(cloud, [earlier], set_apart=True)
    assert sorted(each.minutes for each in stored.of(earlier)) == [2, 60]
    assert list(stored.refused) == ["5"]


@pytest.mark.parametrize(("seconds", "version", "fields"), VERSIONS[:2])
def test_message_is_sent_in_its_lowest_version_and_migrated_in_order(seconds, version, fields):
    sent = Waiting(seconds=seconds).encode()
    assert json.loads(sent) == {"kind": "wait", "version": version, **fields}
    assert decode(sent, "1", [Waiting]) == Waiting(seconds=seconds)


@pytest.mark.parametrize(
    ("name", "change", "version", "named"),
    [
        ("plans", {"spare": ["bob"]}, 1, "the field spare"),
        ("plans", {"selection": {"spare": ["bob"]}}, 1, "the field selection.spare"),
        ("plans", {}, 99, "format version 99"),
        ("decisions", {"until": "2030-01-01"}, 1, "the field until"),
        ("decisions", {"action": "paused"}, 1, "a value of action"),
    ],
)
@pytest.mark.parametrize("release", [LATER, None])
def test_unknown_part_of_a_request_is_refused_by_name(name, change, version, named, release):
    body = next(row["body"] for row in STORED if row["table"] == f"purge_requests.{name}")
    if "selection" in change:
        change = {"selection": body["selection"] | change["selection"]}
    body = body | change | ({RELEASE: release} if release else {})
    way_out = release or "the release that wrote it"
    with pytest.raises(StewardError, match=f"{named},.*Upgrade bq-steward to {way_out}"):
        TABLES[f"purge_requests.{name}"].open(name, version, json.dumps(body))


def test_what_a_later_release_sent_or_decided_neither_erases_nor_cancels(steward, sandbox):
    left = replay(steward)
    request, message = left["request"], json.loads(left["in_flight"][-1])
    assert message["table"] == SHARDS[-1]
    reply = steward.push(WORKER, message | {"version": 2, RELEASE: LATER})
    assert reply.status_code == 503

    at = sandbox.now().isoformat()
    paused = {"request": request, "action": "paused", "by": "dpo", "at": at, RELEASE: LATER}
    store(steward, TABLES["purge_requests.decisions"], paused, scope=request, key=f"paused {at}")
    assert steward.push(WORKER, message).json["outcome"] == "failed"
    for command in (["status", request], ["apply", request, "--yes"]):
        outcome = steward.run("purge", *command)
        assert outcome.exit_code != 0
        assert f"to {LATER} or later" in " ".join(outcome.stderr.split())
    assert shards(sandbox) == [KEPT, KEPT, ROWS, ROWS]


@pytest.mark.parametrize("name", ["plans", "decisions"])
def test_a_refused_request_holds_up_neither_the_sweep_nor_the_list(steward, sandbox, name):
    request, later = replay(steward)["request"], "20990101_00000000"
    at = sandbox.now().isoformat()
    applied = {"request": later, "action": "applied", "by": "dpo", "at": at}
    store(steward, TABLES["purge_requests.decisions"], applied, scope=later, key="applied")
    store(steward, TABLES[f"purge_requests.{name}"], {RELEASE: LATER}, 99, scope=later, key=later)
    sandbox.advance(timedelta(hours=1))
    [failure] = drain(step, [Tick(run_id="1")], steward.cloud(), task="test")
    assert (failure.message.request, LATER in str(failure.error)) == (later, True)
    listed = steward.run("purge", "list", "--json").json["requests"]
    assert {each["id"]: each["state"] for each in listed} == {later: "failed", request: "done"}
    assert f"to {LATER} or later" in steward.run("purge", "list").stdout
