import json
from datetime import date

import pytest
from requests.adapters import HTTPAdapter

from bq_steward.purge._commands import apply_request
from bq_steward.purge.checks import checks
from bq_steward.runtime.errors import InputError, StewardError
from tests.harness.samples import sample
from tests.purge.warehouse import (
    ALICE,
    BACKUPS,
    DATASET,
    FAMILY,
    MIDDLE,
    NEW,
    OLD,
    SCHEMA,
    Purge,
    field,
    rows,
)

OPERATOR = "operator@example.com"


def counts(request):
    return {str(shard.table): shard.rows for shard in request.plan.shards}


def test_what_lies_under_the_prefix_is_named_and_breaks_nothing(seeded, sandbox):
    sandbox.view(f"{DATASET}.events_20240104", f"SELECT * FROM `{OLD}`")
    sandbox.table(f"{DATASET}.events_copy", {"user_id": "INT64"})
    sandbox.table(
        f"{DATASET}.events_20240105", {"user_id": "STRING", "n": "DATE"}, [{"user_id": "alice"}]
    )
    for family in ("events_intraday", "pseudonymous_users", "orders"):
        sandbox.table(f"{DATASET}.{family}_20240103", SCHEMA, rows("alice"))
    request = seeded.plan(first_day=date(2024, 1, 2))
    assert counts(request) == {NEW: 1, f"{DATASET}.events_20240105": 1}
    assert (request.plan.shards_counted, request.plan.total_rows) == (3, 5)
    assert sorted(note.table.table for note in request.plan.left_out) == [
        "events_20240104",
        "events_copy",
        "events_intraday_*",
        "pseudonymous_users_*",
    ]


def test_hundreds_of_shards_are_counted_in_two_jobs(purge, sandbox):
    for day in range(260):
        name = f"{DATASET}.events_{date.fromordinal(738000 + day):%Y%m%d}"
        sandbox.table(name, SCHEMA, rows("alice", "bob") if day in (7, 255) else ())
    request = purge.plan()
    assert counts(request) == {f"{DATASET}.events_20210805": 1, f"{DATASET}.events_20220410": 1}
    steps = [job.labels.get("bq-steward") for job in sandbox.admin.list_jobs("acme-ops")]
    assert steps.count("purge-count") == 2


def test_a_count_that_is_too_complex_is_halved(seeded, sandbox):
    sandbox.fault(when="job", body="purge-count", status=400, reason="resourcesExceeded")
    assert counts(seeded.plan()) == {OLD: 2, NEW: 1}


@pytest.mark.parametrize("by_ids", [False, True])
def test_a_shard_without_the_column_is_named_and_skipped_only_on_request(seeded, sandbox, by_ids):
    odd = f"{DATASET}.events_20231231"
    sandbox.table(odd, {"n": "INT64"}, [{"n": 1}])
    how = ["--ids", seeded.ids("alice"), "--column", "user_id"] if by_ids else ["--where", ALICE]
    refused = seeded.run("plan", "--tables", FAMILY, *how)
    assert refused.exit_code == 2
    assert f"{odd}: " in refused.stderr
    assert "--skip-incompatible" in refused.stderr
    plan = seeded.run("plan", "--tables", FAMILY, *how, "--skip-incompatible", "--json").json
    receipt = seeded.run("apply", plan["id"], "--yes", "--json").json
    assert (receipt["state"], [note["table"] for note in receipt["skipped"]]) == ("done", [odd])


def test_pairs_are_ored_where_narrows_them_and_unmatched_ids_are_counted(purge, sandbox):
    schema = [
        field("n", "INT64"),
        field("user", "RECORD", field("id", "INT64")),
        field("items", "RECORD", field("owners", mode="REPEATED"), mode="REPEATED"),
    ]
    for table in (OLD, NEW):
        data = [
            {"n": 1, "user": {"id": 7}},
            {"n": 2, "items": [{"owners": []}, {"owners": ["x", "007"]}]},
            {"n": 3, "user": {"id": 8}, "items": [{"owners": ["7"]}]},
            {"n": 40, "user": {"id": 9}},
        ]
        sandbox.table(table, schema, data)
    ids = [
        (purge.ids("id", "7", "9", "5", name="users.csv"), "user.id"),
        (purge.ids(*(f"none-{n}" for n in range(70)), "007", name="owners.csv"), "ITEMS.owners"),
    ]
    request = purge.plan(ids=ids, where="n < 10 -- not the fortieth")
    assert counts(request) == {OLD: 2, NEW: 2}
    users, owners = request.plan.id_lists
    assert (users.given, users.unmatched, users.unmatched_rows) == (3, 2, (3, 4))
    assert (owners.given, owners.unmatched) == (71, 70)
    assert apply_request(purge.cloud, request).state == "done"
    assert sandbox.rows(f"SELECT n FROM `{OLD}` ORDER BY n") == [{"n": 3}, {"n": 40}]


def test_padded_ids_match_a_column_of_numbers_unless_it_is_text_elsewhere(purge, sandbox):
    sandbox.table(OLD, {"n": "INT64"}, [{"n": n} for n in (7, 8, 70)])
    sandbox.table(MIDDLE, {"n": "NUMERIC"}, [{"n": n} for n in ("7", "7.4", "70")])
    ids = [(purge.ids("Customer ID", "007", "7", "+8", "0x46"), "n")]
    request = purge.plan(ids=ids)
    [listed] = request.plan.id_lists
    assert counts(request) == {OLD: 2, MIDDLE: 1}
    assert (listed.given, listed.unmatched_rows) == (3, (5,))
    sandbox.table(NEW, {"n": "STRING"})
    with pytest.raises(InputError, match="row 2: the identifier has a leading zero"):
        purge.plan(ids=ids)


def test_the_real_ga4_schema_with_a_condition_on_event_params(purge, sandbox):
    def event(key):
        return {"event_name": "e", "event_params": [{"key": key, "value": {"double_value": 0.1}}]}

    sandbox.table(OLD, sample("schemas/ga4_events.json"), [event("email"), event("page")])
    before = purge.contents(OLD)
    request = purge.plan(
        where="EXISTS (SELECT 1 FROM UNNEST(event_params) p WHERE p.key = 'email')"
    )
    assert apply_request(purge.cloud, request).rows_deleted == 1
    assert purge.run("restore", request.id, "--yes").exit_code == 0
    assert purge.contents(OLD) == before


def test_the_plan_and_its_announcement_name_readers_copies_and_cost(steward, sandbox):
    purge = Purge(steward)
    purge.seed()
    sandbox.grant("analyst@example.com", "acme", "bigquery.*")
    analyst = sandbox.client("acme", "analyst@example.com")
    analyst.query_and_wait(f"CREATE TABLE `{DATASET}.mart` AS SELECT * FROM `{OLD}`")
    asked = ("--tables", FAMILY, "--where", "user_id IN ('alice', '<!channel>')")
    plan = purge.run("plan", *asked, "--json").json
    assert [reader["principal"] for reader in plan["audience"]["readers"]] == [
        "analyst@example.com"
    ]
    assert plan["audience"]["downstream"] == [f"{DATASET}.mart"]
    assert plan["estimated_bytes"] >= 2 * 3 * 10 * 2**20
    assert plan["estimated_cost"] == pytest.approx(plan["estimated_bytes"] / 2**40 * 6.25)

    assert purge.run("announce", plan["id"], "--json").json["posted"] is True
    assert purge.run("announce", plan["id"], "--json").json["posted"] is False
    posted = sandbox.slack_text()
    for part in ("3 of 8 rows (37.50%)", "analyst@example.com", f"{DATASET}.mart", "DELETE FROM"):
        assert part in posted
    assert "<!channel>" not in posted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tables", "acme.crm.users", "--where", ALICE], "not in `purge.datasets`"),
        (["--tables", f"{DATASET}.events*", "--where", ALICE], 'Did you mean "events_*"?'),
        (["--tables", f"{OLD}$20240101", "--where", ALICE], "has a decorator"),
        (["--tables", FAMILY], "Say which rows"),
        (["--tables", FAMILY, "--where", ""], "--where is empty"),
        (["--tables", FAMILY, "--ids", "ids.csv"], "one --column for each --ids"),
        (["--tables", FAMILY, "--ids", "ids.csv", "--column", "userid"], 'mean "user_id"?'),
        (["--tables", FAMILY, "--where", "nobody = 1"], "fits none of the tables"),
        (["--tables", FAMILY, "--where", ALICE, "--from", "2025-01-01"], "No shard lies between"),
        (["--tables", FAMILY, "--where", ALICE, "--to", "01/02/2024"], "Write YYYY-MM-DD"),
        (["--tables", MIDDLE, "--where", ALICE, "--from", "2024-01-03"], "cannot bound it"),
    ],
)
def test_bad_input_exits_2_and_stores_nothing(seeded, sandbox, arguments, cause):
    seeded.ids("alice")
    outcome = seeded.run("plan", *arguments)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr
    assert list(sandbox.admin.list_datasets("acme-ops")) == []


def test_an_error_that_quotes_a_row_is_withheld_and_the_ids_are_dropped(seeded, sandbox):
    with pytest.raises(StewardError, match="SAFE_CAST") as failure:
        seeded.plan(ids=[(seeded.ids("alice"), "user_id")], where="CAST(user_id AS INT64) > 0")
    assert "alice" not in str(failure.value)
    assert failure.value.__context__ is None
    assert list(sandbox.admin.list_tables(BACKUPS)) == []


def test_row_level_security_stops_the_plan_unless_every_row_is_visible(seeded, sandbox):
    def policy(name, predicate):
        project, dataset, table = OLD.split(".")
        reference = {"projectId": project, "datasetId": dataset, "tableId": table, "policyId": name}
        body = {"rowAccessPolicyReference": reference, "filterPredicate": predicate}
        path = f"/bigquery/v2/projects/{project}/datasets/{dataset}/tables/{table}"
        sandbox.call("POST", f"{path}/rowAccessPolicies", body | {"grantees": [f"user:{OPERATOR}"]})

    sandbox.grant(OPERATOR, "*", "bigquery.*")
    seeded.cloud = seeded.steward.cloud(OPERATOR)
    policy("some", "n = 1")
    with pytest.raises(StewardError, match=f"{OLD}: Row-level security could hide rows"):
        seeded.plan()
    policy("all", "TRUE")
    assert counts(seeded.plan()) == {OLD: 2, NEW: 1}


def test_a_masked_column_stops_the_plan(seeded):
    class Masking(HTTPAdapter):
        """The sandbox has no masking, so its replies get Google's statistic added."""

        def send(self, request, **keys):
            response = super().send(request, **keys)
            if "purge-count" in response.text and "statistics" in (job := response.json()):
                job["statistics"]["dataMaskingStatistics"] = {"dataMaskingApplied": True}
                response._content = json.dumps(job).encode()
            return response

    seeded.cloud.bigquery._http.mount("http://", Masking())
    with pytest.raises(StewardError, match="Data masking hides"):
        seeded.plan()


def test_a_backup_dataset_that_would_expire_partitions_is_refused(seeded, sandbox):
    sandbox.dataset(BACKUPS, defaultPartitionExpirationMs="86400000")
    with pytest.raises(InputError, match="default partition expiration"):
        seeded.plan()
    assert [check.name for check in checks(seeded.cloud) if check.status != "ok"] == [
        f"Purge backups in {BACKUPS}"
    ]


def test_doctor_warns_a_reader_of_what_erasing_needs(seeded, sandbox):
    sandbox.grant(OPERATOR, "*", "bigquery.*.get", "bigquery.*.list", "bigquery.tables.getData")
    sandbox.dataset(BACKUPS)
    sandbox.grant(OPERATOR, BACKUPS, "bigquery.*", deny=True)
    problem, backups = [c for c in checks(seeded.steward.cloud(OPERATOR)) if c.status != "ok"]
    assert (problem.status, backups.status) == ("warning", "warning")
    assert "bigquery.tables.updateData, bigquery.tables.createSnapshot" in problem.detail
    assert "roles/bigquery.dataEditor" in problem.fix
