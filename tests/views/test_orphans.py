"""Views whose source, or whose dataset, has left the configuration."""

import pytest

SHOP = {"source": "acme.shop", "full": "acme.shop_full", "restricted": "acme.crm_safe"}
LEFT = ["acme.crm_safe.orders", "acme.shop_full.orders"]


@pytest.mark.parametrize(("authorize", "deleted"), [("view", False), ("dataset", True)])
def test_plan_lists_the_views_of_a_source_that_left_and_only_prune_removes_them(
    crm, authorize, deleted
):
    crm.table()
    crm.sandbox.table("acme.shop.orders", {"id": "INT64"})
    crm.configure(SHOP | {"authorize": authorize})
    assert crm.apply("--adopt").exit_code == 0
    crm.sandbox.view("acme.shop_full.by_hand", "SELECT 1 AS one")
    crm.configure()
    if deleted:
        crm.admin.delete_dataset("acme.shop", delete_contents=True)

    plan = crm.steward.run("views", "plan", "--json").json
    assert (plan["changes"], [each["view"] for each in plan["orphans"]]) == ([], LEFT)
    assert "--prune" in crm.apply().json["warnings"][0]
    assert crm.steward.run("views", "apply", "--prune").exit_code == 2  # nobody has confirmed
    assert crm.views() == ["orders", "users"]

    pruned = crm.apply("--prune").json
    assert [each["target"] for each in pruned["changes"] if each["action"] == "remove"] == LEFT
    assert (crm.views(), crm.views("shop_full")) == (["users"], ["by_hand"])
    if not deleted:
        assert all(entry.role for entry in crm.admin.get_dataset("acme.shop").access_entries)
    assert crm.safe() == [{"id": 1, "plan": "pro"}]
    assert crm.steward.run("views", "plan", "--json").json["orphans"] == []


def test_renamed_dataset_and_the_last_source_are_pruned_but_not_by_another_deployment(crm):
    crm.table()
    crm.sync(adopt=True)
    crm.configure(restricted="acme.crm_clean")
    assert crm.apply("--prune").exit_code == 0
    assert (crm.views(), crm.views("crm_clean")) == ([], ["users"])
    assert crm.authorized() == ["crm_clean", "crm_full"]

    crm.steward.configure(state_prefix="other")
    assert crm.apply("--prune").exit_code == 2
    crm.steward.configure()
    assert crm.apply("--prune").exit_code == 0
    assert (crm.views("crm_full"), crm.views("crm_clean"), crm.authorized()) == ([], [], [])
