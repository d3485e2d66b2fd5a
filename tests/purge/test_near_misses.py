"""Rows that differ from an identifier only by letter case, surrounding space or width."""

import json
from dataclasses import replace

import pytest

from bq_steward.purge._commands import apply_request, restore_request
from bq_steward.purge._tables.state import PLANS
from bq_steward.runtime.errors import InputError, StewardError
from tests.purge.warehouse import FAMILY, NEW, OLD, SCHEMA, field, rows

KEI = "kei@example.com"
NEAR = ["Kei@Example.com ", "\tkei@example.com\u3000", "ｋｅｉ＠ｅｘａｍｐｌｅ．ｃｏｍ"]
OTHERS = ["k ei@example.com", "kéi@example.com", "", None]


@pytest.fixture
def spelt(purge):
    """NEW has no exact match."""
    purge.sandbox.table(OLD, SCHEMA, rows(KEI, NEAR[0], *OTHERS))
    purge.sandbox.table(NEW, SCHEMA, rows(*NEAR[1:]))
    return purge


def plan(purge, *options, value=KEI):
    by_ids = ("--ids", purge.ids(value), "--column", "user_id")
    return purge.run("plan", "--tables", FAMILY, *by_ids, *options)


def test_near_misses_are_counted_in_the_same_job_and_stay(spelt, sandbox):
    spelt.configure(slack=True)
    made = plan(spelt, "--json").json
    jobs = sandbox.admin.list_jobs("acme-ops", all_users=True)
    assert sum("_shard" in getattr(job, "query", "") for job in jobs) == 1
    assert (made["rows"], made["near_misses"]) == (1, 3)
    assert plan(spelt, "--where", "n = 1", "--json").json["near_misses"] == 2

    receipt = spelt.run("apply", made["id"], "--yes", "--json").json
    assert (receipt["state"], receipt["rows_deleted"], receipt["near_misses"]) == ("done", 1, 3)
    assert spelt.users(NEW) == sorted(NEAR[1:])
    spelt.steward.run("report", "--html", "page.html")
    page = (spelt.steward.folder / "page.html").read_text(encoding="utf-8")
    for said in (plan(spelt).stdout, spelt.run("status", made["id"]).stdout, page):
        assert "Near misses: 3 rows" in " ".join(said.split())
    assert sandbox.slack_text().count("Near misses: 3 rows") == 2


def test_ignore_case_erases_and_restores_them_and_shows_no_identifier(spelt, sandbox, caplog):
    spelt.configure(slack=True)
    before = spelt.contents(OLD), spelt.contents(NEW)
    made = plan(spelt, "--ignore-case", "--json", value="KEI@example.ｃｏｍ").json
    assert (made["rows"], made["near_misses"], made["id_lists"][0]["unmatched"]) == (4, 0, 0)
    sandbox.load(NEW, rows("kEi@example.com"))

    receipt = spelt.run("apply", made["id"], "--yes", "--json").json
    assert (receipt["state"], receipt["rows_deleted"], receipt["ignore_case"]) == ("done", 5, True)
    assert (spelt.users(OLD), spelt.users(NEW)) == (sorted(map(str, OTHERS)), [])
    assert spelt.run("restore", made["id"], "--yes", "--json").json["rows"] == 5
    assert spelt.contents(OLD) == before[0]
    assert spelt.contents(NEW) > before[1]
    sent = [
        getattr(job, "query", "") for job in sandbox.admin.list_jobs("acme-ops", all_users=True)
    ]
    told = json.dumps([sent, made, receipt, sandbox.slack(), caplog.text])
    assert "kei@" not in told.lower()


def test_near_misses_inside_arrays(purge):
    schema = [field("items", "RECORD", field("owner"), mode="REPEATED")]
    for table, owner in ((OLD, KEI), (NEW, NEAR[0])):
        items = [[{"owner": "ann"}, {"owner": owner}], [{"owner": "ann"}]]
        purge.sandbox.table(table, schema, [{"items": each} for each in items])
    ids = [(purge.ids(KEI), "items.owner")]
    assert purge.plan(ids=ids).plan.near_misses == 1
    assert apply_request(purge.cloud, purge.plan(ids=ids, ignore_case=True)).rows_deleted == 2


@pytest.mark.parametrize(("ignore_case", "left_out"), [(True, 2), (False, 0)])
def test_a_restore_holds_back_what_the_other_request_covers(spelt, ignore_case, left_out):
    everybody = spelt.plan(NEW, where="n >= 0")
    apply_request(spelt.cloud, everybody)
    ids = [(spelt.ids(KEI), "user_id")]
    apply_request(spelt.cloud, spelt.plan(ids=ids, ignore_case=ignore_case))
    done = restore_request(spelt.cloud, spelt.reload(everybody))
    assert (done.rows, done.rows_left_out) == (2 - left_out, left_out)


def test_a_release_that_does_not_know_the_option_refuses_only_such_a_plan(spelt):
    ids = [(spelt.ids(KEI), "user_id")]
    exact, loose = (spelt.plan(ids=ids, ignore_case=each) for each in (False, True))
    first_release = replace(PLANS, format_version=1)
    assert first_release.read(spelt.cloud, scopes=[exact.id]) == [exact.plan]
    with pytest.raises(StewardError, match="Upgrade"):
        first_release.read(spelt.cloud, scopes=[loose.id])


def test_ignore_case_needs_identifiers_that_name_somebody(spelt):
    with pytest.raises(InputError, match="only to --ids"):
        spelt.plan(where="n = 1", ignore_case=True)
    assert "missing value" in plan(spelt, "--ignore-case", value="ＮＵＬＬ").stderr
