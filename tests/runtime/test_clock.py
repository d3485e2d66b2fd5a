"""The time is BigQuery's, whatever the machine thinks."""

from datetime import timedelta

import pytest

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.queries import current_user, query
from tests.harness.small_warehouse import furnish


@pytest.fixture
def cloud(steward):
    return Cloud.connect(steward.cloud().config)


@pytest.mark.parametrize("days", [40, -40])
def test_time_is_bigquery_s(cloud, server, days):
    server.world.ahead = timedelta(days=days)
    assert server.world.now() <= cloud.now() <= server.world.now()


def test_time_costs_no_query_of_its_own_once_one_has_run(sandbox, cloud):
    query(cloud, "SELECT 1", step="test")
    sandbox.advance(timedelta(days=3))
    moved = sandbox.now() - timedelta(milliseconds=1)
    query(cloud.within(60), "SELECT 1", step="test")
    assert moved <= cloud.now() <= sandbox.now()
    assert len(sandbox.requests()) == 2


def test_one_query_tells_the_time_and_the_account_for_good(sandbox, cloud):
    for _ in range(2):
        cloud.now()
        assert current_user(cloud) == "admin@sandbox.example"
    assert len(sandbox.requests()) == 1


def test_a_warm_function_and_the_command_follow_the_clock(steward):
    furnish(steward)
    for _ in range(2):
        began = steward.sandbox.now()
        assert steward.push("pricing-router").json["outcome"] == "done"
        assert steward.run("unused", "keep", "acme.crm.users", "--reason", "ours").exit_code == 0
        for table in ("pricing.routes", "unused.keeps"):
            sql = f"SELECT MAX(recorded_at) AS last FROM `acme-ops.bq_steward_{table}`"
            assert began <= steward.sandbox.rows(sql)[0]["last"] <= steward.sandbox.now()
        steward.sandbox.advance(timedelta(days=2))
