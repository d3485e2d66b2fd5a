"""`views readers`, on the audit log that the sandbox writes of real queries."""

from datetime import timedelta

import yaml

from tests.views.crm import ANALYST, OFFICER, TAG, field, struct

LOG = "acme-ops.audit.cloudaudit_googleapis_com_data_access"
SHARDS = ("acme.crm.events_20260101", "acme.crm.events_20260102")
FULL_READERS = ("counter@example.com", "idle@example.com", "old@example.com", OFFICER)


def with_log(crm):
    path = crm.steward.folder / "steward.yaml"
    crm.steward.configure(**yaml.safe_load(path.read_text()), audit_log=LOG)
    crm.sandbox.dataset("acme-ops.audit")


def entry(crm, principal, read):
    payload = {
        "methodName": "google.cloud.bigquery.v2.JobService.InsertJob",
        "resourceName": "projects/acme/datasets/crm/tables/users$20260101",
        "authenticationInfo": {"principalEmail": principal} if principal else {},
        "metadata": {"tableDataRead": {"reason": "JOB", **read}},
    }
    return {"timestamp": crm.sandbox.now().isoformat(), "protoPayload": payload}


def test_reads_of_pii_are_listed_and_those_who_needed_none_could_move(crm):
    with_log(crm)
    address = struct("address", field("street"), field("city"))
    schema = [field("id"), field("email"), address, field("ssn", policyTags=TAG)]
    crm.table(schema=schema)
    for day in ("20260101", "20260102"):
        crm.table(f"events_{day}", {"ip": "STRING", "page": "STRING"})
    rules = ("users,email,,hash", "users,address.street", "events,ip")
    crm.rules(*rules, header="table,column,pii,show_as")
    crm.sync(adopt=True)
    crm.table(schema=[*schema, field("tier")])
    crm.sync()
    access = [{"role": "READER", "userByEmail": each} for each in FULL_READERS]
    crm.sandbox.call("PATCH", "/bigquery/v2/projects/acme/datasets/crm_full", {"access": access})
    crm.sandbox.grant("etl@example.com", "acme.crm", "bigquery.tables.*")
    crm.sandbox.settings(audit_log=LOG)
    crm.sandbox.rows("SELECT email FROM acme.crm_full.users", "old@example.com")
    crm.sandbox.advance(timedelta(days=40))
    for who, sql in [
        (OFFICER, "SELECT email FROM acme.crm_full.users"),
        (OFFICER, "SELECT address FROM acme.crm_full.users"),
        (OFFICER, "SELECT ip FROM acme.crm_full.events"),
        ("counter@example.com", "SELECT address.city, tier FROM acme.crm_full.users"),
        ("counter@example.com", "SELECT COUNT(*) FROM acme.crm_full.users"),
        (ANALYST, "SELECT * FROM acme.crm_safe.users"),
        ("etl@example.com", " UNION ALL ".join(f"SELECT ip FROM {each}" for each in SHARDS)),
    ]:
        crm.sandbox.rows(sql, who)
    crm.sandbox.import_audit([entry(crm, None, {"fields": ["id"], "fieldsTruncated": True})], LOG)

    found = crm.steward.run("views", "readers", "--days", 30, "--json").json
    assert {(r["principal"], r["table"]): (r["columns"], r["reads"]) for r in found["readers"]} == {
        (OFFICER, "acme.crm.users"): (["address.street", "email"], 2),
        (OFFICER, "acme.crm.events_*"): (["ip"], 1),
        ("etl@example.com", "acme.crm.events_*"): (["ip"], 1),
        (None, "acme.crm.users"): (["address.street", "email", "ssn"], 1),
    }
    assert [(m["principal"], m["reads"], m["lacks"]) for m in found["could_move"]] == [
        ("counter@example.com", 2, ["users.tier"]),
        ("idle@example.com", 0, []),
        ("old@example.com", 0, []),
    ]
    assert "readers may be missing" in found["warnings"][0]
    longer = crm.steward.run("views", "readers").stdout.partition("could move")
    assert "old@example.com" in longer[0]
    assert "old@example.com" not in longer[2]


def test_read_through_a_view_of_the_source_counts_only_from_the_full_view(crm):
    crm.configure(include_views=True)
    with_log(crm)
    crm.table()
    crm.sandbox.view("acme.crm.stg", "SELECT id, email FROM `acme.crm.users`")
    crm.rules("*,email,,domain", header="table,column,pii,show_as")
    crm.sync(adopt=True)
    crm.sandbox.settings(audit_log=LOG)
    assert crm.safe("stg") != crm.full("stg")
    [reader] = crm.steward.run("views", "readers", "--json").json["readers"]
    assert (reader["principal"], reader["through"]) == (OFFICER, ["full"])


def test_without_a_log_it_says_so_and_exits_1(crm):
    crm.table()
    for cause in ("no `audit_log`", "no entry yet"):
        outcome = crm.steward.run("views", "readers", "--json")
        assert (outcome.exit_code, cause in outcome.json["error"]) == (1, True)
        if "audit_log" in cause:
            with_log(crm)
