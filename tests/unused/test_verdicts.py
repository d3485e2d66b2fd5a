"""How verdicts pass along edges, and what holes in the evidence do to them."""

from datetime import timedelta

import pytest

from bq_steward.unused.scanning import scan
from tests.unused.history import ETL, LOG, LOOKBACK, path

GIB = 2**30


def test_a_dead_branch_is_found_whole_with_its_waves(past):
    past.tables("raw", "live", "a", "b", "c", "x", "y", "selfish")
    past.query("raw", into="live")
    past.query("live")
    past.query("raw", into="a")
    past.link("a", "b", "x", "y", "x")
    past.link("y", "c")
    past.link("selfish", "selfish")
    past.settle()
    assert past.verdicts() == {
        "raw": "active",
        "live": "active",
        "selfish": "unused 1",
        "c": "unused 1",
        "x": "unused 2",
        "y": "unused 2",
        "b": "unused 3",
        "a": "unused 4",
    }


def test_edges_lead_through_temporary_dropped_and_renamed_tables(past):
    past.tables("a", "b", "c", "d", "e", "f", "g", "h", "live", "renamed", "dead")
    for run in range(3):  # two scripts whose temporary tables share a name
        for source, target in (("a", "live"), ("b", "dead")):
            temporary = f"acme._script{source}{run}.tmp"
            past.query(source, into=temporary, ago=run + 1)
            past.query(temporary, into=target, ago=run + 1)
    past.link("c", "gone.staging", "live")
    past.query("h", into="half_known")
    past.link("half_known", "live")
    past.query("d", into="dropped")
    past.query("g", into="part_one")
    past.query("part_*", into="live")
    past.query("e", into="next")
    rename = "ALTER TABLE `acme`.`d`.`next` RENAME TO `renamed`"
    past.query(into="next", statement="ALTER_TABLE", sql=rename)
    copy = {"sourceTables": [path("f")], "destinationTable": path("live")}
    past.job({"type": "COPY", "tableCopyConfig": copy})
    past.query("live", "renamed")
    past.settle()
    assert past.verdicts() == {
        **dict.fromkeys(["a", "c", "e", "f", "g", "h", "live", "renamed"], "active"),
        "b": "unused 2",
        "dead": "unused 1",
        "d": "unused 1",
    }


def test_a_consumer_out_of_sight_keeps_its_source_alive(past):
    past.tables("to_gcs", "to_other", "to_secret", "to_europe", "to_backup", "secret.t")
    past.sandbox.dataset("acme.europe", location="EU")
    past.sandbox.dataset("acme.backups", labels={"bq-steward": "backup"})
    past.tables("backups.copy")
    past.link("to_gcs", "gcs:bucket.`export.csv`")
    past.link("to_other", "other.d.t")
    past.link("to_secret", "secret.t")
    past.link("to_europe", "europe.t")
    past.link("to_backup", "backups.copy")
    past.settle()
    past.sandbox.grant("*", "acme.secret", "bigquery.tables.*", deny=True)
    found = past.scan()
    assert {name: each["reason"].partition("which is ")[2] for name, each in found.items()} == {
        "to_gcs": "outside BigQuery.",
        "to_other": "outside the scope.",
        "to_secret": "in a dataset that we may not list.",
        "to_europe": "in EU, outside the scope.",
        "to_backup": "",
    }
    assert found["to_backup"]["verdict"] == "unused"
    assert past.outcome.exit_code == 1
    assert "acme.europe (EU)" in " ".join(past.outcome.json["summary"]["notes"])


def test_kept_and_new_consumers_make_their_sources_active(past):
    past.tables("a", "b", "finance.ledger", "nightly_source")
    past.tables("fresh", "nightly", age=0.5)
    past.link("a", "finance.ledger")
    past.link("b", "fresh")
    for ago in (45, 20, 0.5):
        past.query("nightly_source", into="nightly", ago=ago)
    past.settle(keep=["acme.finance.*", "acme.finanse.*"])
    assert past.verdicts() == {
        "a": "active",
        "finance.ledger": "kept",
        "b": "active",
        "fresh": "too_new",
        "nightly": "unused 1",
        "nightly_source": "unused 2",
    }
    assert past.outcome.json["summary"]["notes"] == [
        "On the keep list, but matching no table: acme.finanse.*."
    ]


def test_a_rebuilt_table_stays_old_when_an_ignored_account_takes_over_its_build(past):
    past.tables("nightly", age=0.5)
    past.query(into="nightly", ago=45)
    past.query(into="nightly", ago=0.5, by="robot@example.com")
    past.settle(ignore_principals=["robot@example.com"])
    assert past.verdicts() == {"nightly": "unused 1"}


def test_views_get_verdicts_and_view_syncs_views_add_no_wave(past):
    past.sandbox.dataset("acme.safe", labels={"bq-steward": "views"})
    past.tables("a", "b", "c", "e", "safe.anchor")
    past.view("inner", "a")
    past.view("outer", "inner")
    past.view("idle", "a")
    past.view("over_dead", "b")
    for name in ("c", "e"):
        past.view(f"safe.{name}", name, labels={"bq-steward": "view"})
    past.query("a", views=["outer"])
    past.query("c", views=["safe.c"])
    past.settle()
    assert past.verdicts() == {
        **dict.fromkeys(["a", "inner", "outer", "c"], "active"),
        **dict.fromkeys(["idle", "over_dead", "e", "safe.anchor"], "unused 1"),
        "b": "unused 2",
    }


def test_a_view_is_unknown_while_its_base_has_reads_that_no_job_explains(past):
    past.tables("base", "beside", "listed", "other.d.t")
    past.view("maybe", "base", "beside")
    past.view("idle", "listed")
    past.view("foreign", "other.d.t")
    past.read("base", "JOB", job="projects/elsewhere/jobs/j")
    past.list_rows("listed")  # which cannot go through a view
    past.settle()
    found = past.scan()
    assert {name: each["verdict"] for name, each in found.items()} == {
        "base": "active",
        "maybe": "unknown",
        "beside": "unknown",
        "listed": "active",
        "idle": "unused",
        "foreign": "unknown",
    }
    assert "acme.d.base has reads" in found["beside"]["reason"]


def test_on_day_one_the_text_of_jobs_tells_views_apart(past):
    past.tables("a", "b", "dead")
    past.view("named", "a")
    past.view("idle", "a")
    past.view("maybe", "b")
    past.query("a", sql="SELECT v.id FROM d.named AS v")
    past.query("a")
    past.query("b", sql="SELECT * FROM d.some_table_function(1)")
    past.settle(log=None)
    assert past.verdicts() == {
        **dict.fromkeys(["a", "b", "named"], "active"),
        "idle": "likely_unused 1",
        "maybe": "unknown",
        "dead": "likely_unused 1",
    }


def test_a_materialized_view_may_serve_queries_of_its_base_but_its_refresh_is_no_use(past):
    past.tables("hot", "cold")
    for base in ("hot", "cold"):
        definition = {"query": f"SELECT id FROM `acme.d.{base}`"}
        past.sandbox.table(f"acme.d.{base}_mv", age_days=400, materializedView=definition)
        past.read(base, "MATERIALIZED_VIEW_REFRESH")
    past.query("hot")
    past.settle()
    assert past.verdicts() == {
        "hot": "active",
        "hot_mv": "unknown",
        "cold": "unused 2",
        "cold_mv": "unused 1",
    }


def test_only_what_descends_from_roots_is_judged_and_a_root_is_no_candidate(past):
    past.tables("log_20260101", "clicks", "report", "unrelated")
    past.link("bigquery:sharded:acme.d.log", "clicks")
    past.query("clicks", into="report")
    past.settle(roots=["acme.d.log_*"])
    assert past.verdicts() == {"log_*": "kept", "clicks": "unused 2", "report": "unused 1"}
    below = {each["table"]: each["below_root"] for each in past.outcome.json["tables"]}
    assert below == {"acme.d.log_*": None, "acme.d.clicks": "acme.d.log_*", "acme.d.report": None}


def test_a_day_missing_from_the_log_never_gives_unused(past):
    past.tables("t")
    past.settle(missing=[10])
    found = past.scan()["t"]
    assert found["verdict"] == "likely_unused"
    assert f"({past.sandbox.now() - timedelta(days=10):%Y-%m-%d})" in found["reason"]


def test_a_project_that_joined_the_sink_late_is_not_covered(past):
    past.tables("t", "late.d.t")
    past.list_rows("late.d.other", ago=3)
    past.settle(projects=["acme", "late"])
    assert past.verdicts() == {"t": "unused 1", "late.d.t": "likely_unused 1"}


@pytest.mark.parametrize(
    ("resource", "cause"),
    [
        ("projects/acme/jobs/j", "has entries about jobs and none about tables"),
        (path("other.d.t"), "has entries of other projects and none of acme"),
    ],
)
def test_a_log_with_every_day_but_the_wrong_entries_says_so(past, resource, cause):
    past.tables("t")
    for ago in range(LOOKBACK + 2):
        past.entry(resource, "google.cloud.bigquery.v2.JobService.InsertJob", None, ago=ago)
    past.settle(days=0)
    found = past.scan()["t"]
    assert found["verdict"] == "likely_unused"
    assert cause in found["reason"]


def test_a_sink_without_an_entry_is_day_one(past):
    past.tables("t")
    past.sandbox.dataset("acme-ops.audit")
    past.steward.configure(audit_log=LOG, unused={"projects": ["acme"]})
    assert past.verdicts() == {"t": "likely_unused 1"}
    past.steward.configure(audit_log=LOG, unused={"projects": ["acme"], "lookback_days": 200})
    assert past.verdicts() == {"t": "unknown"}


def test_a_refused_job_history_is_a_hole(past):
    past.tables("t")
    past.settle(job_projects=["acme-bi"])
    past.sandbox.grant("*", "acme-bi", "bigquery.jobs.listAll", deny=True)
    found = past.scan()["t"]
    assert (found["verdict"], past.outcome.exit_code) == ("unknown", 1)
    assert "acme-bi" in found["reason"]


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("Data Lineage API has not been used in project 1 before or it is disabled.", "unused 1"),
        ("Permission denied.", "likely_unused 1"),
    ],
)
def test_lineage_that_is_off_hides_nothing_but_lineage_that_refuses_may(past, message, verdict):
    past.tables("t")
    past.settle()
    past.sandbox.fault(path=":search", status=403, message=message, times=None)
    assert past.verdicts() == {"t": verdict}


def test_edges_outlast_lineages_memory_for_180_days(past):
    past.tables("t")
    past.link("t", "gcs:bucket.export")
    past.settle(log=None)
    assert past.verdicts() == {"t": "active"}
    past.sandbox.fault(path=":search", status=403, times=None)
    for days, verdict in ((170, "active"), (20, "likely_unused")):
        past.sandbox.advance(timedelta(days=days))
        assert [each.verdict for each in scan(past.steward.cloud()).tables] == [verdict]


@pytest.mark.parametrize("table_storage", [True, False])
def test_candidates_are_priced_and_ranked_with_their_writers(past, table_storage):
    past.tables("by_dbt", "by_airflow", "stored")
    past.sandbox.load("acme.d.stored", [{"id": n} for n in range(100)])
    dbt = '/* {"app": "dbt", "node_id": "model.shop.by_dbt"} */ SELECT 1'
    for ago in (1, 2, 40):
        past.query(into="by_dbt__dbt_tmp", sql=dbt, ago=ago, total_bytes_billed=1024 * GIB)
        past.query("by_dbt__dbt_tmp", into="by_dbt", statement="MERGE", sql=dbt, ago=ago)
    reserved = {
        "reservation_id": "admin:US.std",
        "edition": "STANDARD",
        "total_slot_ms": 36 * 10**7,
    }
    labels = {"airflow-dag": "marts", "airflow-task": "build"}
    past.query(into="by_airflow", labels=labels, total_bytes_billed=9999 * GIB, **reserved)
    past.settle()
    past.sandbox.settings(table_storage=table_storage)
    found = past.scan()
    assert [(name, each["compute_cost"]) for name, each in found.items()] == [
        ("by_dbt", 2 * 6.25),
        ("by_airflow", pytest.approx(100 * 0.04)),
        ("stored", 0),
    ]
    size = past.sandbox.admin.get_table("acme.d.stored").num_bytes
    assert found["stored"]["size_bytes"] == size > 0
    assert found["stored"]["storage_cost"] == pytest.approx(size / GIB * 0.02)
    assert found["by_dbt"]["writer"]["pipeline"] == "dbt model.shop.by_dbt"
    assert found["by_airflow"]["writer"]["pipeline"] == "Airflow task marts.build"
    assert found["by_airflow"]["writer"]["principal"] == ETL
