"""What the SQL makes of INFORMATION_SCHEMA."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bq_steward.pricing import history
from bq_steward.pricing.history import Builder, find_builders
from bq_steward.pricing.refresh import report_pricing
from bq_steward.runtime.errors import StewardError
from tests.pricing.jobs import (
    BUILDER,
    METADATA_VIEWER,
    MIB,
    SOURCE,
    TAG,
    TAGGED,
    TIB,
    row,
    section,
    seed,
    three_marts,
)

HOUR = {"seconds": 3600, "slots": 100}
ANALYST = "analyst@example.com"


def marts_of(steward, principal=None):
    return {mart.table.table: mart for mart in report_pricing(steward.cloud(principal)).marts}


def label(value):
    return [{"key": "team", "value": "data"}, {"key": "mart", "value": value}]


def test_each_finished_job_of_the_window_counts_once(steward):
    seed(
        steward,
        row("m", job_id="script", statement_type="SCRIPT", reservation_id=None, slots=200),
        row("acme._script1.step", parent_job_id="script", **HOUR),
        row("m$20260101", parent_job_id="script", statement_type="MERGE", **HOUR),
        row("m", user_email=BUILDER.upper(), project_id="acme", **HOUR),
        row("m", cache_hit=True),
        row("m", error_result={"reason": "invalidQuery", "message": "Unrecognized name: edition"}),
        row("m", state="RUNNING"),
        row("m", job_type="LOAD"),
        row("m", at=-1),
        row("m", at=86_400),
        row("m", project_id="elsewhere"),
        row("theirs", user_email=ANALYST),
        row("view", statement_type="CREATE_VIEW", total_slot_ms=None, scanned=None),
        job_projects=["acme"],
    )
    [mart] = marts_of(steward).values()
    assert (str(mart.table), mart.jobs, mart.refusals) == ("acme.marts.m", 3, {})
    assert mart.daily_cost["standard"] == pytest.approx(3 * 100 * 0.04)


def test_on_demand_bytes_have_their_minimums(steward):
    seed(
        steward,
        row("tiny", scanned=1),
        row("joins", scanned=MIB, reads=[SOURCE, TAGGED, "acme.marts.tiny"]),
        row("rounded", scanned=20 * MIB + 1),
        row("billed", scanned=100 * MIB, total_bytes_billed=110 * MIB),
        row("hidden", scanned=None),
    )
    costs = {name: mart.daily_cost["on_demand"] for name, mart in marts_of(steward).items()}
    assert costs.pop("hidden") is None
    in_mib = {name: cost / 6.25 * TIB / MIB for name, cost in costs.items()}
    assert in_mib == pytest.approx({"tiny": 10, "joins": 30, "rounded": 21, "billed": 110})


def test_a_history_with_few_columns_gives_the_same_routes(steward):
    absent = dict.fromkeys(("start_time", "end_time", "edition", "query", "cache_hit"))
    computes, scans, private = (each | absent for each in three_marts())
    seed(steward, computes, scans | {"project_id": "acme-standard"}, private)
    report = report_pricing(steward.cloud())
    assert {mart.table.table: (mart.today, mart.route) for mart in report.marts} == {
        "computes": ("enterprise", "on_demand"),
        "scans": ("standard", "standard"),
        "private": ("enterprise", "enterprise"),
    }
    assert report.estimate.routed == pytest.approx(10 / 1024 * 6.25 + 100 * 0.04 + 100 * 0.06)


def test_a_target_project_that_ran_on_demand_is_pointed_out(steward):
    unassigned = {"edition": None, "reservation_id": None}
    seed(
        steward,
        row("assigned_since", at=0, **unassigned),
        row("assigned_since"),
        row("m", project_id="acme-standard", **unassigned),
    )
    report = report_pricing(steward.cloud())
    assert {mart.table.table: mart.today for mart in report.marts}["m"] == "on_demand"
    [note] = report.notes
    assert "acme-standard is the target for standard, but its last mart job ran as on_d" in note


def test_the_window_is_whole_days_in_the_time_zone(steward):
    steward.configure(time_zone="America/New_York", pricing=section())
    cloud = replace(steward.cloud(), now=lambda: datetime(2026, 3, 10, 3, tzinfo=UTC))
    window = history.window_of(cloud, 2)
    assert window.start == datetime(2026, 3, 7, 5, tzinfo=UTC)
    assert window.seconds == 47 * 3600  # the clocks went forward


def test_a_scripts_label_and_its_dropped_tables_reach_its_children(steward):
    seed(
        steward,
        row(None, job_id="s", statement_type="SCRIPT", labels=label("sales")),
        row("staging", parent_job_id="s"),
        row("sales", parent_job_id="s"),
        row("acme.work.tmp", at=1, parent_job_id="t"),
        row("stock", at=2, reads=["acme.work.tmp"], parent_job_id="t", scanned=TIB),
        row("acme.work.tmp", at=3, parent_job_id="t", statement_type="DROP_TABLE", slots=0,
            scanned=None, reads=[]),
    )  # fmt: skip
    steward.sandbox.dataset("acme.work")
    marts = marts_of(steward)
    assert {name: mart.jobs for name, mart in marts.items()} == {"sales": 2, "stock": 3}
    assert marts["stock"].route == "standard"


def test_features_that_standard_lacks_are_seen_in_the_jobs(steward):
    export = "EXPORT DATA OPTIONS (format = 'CLOUD_SPANNER') AS SELECT 1"
    cases = {
        "BigQuery ML": {"query": "SELECT * FROM ml.predict (MODEL m, TABLE t)"},
        "materialized-view": {"statement_type": "CREATE_MATERIALIZED_VIEW"},
        "row-level security": {"statement_type": "CREATE_ROW_ACCESS_POLICY"},
        "vector index": {"query": "SELECT * FROM VECTOR_SEARCH(TABLE t, 'e', TABLE q)"},
        "customer-managed key": {"query": "CREATE TABLE t OPTIONS (kms_key_name='k') AS SELECT 1"},
        "Spanner": {"statement_type": "EXPORT_DATA", "query": export},
        "BigQuery Graph": {"query": "SELECT * FROM GRAPH_EXPAND('g')"},
        "graph query": {"query": "SELECT * FROM GRAPH_TABLE(g MATCH (n) RETURN n.id)"},
        "does not list": {"reads": []},
    }
    plain = row(
        "plain",
        query="SELECT html.escape(x), research(y) FROM ml.features",
        reads=[SOURCE, "acme.region-us.INFORMATION_SCHEMA.JOBS", "acme.raw.__TABLES__"],
    )
    seed(steward, plain, *(row(f"m{n}", **each) for n, each in enumerate(cases.values())))
    marts = marts_of(steward)
    assert marts["plain"].ruled_out == {}
    for n, words in enumerate(cases):
        assert words in marts[f"m{n}"].ruled_out["standard"]
    assert {name for name, m in marts.items() if "on_demand" in m.ruled_out} == {"m5", "m7"}


def test_protection_is_read_from_information_schema(steward, sandbox):
    nested = {"name": "email", "type": "STRING", "policyTags": TAG}
    masked = {"name": "email", "type": "STRING", "dataPolicies": [{"name": "mask"}]}
    governed = {"dataGovernanceTagsInfo": {"dataGovernanceTags": {"acme/pii": "high"}}}
    sandbox.table("b.x.governed", [{"name": "email", "type": "STRING", **governed}])
    sandbox.table("b.x.nested", [{"name": "user", "type": "RECORD", "fields": [nested]}])
    sandbox.table("b.x.masked", [masked])
    sandbox.table("b.x.keyed", {"id": "INT64"}, encryptionConfiguration={"kmsKeyName": "k"})
    sandbox.table("b.x.users", {"email": "STRING"})
    sandbox.table("b.x.INFORMATION_SCHEMA__TABLES", [nested])
    names = ("nested", "masked", "governed", "keyed", "users", "INFORMATION_SCHEMA__TABLES")
    seed(steward, *(row(n, reads=[f"b.x.{n}"]) for n in names))
    assert {name: mart.ruled_out.get("standard") for name, mart in marts_of(steward).items()} == {
        "nested": "it reads b.x.nested, which has policy tags",
        "masked": "it reads b.x.masked, which has data policies",
        "governed": "it reads b.x.governed, which has data governance tags",
        "keyed": "it reads b.x.keyed, which has a customer-managed key",
        "users": None,
        names[-1]: "it reads b.x.INFORMATION_SCHEMA__TABLES, which has policy tags",
    }


def test_a_job_that_did_no_work_is_free_but_still_checked(steward):
    idle = {"at": 80_000, "slots": 0, "edition": None, "reservation_id": None}
    seed(
        steward,
        *(row(name, scanned=TIB) for name in ("empty", "hidden")),
        row("empty", reads=[TAGGED], scanned=0, **idle),
        row("hidden", scanned=None, **idle),
    )
    report = report_pricing(steward.cloud())
    empty, hidden = sorted(report.marts, key=lambda mart: mart.table)
    assert (empty.today, empty.daily_cost["on_demand"]) == ("enterprise", 6.25)
    assert "policy tags" in empty.ruled_out["standard"]
    assert (hidden.route, hidden.daily_cost["on_demand"]) == ("enterprise", None)
    assert "assignment" not in " ".join(report.notes)


def test_grants_on_datasets_are_enough_and_the_rest_is_doubt(steward, sandbox):
    sandbox.table("acme.secret.t", {"id": "INT64"})
    seed(steward, row("open", scanned=TIB), row("shut", reads=["acme.secret.t"], scanned=TIB, at=0))
    for dataset in ("acme.raw", "acme.marts"):
        sandbox.grant(ANALYST, dataset, *METADATA_VIEWER)
    report = report_pricing(steward.cloud(ANALYST))
    routes = {mart.table.table: mart.route for mart in report.marts}
    assert routes == {"open": "standard", "shut": "enterprise"}
    assert "Standard is ruled out for the marts that use acme.secret" in " ".join(report.notes)


@pytest.mark.parametrize("kind", ["model", "snapshot"])
def test_a_refusal_in_the_history_rules_the_model_out_for_dbt_too(steward, kind):
    comment = f'/* {{"app": "dbt", "node_id": "{kind}.shop.%s"}} */ SELECT 1'
    edition = {"reason": "invalidQuery", "message": "This is not supported in STANDARD edition."}
    cpu = {"reason": "billingTierLimitExceeded", "message": "Query exceeded resource limits."}
    worded = {"message": "This exceeds the ratio supported by the on-demand pricing model."}
    no_slots = {"edition": None, "reservation_id": None, "at": 86_400}
    seed(
        steward,
        row("a", scanned=TIB, query=comment % "a"),
        row(
            None, query=comment % "a", error_result=edition, project_id="acme-standard", **no_slots
        ),
        row("b", at=0),
        row(None, labels=label("b"), error_result=cpu, project_id="acme-on-demand", **no_slots),
        row("c", at=9000),
        row("c", error_result=worded, project_id="acme-on-demand", **no_slots),
    )
    marts = marts_of(steward)
    assert (marts["a"].route, marts["b"].route, marts["a"].jobs) == ("enterprise", "standard", 1)
    assert all("for its CPU limit" in marts[name].ruled_out["on_demand"] for name in "bc")


def test_other_peoples_jobs_are_load_on_their_reservation(steward):
    theirs = {"user_email": ANALYST, "seconds": 3600, "slots": 50}
    seed(
        steward,
        row("m", at=0, scanned=0, reads=[], seconds=1, slots=1),
        row(None, **theirs),
        row(None, project_id="acme-on-demand", edition=None, reservation_id=None, **theirs),
    )
    costs = [share.daily_cost for share in report_pricing(steward.cloud()).mix]
    assert costs == pytest.approx([6.25 * 10 * MIB / TIB, 0, 50 * 0.06])


def test_too_many_jobs_are_refused_with_the_way_out(steward, monkeypatch):
    monkeypatch.setattr(history, "MAX_JOBS", 2)
    seed(steward, row("m"), row("m"), row("m", project_id="acme-standard"))
    with pytest.raises(StewardError, match=r"limit of 2 jobs\. Lower pricing\.window_days"):
        report_pricing(steward.cloud())


def test_builders_are_found_with_no_pricing_section(steward, sandbox):
    sandbox.import_jobs(
        [
            *(row(name, **HOUR) for name in ("a", "a__dbt_tmp", "b_20260101", "b_20260102")),
            row("own", user_email=ANALYST, **HOUR),
            row("acme._0a.anon1", user_email="reader@example.com"),
        ]
    )
    assert find_builders(steward.cloud(), "acme-enterprise") == [
        Builder(BUILDER, tables=2, jobs=4, slot_hours=400),
        Builder(ANALYST, tables=1, jobs=1, slot_hours=100),
    ]


def test_a_search_runs_on_standard_unless_it_used_an_index(steward):
    text = {"query": "SELECT * FROM t WHERE SEARCH(t, 'x')"}
    vector = {"query": "SELECT * FROM VECTOR_SEARCH(TABLE t, 'e', TABLE q)"}
    seed(
        steward,
        row("plain", **text),
        row("unindexed", **text, search_statistics={"index_usage_mode": "UNUSED"}),
        row("exact", **vector, vector_search_statistics={"index_usage_mode": "UNUSED"}),
        row("indexed", **text, search_statistics={"index_usage_mode": "PARTIALLY_USED"}),
        row("nearest", **vector, vector_search_statistics={"index_usage_mode": "FULLY_USED"}),
    )
    out = {name for name, mart in marts_of(steward).items() if "standard" in mart.ruled_out}
    assert out == {"indexed", "nearest"}
