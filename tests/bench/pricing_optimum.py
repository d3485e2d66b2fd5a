"""Every setting with every plan, by the naive biller. It shares no code with the product."""

import itertools
import math
from functools import cache

from tests.bench.pricing_biller import autoscale, billed_bytes, can_run
from tests.bench.pricing_workloads import DAY, MAX_SLOTS, PRICES, TIB

MAX_SLOWDOWN = 2
MAX_QUEUE = 3600


def held_back(runs, max_slots):
    """Whether the ceiling makes the runs over twice as slow, and a minute a day longer."""
    took = sum(run.seconds for run in runs)
    takes = sum(max(run.seconds, run.slot_ms / 1000 / max_slots) for run in runs)
    days = len({run.start // DAY for run in runs})
    return takes > MAX_SLOWDOWN * took and takes - took > 60 * days


def reservation_bill(workload, model, members, baseline, max_slots):
    """For the window. It is infinite past a limit."""
    marts = [workload.marts[index].runs for index in members]
    fixed = workload.fixed if model == "enterprise" else []
    if any(held_back(runs, max_slots) for runs in [*marts, *([run] for run in fixed)]):
        return math.inf
    scaled, queue = autoscale([*itertools.chain(*marts), *fixed], max_slots, baseline)
    slot_seconds = scaled + baseline * workload.days * DAY
    return slot_seconds / 3600 * PRICES[model] if queue <= MAX_QUEUE else math.inf


def bill(workload, plan, reservation):
    """Per day. `reservation` prices a model with its marts."""
    marts = list(zip(workload.marts, plan, strict=True))
    if not all(can_run(*pair) for pair in marts):
        return math.inf
    scanned = sum(billed_bytes(run) for mart, m in marts if m == "on_demand" for run in mart.runs)
    slots = sum(
        reservation(model, tuple(index for index, route in enumerate(plan) if route == model))
        for model in MAX_SLOTS
    )
    return (scanned / TIB * PRICES["on_demand"] + slots) / workload.days


def advised_bill(workload, plan, advice):
    """Per day, with each piece of `advice` followed in turn."""
    settings = {model: (0, most) for model, most in MAX_SLOTS.items()}
    settings["enterprise"] = (workload.baseline_slots, MAX_SLOTS["enterprise"])
    discount = 0
    for each in advice:
        settings[each.target] = (each.settings["baseline_slots"], each.settings["max_slots"])
        if each.kind == "commitment":
            off = {1: 0.2, 3: 0.4}[each.settings["years"]]
            discount += each.settings["slots"] * 24 * PRICES[each.target] * off

    def reservation(model, members):
        return reservation_bill(workload, model, members, *settings[model])

    return bill(workload, plan, reservation) - discount


def optimum(workload, baselines=(0, 50, 100)):
    """The smallest bill per day. Given the plan, each reservation has a best setting of its own."""

    @cache
    def cheapest(model, members):
        runs = [run for index in members for run in workload.marts[index].runs]
        runs += workload.fixed if model == "enterprise" else []
        # A ceiling above all that is ever asked for bills the same as any higher one.
        widths = [(run, run.slot_ms / 1000 / run.seconds) for run in runs]
        peak = max(
            (sum(w for r, w in widths if 0 <= run.start - r.start < r.seconds) for run in runs),
            default=1,
        )
        least = math.inf
        for baseline in baselines if model == "enterprise" else (0,):
            if baseline * workload.days * DAY / 3600 * PRICES[model] < least:
                top = min(max(math.ceil(peak), baseline) + 49, MAX_SLOTS[model])
                for ceiling in range(max(baseline, 50), top + 1, 50):
                    cost = reservation_bill(workload, model, members, baseline, ceiling)
                    least = min(least, cost)
        return least

    choices = [[model for model in PRICES if can_run(mart, model)] for mart in workload.marts]
    return min(bill(workload, plan, cheapest) for plan in itertools.product(*choices))
