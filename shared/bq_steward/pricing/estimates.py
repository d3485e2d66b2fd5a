"""The report's totals: the same window, billed with the marts in different places."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bq_steward.pricing.meter import Load, Meter
from bq_steward.pricing.options import Options
from bq_steward.pricing.replay import Replay
from bq_steward.pricing.report import Effect, Estimate, ModelShare
from bq_steward.pricing.search import Ledger, Plan
from bq_steward.runtime.config.pricing import Model
from bq_steward.warehouse.prices import Prices


@dataclass(frozen=True)
class Estimates:
    marts: Sequence[Options]
    replay: Replay
    ledger: Ledger
    prices: Prices
    days: int

    def mix(self, offered: Sequence[Model]) -> list[ModelShare]:
        plan, meters = self.ledger.plan, self.ledger.meters
        shares = []
        if "on_demand" in offered:
            cost = self._on_demand(plan) / self.days
            shares.append(ModelShare("on_demand", plan.count("on_demand"), cost, None, 0))
        for model, meter in meters.items():
            cost = self.replay.cost(model, meter) / self.days
            slots, queue = self.replay.tariffs[model].max_slots, meter.longest_queue_seconds
            if model in offered or cost:
                shares.append(ModelShare(model, plan.count(model), cost, slots, round(queue, 1)))
        return shares

    def estimate(self, default: Model) -> Estimate:
        routed = self._bill(self.ledger.plan)
        today = self._bill([mart.today for mart in self.marts])
        all_default = self._bill([default] * len(self.marts))
        return Estimate(routed, today, all_default, today - routed, all_default - routed)

    def effect(self) -> Effect | None:
        following = sum(mart.origin != mart.today == mart.anchor for mart in self.marts)
        if not following:
            return None
        before = self._bill([mart.origin for mart in self.marts])
        by_model = defaultdict(list)
        for index, mart in enumerate(self.marts):
            for job in mart.mart.jobs:
                by_model[self._priceable(index, job.model)].append(job)
        billed = sum(job.bytes_billed or 0 for job in by_model["on_demand"])
        loads = ((model, self.replay.timeline.load(jobs)) for model, jobs in by_model.items())
        as_run = (self._slots(loads) + (self.prices.query_cost(billed) or 0)) / self.days
        return Effect(following, before, as_run, as_run - before)

    def savings(self) -> list[float]:
        """What each mart's move saves a day. Together they make the saving against today.

        A mart saves the difference of its list prices. What a reservation's bill changes beyond
        that, in idle steps and baseline, is shared by the marts that come or go, by slots used.
        """
        routes = self.ledger.plan
        today = [self._priceable(index, mart.today) for index, mart in enumerate(self.marts)]
        moved = [index for index, route in enumerate(routes) if route != today[index]]
        savings, after = [0.0] * len(routes), self._costs(routes)
        for model, before in self._costs(today).items():
            listed = {
                index: self.marts[index].cost(model) * (1 if today[index] == model else -1)
                for index in moved
                if model in (today[index], routes[index])
            }
            rest = before - after[model] - sum(listed.values())
            whole = sum(map(abs, listed.values()))
            for index, cost in listed.items():
                share = abs(cost) / whole if whole else 1 / len(listed)
                savings[index] += (cost + rest * share) / self.days
        return savings

    @cached_property
    def _bills(self) -> dict[tuple[Model, ...], dict[Model, float]]:
        return {}

    def _bill(self, wanted: Plan) -> float:
        return sum(self._costs(wanted).values()) / self.days

    def _costs(self, wanted: Plan) -> dict[Model, float]:
        plan = tuple(self._priceable(index, model) for index, model in enumerate(wanted))
        if plan not in self._bills:
            meters = self.ledger.meters if plan == tuple(self.ledger.plan) else self._meters(plan)
            slots = {model: self.replay.cost(model, meter) for model, meter in meters.items()}
            self._bills[plan] = {"on_demand": self._on_demand(plan), **slots}
        return self._bills[plan]

    def _meters(self, plan: Plan) -> Mapping[Model, Meter]:
        meters = self.replay.meters()
        for model, meter in meters.items():
            placed = self.ledger.loads.chosen([route == model for route in plan])
            meter.price_whole(*placed, keep=True)
        return meters

    def _priceable(self, index: int, model: Model) -> Model:
        """An unknown cost is not zero: the mart counts at its route, and so claims no saving."""
        return self.ledger.plan[index] if self.marts[index].costs[model] is None else model

    def _on_demand(self, plan: Plan) -> float:
        placed = zip(self.marts, plan, strict=True)
        return sum(mart.cost(model) for mart, model in placed if model == "on_demand")

    def _slots(self, loads: Iterable[tuple[Model, Load]]) -> float:
        meters = self.replay.meters(loads)
        return sum(self.replay.cost(model, meter) for model, meter in meters.items())
