"""The entries and links that the sandbox's own jobs leave, held against Google's protos."""

import json
from datetime import timedelta

import pytest
from google.api_core.exceptions import BadRequest, NotFound
from google.cloud import bigquery
from google.cloud.audit.bigquery_audit_metadata_pb2 import BigQueryAuditMetadata
from google.protobuf.any_pb2 import Any
from google.protobuf.json_format import ParseDict

from bq_sandbox.remote import RemoteError
from tests.harness.samples import sample

LOG = "ops.audit.log"
ANN = "ann@acme.example"
EVENTS, MART = (f"projects/p/datasets/d/tables/{name}" for name in ("events", "mart"))


@pytest.fixture
def client(sandbox):
    sandbox.table("p.d.events", {"id": "INT64", "note": "STRING"}, [{"id": 1}, {"id": 2}])
    sandbox.grant(ANN, "p", "bigquery.*")
    sandbox.settings(audit_log=LOG)
    return sandbox.client("p", ANN)


def entries(sandbox):
    """The log's rows, each of which must be a BigQueryAuditMetadata."""
    sandbox.settings(audit_log=None)
    rows = sandbox.rows(f"SELECT timestamp, severity, protopayload_auditlog.* FROM {LOG}")
    for row in rows:
        row["metadata"] = json.loads(row["metadataJson"])
        assert ParseDict(row["metadata"], Any()).Is(BigQueryAuditMetadata.DESCRIPTOR)
    return rows


def events(logged, kind):
    return [(e["resourceName"], e["metadata"][kind]) for e in logged if kind in e["metadata"]]


def reads(logged, reason="JOB"):
    return [name for name, read in events(logged, "tableDataRead") if read["reason"] == reason]


def jobs(logged):
    return [change["job"] for _, change in events(logged, "jobChange")]


def targets(sandbox, name, location="us"):
    body = {"source": {"fullyQualifiedName": f"bigquery:{name}"}}
    found = sandbox.call("POST", f"/v1/projects/p/locations/{location}:searchLinks", body)
    names = (link["target"]["fullyQualifiedName"] for link in found.get("links", ()))
    return sorted(name.removeprefix("bigquery:") for name in names)


def build_mart(client):
    config = bigquery.QueryJobConfig(destination="p.d.mart", write_disposition="WRITE_TRUNCATE")
    return list(client.query("SELECT * FROM p.d.events", config).result())


def test_a_query_with_a_destination_leaves_the_entries_that_google_recorded(sandbox, client):
    def outline(payload):
        [(kind, event)] = ((k, v) for k, v in payload["metadata"].items() if k != "@type")
        permission = payload["authorizationInfo"][0]["permission"]
        return (
            kind,
            payload["methodName"],
            permission,
            event.get("reason"),
            sorted(event),
        )

    recorded = [
        entry["protoPayload"]
        for entry in sample("audit/query_with_destination.json")
        if entry["logName"].endswith("data_access")
    ]
    build_mart(client)
    assert sorted(map(outline, entries(sandbox))) == sorted(map(outline, recorded))


def test_entries_name_the_reader_and_bear_the_sandboxs_time(sandbox, client):
    sandbox.advance(timedelta(days=40))
    build_mart(client)
    logged = entries(sandbox)
    assert reads(logged) == [EVENTS]
    assert set(reads(logged, "GET_QUERY_RESULTS_REQUEST")) == {MART}
    assert {e["authenticationInfo"]["principalEmail"] for e in logged} == {ANN}
    assert all(abs(e["timestamp"] - sandbox.now()) < timedelta(hours=1) for e in logged)
    assert sandbox.admin.get_table(LOG).time_partitioning.field == "timestamp"
    assert ANN not in str(sandbox.admin.get_dataset("ops.audit").access_entries)


def test_a_view_is_referenced_but_only_its_tables_are_read(sandbox, client):
    sandbox.view("p.d.v", "SELECT id FROM p.d.events")
    assert targets(sandbox, "p.d.events") == []  # tables.insert leaves no link
    client.query_and_wait("CREATE TABLE p.d.mart AS SELECT * FROM p.d.v")
    logged = entries(sandbox)
    [job] = jobs(logged)
    assert reads(logged) == job["jobStats"]["queryStats"]["referencedTables"] == [EVENTS]
    assert job["jobStats"]["queryStats"]["referencedViews"] == ["projects/p/datasets/d/tables/v"]
    assert events(logged, "tableDataRead")[0][1]["fields"] == ["id"]
    assert job["jobConfig"]["queryConfig"]["destinationTable"] == MART
    assert (targets(sandbox, "p.d.events"), targets(sandbox, "p.d.v")) == (["p.d.v"], ["p.d.mart"])


def test_creating_a_view_links_it_and_reads_nothing(sandbox, client):
    client.query("CREATE VIEW p.d.v AS SELECT id FROM p.d.events").result()
    assert events(entries(sandbox), "tableDataRead") == []
    assert targets(sandbox, "p.d.events") == ["p.d.v"]


def test_a_wildcard_is_one_read_and_one_family(sandbox, client):
    for day in ("20260101", "20260102"):
        sandbox.table(f"p.d.ga_{day}", {"id": "INT64"})
    client.query_and_wait("CREATE TABLE p.d.mart AS SELECT id FROM `p.d.ga_*`")
    assert reads(entries(sandbox)) == ["projects/p/datasets/d/tables/ga_*"]
    assert targets(sandbox, "sharded:p.d.ga") == ["p.d.mart"]


def test_failed_jobs_and_dry_runs_read_nothing(sandbox, client):
    client.query("SELECT * FROM p.d.events", bigquery.QueryJobConfig(dry_run=True))
    with pytest.raises(BadRequest):
        client.query("CREATE TABLE p.d.mart AS SELECT missing FROM p.d.events").result()
    first, last = entries(sandbox)
    assert "jobInsertion" in first["metadata"]
    assert (last["severity"], last["status"]["code"]) == ("ERROR", 3)
    assert jobs([last])[0]["jobStatus"]["errorResult"]["code"] == 3
    assert targets(sandbox, "p.d.events") == []


def test_copies_loads_deletes_and_listings_are_logged(sandbox, client):
    client.copy_table("p.d.events", "p.d.mart").result()
    sandbox.load("p.d.mart", [{"id": 3}])
    client.query("DELETE p.d.mart WHERE id = 1").result()
    list(client.list_rows("p.d.mart"))
    logged = entries(sandbox)
    assert [job["jobConfig"]["type"] for job in jobs(logged)] == ["COPY", "IMPORT", "QUERY"]
    assert reads(logged) == [EVENTS, MART]
    assert reads(logged, "TABLEDATA_LIST_REQUEST") == [MART]
    assert [
        (name, change.get("insertedRowsCount"), change.get("deletedRowsCount"))
        for name, change in events(logged, "tableDataChange")
    ] == [(MART, "2", None), (MART, "1", None), (MART, None, "1")]
    assert targets(sandbox, "p.d.events") == targets(sandbox, "p.d.mart") == ["p.d.mart"]


def test_a_scripts_children_read_and_write_and_their_parent_does_not(sandbox, client):
    script = client.query(
        "CREATE TEMP TABLE t AS SELECT id FROM p.d.events; CREATE TABLE p.d.mart AS SELECT * FROM t"
    )
    script.result()
    logged, name = entries(sandbox), f"projects/p/jobs/{script.job_id}"
    *children, parent = jobs(logged)
    assert parent["jobConfig"]["queryConfig"]["statementType"] == "SCRIPT"
    assert [child["jobStats"]["parentJobName"] for child in children] == [name, name]
    readers = [read["jobName"] for _, read in events(logged, "tableDataRead")]
    assert readers == [child["jobName"] for child in children]
    [temporary] = targets(sandbox, "p.d.events")
    assert targets(sandbox, temporary) == ["p.d.mart"]


def test_long_sql_is_cut(sandbox, client):
    client.query_and_wait("SELECT 1 -- " + "é" * 30_000)
    config = jobs(entries(sandbox))[0]["jobConfig"]["queryConfig"]
    assert (len(config["query"].encode()), config["queryTruncated"]) == (50_000, True)


def test_a_link_is_in_its_jobs_location_and_outlives_its_table_by_30_days(sandbox, client):
    client.copy_table("p.d.events", "p.d.mart").result()
    client.delete_table("p.d.mart")
    sandbox.advance(timedelta(days=29))
    assert targets(sandbox, "p.d.events") == ["p.d.mart"]
    assert targets(sandbox, "p.d.events", "eu") == []
    sandbox.advance(timedelta(days=2))
    assert targets(sandbox, "p.d.events") == []


def test_nothing_is_logged_without_the_setting(sandbox, client):
    sandbox.settings(audit_log=None)
    client.copy_table("p.d.events", "p.d.mart").result()
    assert targets(sandbox, "p.d.events") == []
    with pytest.raises(NotFound):
        sandbox.admin.get_table(LOG)


def test_a_bad_sink_is_refused_or_fails_no_job(sandbox, client):
    with pytest.raises(RemoteError, match="audit_log"):
        sandbox.settings(audit_log="audit.log")
    sandbox.settings(audit_log="p.d.events")
    assert len(build_mart(client)) == 2
