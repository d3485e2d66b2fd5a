"""The autoscaler. Each figure is slots times seconds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bq_steward.pricing.meter import Meter, Timeline, combined, spans_of
from bq_steward.pricing.tariffs import Tariff
from tests.bench.pricing_biller import autoscale
from tests.bench.pricing_workloads import Run
from tests.pricing.jobs import job


def tariff(baseline=0, max_slots=1600, hold=60):
    """At 3,600 an hour, a slot-second costs 1."""
    return Tariff(3600, 3600, baseline, max_slots, hold)


def as_jobs(runs):
    return [job("m", at=at, seconds=seconds, slots=slots) for at, seconds, slots in runs]


@pytest.mark.parametrize(
    ("runs", "settings", "expected"),
    [
        pytest.param([(0, 100, 51)], {}, 100 * 100, id="51 slots bill as 100"),
        pytest.param([(0, 100, 50)], {}, 50 * 100, id="50 slots bill as 50"),
        pytest.param([(0, 1, 100)], {}, 100 * 60, id="a second bills as a minute"),
        pytest.param([(0, 1, 70)], {"hold": 0}, 100 * 1, id="fluid scaling keeps the steps"),
        pytest.param([(0, 5, 20), (0, 5, 30)], {}, 50 * 60, id="jobs share a step"),
        pytest.param([(0, 5, 50), (30, 5, 50)], {}, 50 * 60, id="jobs share a minute"),
        pytest.param(
            [(0, 1, 100), (30, 1, 200)], {}, 100 * 30 + 200 * 60, id="a new peak restarts the hold"
        ),
        pytest.param(
            [(0, 1, 100), (60, 1, 50)], {}, 100 * 60 + 50, id="scaling down starts no new hold"
        ),
        pytest.param([(0, 100, 130)], {"baseline": 100}, 50 * 100, id="the baseline goes first"),
        pytest.param([(0, 100, 100)], {"baseline": 100}, 0, id="the baseline is enough"),
        pytest.param(
            [(0, 100, 250)], {"max_slots": 100}, 100 * 250, id="work above the ceiling waits"
        ),
        pytest.param(
            [(0, 1, 9000)], {"max_slots": 500}, 500 * 60, id="a spike bills at the ceiling"
        ),
    ],
)
def test_the_bill_is_for_slots_allocated(runs, settings, expected):
    jobs = as_jobs(runs)
    timeline = Timeline(jobs)
    assert Meter(tariff(**settings), timeline).price(timeline.load(jobs)) == pytest.approx(expected)


runs = st.lists(
    st.tuples(st.integers(0, 400), st.integers(1, 150), st.integers(1, 400)), max_size=6
)


@given(runs, runs, runs, st.sampled_from([0, 100]), st.sampled_from([0, 60]))
def test_pricing_a_change_agrees_with_billing_every_second(kept, removed, added, baseline, hold):
    def naive(runs):
        whole = [Run(at, seconds, slots * seconds * 1000) for at, seconds, slots in runs]
        return autoscale(whole, 300, baseline, hold)[0]

    timeline = Timeline(as_jobs(kept + removed + added))
    meter = Meter(tariff(baseline, 300, hold), timeline)
    old, new = timeline.load(as_jobs(removed)), timeline.load(as_jobs(added))
    meter.price(timeline.load(as_jobs(kept)), keep=True)
    meter.price(old, keep=True)

    change = meter.price(combined([new], [old]))
    assert change == pytest.approx(naive(kept + added) - naive(kept + removed))
    meter.price(combined([new], [old]), keep=True)
    assert meter.scaled_slot_hours * 3600 == pytest.approx(naive(kept + added))


@given(runs, runs, st.sampled_from([0, 100]), st.sampled_from([0, 60]))
def test_a_change_may_follow_a_replay_of_the_whole_window(first, second, baseline, hold):
    both = [Run(at, seconds, slots * seconds * 1000) for at, seconds, slots in first + second]
    billed, queue = autoscale(both, 300, baseline, hold)
    timeline = Timeline(as_jobs(first + second))
    meter = Meter(tariff(baseline, 300, hold), timeline)
    meter.price_whole(*timeline.loads([spans_of(as_jobs(first))]).chosen([1]), keep=True)
    meter.price(timeline.load(as_jobs(second)), keep=True)
    assert meter.scaled_slot_hours * 3600 == pytest.approx(billed)
    assert meter.longest_queue_seconds == pytest.approx(queue)
