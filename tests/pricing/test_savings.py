"""The ledger, through refreshes on the sandbox's clock. The figures follow from Google's rules."""

import csv
from datetime import UTC, datetime, timedelta

from bq_steward.ledger._savings import SAVINGS, TableSaving
from tests.pricing.jobs import TIB, row, section, seed
from tests.pricing.stored import appended, bill_by, rewritten
from tests.pricing.test_advise import DAY, OURS, reserve

#: A refresh reads the reservations of no other project.
ADMIN = {"admin_project": "acme-admin"}
ON_DEMAND = {"project_id": "acme-on-demand", "edition": None, "reservation_id": None}


def hour(day, **columns):
    """100 slots for an hour, `day` days from today: $6 on Enterprise, and $6.25 a TiB on demand."""
    return row("m", at=(day + 1) * DAY + 3600, seconds=3600, slots=100, **columns)


def refresh(steward):
    outcome = steward.run("pricing", "refresh", "--json")
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    return outcome.json


def saved(steward, *arguments):
    result = steward.run("pricing", "savings", "--json", *arguments).json
    parts = ("routing", "retirement", "storage", "capacity", "total")
    return {p: round(sum(month[p] for month in result["months"]), 2) for p in parts}, result


def test_followed_advice_counts_from_its_day_and_a_loss_is_a_loss(steward, sandbox, tmp_path):
    seed(steward, hour(-1, scanned=TIB // 100), job_projects=["acme"], window_days=3, **ADMIN)
    reserve(sandbox, 0, 2000)
    sandbox.dataset("acme.daily")
    sandbox.import_storage([appended("raw.events"), rewritten("daily.t")])
    assert refresh(steward)["marts"][0]["route"] == "on_demand"
    sums, result = saved(steward)
    assert (sums["total"], result["still_to_be_had"]["storage"]) == (0, 160)

    bill_by(sandbox, "acme.raw", "PHYSICAL")
    bill_by(sandbox, "acme.daily", "PHYSICAL")
    reserve(sandbox, 50, 1950)
    refresh(steward)
    sandbox.advance(timedelta(days=3))
    # The route is followed for two days, and on the second the mart scans far more.
    sandbox.import_jobs(
        [hour(0), hour(1, scanned=TIB, **ON_DEMAND), hour(2, scanned=2 * TIB, **ON_DEMAND)]
    )
    for _ in range(2):
        refresh(steward)
    sums, result = saved(steward, "--csv", tmp_path / "savings.csv")
    assert sums == {
        "routing": (6 - 6.25) + (6 - 12.5),
        "retirement": 0,
        "storage": (160 - 400) * 3 / 30,
        "capacity": -213,  # 50 slots were idle for 71 of 72 hours, at $0.06
        "total": -243.75,
    }
    followed = {each["target"]: each["saved"] for each in result["followed"]}
    assert followed == {"acme.raw": 16, "acme.daily": -40, "enterprise": -213}
    with (tmp_path / "savings.csv").open(encoding="utf-8-sig") as file:
        written = [float(each["total"]) for each in csv.DictReader(file)]
    assert written == [month["total"] for month in result["months"]]
    assert "have lost $243.75" in steward.run("pricing", "savings").stdout

    advice = steward.run("pricing", "advise", "--json").json
    [locked] = [each for each in advice["unjudged"] if each["target"] == "acme.daily"]
    assert locked["remedy"] == f"Ask again on {datetime.now(UTC) + timedelta(days=14):%F}."


def test_the_meter_dates_a_change_and_an_unread_reservation_has_not_changed(steward, sandbox):
    seed(steward, hour(-1), window_days=7, **ADMIN)
    reserve(sandbox, 200, 1800)
    refresh(steward)
    sandbox.advance(timedelta(days=2))
    reserve(sandbox, 100, 1900)
    tomorrow = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(1)
    minutes = [
        OURS
        | {"period_start": (tomorrow + timedelta(minutes=minute)).isoformat()}
        | {"slots_assigned": baseline, "autoscale": {"max_slots": 2000 - baseline}}
        for minute, baseline in enumerate((200, 100))
    ]
    sandbox.import_reservations(minutes, "RESERVATIONS_TIMELINE")
    refresh(steward)
    assert saved(steward)[0]["capacity"] == 144  # 100 slots for a day, at $0.06

    sandbox.advance(timedelta(days=1))
    sandbox.grant("*", "acme-admin", "bigquery.reservations.list", deny=True)
    refresh(steward)
    assert saved(steward)[0]["capacity"] == 288


def test_slack_gets_each_month_once_and_routes_outlast_a_broken_ledger(steward, sandbox):
    seed(steward, hour(-1))
    steward.configure(pricing=section(), unused={"projects": ["acme"]})
    now = sandbox.now()
    last = now.date().replace(day=1) - timedelta(days=1)
    costs = {"compute": 300, "compute_from": last, "storage": 0, "storage_from": last}
    retired = TableSaving(table="acme.marts.old", retired_at=now, currency="USD", **costs)
    SAVINGS.load(steward.cloud(), [retired])
    for _ in range(2):
        assert steward.push("pricing-router").json["outcome"] == "done"
    titles = [post["text"] for post in sandbox.slack() if post.get("text", "").startswith("Sav")]
    assert titles == [f"Savings: {last:%B %Y} saved $10.00"]

    sandbox.fault(body="pricing-storage", status=503, times=None)
    with steward.impatient():
        assert "not all recorded" in " ".join(refresh(steward)["notes"])
