"""Tables whose views BigQuery refuses, or cannot run."""

from google.cloud import bigquery

from tests.views.crm import TAG, field

ID = {"id": "INT64"}


def problems(crm):
    outcome = crm.apply("--adopt")
    assert outcome.exit_code == 1
    return {each["target"]: each["cause"] for each in outcome.json["problems"]}


def guard_rows(crm, table):
    reference = {"projectId": "acme", "datasetId": "crm", "tableId": table, "policyId": "eu"}
    path = f"/bigquery/v2/projects/acme/datasets/crm/tables/{table}/rowAccessPolicies"
    crm.sandbox.call(
        "POST", path, {"rowAccessPolicyReference": reference, "filterPredicate": "id = 1"}
    )


def test_table_on_drive_is_one_problem_that_names_the_scope(crm):
    crm.table()
    sheet = {"sourceFormat": "GOOGLE_SHEETS", "sourceUris": ["https://docs.google.com/x"]}
    crm.table("targets", ID, externalDataConfiguration=sheet)
    [(target, cause)] = problems(crm).items()
    assert target == "acme.crm.targets"
    assert "auth/drive" in cause
    assert "doctor" not in cause
    assert crm.views() == ["users"]


def test_row_access_policy_on_a_shard_is_its_family_s_problem(crm):
    crm.table()
    for family in ("clicks", "events", "orders"):
        for day in ("20240101", "20240102"):
            crm.table(f"{family}_{day}", ID)
    assert crm.apply("--adopt").exit_code == 0
    guard_rows(crm, "events_20240101")
    [(target, cause)] = problems(crm).items()
    assert target == "acme.crm.events_*"
    assert "row access policy" in cause
    assert crm.safe("clicks") == []


def test_family_that_needs_a_partition_filter_is_no_problem(crm):
    crm.table()
    daily = bigquery.TimePartitioning("DAY", "day").to_api_repr()
    crm.table(
        "events_20240101", {"day": "DATE"}, timePartitioning=daily, requirePartitionFilter=True
    )
    assert crm.apply("--adopt").exit_code == 0


def test_masked_column_of_a_shard_is_its_family_s_problem(crm):
    crm.table()
    mask = [{"name": "projects/acme/locations/us/dataPolicies/mask"}]
    crm.table("events_20240101", [field("id"), field("name", dataPolicies=mask)])
    crm.table("events_20240102", [field("id"), field("name")])
    [(target, cause)] = problems(crm).items()
    assert target == "acme.crm.events_*"
    assert "name" in cause
    assert crm.columns("events") == ["id", "table_suffix"]


def test_policy_tag_in_a_family_is_mentioned_when_its_view_is_made(crm):
    crm.table()
    crm.table("events_20240101", [field("id"), field("name", policyTags=TAG)])
    assert "masked" in " ".join(crm.sync(adopt=True).warnings)
    assert crm.sync().warnings == []


def test_table_without_a_readable_schema_is_not_called_missing(crm):
    crm.table()
    crm.table("empty", [])
    crm.rules("users,email", "empty,email", "*,phone")
    warnings = " ".join(crm.plan().warnings)
    assert 'has no table "empty"' not in warnings
    assert "acme.crm.empty has no schema that can be read" in warnings
    assert 'has a column "phone". The schema of empty could not be read.' in warnings
