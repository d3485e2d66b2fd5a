from bq_steward.runtime.names import TableName
from bq_steward.warehouse._dependents import recent_readers
from tests.unused.history import ANALYST, LOG, Past


def test_readers_of_a_family_are_counted_once_and_gaps_are_named(steward, sandbox):
    past = Past(steward)
    past.query("events_*", ago=3)
    past.query("events_20260101", ago=2)
    past.list_rows("events_20260102", ago=1, by=None)
    past.query("events_*", ago=40, by="former@example.com")
    past.query("events_*", by="purge@example.com", labels={"bq-steward": "purge"})
    past.query("users")
    past.settle()
    tables = [TableName.parse("acme.d.events_20260101")]
    found = recent_readers(steward.cloud(), tables, days=30)
    assert [(str(r.table), r.principal, r.reads) for r in found.readers] == [
        ("acme.d.events_*", None, 1),
        ("acme.d.events_*", ANALYST, 2),
    ]
    assert found.gaps == ()
    sandbox.grant("*", LOG, "bigquery.tables.getData", deny=True)
    found = recent_readers(steward.cloud(), tables, days=30)
    assert [reader.principal for reader in found.readers] == [ANALYST]
    assert "The audit log cannot be read" in found.gaps[0]
