"""`unused retire` and `unused restore`."""

import csv
from datetime import timedelta

import pytest
from google.cloud import bigquery

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.unused._lifecycle.restoring import plan_restore

ROWS = [{"id": 1}, {"id": 2}]
VIEWER = "roles/bigquery.dataViewer"


def existing(sandbox, dataset="acme.d"):
    return {table.table_id for table in sandbox.admin.list_tables(dataset)}


def test_a_table_comes_back_with_its_rows_metadata_and_grants(past, steward, sandbox):
    past.tables("t", description="Old KPIs", labels={"team": "growth"}, friendlyName="KPIs")
    sandbox.load("acme.d.t", ROWS)
    policy = sandbox.admin.get_iam_policy("acme.d.t")
    policy.bindings = [{"role": VIEWER, "members": {"user:analyst@example.com"}}]
    sandbox.admin.set_iam_policy("acme.d.t", policy)
    past.query(into="t", labels={"airflow-dag": "marts", "airflow-task": "kpis"})
    past.settle()

    outcome = steward.run("unused", "retire", "acme.d.t", "--yes")
    assert (outcome.exit_code, existing(sandbox)) == (0, set())
    assert "Airflow task marts.kpis" in outcome.stdout
    [snapshot] = (t for t in sandbox.admin.list_tables("acme-ops.bq_steward_retired") if t.expires)
    assert (snapshot.expires - sandbox.now()).days == 89
    assert "already retired" in steward.run("unused", "retire", "acme.d.t", "--yes").stdout

    outcome = steward.run("unused", "restore", "acme.d.t", "--yes")
    assert outcome.exit_code == 0
    assert "missed every purge" in outcome.stderr
    assert sandbox.rows("SELECT id FROM acme.d.t ORDER BY id", "analyst@example.com") == ROWS
    table = sandbox.admin.get_table("acme.d.t")
    assert (table.description, table.friendly_name) == ("Old KPIs", "KPIs")
    assert (table.labels, table.expires) == ({"team": "growth"}, None)
    assert past.verdicts() == {"t": "kept"}
    assert "already been restored" in steward.run("unused", "restore", "acme.d.t", "--yes").stderr


def test_one_doubtful_table_stops_them_all_unless_forced(past, steward, sandbox):
    past.tables("fine", "active", "read_once", "inner", "leaf")
    past.tables("fresh", age=1)
    past.query("active")
    past.query("read_once", ago=150, logged=False)
    past.query("inner", into="leaf")
    past.settle()
    names = [f"acme.d.{name}" for name in ("fine", "active", "read_once", "inner", "fresh")]
    outcome = steward.run("unused", "retire", *names, "--yes")
    assert (outcome.exit_code, len(existing(sandbox))) == (2, 6)
    refusals = dict(line.split(": ", 1) for line in outcome.stderr.splitlines()[:-1])
    assert set(refusals) == set(names[1:])
    assert "It was read by analyst@example.com" in refusals["acme.d.read_once"]
    assert "retire acme.d.leaf first" in refusals["acme.d.inner"]
    assert steward.run("unused", "retire", *names, "--yes", "--force").exit_code == 0
    assert existing(sandbox) == {"leaf"}


def test_job_history_alone_is_not_enough_and_nothing_goes_unconfirmed(past, steward, sandbox):
    past.tables("t")
    past.settle(log=None)
    assert "likely_unused" in steward.run("unused", "retire", "acme.d.t", "--yes").stderr
    assert steward.run("unused", "retire", "acme.d.t", "--force").exit_code == 2
    assert steward.run("unused", "retire", "acme.d.t", "--force", "--dry-run").exit_code == 0
    assert existing(sandbox) == {"t"}


def test_the_meetings_csv_is_retired_in_wave_order(past, steward, sandbox):
    past.tables("a", "log_20260101", "log_20260102", "spared")
    past.view("v", "a")
    past.query("log_*", into="a")
    past.settle()
    steward.run("unused", "scan", "--csv", "unused.csv")
    file = steward.folder / "unused.csv"
    rows = list(csv.reader(file.read_text("utf-8-sig").splitlines()))
    for row in rows[1:]:
        row[1] = "Keep" if row[0] == "acme.d.spared" else "retire"
    with file.open("w", encoding="utf-16", newline="") as saved:
        csv.writer(saved, delimiter=";").writerows(rows)
    assert "may hold decisions" in steward.run("unused", "scan", "--csv", file).stderr

    sandbox.clear_requests()
    assert steward.run("unused", "retire", "--from", file, "--yes").exit_code == 0
    drops = [r["path"].rpartition("/")[2] for r in sandbox.requests() if r["method"] == "DELETE"]
    assert [name[:3] for name in drops] == ["v", "a", "log", "log"]
    for name in ("log_*", "a", "v"):
        assert steward.run("unused", "restore", f"acme.d.{name}", "--yes").exit_code == 0
    assert existing(sandbox) == {"a", "v", "log_20260101", "log_20260102", "spared"}
    assert sandbox.admin.get_table("acme.d.v").view_query == "SELECT id FROM `acme.d.a`"


def test_a_table_that_cannot_be_saved_stays_and_so_do_its_sources(past, steward, sandbox):
    past.tables("source", "streamed", "other")
    sandbox.admin.insert_rows_json("acme.d.streamed", ROWS)
    past.link("source", "streamed")
    past.settle()
    names = ("acme.d.source", "acme.d.streamed", "acme.d.other")
    outcome = steward.run("unused", "retire", *names, "--yes", "--json")
    assert (outcome.exit_code, existing(sandbox)) == (1, {"source", "streamed"})
    assert "being streamed" in outcome.json["failed"][0]["cause"]


def test_a_table_is_not_dropped_unless_its_record_is_stored(past, steward, sandbox):
    past.tables("t")
    past.settle()
    sandbox.fault(path="^/upload/", status=403, times=None)
    assert steward.run("unused", "retire", "acme.d.t", "--yes").exit_code == 1
    assert existing(sandbox) == {"t"}


def test_restore_overwrites_nothing_finishes_after_a_failure_and_knows_expiry(
    past, steward, sandbox
):
    past.tables("t", "u", description="Old")
    past.settle()
    steward.run("unused", "retire", "acme.d.t", "acme.d.u", "--yes")
    past.tables("t", age=0)
    outcome = steward.run("unused", "restore", "acme.d.t", "--yes")
    assert (outcome.exit_code, "never overwritten" in outcome.stderr) == (2, True)
    sandbox.admin.delete_table("acme.d.t")
    sandbox.fault(method="PATCH", status=403)
    assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code == 1
    assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code == 0
    assert sandbox.admin.get_table("acme.d.t").description == "Old"
    sandbox.advance(timedelta(days=91))
    with pytest.raises(InputError, match="expired on"):
        plan_restore(steward.cloud(), TableName.parse("acme.d.u"))


def test_a_failed_restore_has_no_claim_on_a_table_that_takes_the_name(past, steward, sandbox):
    past.tables("t", description="Old")
    past.settle()
    steward.run("unused", "retire", "acme.d.t", "--yes")
    sandbox.fault(path="/jobs", body="RESTORE", when="job", status=403)
    assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code == 1
    past.tables("t", age=0, description="New")
    outcome = steward.run("unused", "restore", "acme.d.t", "--yes")
    assert (outcome.exit_code, "never overwritten" in outcome.stderr) == (2, True)
    assert sandbox.admin.get_table("acme.d.t").description == "New"


def test_a_restored_view_says_where_it_was_authorized(past, steward, sandbox):
    past.tables("crm.users")
    past.view("v", "crm.users")
    dataset = sandbox.admin.get_dataset("acme.crm")
    entry = bigquery.AccessEntry(None, "view", TableName.parse("acme.d.v").reference)
    dataset.access_entries = [*dataset.access_entries, entry]
    sandbox.admin.update_dataset(dataset, ["access_entries"])
    past.settle()
    steward.run("unused", "retire", "acme.d.v", "--yes")
    outcome = steward.run("unused", "restore", "acme.d.v", "--yes")
    assert "authorized again on acme.crm" in outcome.stderr


@pytest.mark.parametrize("made_again", [False, True])
def test_a_half_restored_table_that_was_dropped_is_restored_anew(
    past, steward, sandbox, made_again
):
    past.tables("t", description="Old")
    sandbox.load("acme.d.t", ROWS)
    past.settle()
    steward.run("unused", "retire", "acme.d.t", "--yes", "--force")
    sandbox.fault(method="PATCH", path="/tables/t$", status=403)
    assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code == 1
    sandbox.admin.delete_table("acme.d.t")
    if made_again:
        past.tables("t", age=0, description="New")
        assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code != 0
        assert sandbox.admin.get_table("acme.d.t").description == "New"
        sandbox.admin.delete_table("acme.d.t")
    assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code == 0
    table = sandbox.admin.get_table("acme.d.t")
    assert (table.description, table.num_rows) == ("Old", len(ROWS))


def test_a_table_keeps_its_key_and_can_be_retired_again_and_again(past, steward, sandbox):
    key = {"kmsKeyName": "projects/acme/locations/us/keyRings/r/cryptoKeys/k/cryptoKeyVersions/1"}
    past.tables("t", encryptionConfiguration=key)
    sandbox.load("acme.d.t", ROWS)
    past.settle()
    for _ in range(4):
        assert steward.run("unused", "retire", "acme.d.t", "--yes", "--force").exit_code == 0
        assert steward.run("unused", "restore", "acme.d.t", "--yes").exit_code == 0
    assert sandbox.rows("SELECT id FROM acme.d.t ORDER BY id") == ROWS
    saved = [t for t in sandbox.admin.list_tables("acme-ops.bq_steward_retired") if t.expires]
    assert len(saved) == 4
    for table in map(sandbox.admin.get_table, ("acme.d.t", *saved)):
        assert table.encryption_configuration.to_api_repr() == key
