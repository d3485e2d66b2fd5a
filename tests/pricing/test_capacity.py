"""Capacity advice. Each figure is worked by hand from Google's rules, for a month of 30 days."""

import pytest

from bq_steward.pricing._advice.compute import Adviser
from tests.bench.pricing_optimum import advised_bill, optimum
from tests.bench.pricing_workloads import workload
from tests.pricing.jobs import TARGETS, TIB, decided, decided_on, job


def advise(observed, config):
    return Adviser(observed, config).advise({})


def advised(*jobs, baseline=0, ceiling=2000, others=(), **keys):
    """With Enterprise and `others` on offer."""
    enterprise = {"project": "acme-enterprise", "baseline_slots": baseline, "max_slots": ceiling}
    targets = {model: TARGETS[model] for model in others} | {"enterprise": enterprise}
    return decided(*jobs, by=advise, targets=targets, **keys)


def outcome(result):
    return [
        (each.target, *each.settings.values(), round(each.monthly_saving, 2))
        for each in result.advice
    ]


def test_an_idle_baseline_goes_and_its_marts_leave_with_it():
    # 200 slots all day cost 200 * 24 * $0.06 = $288, and the mart runs on them for nothing.
    # Without them, its 100 slot-hours cost $4 on Standard.
    mart = job("m", seconds=3600, slots=100, scanned=9 * TIB)
    result = advised(mart, baseline=200, others=["on_demand", "standard"])
    assert outcome(result) == [("enterprise", 0, 2000, (288 - 4) * 30)]
    assert result.routes == {"acme.marts.m": "standard"}
    assert (result.bill.routed, result.bill.advised) == pytest.approx((288 * 30, 4 * 30))
    costs = {each.action: round(each.monthly_cost, 2) for each in result.advice[0].nearby}
    assert costs["baseline 50, at most 2,000 slots"] == (72 + 4) * 30


def test_only_the_idle_part_of_a_baseline_goes():
    service = job(None, at=0, seconds=86_400, slots=100, by_principal=False)
    assert outcome(advised(service, baseline=300)) == [("enterprise", 100, 2000, 288 * 30)]
    assert outcome(advised(service, baseline=100)) == []


def test_a_discounted_baseline_is_a_commitment_and_is_paid_either_way():
    result = advised(job("m"), baseline=200, prices={"enterprise_baseline": 0.048})
    assert outcome(result) == []
    assert result.bill.advised == pytest.approx(200 * 720 * 0.048)


def test_a_lower_ceiling_trades_held_slots_for_delay():
    # 1,000 slots for 3 s are held for a minute: $1. On 50 slots they take that minute: $0.05.
    bursts = [job(f"m{n}", at=n * 600, seconds=3, slots=1000) for n in range(10)]
    result = advised(*bursts)
    assert outcome(result) == [("enterprise", 0, 50, 10 * 0.95 * 30)]
    table = [(each.monthly_cost, each.longest_queue_seconds) for each in result.advice[0].nearby]
    assert [(round(cost, 2), queue) for cost, queue in table[:3]] == [(300, 0), (15, 57), (30, 27)]
    # Half a minute's queue allows 100 slots: $0.10.
    patient = advised(*bursts, max_queue_minutes=0.5)
    assert outcome(patient) == [("enterprise", 0, 100, 10 * 0.9 * 30)]


@pytest.mark.parametrize("owner", [{"mart": "wide"}, {"mart": None, "by_principal": False}])
def test_no_job_of_the_reservation_is_slowed_past_the_limit(owner):
    # Twice as slow, the wide job needs 400 slots. Each burst then costs $0.40 in place of $1.
    wide = job(at=40_000, seconds=600, slots=800, **owner)
    bursts = [job(f"m{n}", at=n * 600, seconds=3, slots=1000) for n in range(10)]
    assert outcome(advised(wide, *bursts)) == [("enterprise", 0, 400, 10 * 0.6 * 30)]


def test_a_higher_ceiling_lets_a_mart_come_off_on_demand():
    # $62.50 on demand. Its 100 slot-hours cost $6, but max_slowdown asks for 300 slots.
    mart = job("m", seconds=600, slots=600, scanned=10 * TIB, model="on_demand", reservation=None)
    result = advised(mart, ceiling=100, others=["on_demand"])
    assert outcome(result) == [("enterprise", 0, 300, 56.5 * 30)]


def test_advice_below_the_margin_is_left_out():
    # The idle 50 of 1,050 slots are 4.8% of the bill.
    service = job(None, at=0, seconds=86_400, slots=1000, by_principal=False)
    assert outcome(advised(service, baseline=1050)) == []
    assert outcome(advised(service, baseline=1050, margin_percent=4))[0][-1] == 72 * 30


@pytest.mark.parametrize("shape", ["nightly burst", "spread out", "idle baseline"])
@pytest.mark.parametrize("seed", range(2))
def test_settings_and_routes_are_within_a_percent_of_an_exhaustive_search(shape, seed):
    load = workload(shape, 5, seed, days=1)
    result = decided_on(load, by=advise)
    bill = advised_bill(
        load, [result.routes[f"acme.marts.{m.name}"] for m in load.marts], result.advice
    )
    assert bill <= optimum(load) * 1.01
    assert result.bill.advised == pytest.approx(bill * 30, abs=0.01)
    saved = sum(each.monthly_saving for each in result.advice)
    assert saved == pytest.approx(result.bill.routed - result.bill.advised)


@pytest.mark.parametrize("shape", ["nightly burst", "idle baseline"])
def test_the_marts_savings_add_up_to_the_reports(shape):
    report = decided_on(workload(shape, 12, 0, days=1))
    assert report.estimate.saving_against_today > 0
    saved = sum(mart.daily_saving for mart in report.marts)
    assert saved == pytest.approx(report.estimate.saving_against_today)
