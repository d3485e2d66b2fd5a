"""`pricing advise` through the command. Each figure is worked by hand from Google's rules."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from bq_sandbox.cli import app as sandbox_app
from bq_steward.pricing import check_setup, find_prospects
from bq_steward.runtime.names import TableName
from tests.pricing.jobs import BUILDER, TAGGED, TARGETS, TIB, by_name, row, seed, three_marts

DAY = 86_400
OURS = {"project_id": "acme-admin", "reservation_name": "enterprise", "edition": "ENTERPRISE"}


def enterprise(**keys):
    return {"enterprise": TARGETS["enterprise"] | keys}


def reserve(sandbox, baseline, scaling, **columns):
    setting = {"slot_capacity": baseline, "autoscale": {"max_slots": scaling}}
    sandbox.import_reservations([OURS | setting | columns])


def meter(sandbox, minute):
    """Yesterday's timeline. `minute` gives the baseline and the slots scaled in each."""
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(1)
    rows = [
        OURS
        | {
            "period_start": (start + timedelta(minutes=number)).isoformat(),
            "slots_assigned": baseline,
            "autoscale": {"max_slots": 2000 - baseline},
            "period_autoscale_slot_seconds": scaled * 60,
        }
        for number in range(1440)
        for baseline, scaled in [minute(number)]
    ]
    sandbox.import_reservations(rows, "RESERVATIONS_TIMELINE")


def advise(steward, kind):
    result = steward.run("pricing", "advise", "--json").json
    return [
        [each for each in result[key] if each["kind"] == kind] for key in ("advice", "unjudged")
    ]


def doctors_view(steward):
    [check] = [each for each in check_setup(steward.cloud()) if "meter" in each.name]
    assert check.status == "warning"
    return check


def steady(days):
    """Each day: 100 slots for 24 hours, 50 more for 18, and 50 more for 6."""
    return [
        row("base" if hours == 24 else None, at=-day * DAY, seconds=hours * 3600, slots=slots)
        for day in range(days)
        for hours, slots in ((24, 100), (18, 50), (6, 50))
    ]


def test_the_real_baseline_is_advised_on_before_any_target_is_configured(steward, tmp_path):
    mart = row("m", seconds=3600, slots=100, scanned=2 * TIB, reads=[TAGGED])
    seed(steward, mart, targets={}, job_projects=["acme-enterprise"])
    advice, [unjudged] = advise(steward, "capacity")
    assert not advice
    assert "resourceViewer on acme-admin" in unjudged["remedy"]

    export = tmp_path / "reservations.json"
    export.write_text(
        json.dumps(OURS | {"slot_capacity": "200", "autoscale": {"max_slots": "800"}})
    )
    assert CliRunner().invoke(sandbox_app, ["import", "reservations", str(export)]).exit_code == 0
    steward.sandbox.clear_requests()
    [advice], _ = advise(steward, "capacity")
    assert advice["monthly_saving"] == pytest.approx((200 * 24 - 100) * 0.06 * 30, abs=0.005)
    assert advice["statement"] == (
        "ALTER RESERVATION `acme-admin.region-us.enterprise`\n"
        "SET OPTIONS (slot_capacity = 0, autoscale_max_slots = 1000);"
    )
    writes = [r["path"] for r in steward.sandbox.requests() if r["method"] != "GET"]
    assert all(path.endswith("/queries") for path in writes)


def test_commitments_are_paid_either_way_and_other_baselines_draw_on_them(steward):
    seed(steward, row("m", seconds=3600, slots=100), targets=enterprise(baseline_slots=100))
    reserve(steward.sandbox, 400, 1600)
    reserve(steward.sandbox, 100, 0, reservation_name="theirs")
    commitment = {"capacity_commitment_id": "1", "commitment_plan": "ANNUAL", "slot_count": 250}
    steward.sandbox.import_reservations([OURS | commitment], "CAPACITY_COMMITMENTS")
    result = steward.run("pricing", "advise", "--json").json
    [advice] = [each for each in result["advice"] if each["kind"] == "capacity"]
    assert advice["settings"] == {"baseline_slots": 150, "max_slots": 2000}
    assert advice["monthly_saving"] == pytest.approx(250 * 720 * 0.06, abs=0.005)
    assert result["bill"]["advised"] == pytest.approx(150 * 720 * 0.048, abs=0.005)
    notes = " ".join(result["notes"])
    assert "a baseline of 400 and at most 2,000 slots, but steward.yaml says 100" in notes
    assert "Set prices.enterprise_baseline" in notes
    assert "steward.yaml says 100" in doctors_view(steward).detail

    assignment = {"assignment_id": "1", "assignee_type": "PROJECT", "assignee_id": "acme-bi"}
    steward.sandbox.import_reservations([OURS | assignment], "ASSIGNMENTS")
    advice, [unjudged] = advise(steward, "capacity")
    assert not advice
    assert "acme-bi" in unjudged["reason"]


def test_no_capacity_advice_is_smaller_than_the_replays_error(steward):
    # The baseline was raised to 50 at noon. Each job scales to the rest of its 100 slots.
    jobs = [row("m", at=hour * 3600, seconds=3600, slots=100) for hour in (1, 13)]
    seed(steward, *jobs, targets=enterprise(baseline_slots=50))
    reserve(steward.sandbox, 50, 1950)

    def billed(extra):
        return lambda m: (50 * (m >= 720), {1: 100, 13: 50, 20: extra}.get(m // 60, 0))

    meter(steward.sandbox, billed(100))
    [check] = steward.run("pricing", "report", "--json").json["meter"]
    assert (check["replayed_slot_hours"], check["metered_slot_hours"]) == (150, 250)
    assert check["daily_error"] == pytest.approx(-6)
    shown = steward.run("pricing", "advise").stdout
    # 50 slots are idle for 22 hours a day.
    assert "saves $1,980.00 a month (the replay is $180.00 from the meter)" in shown
    assert "baseline_slots: 0" in shown

    meter(steward.sandbox, billed(1150))
    advice, [unjudged] = advise(steward, "capacity")
    assert not advice
    assert "$1,980.00 a month, but the replay is $2,070.00" in unjudged["reason"]


def test_a_refused_meter_is_named_and_the_configuration_stands_in(steward):
    seed(steward, row("m", seconds=3600, slots=100), targets=enterprise(baseline_slots=100))
    reserve(steward.sandbox, 100, 1900)
    steward.sandbox.grant("*", "acme-admin", "bigquery.reservations.list", deny=True)
    result = steward.run("pricing", "advise", "--json").json
    [advice] = result["advice"]
    assert advice["replay_error"] is None
    assert "could not be checked" in advice["risk"]
    assert "resourceViewer" in " ".join(result["notes"])
    assert "add-iam-policy-binding acme-admin" in doctors_view(steward).fix


@pytest.mark.parametrize("window_days", [7, 28])
def test_a_commitment_covers_the_steps_that_are_busy_enough(steward, window_days):
    keys = {"targets": enterprise(), "window_days": window_days, "max_queue_minutes": 0}
    rows = steady(28)
    seed(steward, *rows[:-3], **keys)
    advice, [unjudged] = advise(steward, "commitment")
    assert not advice
    assert "27 days of history" in unjudged["reason"]

    steward.sandbox.import_jobs(rows[-3:])
    [advice], _ = advise(steward, "commitment")
    # Three years: 100 * 720 + 50 * 540 slot-hours at $0.06, against 150 * 720 at $0.036.
    assert advice["action"] == "commit 150 slots for three years"
    assert advice["monthly_saving"] == pytest.approx(5940 - 3888, abs=0.005)
    assert "may fall by 35%" in advice["reason"]  # 1 - 3888 / 5940
    assert "slot_count = 150, edition = 'ENTERPRISE', plan = 'THREE_YEAR'" in advice["statement"]
    # One year: the step that is busy for 75% of the time does not pay at 20% off.
    year = advice["nearby"][1]
    assert year["action"] == "commit 100 slots for one year"
    assert year["monthly_saving"] == pytest.approx(100 * 720 * (0.06 - 0.048), abs=0.005)


@pytest.mark.parametrize("builder", [BUILDER, "etl@example.com"])
def test_no_commitment_is_advised_for_building_a_table_that_is_to_be_retired(steward, builder):
    rows = [each | {"user_email": builder} for each in steady(28)[::3]]
    seed(steward, *rows, row("m"), targets=enterprise(), window_days=7, max_queue_minutes=0)

    def committed(*leaving):
        found = find_prospects(steward.cloud(), set(map(TableName.parse, leaving))).advice
        return [each.action for each in found.advice if each.kind == "commitment"] + [
            each.reason for each in found.unjudged if each.kind == "commitment"
        ]

    assert committed() == ["commit 100 slots for three years"]
    assert committed("acme.marts.base", "acme.marts.m") == []


def test_standard_takes_no_commitment(steward):
    place = {"project_id": "acme-standard", "edition": "STANDARD", "reservation_id": "a:US.s"}
    targets = {"standard": TARGETS["standard"]}
    seed(steward, *(each | place for each in steady(28)), targets=targets, default="standard")
    assert advise(steward, "commitment") == [[], []]


def test_the_report_says_what_each_move_saves(steward):
    seed(steward, *three_marts())
    marts = by_name(steward.run("pricing", "report", "--json").json)
    savings = {name: round(mart["daily_saving"], 2) for name, mart in marts.items()}
    assert savings == {"computes": 5.94, "scans": 2, "private": 0}
    shown = steward.run("pricing", "report").stdout
    assert "enterprise → standard, saves $2.00" in shown
    assert "enterprise, as today" in shown


def test_without_prices_the_missing_keys_are_named(steward):
    steward.configure(location="europe-west9", pricing={"principals": ["marts@example.com"]})
    shown = steward.run("pricing", "advise")
    assert shown.exit_code == 0
    assert "Not judged: capacity" in shown.stdout
    assert "prices.enterprise" in shown.stdout
