"""What happens between the evidence for `unused retire` and the drop, and after it."""

from datetime import timedelta

import pytest

from bq_steward.cli.invocation import Invocation
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.unused._lifecycle import retiring
from bq_steward.unused._lifecycle.keeping import keep
from bq_steward.unused._lifecycle.retire_plans import plan_retirement
from tests.unused.test_retiring import existing

T = TableName.parse("acme.d.t")
MEANWHILE = {
    "kept": (lambda past: keep(past.steward.cloud(), T, "Tax audit"), "Tax audit"),
    "queried": (lambda past: past.query("t", ago=0, logged=False), "queried by analyst"),
    "listed": (lambda past: past.list_rows("t", ago=0), "read with tabledata.list"),
    "logged late": (lambda past: past.list_rows("t", ago=0.1), "read with tabledata.list"),
    "wildcard": (lambda past: past.query("t*", ago=0), "queried by analyst"),
    "built from": (lambda past: past.query("t", into="new", ago=0), "feeds acme.d.new"),
}


@pytest.fixture
def retire_while(past, steward, monkeypatch):
    """Run `unused retire`, and do something while it waits at its prompt."""

    def run(happen, *arguments, **settings):
        def wait(*_):
            happen(past)
            past.settle(**settings)

        past.settle(**settings)
        monkeypatch.setattr(Invocation, "confirm", wait)
        return steward.run("unused", "retire", *arguments)

    return run


@pytest.mark.parametrize("event", MEANWHILE)
def test_what_happens_at_the_prompt_stops_the_drop(past, sandbox, retire_while, event):
    happen, said = MEANWHILE[event]
    past.tables("t", "source")
    past.query("source", into="t")
    outcome = retire_while(happen, "acme.d.t", "acme.d.source")
    assert (outcome.exit_code, existing(sandbox)) == (2, {"t", "source"})
    assert said in " ".join(outcome.stderr.split())


def test_the_dead_pipeline_and_a_scanner_stop_nothing(past, sandbox, retire_while):
    def night(past):
        past.query("source", into="t", ago=0)
        past.query("t", by="scanner@example.com", ago=0)

    past.tables("t", "source")
    past.query("source", into="t")
    outcome = retire_while(night, "acme.d.t", "acme.d.source", ignore_principals=["scanner@*"])
    assert (outcome.exit_code, existing(sandbox)) == (0, set())


@pytest.mark.parametrize(
    ("was_active", "event", "exit_code"),
    [(True, "queried", 0), (True, "kept", 2), (False, "queried", 2)],
)
def test_force_overrides_only_what_was_shown(past, retire_while, was_active, event, exit_code):
    past.tables("t")
    if was_active:
        past.query("t")
    outcome = retire_while(MEANWHILE[event][0], "acme.d.t", "--force", log=None)
    assert outcome.exit_code == exit_code


def test_the_library_looks_again_at_an_old_plan(past, steward, sandbox):
    past.tables("t")
    past.settle()
    plan = plan_retirement(steward.cloud(), [T])
    sandbox.advance(timedelta(days=10))
    past.list_rows("t", ago=9)
    past.settle()
    with pytest.raises(InputError, match="Nothing was retired"):
        retiring.retire(steward.cloud(), plan)
    assert existing(sandbox) == {"t"}


def test_a_table_that_changes_after_its_snapshot_stays(past, steward, sandbox, monkeypatch):
    take_snapshot = retiring.take_snapshot

    def then_write(*arguments, **options):
        job = take_snapshot(*arguments, **options)
        sandbox.load("acme.d.t", [{"id": 1}])
        return job

    monkeypatch.setattr(retiring, "take_snapshot", then_write)
    past.tables("t")
    past.settle()
    outcome = steward.run("unused", "retire", "acme.d.t", "--yes", "--json")
    assert (outcome.exit_code, existing(sandbox)) == (1, {"t"})
    assert "changed while" in outcome.json["failed"][0]["cause"]


def test_a_family_with_a_shard_that_cannot_be_saved_stays_whole(past, steward, sandbox):
    shards = {"log_20260101", "log_20260102", "log_20260103"}
    past.tables(*shards, "other")
    past.settle()
    sandbox.fault(path="/jobs$", body="log_20260102", when="job", status=403)
    outcome = steward.run("unused", "retire", "acme.d.log_*", "acme.d.other", "--yes")
    assert (outcome.exit_code, existing(sandbox)) == (1, shards)


def test_a_family_with_a_shard_that_changes_stays_whole(past, steward, sandbox, monkeypatch):
    take_snapshot = retiring.take_snapshot

    def then_write(cloud, table, *arguments, **options):
        job = take_snapshot(cloud, table, *arguments, **options)
        if table.table == "log_20260102":
            sandbox.load(str(table), [{"id": 1}])
        return job

    monkeypatch.setattr(retiring, "take_snapshot", then_write)
    shards = {"log_20260101", "log_20260102", "log_20260103"}
    past.tables(*shards)
    past.settle()
    outcome = steward.run("unused", "retire", "acme.d.log_*", "--yes")
    assert (outcome.exit_code, existing(sandbox)) == (1, shards)


def test_explain_tells_of_a_retirement_without_reading_the_log(past, steward, sandbox):
    past.tables("t", "log_20260101", "log_20260102")
    past.settle()
    steward.run("unused", "retire", "acme.d.t", "acme.d.log_*", "--yes")
    today = f"{sandbox.now():%Y-%m-%d}"

    def explained(name):
        return " ".join(steward.run("unused", "explain", f"acme.d.{name}").stderr.split())

    sandbox.fault(body="cloudaudit", status=400, times=None)
    for name in ("t", "log_*", "log_20260101"):
        assert f"acme.d.{name} was retired on {today}" in explained(name)
    assert "bq-steward unused restore 'acme.d.log_*'" in explained("log_*")
    sandbox.advance(timedelta(days=91))
    assert "can no longer be restored" in explained("t")
    sandbox.clear_faults()
    past.tables("t", age=0)
    assert steward.run("unused", "explain", "acme.d.t", "--json").json["verdict"] == "too_new"
