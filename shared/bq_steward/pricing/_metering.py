"""Holding the configuration and the replay against what Google has. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bq_steward.pricing._autoscaler import autoscale
from bq_steward.pricing._reservations import Reservation, Reservations, Spell
from bq_steward.pricing.history import Job
from bq_steward.pricing.meter import Timeline
from bq_steward.pricing.report import MeterCheck
from bq_steward.pricing.tariffs import TITLES, Tariff
from bq_steward.runtime.config.pricing import SLOT_STEP, Model, PricingConfig
from bq_steward.warehouse.prices import Prices

_DAY = 86_400


def check_meters(
    reservations: Reservations, jobs: Sequence[Job], tariffs: Mapping[Model, Tariff]
) -> Iterator[MeterCheck]:
    """Replay the jobs that ran in each reservation, under the settings that it had at the time."""
    for model, real in reservations.found.items():
        spells = [spell for spell in real.spells if spell.max_slots]
        if not spells or model not in tariffs:
            continue
        name, tariff = str(reservations.name_of(model)), tariffs[model]
        own = [job for job in jobs if (job.reservation or "").lower() == name and not job.refusal]
        replayed = _replayed(own, spells, tariff, real) / 3600
        metered = sum(spell.scaled_slot_seconds for spell in spells) / 3600
        days = sum(spell.end - spell.start for spell in spells) / _DAY
        error = (replayed - metered) * tariff.price / days
        yield MeterCheck(model, name, days, metered, replayed, error)


def _replayed(
    jobs: Sequence[Job], spells: Sequence[Spell], tariff: Tariff, real: Reservation
) -> int:
    """The slot-seconds of autoscaling."""
    if not jobs:
        return 0
    timeline = Timeline(jobs)
    demand = timeline.demand(jobs)
    by_setting = defaultdict(list)
    for spell in spells:
        by_setting[spell.baseline_slots, spell.max_slots].append((spell.start, spell.end))
    step_seconds = 0
    for (baseline, ceiling), spans in by_setting.items():
        then = with_idle_slots(replace(tariff, baseline_slots=baseline, max_slots=ceiling), real)
        moments = np.maximum(np.array(spans).ravel() - timeline.origin, 1)
        *_, so_far = autoscale(timeline.array, demand, then).before(moments)
        step_seconds += int((so_far[1::2] - so_far[::2]).sum())
    return step_seconds * SLOT_STEP


def with_idle_slots(tariff: Tariff, real: Reservation) -> Tariff:
    """Committed slots that no baseline takes are idle, and a borrower uses them as a baseline."""
    idle = max(real.committed_slots - tariff.baseline_slots, 0) * real.borrows
    ceiling = tariff.max_slots + (0 if real.predictable else idle)
    baseline = min(tariff.baseline_slots + idle, ceiling)
    return replace(tariff, baseline_slots=baseline, max_slots=ceiling)


def disagreements(
    reservations: Reservations, pricing: PricingConfig, prices: Prices
) -> Iterator[str]:
    """Where steward.yaml says other than BigQuery."""
    for model, real in reservations.found.items():
        name, target = reservations.name_of(model), pricing.targets.get(model)
        has = f"a baseline of {real.baseline_slots:,} and at most {real.max_slots:,} slots"
        if real.edition != model:
            yield f"{name} stands for {TITLES[model]}, but its edition is {real.edition}."
            continue
        if target is None:
            if real.baseline_slots:
                yield f"{name} has {has}. Give it a target, so that the routes count on that."
        elif (target.baseline_slots, target.slot_limit(model)) != (
            real.baseline_slots,
            real.max_slots,
        ):
            yield (
                f"{name} has {has}, but steward.yaml says {target.baseline_slots:,} and "
                f"{target.slot_limit(model):,}. Correct pricing.targets.{model}."
            )
        key = f"{model}_baseline"
        price = getattr(prices, key, None)
        if real.committed_slots and price is None:
            yield (
                f"{name} has {real.committed_slots:,} committed slots, "
                f"but steward.yaml prices its baseline at list price. Set prices.{key}."
            )
        elif (
            not real.committed_slots and price is not None and price < (getattr(prices, model) or 0)
        ):
            yield f"prices.{key} gives {name} a discount, but no commitment covers its baseline."
