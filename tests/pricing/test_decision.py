"""Worked examples of the bill. A slot-hour is $0.04 on Standard and $0.06 on Enterprise."""

from datetime import timedelta

import pytest

from bq_steward.pricing import search
from bq_steward.pricing.routes import Refusal, Route
from tests.bench.pricing_biller import Biller
from tests.bench.pricing_workloads import SHAPES, baseline_rule, workload
from tests.pricing.jobs import (
    GIB,
    NOW,
    TAGGED,
    TARGETS,
    TIB,
    decided,
    decided_on,
    job,
    routes_of,
)

HOUR = {"seconds": 3600, "slots": 100}
ON_DEMAND = {"model": "on_demand", "reservation": None, "project": "acme-on-demand"}


def worth(dollars):
    """The bytes that cost this much on demand."""
    return round(dollars / 6.25 * TIB)


def with_target(model, **keys):
    return TARGETS | {model: TARGETS.get(model, {"project": "acme-new"}) | keys}


def stored(route, *, age_days=1, **fields):
    known = {"reason": "", "daily_cost": {}, "currency": "USD", "run_id": "1"}
    decided_at = NOW - timedelta(days=age_days)
    fields = {"origin": "enterprise", **known, **fields}
    return Route(table="acme.marts.m", route=route, decided_at=decided_at, **fields)


def test_daily_cost_is_the_list_price_over_the_windows_days():
    jobs = [job("m", at=day * 86_400, scanned=TIB, **HOUR) for day in range(2)]
    [mart] = decided(*jobs, window_days=4).marts
    assert mart.daily_cost == pytest.approx(
        {"on_demand": 2 * 6.25 / 4, "standard": 2, "enterprise": 3, "enterprise_plus": 5}
    )


def test_a_short_job_goes_on_demand_although_its_slots_used_are_cheaper():
    # Used: 200 slot-seconds, $0.0022. Billed: 100 slots for 60 s, $0.0667. On demand: $0.03.
    report = decided(job("m", seconds=2, slots=100, scanned=worth(0.03)))
    assert routes_of(report) == {"m": "on_demand"}
    assert report.estimate.today == pytest.approx(100 * 60 / 3600 * 0.06)
    assert "would add $0.04 a day" in report.marts[0].reason


def test_fluid_scaling_makes_the_same_job_cheapest_on_slots():
    short = job("m", seconds=2, slots=100, scanned=worth(0.03))
    report = decided(short, targets=with_target("standard", fluid_scaling=True))
    assert routes_of(report) == {"m": "standard"}
    assert report.estimate.routed == pytest.approx(100 * 2 / 3600 * 0.04)


def test_marts_that_share_a_minute_move_together_although_none_would_alone():
    # Five cost 5 x $0.02 on demand. Alone or together they bill 50 slots for 60 s: $0.0333.
    jobs = [job(f"m{n}", seconds=5, slots=10, scanned=worth(0.02), **ON_DEMAND) for n in range(5)]
    lone = job("lone", at=9000, seconds=5, slots=10, scanned=worth(0.02), **ON_DEMAND)
    report = decided(*jobs, lone)
    assert routes_of(report) == {f"m{n}": "standard" for n in range(5)} | {"lone": "on_demand"}
    assert report.estimate.saving_against_today == pytest.approx(5 * 0.02 - 50 * 60 / 3600 * 0.04)


def test_a_baseline_is_paid_anyway_so_marts_fill_it():
    targets = with_target("enterprise", baseline_slots=100)
    report = decided(job("m", scanned=worth(1), **HOUR, **ON_DEMAND), targets=targets)
    assert routes_of(report) == {"m": "enterprise"}
    assert (report.estimate.routed, report.estimate.today) == pytest.approx(
        (100 * 24 * 0.06, 144 + 1)
    )


def test_a_commitment_prices_the_baseline_alone():
    report = decided(
        job("m", seconds=3600, slots=150, scanned=9 * TIB, reads=[TAGGED]),
        targets=with_target("enterprise", baseline_slots=100),
        prices={"enterprise_baseline": 0.036},
    )
    assert report.estimate.routed == pytest.approx(100 * 24 * 0.036 + 50 * 0.06)


def test_other_peoples_jobs_use_up_the_baseline():
    analyst = job(None, by_principal=False, **HOUR)
    targets = with_target("enterprise", baseline_slots=100)
    report = decided(job("m", scanned=worth(1), **HOUR), analyst, targets=targets)
    assert routes_of(report) == {"m": "on_demand"}  # $1, where 100 more slots would be $6


def test_a_mart_rides_in_the_step_that_other_jobs_pay_for():
    analyst = job(None, by_principal=False, seconds=3600, slots=10)
    report = decided(job("m", seconds=3600, slots=40, scanned=TIB), analyst)
    assert routes_of(report) == {"m": "enterprise"}
    assert report.estimate.routed == pytest.approx(50 * 0.06)


@pytest.mark.parametrize(
    ("reservation", "shared"), [("acme-admin:US.enterprise", True), ("acme-admin:US.bi", False)]
)
def test_jobs_of_other_projects_count_only_in_a_targets_reservation(reservation, shared):
    analyst = job(None, by_principal=False, project="acme", reservation=reservation, **HOUR)
    report = decided(job("m", at=0, scanned=9 * TIB, **HOUR), analyst)
    assert report.estimate.routed == pytest.approx(4 + 6 * shared)


@pytest.mark.parametrize(
    ("on_demand", "margin", "route"),
    [(5.8, 5, "enterprise"), (5.6, 5, "on_demand"), (5.8, 0, "on_demand")],
)
def test_a_mart_stays_unless_the_gain_clears_the_margin(on_demand, margin, route):
    # 5% of $6 on Enterprise is $0.30.
    tagged = job("m", scanned=worth(on_demand), reads=[TAGGED], **HOUR)
    [mart] = decided(tagged, margin_percent=margin).marts
    assert mart.route == route
    assert ("save $0.20 a day, which does not clear" in mart.reason) == (route == "enterprise")


@pytest.mark.parametrize(("age_days", "route"), [(1, "on_demand"), (9, "enterprise")])
def test_the_margin_is_measured_from_a_fresh_stored_route(age_days, route):
    tagged = job("m", scanned=worth(6.1), reads=[TAGGED], **HOUR)
    assert routes_of(decided(tagged, routes=[stored("on_demand", age_days=age_days)]))["m"] == route


@pytest.mark.parametrize(
    ("held", "saving"),
    [
        ({}, 0),
        ({"routes": [stored("on_demand")]}, -0.1),
        ({"pins": {"acme.marts.m": "on_demand"}}, -0.1),
    ],
)
def test_a_pin_or_a_stored_route_can_cost_more_than_today(held, saving):
    report = decided(job("m", scanned=worth(6.1), reads=[TAGGED], **HOUR), **held)
    assert report.estimate.saving_against_today == pytest.approx(saving)


def test_the_marts_together_may_not_swamp_a_reservation():
    # Each is an hour of all of Standard. A third would leave it two hours behind.
    targets = with_target("standard", max_slots=100)
    report = decided(*(job(f"m{n}", scanned=9 * TIB, **HOUR) for n in range(6)), targets=targets)
    assert [(share.marts, share.longest_queue_seconds) for share in report.mix] == [
        (0, 0),
        (2, 3600),
        (4, 0),
    ]
    assert "would queue there for over 60 minutes" in report.marts[0].reason


def test_enterprise_plus_is_a_target_like_another():
    targets = with_target("enterprise_plus", baseline_slots=100)
    report = decided(job("m", scanned=9 * TIB, **HOUR), targets=targets)
    assert routes_of(report) == {"m": "enterprise_plus"}
    assert report.estimate.routed == pytest.approx(100 * 24 * 0.10)


def test_a_pin_holds_with_its_doubt_stated_and_with_no_history():
    pins = {"acme.marts.m": "standard", "acme.marts.monthly_20260101": "on_demand"}
    report = decided(job("m", reads=[TAGGED]), pins=pins)
    assert routes_of(report) == {"m": "standard", "monthly_*": "on_demand"}
    assert "although it reads acme.crm.users" in report.marts[0].reason


@pytest.mark.parametrize(("days_ago", "route"), [(29, "enterprise"), (31, "standard")])
def test_a_refusal_beats_a_pin_for_thirty_days(days_ago, route):
    refusals = {"standard": Refusal(cause="edition", at=NOW - timedelta(days=days_ago))}
    report = decided(
        job("m", scanned=TIB),
        routes=[stored("enterprise", refusals=refusals)],
        pins={"acme.marts.m": "standard"},
    )
    assert routes_of(report) == {"m": route}


def test_savings_are_against_today_and_against_the_default():
    report = decided(job("m", scanned=2 * TIB, **HOUR, **ON_DEMAND))
    estimate = report.estimate
    assert (estimate.saving_against_today, estimate.saving_against_default) == pytest.approx(
        (8.5, 2)
    )
    assert report.effect is None


def test_once_routes_are_in_use_the_same_window_shows_their_effect():
    moved = {"model": "standard", "project": "acme-standard", "reservation": "a:US.std"}
    jobs = [job("m", scanned=TIB, **HOUR), job("m", at=90_000, scanned=TIB, **HOUR, **moved)]
    effect = decided(*jobs, routes=[stored("standard")], window_days=2).effect
    assert (effect.before_routing, effect.as_run, effect.change) == pytest.approx(
        (6, (6 + 4) / 2, -1)
    )


def test_with_no_targets_enterprise_is_as_large_as_the_marts_need():
    report = decided(job("m", slots=5010, scanned=99 * TIB), job("n", scanned=GIB), targets={})
    assert routes_of(report) == {"m": "enterprise", "n": "on_demand"}
    assert [share.max_slots for share in report.mix] == [None, 1600, 5050]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", [100, 101])
def test_small_workloads_get_the_optimum_of_the_naive_biller(shape, seed):
    load = workload(shape, 6, seed, days=1)
    report, biller = decided_on(load), Biller(load)
    plan = [routes_of(report)[mart.name] for mart in load.marts]
    assert biller.can_run(plan)
    assert report.estimate.routed == pytest.approx(biller.bill(plan))
    assert biller.bill(plan) <= biller.optimum() * 1.02


@pytest.mark.parametrize("shape", SHAPES)
def test_with_no_effort_to_spare_the_rivals_are_still_matched(shape, monkeypatch):
    monkeypatch.setattr(search, "EFFORT", 0)
    load = workload(shape, 20, seed=7, days=1)
    biller, rule = Biller(load), [baseline_rule(mart) for mart in load.marts]
    assert biller.can_run(rule)
    rivals = min(biller.bill(rule), biller.bill(["enterprise"] * 20))
    assert decided_on(load).estimate.routed <= rivals + 1e-9
