"""An `unused restore` that dies halfway, and whose name somebody else takes."""

import pytest
from google.cloud import bigquery

from bq_steward.runtime.names import TableName
from bq_steward.unused._store import RETIREMENTS
from tests.unused.history import ANALYST

VIEWER = "roles/bigquery.dataViewer"
#: The request that is refused, and with it every later record: before the table is created, before
#: that is recorded, before its metadata is back, before its grants are, and before the end.
DEATHS = {
    "create": ({"method": "POST", "path": "/datasets/d/tables$|^/bigquery/.*/jobs$"}, 1),
    "record": (None, 1),
    "patch": ({"method": "PATCH", "path": "/tables/t$"}, 2),
    "grant": ({"path": "setIamPolicy"}, 2),
    "finish": (None, 2),
}


def restore(steward):
    return steward.run("unused", "restore", "acme.d.t", "--yes")


def create(past, kind, **resource):
    if kind == "view":
        past.view("t", "crm.users", **resource)
    else:
        past.tables("t", **resource)


def retire(past, kind):
    admin = past.sandbox.admin
    past.tables("crm.users")
    past.sandbox.load("acme.crm.users", [{"id": 1}])
    create(past, kind, description="Old", labels={"team": "growth"})
    policy = admin.get_iam_policy("acme.d.t")
    policy.bindings = [{"role": VIEWER, "members": {f"user:{ANALYST}"}}]
    admin.set_iam_policy("acme.d.t", policy)
    if kind == "view":
        dataset = admin.get_dataset("acme.crm")
        entry = bigquery.AccessEntry(None, "view", TableName.parse("acme.d.t").reference)
        dataset.access_entries = [*dataset.access_entries, entry]
        admin.update_dataset(dataset, ["access_entries"])
    else:
        past.sandbox.load("acme.d.t", [{"id": 1}])
    past.settle()
    assert past.steward.run("unused", "retire", "acme.d.t", "--yes").exit_code == 0


def die(past, death):
    request, records = DEATHS[death]
    past.sandbox.fault(path="^/upload/", skip=records, status=403, times=None)
    if request:
        body = {"body": "RESTORE|useLegacySql"} if death == "create" else {}
        past.sandbox.fault(**request, **body, status=403, times=None)
    assert restore(past.steward).exit_code == 1
    past.sandbox.clear_faults()
    assert [each.state for each in RETIREMENTS.read(past.steward.cloud())] == ["restoring"]


def assert_back(sandbox):
    table = sandbox.admin.get_table("acme.d.t")
    assert (table.description, table.labels) == ("Old", {"team": "growth"})
    assert sandbox.rows("SELECT id FROM acme.d.t", ANALYST) == [{"id": 1}]


@pytest.mark.parametrize("death", DEATHS)
@pytest.mark.parametrize("kind", ["view", "table"])
def test_a_restore_that_died_is_finished(past, steward, sandbox, kind, death):
    retire(past, kind)
    die(past, death)
    assert restore(steward).exit_code == 0
    assert_back(sandbox)


@pytest.mark.parametrize("death", ["create", "record", "patch"])
@pytest.mark.parametrize("kind", ["view", "table"])
def test_a_restore_that_died_leaves_a_newcomer_alone(past, steward, sandbox, kind, death):
    retire(past, kind)
    die(past, death)
    sandbox.admin.delete_table("acme.d.t", not_found_ok=True)
    create(past, kind, age=0)
    outcome = restore(steward)
    assert (outcome.exit_code, "never overwritten" in outcome.stderr) == (2, True)
    assert sandbox.admin.get_table("acme.d.t").description is None
    assert not sandbox.admin.get_iam_policy("acme.d.t").bindings

    sandbox.admin.delete_table("acme.d.t")
    assert restore(steward).exit_code == 0
    assert_back(sandbox)


@pytest.mark.parametrize(("source", "exit_code"), [("crm.users", 0), ("crm.secrets", 2)])
def test_a_restore_that_left_no_label_goes_by_the_query(past, steward, source, exit_code):
    retire(past, "view")
    [record] = RETIREMENTS.read(steward.cloud())
    RETIREMENTS.load(steward.cloud(), [record.model_copy(update={"state": "restoring"})])
    past.tables("crm.secrets")
    past.view("t", source, age=0)
    assert restore(steward).exit_code == exit_code


def test_a_view_that_cannot_be_authorized_is_not_called_restored(past, steward, sandbox):
    retire(past, "view")
    sandbox.fault(method="PATCH", path="/datasets/crm$", status=403)
    assert restore(steward).exit_code == 1
    sandbox.fault(method="PATCH", path="/datasets/crm$", status=412)
    assert restore(steward).exit_code == 0
    assert_back(sandbox)
