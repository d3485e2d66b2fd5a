"""A delete reads and rewrites only the partitions with matches."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bq_steward.purge import apply_request, restore_request
from bq_steward.purge._tables.partitions import runs
from tests.purge.warehouse import DATASET

TABLE = f"{DATASET}.visits"
BY_RANGE = {"rangePartitioning": {"field": "at", "range": {"start": -5, "end": 40, "interval": 10}}}


def by_time(unit):
    return {"timePartitioning": {"type": unit, "field": "at"}}


def last_delete(sandbox):
    jobs = sandbox.admin.list_jobs("acme-ops")
    return next(job for job in jobs if job.labels.get("bq-steward") == "purge-delete")


@pytest.mark.parametrize(
    ("kind", "layout", "matching", "between"),
    [
        ("DATE", by_time("MONTH"), ["2024-01-31", "2024-02-29", "9999-12-31"], "2024-03-01"),
        (
            "TIMESTAMP",
            by_time("HOUR"),
            ["2024-01-01 23:59:59", "2024-01-02 01:00:00"],
            "2024-01-02 00:00:00",
        ),
        (
            "DATETIME",
            by_time("YEAR"),
            ["2023-12-31 23:59:59", "2025-01-01 00:00:00"],
            "2024-01-01 00:00:00",
        ),
        ("INT64", BY_RANGE, [-6, -5, 39, 40], 5),
    ],
)
def test_other_partitions_are_not_billed(purge, sandbox, kind, layout, matching, between):
    rows = [{"user_id": "alice", "at": at} for at in (*matching, None)]
    rows += [{"user_id": "bob", "at": matching[0]}, {"at": between, "text": "x" * 2**17}]
    schema = {"user_id": "STRING", "at": kind, "text": "STRING"}
    sandbox.table(TABLE, schema, rows, **layout)
    before, request = purge.contents(TABLE), purge.plan(TABLE)
    assert (apply_request(purge.cloud, request).state, purge.users(TABLE)) == (
        "done",
        ["None", "bob"],
    )
    assert 0 < last_delete(sandbox).total_bytes_processed < 2**12
    assert restore_request(purge.cloud, purge.reload(request)).complete
    assert purge.contents(TABLE) == before


def test_a_row_written_to_another_partition_meanwhile_goes_in_a_later_round(purge, sandbox):
    first, second = ({"user_id": "alice", "at": f"2024-01-0{day}"} for day in (1, 5))
    sandbox.table(TABLE, {"user_id": "STRING", "at": "DATE"}, [first], **by_time("DAY"))
    request = purge.plan(TABLE)
    purge.before("purge-delete", lambda: sandbox.load(TABLE, [second]))
    receipt = apply_request(purge.cloud, request)
    assert (receipt.state, len(receipt.shards[0].snapshots), purge.users(TABLE)) == ("done", 2, [])
    assert restore_request(purge.cloud, purge.reload(request)).rows == 2


def test_partitions_by_the_id_column_stay_out_of_the_sql(purge, sandbox):
    by_id = {"field": "id", "range": {"start": 770_000, "end": 771_000, "interval": 1}}
    sandbox.table(TABLE, {"id": "INT64"}, [{"id": 770_123}, {"id": 1}], rangePartitioning=by_id)
    request = purge.plan(TABLE, ids=[(purge.ids("770123"), "id")])
    assert apply_request(purge.cloud, request).rows_deleted == 1
    assert "770123" not in last_delete(sandbox).query


@given(st.sets(st.integers(0, 600), max_size=300) | st.just(set(range(0, 600, 3))))
def test_runs_hold_every_partition_and_no_other_until_they_are_too_many(starts):
    found = runs(starts, lambda start: start + 1)
    held = {start for first, end in found for start in range(first, end)}
    assert len(found) <= 100
    assert held == starts if len(found) < 100 else held >= starts
