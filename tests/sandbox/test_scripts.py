from datetime import date, timedelta

import pytest
from google.api_core.exceptions import BadRequest, Forbidden, MethodNotImplemented, NotFound
from google.cloud import bigquery

pytestmark = pytest.mark.usefixtures("judges")

ANN = "ann@example.com"
SCRIPT = """/* for the parent alone */
DECLARE floor INT64 DEFAULT 1;
DECLARE top INT64;
CREATE TEMP TABLE picked AS SELECT n FROM p.d.t WHERE n > floor;
SET top = (SELECT MAX(n) FROM picked);
INSERT p.d.t SELECT top + 1;
SELECT ';' AS text, top
"""


@pytest.fixture
def client(sandbox):
    sandbox.table("p.d.t", {"n": "INT64"}, [{"n": 1}, {"n": 2}, {"n": 3}])
    return sandbox.client("p")


def children(client, job):
    return list(client.list_jobs(parent_job=job))[::-1]


def test_each_statement_that_is_not_free_runs_as_a_child_job(client):
    job = client.query(SCRIPT, bigquery.QueryJobConfig(labels={"team": "a"}))
    assert [tuple(row.values()) for row in job.result()] == [(";", 3)]
    job.reload()
    steps = children(client, job)
    assert [(step.statement_type, step.script_statistics.evaluation_kind) for step in steps] == [
        ("CREATE_TABLE_AS_SELECT", "STATEMENT"),
        ("SELECT", "EXPRESSION"),
        ("INSERT", "STATEMENT"),
        ("SELECT", "STATEMENT"),
    ]
    assert steps[2].query == "INSERT p.d.t SELECT top + 1"
    assert steps[2].script_statistics.stack_frames[0].start_line == 6
    assert {(step.parent_job_id, step.labels["team"]) for step in steps} == {(job.job_id, "a")}
    assert (job.statement_type, job.num_child_jobs, job.referenced_tables) == ("SCRIPT", 4, [])
    assert job.total_bytes_billed == sum(step.total_bytes_billed for step in steps) > 0
    assert [each.job_id for each in client.list_jobs() if each.job_type == "query"] == [job.job_id]


def test_history_has_the_children_where_they_ran_and_a_parent_that_totals_them(client, sandbox):
    reservation = "projects/admin/locations/US/reservations/night"
    sandbox.settings(reservations={reservation: "STANDARD"})
    job = client.query(SCRIPT, bigquery.QueryJobConfig(reservation=reservation))
    job.result()
    parent, *steps = sandbox.rows(
        f"SELECT * FROM p.`region-us`.INFORMATION_SCHEMA.JOBS "
        f"WHERE '{job.job_id}' IN (job_id, parent_job_id) ORDER BY parent_job_id"
    )
    assert (parent["statement_type"], parent["reservation_id"]) == ("SCRIPT", None)
    assert [(s["reservation_id"], s["edition"]) for s in steps] == [
        ("admin:US.night", "STANDARD")
    ] * 4
    for total in ("total_slot_ms", "total_bytes_processed", "total_bytes_billed"):
        assert parent[total] == sum(step[total] for step in steps) > 0


def test_temporary_table_is_hidden_private_and_gone_in_a_day(client, sandbox):
    sandbox.grant(ANN, "p.d", "bigquery.tables.*")
    ann = sandbox.client("p", ANN)
    job = ann.query(SCRIPT)
    job.result()
    table = children(ann, job)[0].destination
    assert table.dataset_id.startswith("_script")
    assert ann.get_table(table).num_rows == 2
    assert [dataset.dataset_id for dataset in client.list_datasets()] == ["d"]
    with pytest.raises(Forbidden):
        sandbox.client("p", "bob@example.com").get_table(table)
    with pytest.raises(BadRequest, match="must be qualified"):
        ann.query_and_wait("SELECT * FROM picked")
    sandbox.advance(timedelta(hours=24))
    with pytest.raises(NotFound):
        ann.get_table(table)


def test_failure_keeps_what_ran_before_it_and_runs_nothing_after(client, sandbox):
    job = client.query("DELETE p.d.t WHERE n = 1; SELECT * FROM p.d.gone; DELETE p.d.t WHERE TRUE")
    with pytest.raises(NotFound):
        job.result()
    assert [bool(step.error_result) for step in children(client, job)] == [False, True]
    assert client.get_job(job).total_bytes_billed > 0
    assert len(sandbox.rows("SELECT * FROM p.d.t")) == 2


@pytest.mark.parametrize(
    ("sql", "row"),
    [
        ("DECLARE n, m INT64 DEFAULT 10; SELECT MAX(n + m) FROM p.d.t", (13,)),
        ("DECLARE x DEFAULT 10; WITH c AS (SELECT 50 AS x) SELECT x + x FROM c", (100,)),
        ("DECLARE a, b INT64 DEFAULT 1; SET (a, b) = (b + 1, a); SELECT a, b", (2, 1)),
        ("DECLARE d DATE; SET d = '2026-01-02'; SELECT d", (date(2026, 1, 2),)),
        ("DECLARE s DEFAULT STRUCT(1 AS a); SELECT s.a", (1,)),
        (
            "DECLARE a ARRAY<INT64>; SET (a) = (SELECT AS STRUCT ARRAY_AGG(n) FROM p.d.t);"
            "SELECT 2 IN UNNEST(a), 4 IN UNNEST(a)",
            (True, False),
        ),
        ("CREATE TEMP TABLE x (a INT64); INSERT x VALUES (7); SELECT * FROM _SESSION.x", (7,)),
    ],
)
def test_variables_and_temporary_tables(client, sql, row):
    assert [tuple(each.values()) for each in client.query_and_wait(sql)] == [row]


@pytest.mark.parametrize(
    ("sql", "error", "words"),
    [
        ("SET x = 1", BadRequest, "Undeclared variable"),
        ("DECLARE x INT64; DECLARE x INT64", BadRequest, "redeclaration"),
        ("SELECT 1; DECLARE x INT64", BadRequest, "only at the start"),
        ("CREATE TEMP TABLE d.x (a INT64); SELECT 1", BadRequest, "qualified"),
        ("CREATE TEMP TABLE x (a INT64); DROP TABLE x; FROM _SESSION.x", NotFound, "_SESSION.x"),
        ("SET @@dataset_id = 'd'; SELECT 1", MethodNotImplemented, "system variables"),
    ],
)
def test_wrong_scripts_are_refused(client, sql, error, words):
    with pytest.raises(error, match=words):
        client.query_and_wait(sql, retry=None, job_retry=None)


def test_script_takes_no_destination(client):
    config = bigquery.QueryJobConfig(destination="p.d.u")
    with pytest.raises(BadRequest, match="destinationTable"):
        client.query("SELECT 1; SELECT 2", config).result()


def test_result_table_is_described_to_its_owner_alone(client, sandbox):
    job = sandbox.client("p", ANN).query("SELECT * FROM UNNEST([1, 2]) AS n")
    job.result()
    table = sandbox.client("p", ANN).get_table(job.destination)
    assert (table.num_rows, [field.name for field in table.schema]) == (2, ["n"])
    with pytest.raises(Forbidden):
        sandbox.client("p", "bob@example.com").get_table(job.destination)
