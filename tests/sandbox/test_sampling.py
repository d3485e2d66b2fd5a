"""TABLESAMPLE and the PARTITIONS view, against Google's pages on them."""

import pytest
from google.api_core.exceptions import BadRequest
from google.cloud import bigquery

GIB = 2**30
SCHEMA = {"day": "DATE", "n": "INT64"}
ROWS = [{"day": day, "n": 1} for day in ("2026-01-01", "2026-01-01", "2026-02-03", None)]


def test_a_sample_bills_whole_blocks(sandbox):
    sandbox.table("p.d.big", {"n": "INT64"}, [{"n": 1}], numBytes=str(100 * GIB))
    sandbox.table("p.d.small", {"n": "INT64"}, [{"n": 1}], numBytes=str(GIB // 2))

    def processed(table, percent):
        sql = f"SELECT n FROM p.d.{table} AS t TABLESAMPLE SYSTEM ({percent} PERCENT)"
        assert sandbox.rows(sql) == [{"n": 1}]
        return sandbox.admin.query(sql, bigquery.QueryJobConfig(dry_run=True)).total_bytes_processed

    assert [processed("big", 25), processed("big", 0.001)] == [25 * GIB, GIB]
    assert processed("small", 1) == GIB // 2


def test_what_cannot_be_sampled(sandbox):
    sandbox.table("p.d.t", SCHEMA, ROWS)
    sandbox.view("p.d.v", "SELECT n FROM p.d.t")
    sampled = "SELECT n FROM p.d.t TABLESAMPLE SYSTEM (5 PERCENT)"
    for sql, cause in [
        (sampled.replace("d.t", "d.v"), "not supported on the view"),
        (f"{sampled} UNION ALL SELECT n FROM p.d.v", "more than once"),
        (sampled.replace("5", "101"), "range"),
    ]:
        with pytest.raises(BadRequest, match=cause):
            sandbox.rows(sql)


def test_partitions_have_their_ids_and_rows(sandbox):
    sandbox.table("p.d.flat", SCHEMA, ROWS)
    sandbox.table("p.d.months", SCHEMA, ROWS, timePartitioning={"type": "MONTH", "field": "day"})
    found = sandbox.rows(
        "SELECT table_name, partition_id, total_rows FROM p.d.INFORMATION_SCHEMA.PARTITIONS "
        "ORDER BY 1, 2"
    )
    assert [tuple(row.values()) for row in found] == [
        ("flat", None, 4),
        ("months", "202601", 2),
        ("months", "202602", 1),
        ("months", "__NULL__", 1),
    ]
