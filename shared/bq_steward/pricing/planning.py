"""Setting up the search: what each mart may cost, and the plans to start from."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bq_steward.pricing.meter import Load
from bq_steward.pricing.options import Options
from bq_steward.pricing.replay import Replay
from bq_steward.pricing.search import Candidate, Ledger, Plan, search
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import SLOT_STEP, Model, PricingConfig
from bq_steward.warehouse.prices import Prices

#: Guesses at the share of a lone job's idle slots that stays idle in company.
_IDLE_SHARES = (0.1, 0.4, 0.0, 1.0)


def plan_routes(
    marts: Sequence[Options],
    loads: Sequence[Load],
    replay: Replay,
    pricing: PricingConfig,
    prices: Prices,
) -> Ledger:
    """The ledger, with the cheapest plan found in force."""
    candidates = [_candidate(mart, load, pricing) for mart, load in zip(marts, loads, strict=True)]
    first = [_preferring(mart, mart.anchor, pricing.default) for mart in marts]
    ledger = Ledger(candidates, replay.meters(), first, loads)
    for meter in ledger.meters.values():
        meter.limit_queue(pricing.max_queue_minutes * 60)
    rivals = (
        [_by_usage(mart, prices) for mart in marts],
        [_preferring(mart, pricing.default) for mart in marts],
        [_preferring(mart, "enterprise", pricing.default) for mart in marts],
    )
    search(ledger, rivals, hunches(marts, candidates, replay.tariffs))
    return ledger


def _margin(mart: Options, pricing: PricingConfig) -> float:
    """What leaving its place must save over the window."""
    return mart.cost(mart.anchor) * pricing.margin_percent / 100


def charges_of(
    mart: Options, pricing: PricingConfig, models: Sequence[Model] = ()
) -> dict[Model, float]:
    """What the mart costs beside slots, under `models` or else under each that it may take."""
    margin = _margin(mart, pricing)
    return {
        model: (mart.cost(model) if model == "on_demand" else 0) + margin * (model != mart.anchor)
        for model in models or mart.allowed
    }


def _candidate(mart: Options, load: Load, pricing: PricingConfig) -> Candidate:
    stake = min(map(mart.cost, mart.allowed))
    minutes = frozenset((mart.mart.spans[:, :2] // 60).ravel().tolist())
    return Candidate(load, charges_of(mart, pricing), stake, minutes)


def _preferring(mart: Options, *models: Model) -> Model:
    return next((m for m in models if m in mart.allowed), min(mart.allowed, key=mart.cost))


def _by_usage(mart: Options, prices: Prices) -> Model:
    """The plain rule: bytes processed against slots used, with no minimum on either."""
    scanned = prices.query_cost(sum(job.bytes_processed or 0 for job in mart.mart.jobs)) or 0
    return min(mart.allowed, key=lambda m: scanned if m == "on_demand" else mart.cost(m))


def hunches(
    marts: Sequence[Options], candidates: Sequence[Candidate], tariffs: Mapping[Model, Tariff]
) -> Iterator[Plan]:
    """Each mart at its cheapest, for several guesses at what a slot really costs."""
    idle = {
        hold: [_idle_slot_hours(mart, hold) for mart in marts]
        for hold in {tariff.hold_seconds for tariff in tariffs.values()}
    }

    def cheapest(idle_share: float, weights: Mapping[Model, float]) -> Plan:
        def guess(index: int, model: Model) -> float:
            cost = 0.0
            if tariff := tariffs.get(model):
                unused = idle[tariff.hold_seconds][index] * idle_share * tariff.price
                cost = (marts[index].cost(model) + unused) * weights.get(model, 1)
            return cost + candidates[index].charges[model]

        return [min(mart.allowed, key=lambda m: guess(i, m)) for i, mart in enumerate(marts)]

    yield cheapest(_IDLE_SHARES[0], {})
    for model, tariff in tariffs.items():
        if tariff.baseline_slots:  # paid for already, so part of its slots are free
            yield from (cheapest(0, {model: weight}) for weight in (0.5, 0.1))
    for share in _IDLE_SHARES:
        yield cheapest(share, {})
        # One reservation alone shares its idle slots best.
        for model in tariffs:
            yield cheapest(share, {other: 1e6 for other in tariffs if other != model})
    for model in ("on_demand", *tariffs):
        yield [_preferring(mart, model) for mart in marts]


def _idle_slot_hours(mart: Options, hold_seconds: int) -> float:
    """The slots that its jobs would be billed for and not use, if each ran alone."""
    start, end, slot_ms = mart.mart.spans.T
    seconds, used = end - start, slot_ms / 1000
    slots = np.ceil(used / seconds / SLOT_STEP) * SLOT_STEP
    return float(slots @ np.maximum(seconds, hold_seconds) - used.sum()) / 3600
