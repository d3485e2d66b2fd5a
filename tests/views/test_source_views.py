"""`include_views`: a source's own views get views too."""

import pytest
from google.api_core.exceptions import Forbidden

from tests.views.crm import TAG, field, held


@pytest.mark.parametrize("authorize", ["dataset", "view"])
def test_view_of_the_source_is_reviewed_served_and_readable(crm, authorize):
    crm.configure(include_views=True, authorize=authorize)
    crm.table()
    crm.sandbox.view("acme.crm.stg_users", "SELECT id, email FROM `acme.crm.users`")
    crm.rules("*,email")
    assert crm.sync(adopt=True).warnings == []
    assert crm.safe("stg_users") == [{"id": 1}]
    assert crm.full("stg_users") == [{"id": 1, "email": "user@example.com"}]
    crm.refuses_analyst("crm.stg_users")
    assert crm.sync().changes == []

    crm.drop("stg_users")
    crm.sandbox.view("acme.crm.stg_users", "SELECT id, email AS contact FROM `acme.crm.users`")
    assert held(crm.sync()) == ["stg_users.contact"]
    assert crm.safe("stg_users") == [{"id": 1}]


def test_tag_beneath_two_views_counts_and_another_dataset_is_left_to_its_owner(crm):
    crm.configure(include_views=True)
    crm.sandbox.table("acme.raw.people", [field("id"), field("ssn", policyTags=TAG)], [{"id": "1"}])
    renaming = "WITH r AS (SELECT id, TRIM(ssn) AS tax FROM acme.raw.people) SELECT * FROM r"
    crm.sandbox.view("acme.crm.base", renaming)
    crm.sandbox.view("acme.crm.stg", "SELECT id, tax AS code FROM acme.crm.base")
    crm.rules("*,*,no")
    [warning] = crm.sync().warnings
    assert "until acme.crm is an authorized dataset of acme.raw" in warning
    assert (crm.columns("base"), crm.columns("stg")) == (["id"], ["id"])
    with pytest.raises(Forbidden):
        crm.safe("stg")

    entry = {"dataset": {"projectId": "acme", "datasetId": "crm"}, "targetTypes": ["VIEWS"]}
    crm.sandbox.call(
        "PATCH", "/bigquery/v2/projects/acme/datasets/raw", {"access": [{"dataset": entry}]}
    )
    assert crm.sync().warnings == []
    assert crm.safe("stg") == [{"id": "1"}]
