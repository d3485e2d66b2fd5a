import pytest

from bq_steward.runtime.names import DatasetName
from bq_steward.warehouse._schemas import read_schemas
from bq_steward.warehouse.columns import Column

CRM = DatasetName("acme", "crm")


def test_nested_fields_come_in_order_with_their_tags_and_descriptions(steward):
    fields = [
        {"name": "z", "type": "NUMERIC", "precision": "9", "scale": "2", "mode": "REQUIRED"},
        {"name": "a <b>", "type": "STRING", "policyTags": {"names": ["tags/1"]}},
        {"name": "from", "type": "INTEGER", "mode": "REPEATED", "description": "Ids"},
    ]
    columns = [
        {"name": "Items", "type": "RECORD", "mode": "REPEATED", "fields": fields},
        {"name": "at", "type": "TIMESTAMP"},
    ]
    steward.sandbox.table("acme.crm.orders", columns, timePartitioning={"type": "DAY"})

    schema = read_schemas(steward.cloud(), CRM)[CRM.table("orders")]

    inner = (
        Column("z", "NUMERIC"),
        Column("a <b>", "STRING", guarded=True),
        Column("from", "INT64", repeated=True, description="Ids"),
    )
    assert schema.columns == (Column("Items", "STRUCT", True, inner), Column("at", "TIMESTAMP"))
    assert "_PARTITIONTIME" in schema.pseudo_columns
    assert schema.find(["ITEMS", "Z"]) == (schema.columns[0], inner[0])
    assert schema.find(["at", "z"]) is None


@pytest.mark.parametrize(
    ("properties", "guarded"),
    [
        ({"dataPolicies": [{"name": "projects/acme/locations/us/dataPolicies/mask"}]}, True),
        ({"dataGovernanceTagsInfo": {"dataGovernanceTags": {"acme/pii": "high"}}}, True),
        ({"description": '"data_policies":[{"name":"mask"}]'}, False),
    ],
)
def test_data_policies_and_governance_tags_guard_a_column(steward, properties, guarded):
    steward.sandbox.table("acme.crm.users", [{"name": "email", "type": "STRING", **properties}])
    [column] = read_schemas(steward.cloud(), CRM)[CRM.table("users")].columns
    assert column.guarded is guarded


def test_one_request_reads_a_prefix_and_equal_schemas_are_one_object(steward):
    for name, kind in {"e_1": "INT64", "e_2": "INT64", "e_3": "STRING", "ex": "INT64"}.items():
        steward.sandbox.table(f"acme.crm.{name}", {"id": kind})
    steward.sandbox.clear_requests()

    schemas = read_schemas(steward.cloud(), CRM, "e_")

    first, second, third = (schemas[name] for name in sorted(schemas))
    assert first is second
    assert first != third
    assert len(steward.sandbox.requests()) == 1
