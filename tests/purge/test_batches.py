import json
from dataclasses import replace

import pytest

from bq_steward.purge import apply_request, restore_request
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import TableName
from tests.purge.batches import KEY, ask_for, part, planned
from tests.purge.warehouse import BACKUPS, DATASET, FAMILY, MIDDLE, NEW, OLD, SCHEMA, field, rows

REGISTER = "acme-ops.people.ids"
INVOICES, MART, ORDERS = (f"{DATASET}.{name}" for name in ("invoices", "a_mart", "orders"))
ALICE = [("user", "alice"), ("user", "7"), ("email", "alice@example.com")]
INVOICE = [
    field("user_id"),
    field("name"),
    field("total", "INT64"),
    field("phones", mode="REPEATED"),
    field("address", "RECORD", field("street"), field("country")),
    field("lines", "RECORD", field("note"), field("price", "INT64"), mode="REPEATED"),
]
REDACTED = part(INVOICES, ("name", "phones", "address.street", "lines.note"), user_id="user")


def invoice(user, name, total=10):
    address, lines = {"street": name, "country": "JP"}, [{"note": name, "price": total}]
    phones = [name] if name else []
    values = (user, name, total, phones, address, lines)
    return {column["name"]: value for column, value in zip(INVOICE, values, strict=True)}


def batch(purge, *parts, people=ALICE, register=REGISTER, **more):
    return planned(purge.cloud, ask_for(purge.sandbox, register, people, *parts, **more))


def statements(sandbox, step):
    jobs = reversed(list(sandbox.admin.list_jobs("acme-ops")))
    return [job for job in jobs if job.labels.get("bq-steward") == step]


@pytest.mark.parametrize("keyed", [True, False])
def test_one_plan_erases_people_from_unlike_tables_and_restores_them(purge, sandbox, keyed):
    purge.configure(slack=True)
    sandbox.table(OLD, {"n": "INT64"}, [{"n": 1}])  # from before there were identifiers
    sandbox.table(MIDDLE, SCHEMA, rows("alice", "Alice", "alice@example.com", ""))
    mailed = [{"email": " ALICE@example.com"}, {"user_id": "bob", "email": "alice"}]
    sandbox.table(NEW, SCHEMA | {"email": "STRING"}, mailed)
    items = field("items", "RECORD", field("owner", "INT64"), mode="REPEATED")
    sandbox.table(ORDERS, [items], [{"items": [{"owner": n} for n in ns]} for ns in ([1, 7], [1])])
    sandbox.table(MART, SCHEMA, rows("alice", "bob"))
    sandbox.table(INVOICES, INVOICE, [invoice("alice", "Alice"), invoice("bob", "Bob")])
    tables = (OLD, MIDDLE, NEW, ORDERS, MART, INVOICES)
    before = [purge.contents(table) for table in tables]
    people = ALICE if keyed else [*ALICE, ("user", ""), ("user", "NULL"), ("other", "bob")]
    ask = ask_for(
        sandbox,
        REGISTER,
        people,
        part(MART, stage=2, user_id="user"),
        part(FAMILY, user_id="user", email="email"),
        part(ORDERS, stage=1, items__owner="user"),
        REDACTED,
        keyed=keyed,
    )
    request = planned(purge.cloud, replace(ask, people=1, reference="DSR-1"))
    assert (request.plan.rows, request.plan.skipped) == (5, ())

    assert purge.run("announce", request.id).exit_code == 0
    announced = sandbox.slack_text()
    for said in ("1 person", "2 rows in 2 daily tables to be removed", "kept, with name", "ask "):
        assert said in announced
    assert not {"DELETE", "UPDATE", "SELECT", "WHERE"}.intersection(announced.split())

    applied = purge.run("apply", request.id, "--yes")
    assert (applied.exit_code, "4 rows deleted and 1 redacted" in applied.stdout) == (0, True)
    assert purge.users(MIDDLE) == ["", "Alice", "alice@example.com"]
    assert (purge.users(NEW), purge.users(MART)) == (["bob"], ["bob"])
    assert sandbox.rows(f"SELECT * FROM `{ORDERS}`") == [{"items": [{"owner": 1}]}]
    kept = sandbox.rows(f"SELECT * FROM `{INVOICES}` ORDER BY user_id")
    assert kept == [invoice(None, None), invoice("bob", "Bob")]
    order = [job.destination.table_id for job in statements(sandbox, "purge-delete")]
    assert [name for name in dict.fromkeys(order) if "anon" not in name][-2:] == [
        "orders",
        "a_mart",
    ]

    restored = purge.run("restore", request.id, "--yes", "--json")
    assert (restored.exit_code, restored.json["rows"]) == (0, 5)
    assert [purge.contents(table) for table in tables] == before
    ours = (job for job in sandbox.admin.list_jobs("acme-ops") if "bq-steward" in job.labels)
    told = json.dumps([job.to_api_repr() for job in ours]) + sandbox.slack_text() + applied.stdout
    assert (KEY in told, "alice" in told.lower()) == (False, False)


@pytest.mark.parametrize("partitioning", [None, "_PARTITIONTIME", "day"])
def test_a_restore_tells_apart_rows_that_the_redaction_made_equal(purge, sandbox, partitioning):
    layout = {"type": "DAY"} | ({"field": "day"} if partitioning == "day" else {})
    options = {"timePartitioning": layout, "requirePartitionFilter": True} if partitioning else {}
    sandbox.table(INVOICES, {"user_id": "STRING", "name": "STRING", "day": "TIMESTAMP"}, **options)
    at = partitioning or "day"
    people = ["'alice', 'A'", "'alice', 'A'", "'7', 'S'", "'bob', 'B'", "NULL, NULL"]
    values = [f"(TIMESTAMP '2024-01-0{day}', {each})" for day in (1, 2) for each in people]
    sandbox.rows(f"INSERT INTO `{INVOICES}` ({at}, user_id, name) VALUES {', '.join(values)}")

    def found(more=""):
        columns = f"{at} AS t, user_id, name{more}"
        return sorted(
            map(str, sandbox.rows(f"SELECT {columns} FROM `{INVOICES}` WHERE {at} > '2000-01-01'"))
        )

    before = found(", 'later' AS note")
    request = batch(purge, part(INVOICES, ("name",), user_id="user"))
    assert apply_request(purge.cloud, request).rows_redacted == 6
    assert (len(found()), sum("'name': None" in row for row in found())) == (10, 8)
    sandbox.rows(f"ALTER TABLE `{INVOICES}` ADD COLUMN note STRING")
    sandbox.rows(f"UPDATE `{INVOICES}` SET note = 'later' WHERE {at} > '2000-01-01'")
    for put_back in (6, 0):
        done = restore_request(purge.cloud, purge.reload(request))
        assert (done.complete, done.rows, found(", note")) == (True, put_back, before)


def test_a_restore_leaves_redacted_what_changed_or_another_request_covers(purge, sandbox):
    everybody = [invoice(user, user, total) for total, user in enumerate(["alice", "7", "bob"])]
    sandbox.table(INVOICES, INVOICE, everybody)
    request = batch(purge, REDACTED, people=[*ALICE, ("user", "bob")])
    apply_request(purge.cloud, request)
    other = batch(purge, REDACTED, people=[("user", "bob")], register=f"{REGISTER}_2")
    assert (other.plan.rows, apply_request(purge.cloud, other).state) == (0, "done")
    sandbox.rows(f"UPDATE `{INVOICES}` SET total = 99 WHERE total = 1")
    done = restore_request(purge.cloud, purge.reload(request))
    assert (done.complete, done.rows, done.rows_left_out) == (False, 1, 1)
    assert "1 redacted row changed" in done.shards[0].reason
    assert restore_request(purge.cloud, purge.reload(request), partial=True).complete
    assert purge.users(INVOICES) == ["None", "None", "alice"]


def test_tables_that_cannot_be_erased_hold_up_no_other(seeded, sandbox):
    sandbox.table(
        INVOICES,
        [field("user_id"), field("name", mode="REQUIRED")],
        [{"user_id": "alice", "name": "A"}],
    )
    sandbox.table(ORDERS, {"user_id": "BYTES"})
    sandbox.table(f"{MART}_20240101", SCHEMA, rows("alice"))
    request = batch(
        seeded,
        part(FAMILY, user_id="user"),
        part(INVOICES, ("name",), user_id="user"),
        part(ORDERS, user_id="user"),
        part(f"{MART}_*", ("nn",), user_id="user"),
        skipped={TableName.parse(NEW): "Legal hold"},
    )
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, receipt.rows_deleted, seeded.users(NEW)) == (
        "done",
        2,
        ["alice", "carol"],
    )
    causes = ('no column "nn"', "Legal hold", "REQUIRED", "BYTES")
    for note, cause in zip(receipt.skipped, causes, strict=True):
        assert cause in note.reason


def test_a_batch_that_could_go_wrong_is_refused(seeded, sandbox):
    ask = ask_for(sandbox, REGISTER, ALICE, events := part(FAMILY, user_id="user"))
    for parts, cause in (
        ([], "needs a table"),
        ([events, events], "twice"),
        ([part(FAMILY)], "no identifier column"),
        ([part(FAMILY, user_id="usr")], 'Did you mean "user"'),
        ([part("acme.crm.users", user_id="user")], "not in `purge.datasets`"),
    ):
        with pytest.raises(InputError, match=cause):
            planned(seeded.cloud, replace(ask, parts=parts))
    sandbox.rows(f"DELETE FROM `{ask.key}` WHERE TRUE")
    with pytest.raises(StewardError, match="holds 0 keys"):
        planned(seeded.cloud, ask)
    assert list(sandbox.admin.list_tables(BACKUPS)) == []
