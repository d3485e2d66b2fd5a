"""What we assume of BigQuery's SQL."""

from google.api_core.exceptions import BadRequest
from google.cloud.bigquery import SchemaField, TimePartitioning

from bq_steward._selftest.checks import check, eventually, expect, refused
from bq_steward._selftest.scratch import ID, STEP, Scratch
from bq_steward.runtime.jobs import run_statement
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, region

_NOTE = SchemaField("note", "STRING")
_ONE = [{"id": 1}]


@check("A `SELECT *` view shows a new column at once, and its stored schema does not.")
def star_view(s: Scratch) -> None:
    table = s.table("t", rows=_ONE)
    s.view("v", "SELECT * FROM `$.t`")
    s.patch(table, "schema", [ID, _NOTE])
    expect("The view's rows", s.rows("SELECT * FROM `$.v`"), [(1, None)])
    expect("Its stored columns", [field.name for field in s.get("v").schema], ["id"])


@check("A view that lists the fields of a record hides the others, and keeps an array's order.")
def field_list(s: Scratch) -> None:
    members = [SchemaField(name, "STRING") for name in ("city", "email")]
    homes = SchemaField("homes", "RECORD", "REPEATED", fields=members)
    s.table("t", [homes], [{"homes": [{"city": c, "email": "x"} for c in "cab"]}])
    cities = "SELECT STRUCT(h.city AS city) FROM UNNEST(t.homes) AS h WITH OFFSET AS o ORDER BY o"
    s.view("v", f"SELECT ARRAY({cities}) AS homes FROM `$.t` AS t")
    expect("The view's rows", s.rows("SELECT homes FROM `$.v`"), [([{"city": c} for c in "cab"],)])
    with refused("A hidden field", BadRequest):
        s.rows("SELECT h.email FROM `$.v`, UNNEST(homes) AS h")


@check("A view takes descriptions of its columns after it is created.")
def view_descriptions(s: Scratch) -> None:
    s.table("t")
    described = SchemaField("id", "INT64", description="The key")
    view = s.patch(s.view("v", "SELECT id FROM `$.t`"), "schema", [described])
    expect("The description", view.schema[0].description, "The key")


@check("A view's SQL is kept as sent, and a new comment in it refreshes its schema.")
def view_definition(s: Scratch) -> None:
    table = s.table("t")
    view = s.view("v", "SELECT -- first\n  * FROM `$.t`")
    s.patch(table, "schema", [ID, _NOTE])
    sql = view.view_query.replace("first", "second")
    expect("The number of columns", len(s.patch(view, "view_query", sql).schema), 2)
    stored = f"SELECT view_definition FROM `{s.dataset}.INFORMATION_SCHEMA.VIEWS`"
    expect("The SQL", s.rows(f"{stored} WHERE table_name = '{view.table_id}'"), [(sql,)])


@check("A wildcard has the schema of the table created last, and reads NULL where one differs.")
def wildcard_schema(s: Scratch) -> None:
    s.table("e_20240102", rows=[{"id": 2}])
    s.table("e_20240101", [ID, _NOTE], [{"id": 1, "note": "new"}])
    rows = s.rows("SELECT _TABLE_SUFFIX, * FROM `$.e_*` ORDER BY id")
    expect("The rows", rows, [("20240101", 1, "new"), ("20240102", 2, None)])


@check("A wildcard fails on a view that it matches, even one that its filter leaves out.")
def wildcard_over_view(s: Scratch) -> None:
    s.table("e_20240101")
    s.view("e_latest", "SELECT 1 AS id")
    with refused("The query", BadRequest, "prefix"):
        s.rows("SELECT id FROM `$.e_*` WHERE _TABLE_SUFFIX = '20240101'")


@check("A wildcard is no target of DML.")
def wildcard_dml(s: Scratch) -> None:
    s.table("e_20240101")
    with refused("The DELETE", BadRequest):
        s.rows("DELETE FROM `$.e_*` WHERE TRUE")


@check("A filter on a view's alias of `_TABLE_SUFFIX` prunes shards.")
def wildcard_pruning(s: Scratch) -> None:
    for day in ("20240101", "20240102"):
        s.table(f"e_{day}", rows=_ONE)
    s.view("v", "SELECT id, _TABLE_SUFFIX AS shard FROM `$.e_*`")
    job = run_statement(s.cloud, s.sql("SELECT id FROM `$.v` WHERE shard = '20240101'"), step=STEP)
    expect("The bytes of one INT64", job.total_bytes_processed, 8)


@check("A required partition filter applies through a view.")
def partition_filter(s: Scratch) -> None:
    by_day = TimePartitioning(field="day")
    s.table(
        "t", [SchemaField("day", "DATE")], time_partitioning=by_day, require_partition_filter=True
    )
    s.view("v", "SELECT day FROM `$.t`")
    expect("The rows", s.rows("SELECT day FROM `$.v` WHERE day = '2024-01-01'"), [])
    with refused("A query with no filter", BadRequest, "without a filter"):
        s.rows("SELECT day FROM `$.v`")


@check("A filter on a view's alias of `_PARTITIONTIME` counts as a partition filter.")
def partition_alias(s: Scratch) -> None:
    s.table("t", rows=_ONE, time_partitioning=TimePartitioning(), require_partition_filter=True)
    s.view("v", "SELECT id, _PARTITIONTIME AS loaded FROM `$.t`")
    expect("The rows", s.rows("SELECT id FROM `$.v` WHERE loaded > TIMESTAMP '2020-01-01'"), [(1,)])


@check("`_PARTITIONTIME` is in neither `*` nor the whole row.")
def ingestion_time(s: Scratch) -> None:
    s.table("t", rows=_ONE, time_partitioning=TimePartitioning())
    rows = s.rows("SELECT *, TO_JSON_STRING(t), _PARTITIONTIME IS NULL FROM `$.t` AS t")
    expect("The rows", rows, [(1, '{"id":1}', False)])


@check("A snapshot keeps ingestion times, and `p IS NULL OR p IS NOT NULL` is a partition filter.")
def snapshot_ingestion_time(s: Scratch) -> None:
    s.table("t", rows=_ONE, time_partitioning=TimePartitioning(), require_partition_filter=True)
    s.copy("SNAPSHOT", "t", "backup")
    always = "_PARTITIONTIME IS NULL OR _PARTITIONTIME IS NOT NULL"
    live, saved = (
        s.rows(f"SELECT _PARTITIONTIME AS p FROM `$.{name}` WHERE {always}")
        for name in ("t", "backup")
    )
    expect("Which rows have a time", [moment is not None for (moment,) in live], [True])
    expect("The snapshot's times", saved, live)


@check("A DELETE can compare its own table with a snapshot, by `TO_JSON_STRING`.")
def guarded_delete(s: Scratch) -> None:
    rows = [{"id": n, "extra": {"b": n, "a": [1.5]}} for n in (1, 1, 2)]
    s.table("t", [ID, SchemaField("extra", "JSON")], rows)
    s.copy("SNAPSHOT", "t", "backup")
    both = " UNION ALL ".join(
        f"SELECT TO_JSON_STRING(r) AS content, {sign} AS sign FROM `$.{name}` AS r"
        for name, sign in (("t", 1), ("backup", -1))
    )
    equal = f"SELECT LOGICAL_AND(n = 0) FROM (SELECT SUM(sign) AS n FROM ({both}) GROUP BY content)"
    for doomed in (1, 2):  # the first delete makes the two differ, which stops the second
        s.rows(f"DELETE FROM `$.t` WHERE id = {doomed} AND ({equal})")
    expect("The rows left", s.rows("SELECT id FROM `$.t`"), [(2,)])


@check("`COLUMN_FIELD_PATHS` has `policy_tags`, and its rows can be read as JSON.")
def field_paths(s: Scratch) -> None:
    table = s.table("t")
    paths = f"`{s.dataset}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS` AS paths"
    rows = s.rows(
        f"SELECT TO_JSON_STRING(paths) FROM {paths} WHERE table_name = '{table.table_id}'"
    )
    expect("Which rows have policy_tags", ['"policy_tags":' in row for (row,) in rows], [True])


@check("`JOBS` names a DML statement's target, and the tables behind its views.")
def job_history(s: Scratch) -> None:
    source, mart = s.table("source"), s.table("mart")
    s.view("v", "SELECT id FROM `$.source`")
    job = run_statement(s.cloud, s.sql("INSERT `$.mart` SELECT id FROM `$.v`"), step=STEP)
    sql = Sql(
        "SELECT destination_table.table_id, ARRAY(SELECT table_id FROM UNNEST(referenced_tables)) "
        f"FROM {region(job.project, s.cloud.config.location)}.INFORMATION_SCHEMA.JOBS "
        "WHERE job_id = @id AND state = 'DONE' "
        "AND creation_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 HOUR)"
    )
    [row] = eventually(
        s, "The job", lambda: list(query(s.cloud, sql, {"id": job.job_id}, step=STEP))
    )
    expect("The target", row[0], mart.table_id)
    expect("Whether the view's table is listed", source.table_id in row[1], True)
