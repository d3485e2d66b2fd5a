from datetime import timedelta

from bq_steward.warehouse._copies import list_copies
from tests.harness.copies import copy_table

READER = "reader@example.com"


def test_copies_are_listed_in_each_known_project_and_a_refused_one_is_named(steward, sandbox):
    steward.configure(unused={"projects": ["acme"], "job_projects": ["lab"]})
    sandbox.table("acme.crm.users", {"n": "INT64"}, [{"n": 1}])
    expires = copy_table(sandbox, "acme.crm.users", "acme.saved.users", days=3)
    copy_table(sandbox, "acme.saved.users", "lab.mine.users", "CLONE")
    copy_table(sandbox, "acme.crm.users", "unknown.mine.users")
    sandbox.admin.delete_table("acme.crm.users")

    listing = list_copies(steward.cloud())
    assert {(str(c.table), c.kind, str(c.base), c.expires) for c in listing.copies} == {
        ("acme.saved.users", "snapshot", "acme.crm.users", expires),
        ("lab.mine.users", "clone", "acme.saved.users", None),
    }
    assert all(abs(c.taken - sandbox.now()) < timedelta(hours=1) for c in listing.copies)
    assert listing.gaps == ()

    # Rights on every dataset of a project are not rights on the project.
    for resource in ("acme", "acme-ops", "lab.mine"):
        sandbox.grant(READER, resource, "bigquery.tables.*", "bigquery.routines.*")
    listing = list_copies(steward.cloud(READER))
    assert [str(each.table) for each in listing.copies] == ["acme.saved.users"]
    assert listing.projects == {"acme", "acme-ops"}
    [gap] = listing.gaps
    assert "in lab cannot be listed" in gap
