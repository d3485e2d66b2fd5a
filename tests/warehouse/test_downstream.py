from bq_steward.runtime.names import TableName
from bq_steward.warehouse._dependents import downstream_of
from tests.unused.history import Past


def test_consumers_come_from_jobs_views_and_lineage_nearest_first(steward):
    past = Past(steward)
    past.tables("events_20260101", "mart", "unrelated")
    past.view("v", "mart")
    past.query("events_*", into="acme._script1.tmp")
    past.query("acme._script1.tmp", into="mart")
    past.query("events_20260101", into="backups.copy", labels={"bq-steward": "purge"})
    past.query("unrelated", into="other")
    past.link("bigquery:sharded:acme.d.events", "gcs:bucket.export")
    past.link("v", "looker:dashboard")
    past.settle()
    found = downstream_of(steward.cloud(), [TableName.parse("acme.d.events_20260101")])
    assert [(c.name, c.depth, c.is_view, c.table is None) for c in found.consumers] == [
        ("acme.d.mart", 1, False, False),
        ("gcs:bucket.export", 1, False, True),
        ("acme.d.v", 2, True, False),
        ("looker:dashboard", 3, False, True),
    ]
    assert found.gaps == ()
