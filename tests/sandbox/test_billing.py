"""Byte counts, against the sizes and rules of Google's reference."""

import pytest
from google.api_core.exceptions import GoogleAPICallError
from google.cloud import bigquery

from bq_sandbox.remote import Remote
from bq_sandbox.server import Sandbox

MIB = 2**20
HOME = [{"name": "city", "type": "STRING"}, {"name": "ok", "type": "BOOL"}]
SCHEMA = [
    {"name": "ts", "type": "TIMESTAMP"},
    {"name": "id", "type": "INT64"},
    {"name": "note", "type": "STRING"},
    {"name": "home", "type": "RECORD", "fields": HOME},
    {"name": "tags", "type": "NUMERIC", "mode": "REPEATED"},
    {"name": "none", "type": "STRING"},
]
#: The bytes of each column of one row. Each table has a row for each of three days.
TS, ID, NOTE, CITY, OK, TAGS = 8, 8, 2 + 100, 2 + 3, 1, 2 * 16
ROW = TS + ID + NOTE + CITY + OK + TAGS
ROWS = [
    {"ts": f"2026-01-0{day} 12:00:00", "id": day, "note": "é" * 50, "tags": [1, 2]}
    | {"home": {"city": "Rio", "ok": True}}
    for day in (1, 2, 3)
]
BY_DAY = {"timePartitioning": {"type": "DAY", "field": "ts"}}
PARAMETERS = [
    bigquery.ScalarQueryParameter("since", "TIMESTAMP", "2026-01-03 00:00:00"),
    bigquery.ScalarQueryParameter("shard", "STRING", "20260102"),
]


def seed(sandbox):
    sandbox.table("p.d.flat", SCHEMA, ROWS)
    sandbox.table("p.d.days", SCHEMA, ROWS, **BY_DAY)
    return sandbox


@pytest.fixture(scope="module")
def warehouse():
    with Sandbox() as server:
        sandbox = seed(Remote(server.url))
        by_id = {"field": "id", "range": {"start": "1", "end": "9", "interval": "2"}}
        sandbox.table("p.d.ranges", SCHEMA, ROWS, rangePartitioning=by_id)
        sandbox.table("p.d.loaded", SCHEMA, ROWS, timePartitioning={"type": "DAY"})
        sandbox.table("p.d.huge", SCHEMA, ROWS, numBytes=str(3 * ROW * MIB), **BY_DAY)
        for row in ROWS:
            sandbox.table(f"p.d.e_2026010{row['id']}", SCHEMA, [row])
        sandbox.view("p.d.v", "SELECT *, DATE(ts) AS day FROM p.d.days")
        sandbox.view("p.d.family", "SELECT *, _TABLE_SUFFIX AS shard FROM `p.d.e_*`")
        yield sandbox


def run(sandbox, sql, **settings):
    config = bigquery.QueryJobConfig(query_parameters=PARAMETERS, **settings)
    job = sandbox.admin.query(sql, config, job_retry=None)
    job.result(job_retry=None)
    return job


@pytest.mark.parametrize(
    ("sql", "processed"),
    [
        ("SELECT * FROM p.d.flat", 3 * ROW),
        ("SELECT id FROM p.d.flat WHERE note = '' LIMIT 1", 3 * (ID + NOTE)),
        ("SELECT * EXCEPT (note) FROM p.d.flat", 3 * (ROW - NOTE)),
        ("SELECT f.home.city, none FROM p.d.flat AS f", 3 * CITY),
        ("SELECT h.ok FROM (SELECT home AS h, note FROM p.d.flat)", 3 * OK),
        ("SELECT TO_JSON_STRING(f) FROM p.d.loaded AS f", 3 * ROW),
        ("SELECT tag FROM p.d.flat, UNNEST(tags) AS tag", 3 * TAGS),
        ("SELECT (SELECT SUM(t) FROM UNNEST(tags) AS t) FROM p.d.flat", 3 * TAGS),
        ("SELECT COUNT(*) FROM p.d.flat", 0),
        ("SELECT * FROM p.d.flat LIMIT 0", 0),
        ("SELECT a.id FROM p.d.flat a JOIN p.d.flat b USING (id)", 3 * ID),
        ("SELECT 1 FROM p.d.flat f WHERE EXISTS (SELECT * FROM p.d.days WHERE id = f.id)", 6 * ID),
        ("WITH w AS (SELECT * FROM p.d.flat) SELECT id FROM w", 3 * ID),
        (
            "WITH w AS (SELECT * FROM p.d.flat) SELECT id FROM (WITH w AS (FROM w) FROM w)",
            3 * ID,
        ),
        ("SELECT id FROM (SELECT DISTINCT id, ts FROM p.d.flat)", 3 * (ID + TS)),
        (
            "SELECT a FROM (SELECT id AS a, note AS b FROM p.d.flat "
            "UNION ALL SELECT SUM(id), MAX(note) FROM p.d.days)",
            6 * ID,
        ),
        ("SELECT id FROM p.d.days WHERE ts >= @since", TS + ID),
        ("SELECT id FROM p.d.days WHERE ts = '2026-01-02 01:00:00'", TS + ID),
        ("SELECT id FROM p.d.days WHERE ts > '2026-01-02 18:00:00' AND id > 0", 2 * (TS + ID)),
        ("SELECT id FROM p.d.days WHERE DATE(ts) = '2026-01-01'", TS + ID),
        ("SELECT id FROM p.d.days WHERE FORMAT_TIMESTAMP('%Y%m%d', ts) = @shard", TS + ID),
        ("SELECT id FROM p.d.days WHERE EXTRACT(DAY FROM ts) = 1", 3 * (TS + ID)),
        ("SELECT id FROM p.d.days WHERE ts >= @since OR id = 1", 3 * (TS + ID)),
        ("SELECT id FROM p.d.days WHERE ts = (SELECT MAX(ts) FROM p.d.flat)", 3 * (2 * TS + ID)),
        ("SELECT id FROM p.d.flat WHERE ts >= @since", 3 * (TS + ID)),
        ("SELECT id FROM p.d.v WHERE day = '2026-01-02'", TS + ID),
        ("SELECT id FROM (SELECT * FROM p.d.days LIMIT 9) WHERE ts >= @since", 3 * (TS + ID)),
        ("SELECT note FROM p.d.ranges WHERE id = 2", 2 * (ID + NOTE)),
        ("SELECT note FROM p.d.ranges WHERE id + 0 = 2", 3 * (ID + NOTE)),
        ("SELECT id FROM p.d.loaded WHERE _PARTITIONDATE < '2020-01-01'", 0),
        ("SELECT id FROM p.d.loaded WHERE _PARTITIONTIME > '2020-01-01'", 3 * ID),
        ("SELECT id FROM `p.d.e_*`", 3 * ID),
        ("SELECT id FROM `p.d.e_*` WHERE _TABLE_SUFFIX >= @shard", 2 * ID),
        ("SELECT id FROM `p.d.e_*` e, UNNEST([1]) WHERE e._TABLE_SUFFIX = @shard", ID),
        ("SELECT id FROM p.d.family WHERE shard = @shard", ID),
        ("SELECT id FROM p.d.huge WHERE ts >= @since", (TS + ID) * MIB),
    ],
)
def test_a_query_and_its_dry_run_process_the_columns_and_partitions_read(warehouse, sql, processed):
    assert run(warehouse, sql, dry_run=True).total_bytes_processed == processed
    assert run(warehouse, sql).total_bytes_processed == processed


@pytest.mark.parametrize(
    ("sql", "estimated", "processed"),
    [
        ("INSERT p.d.flat (id) SELECT id FROM p.d.days", 3 * ID, 3 * ID),
        ("DELETE p.d.flat WHERE id = 1", 3 * (ID + ROW), 3 * (ID + ROW)),
        ("DELETE p.d.days WHERE id = 1", 3 * (ID + ROW), 3 * ID + ROW),
        ("UPDATE p.d.days SET note = '' WHERE ts >= @since", TS + ROW, TS + ROW),
        ("TRUNCATE TABLE p.d.flat", 0, 0),
        (
            "MERGE p.d.flat t USING p.d.days s ON t.id = s.id "
            "WHEN NOT MATCHED THEN INSERT (note) VALUES (s.home.city)",
            3 * (2 * ID + CITY),
            3 * (2 * ID + CITY),
        ),
        (
            "MERGE p.d.days t USING (SELECT ts FROM p.d.flat WHERE id = 3) s ON FALSE "
            "WHEN NOT MATCHED BY SOURCE AND t.ts >= @since THEN DELETE "
            "WHEN NOT MATCHED THEN INSERT (ts) VALUES (s.ts)",
            3 * (TS + ID) + TS + ROW,
            3 * (TS + ID) + TS + ROW,
        ),
    ],
)
def test_dml_also_pays_for_what_it_rewrites(sandbox, sql, estimated, processed):
    assert run(seed(sandbox), sql, dry_run=True).total_bytes_processed == estimated
    assert run(sandbox, sql).total_bytes_processed == processed


def test_a_tables_size_is_that_of_all_its_columns(warehouse):
    assert warehouse.admin.get_table("p.d.days").num_bytes == 3 * ROW


@pytest.mark.parametrize(
    ("sql", "mebibytes"),
    [
        ("SELECT 1", 0),
        ("CREATE VIEW p.d.free AS SELECT * FROM p.d.huge", 0),
        ("SELECT id FROM p.d.flat UNION ALL SELECT id FROM p.d.days", 20),
        ("SELECT id FROM p.d.huge UNION ALL SELECT id FROM p.d.days", 3 * ID + 1),
    ],
)
def test_the_bill_is_in_whole_mebibytes_and_ten_for_each_table(warehouse, sql, mebibytes):
    assert run(warehouse, sql).total_bytes_billed == mebibytes * MIB


@pytest.mark.parametrize("statement", ["", "CREATE TABLE p.d.made AS "])
def test_the_ceiling_is_held_against_what_is_read(warehouse, statement):
    sql, ceiling = f"{statement}SELECT ts FROM p.d.huge", {"maximum_bytes_billed": 10 * MIB}
    with pytest.raises(GoogleAPICallError, match=f"{3 * TS * MIB} or higher required"):
        run(warehouse, sql, **ceiling)
    assert run(warehouse, f"{sql} WHERE ts >= @since", **ceiling).total_bytes_billed == 10 * MIB
