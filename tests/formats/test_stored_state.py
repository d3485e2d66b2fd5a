"""What a release stored or sent must open in every later one. Never edit a line: add one.

`state_1` and `messages_1` are as release 0.1.0 wrote them. `*_since` hold what came later.
"""

import ast
import json
import pkgutil
from importlib import import_module
from inspect import getsource
from pathlib import Path

import pytest
from bq_steward.purge.rounds import Round

import bq_steward
from bq_steward.runtime._migrations import RELEASE, is_before
from bq_steward.runtime.messages import Message, Tick, decode
from tests.formats.rows import store


def lines(kind):
    files = (Path(__file__).with_name(f"{kind}_{age}.jsonl") for age in ("1", "since"))
    return [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]


def declared(module):
    """Each StateTable in its source, also one that a function makes for a `job` or a `name`."""
    for node in ast.walk(ast.parse(getsource(module))):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            call = ast.unparse(node)
            if call.startswith(("StateTable(", "_table('")) and ", name," not in call:
                yield eval(call, vars(module) | {"job": "purge"})


def name_of(table):
    return f"{table.job}.{table.name}"


MODULES = [
    import_module(each.name)
    for each in pkgutil.walk_packages(bq_steward.__path__, "bq_steward.")
    if not each.name.endswith("__main__")
]
DECLARED = [table for module in MODULES for table in declared(module)]
#: They read a few fields of another job's table.
PARTIAL = [table for table in DECLARED if table.event.__name__.startswith("_")]
TABLES = {name_of(table): table for table in DECLARED if table not in PARTIAL}
KINDS = {
    each.kind: each
    for module in MODULES
    for each in vars(module).values()
    if isinstance(each, type)
    and issubclass(each, Message)
    and getattr(each, "kind", Tick.kind) != Tick.kind
}
STORED = [{"version": 1} | json.loads(line) for line in lines("state")]
SENT = lines("messages")


def opened(steward, name):
    return open_row(steward, next(row for row in STORED if row["table"] == name), TABLES[name])


def open_row(steward, row, table):
    store(steward, table, row["body"], row["version"], scope=row["scope"], key=row["key"])
    [event] = table.read(steward.cloud())
    return event


def as_far_as(stored, now):
    """`now` without the fields that were added since."""
    if isinstance(stored, dict):
        return {key: as_far_as(value, now[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [as_far_as(*pair) for pair in zip(stored, now, strict=True)]
    return now


def test_no_table_has_gone_and_each_has_a_row_of_its_newest_version():
    assert {row["table"] for row in STORED} == TABLES.keys()
    newest = {(name, table.format_version) for name, table in TABLES.items()}
    assert newest <= {(row["table"], row["version"]) for row in STORED}


def test_no_kind_has_gone_and_each_has_a_message_of_its_newest_version():
    sent = {(each["kind"], each["version"]) for each in map(json.loads, SENT)}
    assert {kind for kind, _ in sent} == KINDS.keys()
    assert {(kind, each.version) for kind, each in KINDS.items()} <= sent


@pytest.mark.parametrize("row", STORED, ids=lambda row: f"{row['table']}-{row['version']}")
def test_stored_row_opens_whole_and_keeps_its_identity(steward, row):
    table = TABLES[row["table"]]
    event = open_row(steward, row, table)
    body = {name: value for name, value in row["body"].items() if name != RELEASE}
    assert as_far_as(body, event.model_dump(mode="json")) == body
    assert (str(table.scope(event)), str(table.key(event))) == (row["scope"], row["key"])


@pytest.mark.parametrize("name", [name for name, table in TABLES.items() if table.strict])
def test_table_that_refuses_unknown_fields_gains_none_without_a_version(steward, name):
    row, table = [each for each in STORED if each["table"] == name][-1], TABLES[name]
    table.load(steward.cloud(), [open_row(steward, row, table)])
    found = steward.sandbox.rows(f"SELECT * FROM `{table.table(steward.cloud())}`")
    written = [(each["format_version"], json.loads(each["body"])) for each in found]
    assert written == [(row["version"], row["body"])] * 2


@pytest.mark.parametrize("sent", SENT, ids=lambda sent: json.loads(sent)["kind"])
def test_message_opens_and_is_sent_again_as_its_release_reads_it(sent):
    assert json.loads(decode(sent.encode(), "1", KINDS.values()).encode()) == json.loads(sent)


@pytest.mark.parametrize("reader", PARTIAL, ids=name_of)
def test_partial_reader_follows_the_versions_of_its_table(reader):
    owner = TABLES[name_of(reader)]
    assert (reader.format_version, reader.migrations) == (owner.format_version, owner.migrations)


def test_migrations_name_releases_in_order_up_to_this_one():
    for each in (*TABLES.values(), *KINDS.values()):
        named = [
            "0.1.1",
            *(m.release for m in each.migrations if m.release),
            bq_steward.__version__,
        ]
        assert not any(map(is_before, named[1:], named)), named


def test_restore_derives_the_names_that_the_purge_used(steward):
    plan, backup = opened(steward, "purge_requests.plans"), opened(steward, "purge.backups")
    turn = Round(plan, backup.table, backup.round)
    assert f"{turn.job_id('snapshot')}_0" == backup.job
    assert turn.snapshot.table == "purge_20261225_2c000731_594cc98bf5fe4b85_r0_events_20261216"
