"""A retirement and a purge of the same shard."""

from datetime import timedelta

import pytest

from bq_steward.ledger._erasures import ERASURES
from bq_steward.purge._commands import apply_request, cancel_request, restore_request
from bq_steward.purge._report.receipts import read_receipt
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.unused._lifecycle.restoring import plan_restore, restore
from tests.purge.warehouse import CONFIG, NEW, OLD, Purge, deepen

OPERATOR = "operator@example.com"
PURGE_STATE = ("acme-ops.bq_steward_purge", "acme-ops.bq_steward_purge_requests")


@pytest.fixture
def purge(steward):
    purge = Purge(steward)
    steward.configure(purge=CONFIG, unused={"projects": ["acme"]}, slack=None)
    purge.cloud = steward.cloud()
    purge.seed()
    return purge


def retire(purge):
    outcome = purge.steward.run("unused", "retire", OLD, "--force", "--yes")
    assert outcome.exit_code == 0, outcome.stderr


def bring_back(purge, *options):
    return purge.steward.run("unused", "restore", OLD, "--yes", "--json", *options)


def days_left(purge, request):
    date = read_receipt(purge.cloud, request.id).beyond_recovery
    return date and round((date - purge.sandbox.now()) / timedelta(days=1))


def as_the_first_release_left_it(purge):
    purge.sandbox.admin.delete_table(str(ERASURES.table(purge.cloud)))


def test_only_force_brings_somebody_back_and_the_receipt_then_says_so(purge, sandbox):
    retire(purge)
    request = purge.plan(ids=[(purge.ids("alice"), "user_id")], where="n < 77")
    earlier = plan_restore(purge.cloud, TableName.parse(OLD))
    apply_request(purge.cloud, request)
    assert days_left(purge, request) == 90 + 14
    recorded = str(sandbox.rows(f"SELECT body FROM {ERASURES.table(purge.cloud).sql}"))
    assert request.id in recorded
    assert not any(secret in recorded for secret in ("alice", "user_id", "n < 77"))

    refused = bring_back(purge)
    assert (refused.exit_code, request.id in refused.json["error"]) == (2, True)
    with pytest.raises(InputError, match=request.id):
        restore(purge.cloud, earlier)
    assert OLD not in [
        t.full_table_id.replace(":", ".") for t in sandbox.admin.list_tables("acme.analytics")
    ]

    assert bring_back(purge, "--force").json["missed_purges"] == [request.id]
    receipt = read_receipt(purge.cloud, request.id)
    assert "alice" in purge.users(OLD)
    assert (receipt.beyond_recovery, receipt.kept_by) == (None, (TableName.parse(OLD),))

    apply_request(purge.cloud, purge.reload(request))
    assert "alice" not in purge.users(OLD)
    assert days_left(purge, request) == 90 + 14


def test_a_restored_table_that_is_retired_again_still_holds_the_rows(purge, sandbox):
    retire(purge)
    request = apply_request(purge.cloud, purge.plan())
    sandbox.advance(timedelta(days=80))
    assert bring_back(purge, "--force").exit_code == 0
    retire(purge)
    assert days_left(purge, request) == 90 + 14
    assert request.id in bring_back(purge).json["error"]


def test_a_retirement_by_a_plain_copy_counts_like_a_snapshot(purge, sandbox):
    deepen(sandbox, OLD)
    retire(purge)
    request = apply_request(purge.cloud, purge.plan())
    assert sandbox.admin.get_table(str(request.copies[0].table)).table_type == "TABLE"
    assert days_left(purge, request) == 90 + 14
    assert bring_back(purge, "--force").exit_code == 0
    sandbox.admin.delete_table(OLD)
    assert days_left(purge, request) == 90 + 14


@pytest.mark.parametrize("recorded", [True, False])
def test_only_the_purges_that_the_snapshot_missed_are_named(purge, recorded):
    def applied(*tables, n):
        request = purge.plan(*tables, where=f"n = {n}")
        apply_request(purge.cloud, request)
        return purge.reload(request)

    applied(n=0)
    retire(purge)
    applied(NEW, n=7)
    restore_request(purge.cloud, applied(n=8))
    cancel_request(purge.cloud, purge.plan())
    missed = applied(n=1)
    if not recorded:
        as_the_first_release_left_it(purge)
    assert plan_restore(purge.cloud, TableName.parse(OLD)).missed.requests == (missed.id,)


def test_a_reader_who_is_refused_the_purges_needs_force(purge, sandbox):
    apply_request(purge.cloud, purge.plan())
    retire(purge)
    sandbox.grant(OPERATOR, "*", "bigquery.*")

    def objection():
        return plan_restore(purge.steward.cloud(OPERATOR), TableName.parse(OLD)).missed.objection

    sandbox.grant(OPERATOR, PURGE_STATE[1], "bigquery.*", deny=True)
    assert objection() is None  # the ledger is enough, and no condition is read
    as_the_first_release_left_it(purge)
    assert "purge_requests" in objection()
    sandbox.grant(OPERATOR, PURGE_STATE[0], "bigquery.*", deny=True)
    assert "cannot be read" in bring_back(purge, "--impersonate", OPERATOR).json["error"]
    assert bring_back(purge, "--impersonate", OPERATOR, "--force").exit_code == 0
