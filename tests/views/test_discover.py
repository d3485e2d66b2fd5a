"""`views discover`, through the command."""

import json
from datetime import timedelta

import pytest

from tests.views import corpus
from tests.views.crm import TAG, field, struct

GIB = 2**30
ADDRESSES = [f"user{number}@example.com" for number in range(4)]
NOTES = {"id": "INT64", "note": "STRING"}
NOTED = [{"id": 1, "note": f"Write to {address}."} for address in ADDRESSES]


def discover(crm, *arguments):
    return crm.steward.run("views", "discover", "--json", *arguments)


def found(result):
    return {
        (each["table"].rpartition(".")[2], each["column"], each["kind"]): each["share"]
        for each in result.json["columns"]
    }


def unread(result):
    return {each["table"].rpartition(".")[2]: each["reason"] for each in result.json["unread"]}


def test_the_corpus_is_told_from_its_look_alikes(crm):
    columns = list(corpus.columns(seed=0))
    corpus.load(crm.sandbox, "acme.crm", columns)
    missed, alarms = corpus.errors(columns, found(discover(crm)))
    personal = sum(bool(column.kind) for column in columns)
    assert min(personal, len(columns) - personal) >= 150
    assert len(missed) <= 0.02 * personal, [(c.table, c.kind, c.family) for c in missed]
    assert len(alarms) <= 0.02 * (len(columns) - personal), [(c.table, c.family) for c in alarms]


def test_a_shown_column_fails_the_command_until_a_rule_names_it(crm, server):
    crm.table()
    crm.table("tickets", NOTES, [*NOTED[:3], {"note": "Thanks."}, {"note": ""}, {"id": 2}])
    crm.sync(adopt=True)
    replies = []
    server.world.call_observers.append(lambda _call, reply: replies.append(repr(reply)))

    result = discover(crm, "--csv", "found.csv")
    assert result.exit_code == 1
    keys = ("table", "column", "kind", "share", "shown")
    assert [tuple(map(each.get, keys)) for each in result.json["columns"]] == [
        ("acme.crm.tickets", "note", "email", 0.75, True),
        ("acme.crm.users", "email", "email", 1, False),
    ]
    assert "will bill up to about 20.0 MiB" in result.stderr
    assert any("distinct_valid" in reply for reply in replies)
    assert not any("0@example.com" in reply or "user@example" in reply for reply in replies)
    text = crm.steward.run("views", "discover").stdout
    assert "personal data in 2, 1 of them shown without a pii=no rule" in text

    crm.rules("users,email", "*,*,no")
    assert discover(crm).exit_code == 1
    crm.rules("users,email", "tickets,note,no")
    assert discover(crm).exit_code == 0

    pasted = (crm.steward.folder / "found.csv").read_text(encoding="utf-8-sig").splitlines()
    crm.rules("users,email", *pasted[1:])
    crm.sync()
    assert crm.columns("tickets") == ["id"]
    assert discover(crm).exit_code == 0


@pytest.mark.parametrize(
    ("header", "rule", "written"),
    [
        ("table,column", "users,email", "crm.tickets,note"),
        ("Field,Owner,Table name,PII,show_as", "email,,users", "note,,crm.tickets,yes,"),
        (
            "dataset,table,column,pii,note",
            "crm,users,email",
            "crm,tickets,note,yes,100% of values are email addresses",
        ),
    ],
)
def test_found_rows_fit_under_the_rules_own_header(crm, header, rule, written):
    crm.table()
    crm.table("tickets", NOTES, NOTED[:3])
    crm.rules(header, rule, header="Our rules")
    crm.sync(adopt=True)
    discover(crm, "--csv", "found.csv")
    found = (crm.steward.folder / "found.csv").read_text(encoding="utf-8-sig")
    assert found.splitlines() == [header, written]
    crm.rules(rule, written, header=header)
    crm.sync()
    assert crm.columns("tickets") == ["id"]


def test_it_looks_inside_structs_arrays_json_and_bytes_and_names_keys(crm):
    value = struct("value", field("string_value"), field("int_value", "INT64"))
    schema = [
        struct("event_params", field("key"), value, mode="REPEATED"),
        struct("orders", struct("to", field("lines", mode="REPEATED")), mode="REPEATED"),
        field("doc", "JSON"),
        field("raw", "BYTES"),
    ]
    rows = [
        {
            "event_params": [
                {"key": "link", "value": {"string_value": f"/?to={address.replace('@', '%40')}"}},
                {"key": "title", "value": {"string_value": "Home", "int_value": 3}},
                {"key": address, "value": {"string_value": "+81 90 1234 5678"}},
            ],
            "orders": [{"to": {"lines": ["Flat 2", "(415) 555-0134"]}}, {"to": None}],
            "doc": json.dumps({"from": {"ip": "203.0.113.77"}}),
            "raw": "YUBleGFtcGxlLmNvbQ==" if address == ADDRESSES[0] else "/w==",
        }
        for address in ADDRESSES
    ]
    crm.table("hits", schema, rows)
    result = discover(crm)
    assert found(result) == {
        ("hits", "event_params.key", "email"): 0.3333,
        ("hits", "event_params.value.string_value", "phone"): 1,
        ("hits", "event_params.value.string_value[link]", "email"): 1,
        ("hits", "orders.to.lines", "phone"): 0.5,
        ("hits", "doc", "ip"): 1,
        ("hits", "raw", "email"): 1,
    }
    assert "example.com" not in result.stdout + result.stderr


def test_a_large_table_bills_its_newest_partition_shard_or_a_block(crm):
    days = [(crm.sandbox.now() - timedelta(days=age)).date() for age in (400, 300, 200)]
    rows = [{"day": str(day), "note": "none"} for day in days]
    rows[-1]["note"] = "a@b.io"
    schema, large = {"day": "DATE", "note": "STRING"}, {"numBytes": str(3 * GIB)}
    by_day = {"timePartitioning": {"type": "DAY", "field": "day"}, "requirePartitionFilter": True}
    by_range = {"field": "id", "range": {"start": "0", "end": "9", "interval": "1"}}
    crm.table("daily", schema, rows, **by_day, **large)
    crm.table("small", schema, rows[::-1], **by_day)
    crm.table("ranged", NOTES, NOTED, rangePartitioning=by_range, requirePartitionFilter=True)
    crm.table(
        "ingested", NOTES, NOTED, timePartitioning={"type": "HOUR"}, requirePartitionFilter=True
    )
    crm.table("flat", NOTES, NOTED, numBytes=str(5000 * GIB))
    for day, row in zip(days, rows, strict=True):
        crm.table(f"events_{day:%Y%m%d}", schema, [row], numBytes=str(GIB))
    result = discover(crm)
    shares = {table: share for (table, *_), share in found(result).items()}
    assert shares == dict.fromkeys(["daily", "ranged", "ingested", "flat", "events_*"], 1) | {
        "small": 0.3333
    }
    assert result.json["unread"] == []
    assert GIB < result.json["estimated_bytes"] < 4 * GIB


def test_what_was_not_read_is_listed_and_the_rest_is_sampled(crm):
    crm.table()
    for name in ("denied", "dear", "filtered"):
        crm.table(name, NOTES, NOTED, **({"numBytes": str(GIB)} if name == "dear" else {}))
    crm.table("tagged", [field("id", "INT64"), field("note", policyTags=TAG)], NOTED)
    crm.sync(adopt=True)
    scanner = "scanner@example.com"
    crm.sandbox.grant(scanner, "*", "bigquery.*")
    crm.sandbox.grant(scanner, "acme.crm.denied", "bigquery.tables.getData", deny=True)
    reference = {"projectId": "acme", "datasetId": "crm", "tableId": "filtered", "policyId": "p"}
    crm.sandbox.call(
        "POST",
        "/bigquery/v2/projects/acme/datasets/crm/tables/filtered/rowAccessPolicies",
        {"rowAccessPolicyReference": reference, "filterPredicate": "id = 0"},
    )
    crm.steward.configure(
        views=crm.steward.cloud().config.model_dump(mode="json")["views"], max_bytes_billed=10**8
    )
    result = discover(crm, "--impersonate", scanner)
    assert list(found(result)) == [("users", "email", "email")]
    causes = {"denied": "Denied", "dear": "budget", "filtered": "row access", "tagged": "tag"}
    assert unread(result).keys() == causes.keys()
    assert all(cause in unread(result)[table] for table, cause in causes.items())
    assert result.exit_code == 1


def test_a_failed_query_does_not_repeat_the_value_in_its_error(crm):
    crm.table()
    crm.sandbox.fault(
        method="POST",
        path="/queries$",
        body="distinct_valid",
        when="job",
        times=None,
        status=400,
        reason="invalidQuery",
        message="Bad int64 value: user@example.com",
    )
    result = discover(crm)
    assert "invalidQuery" in unread(result)["users"]
    assert "user@example.com" not in result.stdout + result.stderr


def test_a_pattern_adds_a_kind(crm):
    crm.table("staff", NOTES, [{"note": "badge ＥＭＰ-００４２"}, {"note": "emp-0042"}])
    crm.configure(patterns={"badge": r"\b(EMP|TMP)-(\d{4})\b"})
    assert found(discover(crm)) == {("staff", "note", "badge"): 0.5}


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(?<=a)b", "Write RE2"), ("x*", "matches the empty text")]
)
def test_a_pattern_that_cannot_work_is_named(crm, pattern, cause):
    crm.table()
    crm.configure(patterns={"badge": pattern})
    result = crm.steward.run("views", "discover")
    assert result.exit_code == 2
    assert "patterns.badge" in result.stderr
    assert cause in " ".join(result.stderr.split())


def test_the_rules_are_not_overwritten(crm):
    assert discover(crm, "--csv", "pii.csv").exit_code == 2
    assert "users,email" in (crm.steward.folder / "pii.csv").read_text()
