"""What dbt needs of the sandbox, besides scripts."""

import io
from datetime import timedelta

import pytest
from google.api_core.exceptions import BadRequest, Forbidden, NotFound
from google.cloud import bigquery

pytestmark = pytest.mark.usefixtures("judges")

ANN = "ann@example.com"
VIEWER = "roles/bigquery.dataViewer"
PRIVILEGES = """
SELECT privilege_type, grantee FROM p.`region-us`.INFORMATION_SCHEMA.OBJECT_PRIVILEGES
WHERE object_schema = 'd' AND object_name = 't'
"""


@pytest.fixture(autouse=True)
def table(sandbox):
    sandbox.table("p.d.t", {"n": "INT64", "s": "STRING"})


def load(sandbox, text, **options):
    config = bigquery.LoadJobConfig(**options)
    sandbox.admin.load_table_from_file(
        io.BytesIO(text.encode()), "p.d.t", job_config=config
    ).result()
    return [tuple(row.values()) for row in sandbox.rows("SELECT * FROM p.d.t")]


def test_csv_is_read_by_position_with_quotes_and_nulls(sandbox):
    text = 'b;a\r\n1;"x;""y"""\r\n;é\r\n3;\r\n'
    rows = load(sandbox, text, skip_leading_rows=1, field_delimiter=";")
    assert rows == [(1, 'x;"y"'), (None, "é"), (3, None)]


@pytest.mark.parametrize("text", ["1,a\nn,s\n", "1,a\n2\n", "1,a,b\n", '1,"a\nb"\n'])
def test_one_bad_csv_row_loads_nothing(sandbox, text):
    with pytest.raises(BadRequest, match="CSV"):
        load(sandbox, text)
    assert sandbox.rows("SELECT * FROM p.d.t") == []


def test_grant_lets_a_reader_in_across_a_rebuild_and_revoke_shuts_them_out(sandbox):
    sandbox.rows(f'GRANT `{VIEWER}` ON TABLE p.d.t TO "user:{ANN}", "group:g@example.com"')
    sandbox.rows("CREATE OR REPLACE TABLE p.d.t AS SELECT 1 AS n")
    assert sandbox.rows("SELECT * FROM p.d.t", ANN) == [{"n": 1}]
    with pytest.raises(Forbidden, match="setIamPolicy"):
        sandbox.rows(f'GRANT `{VIEWER}` ON TABLE p.d.t TO "user:bob@example.com"', ANN)
    sandbox.rows(f'REVOKE `{VIEWER}` ON TABLE p.d.t FROM "user:{ANN}"')
    assert sandbox.rows(PRIVILEGES) == [
        {"privilege_type": VIEWER, "grantee": "group:g@example.com"}
    ]
    with pytest.raises(Forbidden):
        sandbox.rows("SELECT * FROM p.d.t", ANN)


@pytest.mark.parametrize(("role", "member"), [(VIEWER, ANN), ("viewer", f"user:{ANN}")])
def test_grant_needs_a_role_and_a_kind_of_member(sandbox, role, member):
    with pytest.raises(BadRequest, match="Invalid"):
        sandbox.rows(f'GRANT `{role}` ON TABLE p.d.t TO "{member}"')


def test_materialized_views_are_listed(sandbox):
    sandbox.table("p.d.m", materializedView={"query": "SELECT COUNT(*) AS n FROM p.d.t"})
    listed = sandbox.rows("SELECT table_name FROM p.d.INFORMATION_SCHEMA.MATERIALIZED_VIEWS")
    assert listed == [{"table_name": "m"}]


def test_routines_are_listed_only_in_a_dataset_that_exists(sandbox):
    assert list(sandbox.admin.list_routines("p.d")) == []
    with pytest.raises(NotFound):
        list(sandbox.admin.list_routines("p.gone"))


def test_sql_tells_the_sandboxs_time(sandbox):
    sandbox.advance(timedelta(days=40))
    before = sandbox.now()
    [row] = sandbox.rows(
        "SELECT CURRENT_TIMESTAMP() AS t, CURRENT_DATE() AS d, CURRENT_DATETIME() AS dt,"
        " CURRENT_DATE('Etc/GMT-14') AS east"
    )
    assert before <= row["t"] <= sandbox.now()
    assert (row["d"], row["dt"]) == (row["t"].date(), row["t"].replace(tzinfo=None))
    assert row["east"] == (row["t"] + timedelta(hours=14)).date()


def test_options_are_set_and_a_partition_keeps_its_unit(sandbox):
    sandbox.rows(
        "CREATE TABLE p.d.u PARTITION BY DATE_TRUNC(d, MONTH) AS SELECT CURRENT_DATE() AS d;"
        "ALTER TABLE p.d.u SET OPTIONS (description = 'Months'); ALTER TABLE p.d.u SET OPTIONS ()"
    )
    table = sandbox.admin.get_table("p.d.u")
    assert (table.description, table.time_partitioning.type_) == ("Months", "MONTH")
