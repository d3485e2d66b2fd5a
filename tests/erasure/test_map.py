"""What the map says of each kind of table, and what follows from it."""

from bq_sandbox.schemas import fields_of
from tests.erasure.shop import DATASETS, EVENT, EVENTS, INVOICES, SECTION, USERS, email
from tests.harness.copies import copy_table


def test_each_table_has_its_status_and_reason(shop):
    sandbox = shop.sandbox
    required = [{"name": "name", "type": "STRING", "mode": "REQUIRED"}, *fields_of(email="STRING")]
    sandbox.table("acme.finance.payers", required)
    sandbox.table("acme.finance.refunds", {"email": "STRING", "name": "STRING"})
    sandbox.table("acme.scratch.export", {"Work_Email": "STRING"})
    sandbox.table("acme.web.scores", {"user_id": "FLOAT64"})
    sandbox.table("acme.web.profiles", fields_of(email=fields_of(address="STRING")))
    sandbox.table("acme.web.accounts", {"id": "INT64"})
    sandbox.table("acme.web.pages", {"id": "INT64", "last_email": "TIMESTAMP"})
    sandbox.table(odd := shop.shard(5), {"user_id": "BYTES"})
    outside = {"sourceUris": ["gs://acme/a.csv"], "sourceFormat": "CSV"}
    sandbox.table("acme.web.upload", {"email": "STRING"}, externalDataConfiguration=outside)
    sandbox.view("acme.web.people", f"SELECT email FROM `{USERS}`")
    copy_table(sandbox, USERS, "acme.scratch.before", "SNAPSHOT")
    copy_table(sandbox, USERS, "acme.scratch.twin", "CLONE")
    sandbox.dataset("acme.europe", location="EU")
    shop.configure(
        identifiers=SECTION["identifiers"] | {"account": {"columns": ["acme.web.accounts.id"]}},
        redact={
            INVOICES: ["name"],
            "acme.finance.payers": ["name"],
            "acme.finance.refunds": ["nmae"],
        },
    )
    found = {each["table"]: each for each in shop.run("erasure", "map", exits=1)["tables"]}
    for table, status, reason in [
        ("acme.finance.payers", "uncovered", "REQUIRED"),
        ("acme.finance.refunds", "uncovered", 'no column "nmae"'),
        ("acme.scratch.export", "uncovered", "not in `purge.datasets`"),
        ("acme.scratch.twin", "uncovered", "not in `purge.datasets`"),
        ("acme.scratch.before", "copy", "snapshot"),
        ("acme.web.scores", "uncovered", "FLOAT64"),
        ("acme.web.profiles", "uncovered", "Name its field"),
        ("acme.web.upload", "uncovered", "external"),
        ("acme.europe.*", "uncovered", "is in EU"),
        ("acme.web.accounts", "covered", ""),
        (odd, "uncovered", "BYTES"),
        (EVENTS, "covered", ""),
    ]:
        assert (found[table]["status"], reason in found[table]["reason"]) == (status, True), table
    assert found["acme.web.carts"]["columns"] == ["gifts.to.contact_email"]
    assert found.keys().isdisjoint(["acme.web.pages", "acme.web.people"])
    assert "uncovered" in shop.steward.run("erasure", "map").stdout


def test_a_project_that_cannot_be_listed_is_uncovered(shop):
    shop.configure(projects=["acme", "secret"])
    shop.sandbox.grant("*", "secret", "bigquery.tables.list", deny=True)
    found = shop.statuses(exits=1)
    assert (found["secret._all.*"], found[USERS]) == ("uncovered", "covered")


def test_a_slip_in_the_configuration_makes_no_plan(shop):
    """With this one, the invoices would be deleted."""
    shop.add()
    shop.configure(redact={"acme.finance.invoice": ["name"]}, directories=["acme.web.orders"])
    said = shop.run("erasure", "plan", exits=2)["error"]
    assert f'Did you mean "{INVOICES}"?' in said
    assert "ties nothing together" in said
    assert shop.run("erasure", "map", exits=1)["mistakes"]


def test_a_request_is_incomplete_until_an_uncovered_table_has_been_erased_too(bare):
    shop = bare
    shop.seed(small=True)
    export, held = "acme.scratch.export", shop.shard(400)
    shop.sandbox.table(export, {"email": "STRING"}, [{"email": email("ann")}, {"email": "x"}])
    shop.sandbox.table(held, EVENT, shop.events("ann"))
    exempt = SECTION["exempt"] | {held: "Evidence"}
    shop.configure(exempt=exempt)
    shop.add()
    assert [each["table"] for each in shop.erase()["uncovered"]] == [export]
    assert shop.states() == {"DSR-1": "incomplete"}
    assert len(shop.sandbox.rows(f"SELECT * FROM `{held}` WHERE who = 'ann'")) == 2
    [ann] = shop.run("erasure", "verify", shop.file(f"email\n{email('ann')}"))["people"]
    assert (ann["state"], ann["rows"]) == ("incomplete", 1)
    assert shop.run("erasure", "plan")["id"] is None

    shop.configure(exempt=exempt | {"acme.scratch": "Test data"})
    assert shop.states() == {"DSR-1": "erased"}
    shop.configure(exempt=exempt, purge={"datasets": [*DATASETS, "acme.scratch"]})
    assert shop.states() == {"DSR-1": "incomplete"}
    assert shop.erase()["rows"] == 1
    assert shop.states() == {"DSR-1": "erased"}

    shop.configure(purge={"datasets": [*DATASETS, "acme.scratch"]})
    assert shop.returned() == {held: 2}
