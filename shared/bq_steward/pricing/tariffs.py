"""What each model charges, and a mart's list price under it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from bq_steward.pricing.history import Job
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.config.pricing import SLOT_STEP, Model, PricingConfig, Target
from bq_steward.runtime.errors import InputError
from bq_steward.warehouse.prices import Prices, prices_for

MODELS: tuple[Model, ...] = get_args(Model)
TITLES: dict[Model, str] = {
    "on_demand": "On demand",
    "standard": "Standard",
    "enterprise": "Enterprise",
    "enterprise_plus": "Enterprise Plus",
}
HOLD_SECONDS = 60
_TYPICAL: tuple[Model, ...] = ("on_demand", "standard", "enterprise")


@dataclass(frozen=True)
class Tariff:
    """A reservation's settings, and its prices per slot-hour."""

    price: float
    baseline_price: float
    baseline_slots: int
    max_slots: int
    #: How long scaled slots are kept and billed after a new peak.
    hold_seconds: int
    #: If any, only these have the baseline's price, and they are paid whatever the baseline is.
    committed_slots: int = 0

    @property
    def standing_charge(self) -> float:
        """What an hour costs in which nothing runs."""
        discounted = self.committed_slots or self.baseline_slots
        listed = max(self.baseline_slots - discounted, 0)
        return discounted * self.baseline_price + listed * self.price


def offered_models(pricing: PricingConfig) -> list[Model]:
    """The models that a mart may be routed to."""
    offered = set(pricing.targets) or {*_TYPICAL, pricing.default, *pricing.pins.values()}
    return [model for model in MODELS if model in offered]


def required_prices(config: Config, models: Iterable[Model]) -> Prices:
    prices = prices_for(config)
    if missing := [model for model in models if getattr(prices, model) is None]:
        keys = ", ".join(f"prices.{model}" for model in missing)
        raise InputError(
            f"No {prices.currency} prices are known for {config.location}. Set {keys} in the "
            "configuration: per TiB on demand, and per slot-hour for an edition."
        )
    return prices


def tariff_of(model: Model, pricing: PricingConfig, prices: Prices, jobs: Sequence[Job]) -> Tariff:
    """The target's tariff. With no target, a typical one that is big enough for any of `jobs`."""
    target = pricing.targets.get(model, Target())
    max_slots = target.slot_limit(model)
    if model not in pricing.targets and model != "standard":
        widest = max((job.slot_ms / 1000 / (job.end - job.start) for job in jobs), default=0)
        max_slots = max(max_slots, math.ceil(widest / SLOT_STEP) * SLOT_STEP)
    price: float = getattr(prices, model)
    committed: float | None = getattr(prices, f"{model}_baseline", None)
    return Tariff(
        price=price,
        baseline_price=price if committed is None else committed,
        baseline_slots=target.baseline_slots,
        max_slots=max_slots,
        hold_seconds=0 if target.fluid_scaling else HOLD_SECONDS,
    )


def list_costs(jobs: Sequence[Job], prices: Prices) -> dict[Model, float | None]:
    """What the jobs cost by bytes billed or by slots used. None: bytes or price are unknown."""
    billed = [job.bytes_billed for job in jobs]
    slot_hours = sum(job.slot_ms for job in jobs) / 3_600_000
    costs: dict[Model, float | None] = {
        "on_demand": None if None in billed else prices.query_cost(sum(filter(None, billed)))
    }
    for model in MODELS[1:]:
        price = getattr(prices, model)
        costs[model] = None if price is None else slot_hours * price
    return costs
