from datetime import timedelta

import pytest
from google.api_core.exceptions import Conflict, Forbidden
from google.cloud import bigquery

from bq_steward.runtime.names import TableName
from bq_steward.warehouse.snapshots import restore_snapshot, take_snapshot
from tests.purge.warehouse import deepen

TABLE, SNAPSHOT = TableName.parse("acme.crm.users"), TableName.parse("acme.crm.users_saved")


@pytest.fixture
def take(steward, sandbox):
    sandbox.table(str(TABLE), {"n": "INT64"}, [{"n": 1}])
    cloud = steward.cloud()

    def take(job_id):
        expires = sandbox.now() + timedelta(days=3)
        return take_snapshot(cloud, TABLE, SNAPSHOT, expires=expires, step="test", job_id=job_id)

    return take


def test_a_repeated_call_attaches_and_another_job_s_snapshot_is_not_trusted(take, sandbox):
    first = take("one")
    sandbox.load(str(TABLE), [{"n": 2}])
    assert take("one").job_id == first.job_id
    with pytest.raises(Conflict):
        take("two")
    assert sandbox.rows(f"SELECT n FROM {SNAPSHOT.sql}") == [{"n": 1}]
    left = sandbox.admin.get_table(str(SNAPSHOT)).expires - sandbox.now()
    assert timedelta(days=2, hours=23) < left <= timedelta(days=3)


def test_a_restore_recreates_a_table_and_replaces_none(take, steward, sandbox):
    take("one")
    with pytest.raises(Conflict):
        restore_snapshot(steward.cloud(), SNAPSHOT, TABLE, step="test")
    sandbox.admin.delete_table(str(TABLE))
    restore_snapshot(steward.cloud(), SNAPSHOT, TABLE, step="test")
    assert sandbox.admin.get_table(str(TABLE)).table_type == "TABLE"
    assert sandbox.rows(f"SELECT n FROM {TABLE.sql}") == [{"n": 1}]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_table_comes_back_with_its_key_however_long_its_chain(take, steward, sandbox, depth):
    deepen(sandbox, str(TABLE), depth)
    key = "projects/acme/locations/us/keyRings/crm/cryptoKeys/users/cryptoKeyVersions/1"
    table = sandbox.admin.get_table(str(TABLE))
    table.encryption_configuration = bigquery.EncryptionConfiguration(key)
    sandbox.admin.update_table(table, ["encryption_configuration"])
    assert take("one").job_id == take("one").job_id
    saved = sandbox.admin.get_table(str(SNAPSHOT))
    assert saved.table_type == ("TABLE" if depth == 3 else "SNAPSHOT")
    assert saved.expires <= sandbox.now() + timedelta(days=3)
    sandbox.admin.delete_table(str(TABLE))
    for _ in range(2):
        restore_snapshot(steward.cloud(), SNAPSHOT, TABLE, step="test", job_id="back")
    back = sandbox.admin.get_table(str(TABLE))
    assert (back.table_type, back.expires) == ("TABLE", None)
    assert [each.encryption_configuration.kms_key_name for each in (saved, back)] == [key, key]
    assert sandbox.rows(f"SELECT n FROM {TABLE.sql}") == [{"n": 1}]
    assert len(list(sandbox.admin.list_tables("acme.crm"))) == 2


def test_a_copy_never_goes_into_somebody_else_s_table(take, sandbox):
    # BigQuery may object to the chain before it looks at the destination, which is empty.
    sandbox.fault(when="job", body="SNAPSHOT", reason="invalid", message="The chain is too long.")
    sandbox.table(str(SNAPSHOT), {"n": "INT64"})
    with pytest.raises(Conflict, match="not made by this job"):
        take("one")
    assert sandbox.rows(f"SELECT n FROM {SNAPSHOT.sql}") == []


def test_no_other_refusal_leads_to_a_copy(take, sandbox):
    sandbox.fault(when="job", body="SNAPSHOT", reason="quotaExceeded", message="Too many today.")
    with pytest.raises(Forbidden):
        take("one")
    assert [table.table_id for table in sandbox.admin.list_tables("acme.crm")] == ["users"]
