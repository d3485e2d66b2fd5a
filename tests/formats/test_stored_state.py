"""What format version 1 stored must open in every release. Never edit state_1.jsonl: add to it."""

import json
from pathlib import Path

import pytest

from bq_steward.ledger import _erasures, _revivals
from bq_steward.pricing import _store
from bq_steward.purge._erase import lanes as _lanes
from bq_steward.purge._erase import sweep as _sweep
from bq_steward.purge._erase import versions as _versions
from bq_steward.purge._model import records
from bq_steward.purge._tables.rounds import Round
from bq_steward.runtime.state import StateTable
from bq_steward.unused._model import retirements, state
from bq_steward.views import memory

LINES = Path(__file__).with_name("state_1.jsonl").read_text(encoding="utf-8").splitlines()
STORED = {row["table"]: row for row in map(json.loads, LINES)}
TABLES = {
    f"{table.job}.{table.name}": table
    for module in (
        _revivals,
        _store,
        records,
        _lanes,
        _sweep,
        _versions,
        retirements,
        state,
        memory,
    )
    for table in vars(module).values()
    if isinstance(table, StateTable)
} | {"purge.erasures": _erasures.ERASURES}
COLUMNS = {
    "format_version": "INT64",
    "scope": "STRING",
    "key": "STRING",
    "recorded_at": "TIMESTAMP",
    "body": "STRING",
}


def opened(steward, name):
    row, table, cloud = STORED[name], TABLES[name], steward.cloud()
    values = (1, row["scope"], row["key"], "2026-12-25T00:00:00Z", json.dumps(row["body"]))
    steward.sandbox.table(
        str(table.table(cloud)), COLUMNS, [dict(zip(COLUMNS, values, strict=True))]
    )
    [event] = table.read(cloud)
    return event


def as_far_as(stored, now):
    """`now` without the fields that were added since."""
    if isinstance(stored, dict):
        return {key: as_far_as(value, now[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [as_far_as(*pair) for pair in zip(stored, now, strict=True)]
    return now


@pytest.mark.parametrize("name", TABLES)
def test_stored_row_opens_whole_and_keeps_its_identity(steward, name):
    row, table, event = STORED[name], TABLES[name], opened(steward, name)
    assert as_far_as(row["body"], event.model_dump(mode="json")) == row["body"]
    assert (str(table.scope(event)), str(table.key(event))) == (row["scope"], row["key"])


def test_restore_derives_the_names_that_the_purge_used(steward):
    plan, backup = opened(steward, "purge_requests.plans"), opened(steward, "purge.backups")
    turn = Round(plan, backup.table, backup.round)
    assert f"{turn.job_id('snapshot')}_0" == backup.job
    assert turn.snapshot.table == "purge_20261225_2c000731_594cc98bf5fe4b85_r0_events_20261216"
