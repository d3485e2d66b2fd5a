"""Which baseline and ceiling each reservation should have, searched together with the routes.

A baseline slot at list price never bills less than the autoscaler would, so the cheapest baseline
is the committed one. The ceiling has no such rule: a lower one wastes less of each step and of each
minute's hold, until work queues or marts must leave. The reservations take turns to try their
ceilings, each with the routes searched again, for as long as the effort lasts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bq_steward.pricing._advice.trials import Trial, Trials
from bq_steward.pricing.search import EFFORT
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import MAX_STANDARD_SLOTS, SLOT_STEP, Model

#: The work of trying ceilings, and of the last search for routes.
_SURVEY, _POLISH = EFFORT * 0.5, EFFORT * 0.5
_ROUNDS = 3
#: The most ceilings that a reservation tries: all up to here, and ever fewer above.
_CEILINGS = 40
_NOTHING = 1e-6


@dataclass(frozen=True)
class Capacity:
    today: Trial
    advised: Trial
    #: For the window: what each changed setting saves, on top of the others.
    savings: dict[Model, float]
    #: What the settings would have saved that were not worth it.
    declined: dict[Model, float]


def search_capacity(
    trials: Trials, models: Sequence[Model], worth: Callable[[Model, float, float], bool]
) -> Capacity:
    """`worth` is asked with a model, what a setting would save, and what the model costs."""
    today = best = trials.held(trials.study.replay.tariffs, trials.study.ledger.plan)
    models = sorted(models, key=lambda model: -today.costs[model])
    savings: dict[Model, float] = {}
    declined: dict[Model, float] = {}
    settled: set[Model] = set()
    for turn, model in enumerate(models * _ROUNDS):
        if model in settled or (turn >= len(models) and trials.effort > _SURVEY):
            continue
        found = _best_setting(trials, best, model, _SURVEY * min((turn + 1) / len(models), 1))
        found = _least_change(trials, found, model, today.tariffs[model])
        # What the new routes would save without the new setting is not the setting's.
        without = trials.held(best.tariffs, found.plan)
        saving = min(best.bill, best.bill if without.obstacle else without.bill) - found.bill
        if saving > _NOTHING and (model in savings or worth(model, saving, today.costs[model])):
            savings[model] = savings.get(model, 0) + best.bill - found.bill
            best, settled = found, set()
        elif saving > _NOTHING:
            declined[model] = saving
        settled.add(model)
    if savings:
        polished = trials.rerouted(best.tariffs, best.plan, _POLISH)
        if polished.bill < best.bill:
            savings[max(savings, key=savings.__getitem__)] += best.bill - polished.bill
            best = polished
    return Capacity(today, best, savings, {m: s for m, s in declined.items() if m not in savings})


def _best_setting(trials: Trials, start: Trial, model: Model, until: float) -> Trial:
    cuts = len(trials.study.replay.timeline.cuts)
    effort = min(max(_SURVEY / 50, 20 * cuts), _SURVEY / 3)
    # A large window judges each ceiling on the routes that it has, and searches them once, last.
    is_large = cuts * _CEILINGS > _SURVEY
    held: list[Trial] = []
    for tariff in _settings(trials, start, model):
        held.append(trials.held({**start.tariffs, model: tariff}, start.plan))
        lowered = tariff.max_slots < start.tariffs[model].max_slots
        if held[-1].obstacle and lowered and is_large:
            break
    held.sort(key=lambda trial: trial.score)
    best = min(start, *held, key=lambda trial: trial.score)
    for tried, trial in enumerate(held):
        if is_large or (tried and trials.effort > until):
            break
        if trial.tariffs != start.tariffs:
            found = trials.rerouted(trial.tariffs, best.plan, effort)
            if found.score < best.score - _NOTHING:
                best = found
    return best


def _settings(trials: Trials, start: Trial, model: Model) -> Iterator[Tariff]:
    """The ceilings that can make a difference, the highest first, on the cheapest baseline."""
    study, now = trials.study, start.tariffs[model]
    # Nothing waits above the peak of all the marts that might come.
    crowd = [model if model in (*m.allowed, *m.too_wide) else "on_demand" for m in study.marts]
    peak = trials.demand(model, crowd).peak
    top = min(peak, MAX_STANDARD_SLOTS) if model == "standard" else peak
    ceilings, slots = {now.max_slots, top}, SLOT_STEP
    while slots < top:
        ceilings.add(slots)
        slots += SLOT_STEP * (1 + slots // (_CEILINGS * SLOT_STEP // 2))
    committed = now.committed_slots // SLOT_STEP * SLOT_STEP
    for ceiling in sorted({max(each, committed) for each in ceilings}, reverse=True):
        yield replace(now, baseline_slots=committed, max_slots=ceiling)


def _least_change(trials: Trials, found: Trial, model: Model, today: Tariff) -> Trial:
    """Of the settings that cost no more, the nearest to today's: a change must earn its delay."""
    for key in ("max_slots", "baseline_slots"):
        goal = getattr(today, key)
        for leap in (True, False):
            while (now := getattr(found.tariffs[model], key)) != goal:
                step = max(min(goal - now, SLOT_STEP), -SLOT_STEP)
                tariff = replace(found.tariffs[model], **{key: goal if leap else now + step})
                if tariff.baseline_slots > tariff.max_slots:
                    break
                trial = trials.held({**found.tariffs, model: tariff}, found.plan)
                if trial.score > found.score + _NOTHING:
                    break
                found = trial
    return found


def nearby(trials: Trials, advised: Trial, model: Model) -> Iterator[Trial]:
    """The advised setting and those around it, on the advised routes."""
    now = advised.tariffs[model]
    baseline, ceiling = now.baseline_slots, now.max_slots
    ceilings = {ceiling - SLOT_STEP, ceiling, ceiling + SLOT_STEP, ceiling * 2}
    settings = {(baseline, each) for each in ceilings}
    if model != "standard":
        settings |= {(baseline + step, ceiling) for step in (-SLOT_STEP, SLOT_STEP)}
    for low, high in sorted(settings):
        if 0 <= low <= high and 0 < high <= (MAX_STANDARD_SLOTS if model == "standard" else high):
            tariff = replace(now, baseline_slots=low, max_slots=high)
            yield trials.held({**advised.tariffs, model: tariff}, advised.plan)
