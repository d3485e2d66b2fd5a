"""dbt's jobs in the shapes that tests/dbt shows, and cases that its project lacks."""

import pytest

from bq_steward.runtime.names import TableName
from bq_steward.warehouse._dependents import downstream_of

TMP = "__dbt_tmp093719794632"


def by_dbt(node, run="run1"):
    return {"sql": f'/* {{"node_id": "{node}"}} */ SELECT 1', "labels": {"dbt_invocation_id": run}}


@pytest.mark.parametrize("is_read", [False, True])
def test_what_a_model_asks_during_its_build_feeds_that_model(past, is_read):
    past.tables("raw", "lookup", "mart")
    build = by_dbt("model.shop.mart")
    past.query("raw", **by_dbt("source.shop.raw.raw", run="freshness"))
    past.query("lookup", **build)
    past.query("raw", into=f"mart{TMP}", **build)
    past.query(f"mart{TMP}", **build)
    past.query(f"mart{TMP}", into="mart", statement="MERGE", **build)
    past.link("raw", f"mart{TMP}", "mart")
    if is_read:
        past.query("mart")
    past.settle()
    unused = {"mart": "unused 1", "raw": "unused 2", "lookup": "unused 2"}
    assert past.verdicts() == (dict.fromkeys(unused, "active") if is_read else unused)


def test_a_read_stays_a_use_unless_it_surely_builds_one_table(past):
    uses = ["previewed", "hooked", "exported", "operated", "unlabelled", "kept__dbt_tmp"]
    past.tables(*uses, "mart", "log", "kept")
    past.query(into="mart", **by_dbt("model.shop.mart"))
    past.query("previewed", **by_dbt("model.shop.mart", run="show"))
    past.query("exported", statement="EXPORT_DATA", **by_dbt("model.shop.mart"))
    for node, source, tables in [
        (by_dbt("model.shop.mart", run="hooks"), "hooked", ["mart", "log"]),
        (by_dbt("operation.shop.on-run-end"), "operated", ["log"]),
        (by_dbt("model.shop.mart") | {"labels": {}}, "unlabelled", ["mart"]),
    ]:
        past.query(source, **node)
        for table in tables:
            past.query(into=table, **node)
    past.query("kept__dbt_tmp")
    past.settle()
    assert {name for name, verdict in past.verdicts().items() if verdict == "active"} >= set(uses)
    assert past.verdicts()["mart"] == "unused 1"


def test_a_staging_table_is_no_consumer_of_its_own(past):
    past.tables("raw", "mart")
    for suffix in (TMP, "__dbt_tmp_20260101093719000001"):
        past.query("raw", into=f"mart{suffix}", **by_dbt("model.shop.mart", suffix))
        past.query(f"mart{suffix}", into="mart", **by_dbt("model.shop.mart", suffix))
        past.link("raw", f"mart{suffix}", "mart")
    past.link("raw", "bigquery:sharded:acme.d.mart__dbt_tmp0937", "mart")
    past.settle()
    found = downstream_of(past.steward.cloud(), [TableName.parse("acme.d.raw")])
    assert [(each.name, each.depth) for each in found.consumers] == [("acme.d.mart", 1)]


def test_a_scripts_child_takes_the_node_from_its_parents_comment_before_its_own_label(past):
    past.tables("mart")
    build = by_dbt("model.shop.mart")
    past.query(statement="SCRIPT", job_id="script", logged=False, **build)
    labels = {"node_id": "model_shop_mart"}  # with `job-label: true`
    past.query(into="mart", parent_job_id="script", labels=labels, logged=False)
    past.settle()
    assert past.scan()["mart"]["writer"]["pipeline"] == "dbt model.shop.mart"
