"""What release 0.1.0 did to a sandbox, call by call, and doing it again to another.

`record.py` makes the recording. Its first line holds the files of that day's folder, and the
messages that were never acknowledged.
"""

import json
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import requests

RECORDING = Path(__file__).with_name("half_done.jsonl")
SHARDS = [f"acme.ga.events_2023010{day}" for day in (1, 2, 3, 4)]
USERS = ["alice", "bob", "alice", None, "carol"]
ERASED = ("alice", "carol")
RETIRED, RETIRED_ROWS = "acme.marts.old_kpis", [{"kpi": 7}]


@contextmanager
def stopped_clock():
    """The sandbox's time is `clock.now.return_value`. A plan holds its id table's exact birth."""
    with mock.patch("bq_sandbox.world.datetime") as clock:
        clock.now.return_value = datetime.now(UTC)
        yield clock


def replay(steward):
    """Returns the first line. The sandbox's clock goes on from the last call."""
    left, *calls = map(json.loads, RECORDING.read_text(encoding="utf-8").splitlines())
    with stopped_clock() as clock, requests.Session() as session:
        session.trust_env = False
        for call in calls:
            clock.now.return_value = datetime.fromisoformat(call["at"])
            reply = session.request(
                call["method"], steward.sandbox.url + call["url"], json=call["body"]
            )
            if "upload" in call:
                data = call["upload"].encode()
                whole = {"Content-Range": f"bytes 0-{len(data) - 1}/{len(data)}"}
                reply = session.put(reply.headers["Location"], data, headers=whole)
            assert reply.ok, reply.text
            assert "errorResult" not in reply.text, reply.text
    steward.sandbox.advance(clock.now.return_value - datetime.now(UTC))
    for name, text in left["files"].items():
        (steward.folder / name).write_text(text, encoding="utf-8")
    return left
