"""What is open to each mart, before the bill is weighed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from bq_steward.pricing._store import Pin, Refusal, Route, still_binding
from bq_steward.pricing.eligibility import Eligibility, last_resort, too_slow
from bq_steward.pricing.history import Job
from bq_steward.pricing.marts import Mart
from bq_steward.pricing.naming import mart_of
from bq_steward.pricing.tariffs import Tariff, list_costs, offered_models
from bq_steward.runtime.config.pricing import Model, PricingConfig
from bq_steward.runtime.names import TableName
from bq_steward.warehouse.prices import Prices

_DAY = 86_400


@dataclass(frozen=True)
class Options:
    mart: Mart
    #: Its list price for the window.
    costs: Mapping[Model, float | None]
    #: Where it ran last, where it ran before it had a route, and what a move is measured from.
    today: Model
    origin: Model
    anchor: Model
    #: Never empty.
    allowed: Sequence[Model]
    ruled_out: dict[Model, str]
    refusals: dict[Model, Refusal]
    pinned: bool
    #: The models that only their `max_slots` rules out.
    too_wide: Sequence[Model] = ()
    pin: Pin | None = None

    def cost(self, model: Model) -> float:
        return self.costs[model] or 0.0


@dataclass(frozen=True)
class Rules:
    pricing: PricingConfig
    prices: Prices
    tariffs: Mapping[Model, Tariff]
    eligibility: Eligibility
    now: datetime
    #: The pins that people have set, besides those of the configuration.
    decided: Mapping[TableName, Pin] = field(default_factory=dict)

    @cached_property
    def pins(self) -> dict[TableName, Model]:
        fixed = {mart_of(table): model for table, model in self.pricing.pins.items()}
        return {mart: pin.model for mart, pin in self.decided.items()} | fixed

    def pin_of(self, mart: TableName) -> Pin:
        return self.decided.get(mart) or Pin(self.pins[mart])

    def options(self, mart: Mart, stored: Route | None) -> Options:
        pricing = self.pricing
        offered = offered_models(pricing)
        today = last_model(mart.jobs)
        origin = stored.origin if stored else today
        refusals = self.refusals(mart, stored)
        obstacles = self.eligibility.obstacles(mart)
        refusing = obstacles | {m: str(r) for m, r in refusals.items()}
        if origin == "enterprise_plus":
            for model, target in pricing.targets.items():
                if target.reservation and model != origin:
                    refusing[model] = "a job of an Enterprise Plus project cannot switch to it"
        tariffs = {model: tariff for model, tariff in self.tariffs.items() if model in offered}
        slow = {model: too_slow(mart, tariffs[model], pricing.max_slowdown) for model in tariffs}
        ruled_out = {m: why for m in offered if (why := refusing.get(m) or slow.get(m))}
        pin = self.pins.get(mart.table)
        # A pin overrules our doubts, but not BigQuery's refusal.
        pinned = [pin] if pin and pin not in refusals else []
        allowed = pinned or [model for model in offered if model not in ruled_out]
        # Any mart account can record a refusal, so refusals alone never push a mart onto a model
        # that its own jobs rule out.
        haven = next(
            (m for m in (pricing.default, *offered) if m not in obstacles), pricing.default
        )
        return Options(
            mart=mart,
            costs=list_costs(mart.jobs, self.prices),
            today=today,
            origin=origin,
            anchor=stored.route if stored and stored.is_fresh(pricing, self.now) else today,
            allowed=allowed or [last_resort(refusing, tariffs, haven)],
            ruled_out=ruled_out,
            refusals=refusals,
            pinned=bool(pinned),
            too_wide=[model for model in ruled_out if model not in refusing],
            pin=self.pin_of(mart.table) if pinned else None,
        )

    def refusals(self, mart: Mart, stored: Route | None) -> dict[Model, Refusal]:
        refusals = dict(stored.refusals) if stored else {}
        for job in mart.refused:
            if job.refusal:
                at = datetime.fromtimestamp(job.end, UTC)
                refusals[job.model] = Refusal(cause=job.refusal, at=at)
        return still_binding(refusals, self.now)


def last_model(jobs: Sequence[Job]) -> Model:
    """Where most of its work ran in the last half day in which it had any."""
    jobs = [job for job in jobs if job.slot_ms] or jobs
    since = max([job.start for job in jobs]) - _DAY // 2
    slot_ms: Counter[Model] = Counter()
    for job in jobs:
        if job.start > since:
            slot_ms[job.model] += job.slot_ms
    return slot_ms.most_common(1)[0][0]
