"""What the stored routes promise when they are refused, old, or written by somebody else."""

import json
from datetime import timedelta

import pytest
from google.api_core.exceptions import BadRequest

from bq_steward.pricing.checks import checks
from bq_steward.pricing.refresh import refresh_routes
from bq_steward.pricing.router import Router
from bq_steward.pricing.routes import read_routes
from bq_steward.runtime.names import TableName
from tests.pricing.jobs import BUILDER, GIB, SOURCE, TAGGED, TARGETS, TIB, row, seed, three_marts
from tests.pricing.test_router import EDITION, SCANS, SQL, refuse, submitted

STATE = "acme-ops.bq_steward_pricing"
PRIVATE = "acme.marts.private"
CPU_LIMIT = {"reason": "billingTierLimitExceeded", "message": "Query exceeded resource limits."}


def routed(steward, rows=None, **keys):
    """The client of a mart account, with the grants of a deployment, after a first refresh."""
    sandbox = steward.sandbox
    seed(steward, *(rows or three_marts()), **keys)
    sandbox.load(SOURCE, [{"id": 1}])
    refresh_routes(steward.cloud(), "first")
    sandbox.grant(BUILDER, "acme", "bigquery.*")
    sandbox.grant(BUILDER, STATE, "bigquery.tables.get", "bigquery.tables.getData")
    sandbox.grant(BUILDER, f"{STATE}.refusals", "bigquery.tables.updateData")
    sandbox.clear_requests()
    return sandbox.client("acme", BUILDER)


def append(sandbox, table, body, *, key=SCANS, scope="", version=1, days=0):
    at = (sandbox.now() + timedelta(days=days)).isoformat()
    text = body if isinstance(body, str) else json.dumps(body)
    stored = {"format_version": version, "scope": scope, "key": key, "recorded_at": at}
    assert sandbox.admin.insert_rows_json(f"{STATE}.{table}", [stored | {"body": text}]) == []


def append_refusal(sandbox, model, mart=SCANS, *, at=None, **columns):
    body = {"table": mart, "model": model, "cause": "edition", "at": at or str(sandbox.now())}
    append(sandbox, "refusals", body, **{"key": mart, "scope": model, **columns})


def as_released(sandbox, mart):
    """The mart's stored route, without the fields that the first release did not write."""
    [found] = sandbox.rows(f"SELECT body FROM `{STATE}.routes` WHERE key = '{mart}'")
    added = ("ruled_out", "forgotten_at")
    return {key: value for key, value in json.loads(found["body"]).items() if key not in added}


def on(steward, days, rows):
    """Move the clock, and repeat yesterday's jobs on the new yesterday."""
    steward.sandbox.advance(timedelta(days=days))
    steward.sandbox.import_jobs(rows(days * 86_400))


def test_a_refusal_is_stored_by_an_account_that_cannot_write_routes(steward, sandbox):
    client = routed(steward)
    refuse(sandbox, **EDITION)
    Router(client).query(SQL, mart=SCANS)
    assert Router(client).route(SCANS).route == "enterprise"
    assert len(sandbox.rows(f"SELECT key FROM `{STATE}.routes`")) == 3


def test_a_refusal_that_the_first_release_stored_still_counts(steward, sandbox):
    client = routed(steward)
    sandbox.admin.delete_table(f"{STATE}.refusals", not_found_ok=True)
    refusals = {"standard": {"cause": "edition", "at": sandbox.now().isoformat()}}
    changes = {"route": "enterprise", "refusals": refusals, "changed_from": "standard"}
    append(sandbox, "routes", as_released(sandbox, SCANS) | changes | {"changed_in": None})
    assert Router(client).route(SCANS).route == "enterprise"
    assert steward.run("pricing", "refresh").exit_code == 0
    assert "Standard is out: BigQuery refused it" in Router(client).route(SCANS).reason


BAD_ROWS = {
    "no JSON": lambda s, good: append(s, "routes", "{"),
    "a later version": lambda s, good: append(s, "routes", good, version=2),
    "no such model": lambda s, good: append(s, "routes", good | {"route": "free"}),
    "no time zone": lambda s, good: append(s, "routes", good | {"decided_at": "2026-01-01T00:00"}),
    "another mart's key": lambda s, good: append(s, "routes", good, key="acme.marts.computes"),
    "next year's route": lambda s, good: append(s, "routes", good, days=365),
    "a stray refusal": lambda s, good: append(s, "refusals", "x" * 10**5, key="<!channel>"),
    "a later refusal": lambda s, good: append_refusal(s, "standard", version=2),
    "an endless refusal": lambda s, good: append_refusal(s, "standard", at="9999-01-01T00:00Z"),
}


@pytest.mark.parametrize("write", BAD_ROWS.values(), ids=BAD_ROWS)
def test_a_bad_row_is_skipped_and_reported(steward, sandbox, caplog, write):
    router = Router(routed(steward))
    write(sandbox, as_released(sandbox, SCANS) | {"route": "enterprise"})
    found = [router.route(mart).route for mart in (SCANS, "acme.marts.computes")]
    assert (found, "Skipped 1 row" in caplog.text) == (["standard", "on_demand"], True)
    [warned] = [check for check in checks(steward.cloud()) if check.status != "ok"]
    assert "Skipped 1 row" in warned.detail
    refresh = steward.run("pricing", "refresh", "--json")
    assert (refresh.exit_code, "Skipped 1 row" in refresh.json["notes"][-1]) == (0, True)


def test_a_ruined_table_of_refusals_leaves_the_routes(steward, sandbox, caplog):
    client = routed(steward)
    sandbox.admin.delete_table(f"{STATE}.refusals")
    sandbox.table(f"{STATE}.refusals", {"other": "STRING"})
    assert Router(client).route(SCANS).route == "standard"
    assert "refusals cannot be read" in caplog.text
    assert steward.run("pricing", "refresh").exit_code == 0


def test_a_refusal_outlives_its_row_once_a_refresh_has_seen_it(steward, sandbox):
    client = routed(steward)
    append_refusal(sandbox, "standard")
    steward.run("pricing", "refresh")
    sandbox.admin.delete_table(f"{STATE}.refusals")
    assert Router(client).route(SCANS).route == "enterprise"


def test_no_refusal_can_send_a_mart_where_it_cannot_run(steward, sandbox):
    client = routed(steward, default="standard")
    for model in TARGETS:
        append_refusal(sandbox, model, PRIVATE)
    assert Router(client).route(PRIVATE).route != "standard"
    steward.run("pricing", "refresh")
    assert Router(client).route(PRIVATE).route != "standard"


def private(at=0, **columns):
    """Cheapest on demand, and never on Standard."""
    return [row("private", at=at, seconds=3600, scanned=10 * GIB, reads=[TAGGED], **columns)]


def test_a_refused_job_passes_over_a_default_that_is_ruled_out(steward, sandbox):
    client = routed(steward, private(), default="standard")
    refuse(sandbox, body="SELECT 1", **CPU_LIMIT)
    Router(client).query("SELECT 1", mart=PRIVATE)
    assert submitted(sandbox) == ["acme-on-demand", "acme-enterprise"]
    assert Router(client).route(PRIVATE).route == "enterprise"


def test_a_refused_job_with_nowhere_to_go_raises(steward, sandbox):
    targets = {model: TARGETS[model] for model in ("on_demand", "standard")}
    rows = private(project_id="acme-on-demand")
    client = routed(steward, rows, default="standard", targets=targets)
    refuse(sandbox, body="SELECT 1", **CPU_LIMIT)
    with pytest.raises(BadRequest):
        Router(client).query("SELECT 1", mart=PRIVATE)
    assert submitted(sandbox) == ["acme-on-demand"]


@pytest.mark.parametrize("days", [4, 45])
@pytest.mark.parametrize("released", [False, True], ids=["now", "first release"])
def test_a_stale_route_passes_over_a_default_that_is_ruled_out(steward, sandbox, days, released):
    client = routed(steward, private(), default="standard")
    if released:
        append(sandbox, "routes", as_released(sandbox, PRIVATE), key=PRIVATE)
    on(steward, days, lambda at: [row("computes", at=at)])
    get = steward.function("pricing-router").test_client().get
    assert get(f"/route?table={PRIVATE}").json["route"] == "on_demand"

    steward.run("pricing", "refresh")  # which sees no job of the mart
    assert "Standard is ruled out" in Router(client).route(PRIVATE).reason
    exported = steward.run("pricing", "export").json["routes"]
    assert {each["table"]: each["route"] for each in exported}[PRIVATE] == "on_demand"


def test_a_refused_pin_of_an_idle_mart_passes_over_it_too(steward, sandbox):
    client = routed(steward, private(), default="standard", pins={PRIVATE: "on_demand"})
    append_refusal(sandbox, "on_demand", PRIVATE)
    sandbox.advance(timedelta(days=2))
    steward.run("pricing", "refresh")
    assert Router(client).route(PRIVATE).route == "enterprise"
    sandbox.advance(timedelta(days=4))
    assert Router(client).route(PRIVATE).route == "enterprise"


def test_an_outage_of_the_store_does_not_forget_what_is_ruled_out(steward, sandbox):
    router = Router(routed(steward, private(), default="standard"))
    router.route(PRIVATE)
    sandbox.advance(timedelta(minutes=6))
    sandbox.fault(body="bq_steward_pricing", times=None, status=403, reason="accessDenied")
    assert router.route(PRIVATE).route == "on_demand"


def test_a_month_without_a_refresh_keeps_the_effect_and_repeats_no_news(steward, sandbox):
    hour = {"seconds": 3600, "scanned": 2 * TIB}
    seed(steward, row("scans", **hour))
    steward.run("pricing", "refresh")
    there = {"project_id": "acme-standard", "edition": "STANDARD"}
    on(steward, 32, lambda at: [row("scans", at=at, **hour, **there)])
    effect = steward.run("pricing", "refresh", "--json").json["effect"]
    assert effect["change"] == pytest.approx(4 - 6)
    # Depending on today's date, the ledger also tells of a month that has ended.
    news = [post["text"] for post in sandbox.slack() if post["text"].startswith("Pricing")]
    assert news == ["Pricing: 1 route changed"]
    assert read_routes(steward.cloud())[TableName.parse(SCANS)].origin == "enterprise"
