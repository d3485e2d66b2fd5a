"""Tables that BigQuery would not let a purge erase or restore."""

from datetime import date, timedelta

import pytest

from bq_steward.purge._commands import apply_request, restore_request
from bq_steward.runtime.errors import InputError
from tests.purge.test_restoring import erase
from tests.purge.warehouse import ALICE, DATASET, FAMILY, MIDDLE, NEW, OLD, SCHEMA, field, rows

KEYED = {"tableConstraints": {"primaryKey": {"columns": ["n"]}}}
ICEBERG = {"biglakeConfiguration": {"storageUri": "gs://acme/t", "tableFormat": "ICEBERG"}}
ODD = f"{DATASET}.events_20240601"
ORDERS = f"{DATASET}.orders"


@pytest.mark.parametrize(
    ("resource", "settings", "cause"),
    [
        (KEYED, {"cdc_tables": [ODD, MIDDLE]}, "active CDC"),
        (ICEBERG, {}, "Iceberg"),
        ({}, {"fine_grained_tables": [ODD, MIDDLE]}, "fine-grained DML"),
    ],
)
def test_a_table_that_cannot_be_erased_is_named(seeded, sandbox, resource, settings, cause):
    sandbox.table(ODD, SCHEMA, rows("alice"), **resource)
    sandbox.settings(**settings)
    asked = ("plan", "--tables", FAMILY, "--where", ALICE)
    refused = seeded.run(*asked)
    assert refused.exit_code == 2
    assert all(part in refused.stderr for part in (ODD, cause, "--skip-incompatible"))
    plan = seeded.run(*asked, "--skip-incompatible", "--json").json
    assert [shard["table"] for shard in plan["shards"]] == [OLD, NEW]
    receipt = seeded.run("apply", plan["id"], "--yes", "--json").json
    # MIDDLE has nothing to erase, so it is no obstacle.
    assert (receipt["state"], [note["table"] for note in receipt["skipped"]]) == ("done", [ODD])
    with pytest.raises(InputError, match=cause):
        seeded.plan(ODD, skip_incompatible=True)


@pytest.mark.unjudged
def test_alike_shards_share_their_dry_runs(purge, sandbox, server):
    for day in range(1, 29):
        sandbox.table(f"{DATASET}.events_202402{day:02}", SCHEMA, rows("alice"))
    sandbox.table(ODD, SCHEMA, rows("alice"), **KEYED)
    sandbox.settings(cdc_tables=[ODD])
    heard = []
    server.world.statement_observers.append(lambda statement: heard.append(statement["query"]))
    plan = purge.plan(skip_incompatible=True).plan
    assert ([str(note.table) for note in plan.skipped], len(plan.shards)) == ([ODD], 28)
    assert sum(sql.startswith("DELETE") for sql in heard) == 1


def test_somebody_who_may_not_delete_can_still_plan(seeded, sandbox):
    sandbox.grant("*", DATASET, "bigquery.tables.updateData", deny=True)
    assert seeded.plan().plan.rows == 3


def test_rows_in_the_streaming_buffer_are_no_obstacle(seeded, sandbox):
    message = "UPDATE or DELETE statement over t would affect rows in the streaming buffer"
    sandbox.fault(body='"query": "DELETE', status=400, reason="invalidQuery", message=message)
    assert seeded.plan().plan.rows == 3


def daily(first, last):
    start = date(2010, 1, 1)
    days = range(first, last)
    return [{"user_id": "alice", "n": 2 * n, "day": str(start + timedelta(n))} for n in days]


@pytest.mark.parametrize(
    "layout",
    [
        {"timePartitioning": {"type": "DAY", "field": "day"}},
        {
            "rangePartitioning": {
                "field": "n",
                "range": {"start": "0", "end": "10000", "interval": "2"},
            }
        },
    ],
)
def test_matches_in_more_than_4000_partitions_are_named(purge, sandbox, layout):
    sandbox.table(ORDERS, SCHEMA | {"day": "DATE"}, daily(0, 4000) + daily(0, 9), **layout)
    sandbox.load(ORDERS, daily(4000, 4001))
    with pytest.raises(InputError, match=r"orders: .* 4,001 partitions"):
        purge.plan(ORDERS)
    request = erase(purge, ORDERS, where=f"{ALICE} AND n < 8000")
    assert restore_request(purge.cloud, request).rows == 4009


def test_matches_that_spread_past_4000_partitions_after_the_plan_say_so(purge, sandbox):
    layout = {"type": "DAY", "field": "day"}
    sandbox.table(ORDERS, SCHEMA | {"day": "DATE"}, daily(0, 4000), timePartitioning=layout)
    request = purge.plan(ORDERS)
    sandbox.load(ORDERS, daily(4000, 4001))
    receipt = apply_request(purge.cloud, request)
    assert (receipt.state, "4,000 partitions" in receipt.reason) == ("failed", True)


def test_a_generated_column_is_left_to_bigquery(purge, sandbox):
    embedding = field("embedding") | {"generatedColumn": {"generatedMode": "GENERATED_ALWAYS"}}
    given = field("given") | {"generatedColumn": {"generatedMode": "GENERATED_BY_DEFAULT"}}
    row = {"user_id": "alice", "embedding": "old", "given": "mine"}
    sandbox.table(OLD, [field("user_id"), embedding, given], [row])
    request = erase(purge, OLD)
    assert [restore_request(purge.cloud, request).rows for _ in range(2)] == [1, 0]
    assert sandbox.rows(f"SELECT * FROM `{OLD}`") == [row | {"embedding": None}]


@pytest.mark.unjudged
def test_the_plan_names_a_table_too_wide_to_restore(seeded, sandbox):
    wide = {f"c{n:04}_{'x' * 290}": "BOOL" for n in range(3600)}
    sandbox.table(ODD, {"user_id": "STRING"} | wide, [{"user_id": "alice"}])
    outcome = seeded.run("plan", "--tables", FAMILY, "--where", ALICE)
    _, _, named = outcome.stdout.partition("cannot put back")
    assert (ODD in named.split("\n\n")[0], OLD in named.split("\n\n")[0]) == (True, False)
