"""Who can read what, and what happens to the source's access list."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from bq_steward.views.datasets import Dataset

from bq_steward.runtime.names import DatasetName
from bq_steward.views.access import merge
from bq_steward.views.plan import Grants
from bq_steward.views.sync import apply_plan
from tests.views.crm import ANALYST, USER, USERS

FUNCTION = "view-sync@acme-ops.iam.gserviceaccount.com"
CONDITIONAL = {
    "role": "READER",
    "userByEmail": "auditor@example.com",
    "condition": {
        "title": "audit",
        "expression": 'request.time < timestamp("2030-01-01T00:00:00Z")',
    },
}
ENTRIES = {"dataset": ["crm_full", "crm_safe"], "view": ["crm_full.users", "crm_safe.users"]}


@pytest.fixture(params=["dataset", "view"])
def mode(request, crm):
    crm.configure(new_columns="expose", authorize=request.param)
    crm.table()
    return request.param


def test_an_analyst_reads_before_during_and_after_a_sync(crm, mode):
    crm.sync()
    crm.rules("users,email", "users,plan")
    crm.table("orders", USERS)
    crm.sandbox.settings(latency_ms=10)
    with ThreadPoolExecutor(1) as pool:
        seen = [crm.safe()]
        sync = pool.submit(crm.sync)
        while not sync.done():
            seen.append(crm.safe())
            crm.refuses_analyst("crm.users")
            crm.refuses_analyst("crm_full.users")
        sync.result()
    seen.append(crm.safe())
    before, after = [{"id": 1, "plan": "pro"}], [{"id": 1}]
    switch = seen.index(after)
    assert switch > 1
    assert seen == [before] * switch + [after] * (len(seen) - switch)


def test_one_write_authorizes_and_keeps_everybody_elses_entries(crm, mode):
    crm.sandbox.view("acme.marts.theirs", "SELECT id FROM acme.crm.users")
    theirs = {"view": {"projectId": "acme", "datasetId": "marts", "tableId": "theirs"}}
    before = [*crm.access(), CONDITIONAL, theirs]
    crm.set_access(before)
    crm.sandbox.clear_requests()
    crm.sync()
    crm.rules("users,plan")
    crm.sync()
    assert crm.writes().count(("PATCH", "crm")) == 1
    assert crm.access()[: len(before)] == before
    assert crm.authorized() == [*ENTRIES[mode], "marts.theirs"]


def test_wiped_entries_are_repaired(crm, mode):
    crm.sync()
    crm.set_access([entry for entry in crm.access() if "role" in entry])
    crm.refuses_analyst("crm_safe.users")
    assert [change.action for change in crm.sync().changes] == ["authorize"]
    assert crm.full() == [USER]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_recreated_view_is_authorized_again(crm, by_hand):
    crm.configure(new_columns="expose", authorize="view")
    crm.table()
    crm.sync()
    view = crm.admin.get_table("acme.crm_safe.users")
    crm.admin.delete_table(view)
    if by_hand:
        crm.sandbox.view("acme.crm_safe.users", view.view_query, labels=view.labels)
        crm.refuses_analyst("crm_safe.users")
    crm.sync()
    assert crm.safe() == [{"id": 1, "plan": "pro"}]
    assert crm.sync().changes == []


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_later_edit_of_the_source_does_not_hide_a_recreated_view(crm, upgraded):
    crm.configure(new_columns="expose", authorize="view")
    crm.table()
    crm.sync()
    if upgraded:  # from a release that kept no such record
        crm.admin.delete_table("acme-ops.bq_steward_views.authorizations")
    view = crm.admin.get_table("acme.crm_safe.users")
    crm.admin.delete_table(view)
    crm.sandbox.view("acme.crm_safe.users", view.view_query, labels=view.labels)
    crm.sandbox.call("PATCH", "/bigquery/v2/projects/acme/datasets/crm", {"description": "CRM"})
    crm.refuses_analyst("crm_safe.users")
    assert [change.action for change in crm.sync().changes] == ["authorize"]
    assert crm.safe() == [{"id": 1, "plan": "pro"}]
    assert crm.sync().changes == []


def test_a_later_edit_of_the_source_does_not_hide_a_recreated_dataset(crm):
    crm.configure(new_columns="expose")
    crm.table()
    crm.sync()
    crm.admin.delete_dataset("acme.crm_safe", delete_contents=True)
    crm.sandbox.dataset("acme.crm_safe", access=[{"role": "READER", "userByEmail": ANALYST}])
    crm.sandbox.call("PATCH", "/bigquery/v2/projects/acme/datasets/crm", {"description": "CRM"})
    crm.sync()
    assert crm.safe() == [{"id": 1, "plan": "pro"}]


def test_our_stale_entries_go(crm):
    crm.configure(new_columns="expose", authorize="view")
    crm.table()
    crm.table("orders", USERS)
    crm.sync()
    crm.drop("orders")
    crm.sync()
    crm.sandbox.advance(timedelta(days=2))
    crm.sync()
    assert crm.authorized() == ENTRIES["view"]
    for mode in ("dataset", "view"):
        crm.configure(new_columns="expose", authorize=mode)
        crm.sync()
        assert crm.authorized() == ENTRIES[mode]


def test_a_list_that_changes_under_us_is_read_again_and_merged(crm, mode):
    plan = crm.plan()
    crm.sandbox.fault(
        method="PATCH", path="datasets/crm", body="crm_safe", status=None, delay_ms=400
    )
    crm.sandbox.clear_requests()
    with ThreadPoolExecutor(1) as pool:
        sync = pool.submit(apply_plan, plan, crm.steward.cloud())
        crm.await_request("GET", "/datasets/crm", sync)
        crm.set_access([*crm.access(), CONDITIONAL])
        assert sync.result().problems == []
    assert 412 in [request["status"] for request in crm.sandbox.requests()]
    assert CONDITIONAL in crm.access()
    assert crm.authorized() == ENTRIES[mode]


def test_two_syncs_at_once_lose_no_entry(crm):
    second = {"full": "acme.two_full", "restricted": "acme.two_safe"}
    clouds = []
    for names in ({}, {}, second):
        crm.configure(new_columns="expose", authorize="view", **names)
        clouds.append(crm.steward.cloud())
    crm.table()
    crm.sandbox.settings(latency_ms=5)
    plans = [crm.plan(cloud=cloud) for cloud in clouds]
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(apply_plan, plans, clouds))
    assert [outcome.problems for outcome in outcomes] == [[], [], []]
    assert crm.authorized() == [*ENTRIES["view"], "two_full.users", "two_safe.users"]


def test_a_sync_that_listed_early_keeps_the_entry_of_a_view_made_since(crm):
    crm.configure(authorize="view")
    crm.table()
    early = crm.plan()
    crm.sync(adopt=True)
    apply_plan(early, crm.steward.cloud())
    assert crm.safe() == [{"id": 1, "plan": "pro"}]


def test_where_the_datasets_are_authorized_already_no_right_to_the_list_is_needed(crm):
    crm.configure(new_columns="expose")
    crm.table()
    reader = ("bigquery.datasets.get", "bigquery.tables.get*", "bigquery.tables.list")
    crm.sandbox.dataset("acme-ops.bq_steward_views")
    crm.sandbox.grant(FUNCTION, "acme.crm", *reader)
    crm.sandbox.grant(FUNCTION, "acme", "bigquery.routines.get", "bigquery.routines.list")
    for dataset in ("acme.crm_full", "acme.crm_safe", "acme-ops.bq_steward_views"):
        crm.sandbox.grant(FUNCTION, dataset, "bigquery.datasets.get", "bigquery.tables.*")

    unauthorized = crm.apply("--impersonate", FUNCTION)
    assert unauthorized.exit_code == 1
    assert "could not be authorized" in unauthorized.stdout

    crm.sync()
    crm.table("orders", {"id": "INT64"}, [{"id": 5}])
    crm.sandbox.clear_requests()
    assert crm.apply("--impersonate", FUNCTION).exit_code == 0
    assert crm.safe("orders") == [{"id": 5}]
    assert 403 not in [request["status"] for request in crm.sandbox.requests()]


def test_missing_view_datasets_are_created_for_their_owners_alone(crm):
    crm.configure(full="acme.new_full")
    crm.table()
    crm.sync()
    assert {entry.role for entry in crm.admin.get_dataset("acme.new_full").access_entries} == {
        "OWNER"
    }


@pytest.mark.parametrize(
    ("others", "warned", "refused"), [(2000, 0, 0), (2498, 1, 0), (2499, 0, 1)]
)
def test_the_limit_is_announced_before_it_is_met(others, warned, refused):
    crm, now = DatasetName("acme", "crm"), datetime.now(UTC)
    entries = [{"view": crm.table(f"v{number}").reference} for number in range(others)]
    none = frozenset()
    grants = Grants([crm.table("a"), crm.table("b")], none, none, none)
    edit = merge(Dataset(crm, "US", now, now, "etag", entries), grants)
    assert (len(edit.warnings), len(edit.problems), edit.change is None) == (
        warned,
        refused,
        refused,
    )
