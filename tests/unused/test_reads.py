"""Which reads are a use."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.samples import sample
from tests.unused.history import ANALYST, LOG, path

STORAGE = "google.cloud.bigquery.storage.v1.BigQueryRead."


def moved_to_today(*files):
    entries = [entry for name in files for entry in sample(f"audit/{name}.json")]
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    return [entry | {"timestamp": today + entry["timestamp"][10:]} for entry in entries]


@pytest.mark.parametrize("layout", ["partitioned", "daily", "log-analytics"])
def test_recorded_query_is_one_edge_one_read_and_no_reader_of_its_destination(past, layout):
    past.tables("myproject.demo.events", "myproject.demo.sample_table")
    past.sandbox.import_audit(moved_to_today("query_with_destination"), LOG, layout)
    past.steward.configure(audit_log=LOG, unused={"projects": ["myproject"]})
    found = past.scan()
    events, built = found["myproject.demo.events"], found["myproject.demo.sample_table"]
    assert past.outcome.exit_code == 0
    assert past.outcome.json["edges"] == [
        {"source": events["table"], "target": built["table"], "origin": "job"}
    ]
    assert (events["reads"], events["verdict"], events["wave"]) == (1, "likely_unused", 2)
    assert (built["reads"], built["verdict"], built["wave"]) == (0, "likely_unused", 1)
    assert [each["why"] for each in built["ignored_reads"]] == ["own_output"]
    assert "lacks 99 of the window's 99 whole days" in built["reason"]


def test_the_other_recorded_jobs_give_their_edges_readers_and_writers(past):
    names = ["my_dataset.MySourceTable", "airports.airports_asia", "airports.airports"]
    names += ["demo.transactions", "demo.test_partition", "demo.events", "demo.sample_table"]
    past.tables(*(f"myproject.{name}" for name in names), "bq-lineage-demo.MyDataSet.UserData")
    files = ["copy_job", "create_table_as_select", "failed_job", "load_job", "plain_select"]
    past.sandbox.import_audit(moved_to_today(*files, "job_without_referenced_tables"), LOG)
    past.steward.configure(audit_log=LOG, unused={"projects": ["myproject", "bq-lineage-demo"]})
    found = {name.rpartition(".")[2]: each for name, each in past.scan().items()}
    edges = {
        tuple(e[end].rpartition(".")[2] for end in ("source", "target"))
        for e in past.outcome.json["edges"]
    }
    assert edges == {
        ("MySourceTable", "airports_asia"),
        ("transactions", "test_partition"),
        ("events", "sample_table"),  # its job bills bytes and lists no table
    }
    assert [name for name, each in found.items() if each["verdict"] == "active"] == ["airports"]
    assert found["UserData"]["writer"]["principal"] == "user@example.com"


@pytest.mark.parametrize("layout", ["partitioned", "daily", "log-analytics"])
def test_every_kind_of_reader_counts(past, layout):
    names = [
        "queried",
        "listed",
        "streamed",
        "plain",
        "exported",
        "nameless",
        "unlogged",
        "modelled",
    ]
    past.tables(*names, "partition", "dead")
    past.query("queried")
    past.list_rows("listed")
    session = {"tableDataRead": {"reason": "CREATE_READ_SESSION"}}
    past.entry(path("streamed"), STORAGE + "CreateReadSession", session)
    past.entry(path("plain"), STORAGE + "ReadRows", None)
    past.job({"type": "EXPORT", "extractConfig": {"sourceTable": path("exported")}})
    past.read("nameless", "JOB", by=None)
    past.query("unlogged", logged=False)
    past.query("modelled", into="churn_model", statement="CREATE_MODEL")
    past.list_rows("partition$20260101")
    past.settle(layout=layout, ignore_principals=["scanner@*"])
    assert past.verdicts() == dict.fromkeys([*names, "partition"], "active") | {"dead": "unused 1"}


def test_scanners_tests_our_jobs_and_builders_are_no_readers(past):
    names = ["scanned", "commented", "labelled", "purged", "merged", "fetched"]
    past.tables(*names, "near_miss", "dbt_model")
    past.query("scanned", by="DLP-7@scan.iam.gserviceaccount.com")
    past.query("near_miss", by="dlp-7@scanxiam.gserviceaccount.com")
    comment = '/* {"app": "dbt", "node_id": "%s.shop.orders"} */ SELECT 1'
    past.query("commented", sql=comment % "test")
    past.query("dbt_model", sql=comment % "operation")
    past.query("labelled", labels={"app": "dbt", "node_id": "test_shop_unique_id"}, logged=False)
    past.query("purged", labels={"bq-steward": "purge-count"}, project="acme-ops")
    past.query("merged", into="merged", statement="MERGE")
    job = past.query(into="fetched", statement="SELECT")
    past.read("fetched", "GET_QUERY_RESULTS_REQUEST", "JobService.GetQueryResults", job)
    past.settle(ignore_principals=["serviceAccount:dlp-*@scan.iam.gserviceaccount.com"])
    found = past.scan()
    assert {name for name, each in found.items() if each["verdict"] == "unused"} == set(names)
    assert {n: [(i["why"], i["reads"]) for i in found[n]["ignored_reads"]] for n in names} == {
        "scanned": [("principal", 1)],
        "commented": [("dbt_test", 1)],
        "labelled": [("dbt_test", 1)],
        "purged": [("own_job", 1)],
        "merged": [("own_output", 1)],
        "fetched": [("own_output", 1)],
    }


def test_a_query_whose_results_come_through_a_throwaway_table_is_a_use(past):
    past.tables("jdbc", "long_ago", "scanned", "nightly", "staged", "mart", "feeder", "live")

    def fetch(source, into, by=ANALYST, ago=2):
        job = past.query(source, into=into, statement="SELECT", by=by, ago=ago)
        past.read(into, "GET_QUERY_RESULTS_REQUEST", "JobService.GetQueryResults", job, ago=ago)

    fetch("jdbc", "tmp.result_1")
    fetch("long_ago", "tmp.result_2", ago=90)
    fetch("scanned", "tmp.result_3", by="scanner@example.com")
    for ago in (2, 3):
        fetch("nightly", "retired_mart", ago=ago)
    fetch("staged", "tmp.staging")
    fetch("tmp.staging", "mart")
    fetch("feeder", "tmp.on_the_way", by="scanner@example.com")
    fetch("tmp.on_the_way", "live", by="scanner@example.com")
    past.query("live")
    past.settle(ignore_principals=["scanner@*"])
    assert {n: (each["verdict"], each["last_reader"]) for n, each in past.scan().items()} == {
        "jdbc": ("active", ANALYST),
        "live": ("active", ANALYST),
        "feeder": ("active", None),
        "long_ago": ("unused", ANALYST),
        **dict.fromkeys(["scanned", "nightly", "staged", "mart"], ("unused", None)),
    }


def test_what_an_ignored_account_builds_still_needs_its_source(past):
    past.tables("raw", "mart")
    past.query("raw", into="mart", by="robot@example.com")
    past.query("mart")
    past.settle(ignore_principals=["robot@example.com"])
    assert past.verdicts() == {"raw": "active", "mart": "active"}


def test_cache_hits_are_traced_by_their_result_table_or_their_text(past):
    past.tables("by_result", "by_text", "other")
    result = {"into": "acme._cache.anon_same", "statement": "SELECT", "by": ANALYST}
    past.query("by_result", ago=30.5, sql="SELECT * FROM by_result", **result)
    past.query(ago=29.8, sql="SELECT * FROM by_result", cache_hit=True, **result)
    past.query(sql="SELECT t.id FROM `acme`.d.by_text t", cache_hit=True, logged=False)
    past.settle()
    assert past.verdicts() == {"by_result": "active", "by_text": "active", "other": "unused 1"}


@pytest.mark.parametrize("logged", [True, False])
def test_a_query_that_bills_bytes_and_lists_no_table_counts_its_text(past, logged):
    past.tables("named", "free", "listed", "in_a_comment")
    billed = {"total_bytes_billed": 10_485_760, "logged": logged}
    past.query(sql="SELECT id FROM d.named", **billed)
    past.query(sql="SELECT 'acme.d.free'", logged=logged)
    past.query("listed", sql="SELECT id FROM d.listed -- was d.in_a_comment", **billed)
    past.settle()
    verdicts = past.verdicts()
    assert {name for name in verdicts if verdicts[name] == "active"} == {"named", "listed"}


@pytest.mark.parametrize("name", ["events_*", "`events_*`"])
def test_lineage_may_know_a_wildcard_with_or_without_backticks(past, name):
    past.tables("events_20260101")
    past.link(f"bigquery:acme.d.{name}", "gcs:bucket.export")
    past.settle()
    assert past.verdicts() == {"events_*": "active"}


def test_a_family_is_judged_as_one_and_apart_from_its_neighbours(past):
    past.tables("a.events_20260101", "a.events_20260102", "a.events_intraday_20260103")
    past.tables("a.orders", "a.orders_20251120", "a.run_20261399", "a.run_20261398")
    past.tables("b.events_20260101", "b.events_intraday_20260103", "b.users_20260101")
    past.tables("c.events_20260101", "c.events_intraday_20260103")
    past.query("a.events_20250607")  # a shard that has since expired
    past.query("a.orders", "a.run_20261399")
    past.query("b.events_*")
    past.query("c.events_2026*")
    past.settle()
    assert past.verdicts() == {
        **dict.fromkeys(["a.events_*", "a.orders", "a.run_20261399"], "active"),
        **dict.fromkeys(["a.events_intraday_*", "a.orders_*", "a.run_20261398"], "unused 1"),
        **dict.fromkeys(["b.events_*", "b.events_intraday_*", "c.events_*"], "active"),
        **dict.fromkeys(["b.users_*", "c.events_intraday_*"], "unused 1"),
    }


def test_a_read_before_the_window_is_dated_but_keeps_nothing_alive(past):
    past.tables("t")
    past.query("t", ago=150, logged=False)
    past.settle()
    found = past.scan()["t"]
    assert (found["verdict"], found["reads"], found["last_reader"]) == ("unused", 0, ANALYST)
    assert found["last_read"][:10] == f"{past.sandbox.now() - timedelta(days=150):%Y-%m-%d}"


def test_jobs_of_job_projects_and_pricing_targets_count(past):
    past.tables("bi", "routed", "stranger")
    for table, project in (("bi", "acme-bi"), ("routed", "acme-std"), ("stranger", "elsewhere")):
        past.query(table, project=project, logged=False)
    past.settle(log=None)
    targets = {"enterprise": {"project": "acme-std"}}
    past.steward.configure(
        unused={"projects": ["acme"], "job_projects": ["acme-bi"]},
        pricing={"principals": ["marts@example.com"], "targets": targets},
    )
    assert past.verdicts() == {"bi": "active", "routed": "active", "stranger": "likely_unused 1"}
