"""The window's bill under other settings, with the routes held or searched again."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bq_steward.pricing._autoscaler import SLOT, Integers, autoscale
from bq_steward.pricing._study import Study
from bq_steward.pricing.eligibility import too_slow
from bq_steward.pricing.marts import Mart
from bq_steward.pricing.meter import Timeline
from bq_steward.pricing.options import Options
from bq_steward.pricing.planning import charges_of, hunches
from bq_steward.pricing.search import Ledger, Plan, search
from bq_steward.pricing.tariffs import Tariff, offered_models
from bq_steward.runtime.config.pricing import SLOT_STEP, Model
from bq_steward.runtime.names import TableName

Tariffs = Mapping[Model, Tariff]

_NOBODY = TableName("", "", "")


@dataclass(frozen=True)
class Demand:
    """The slots that a reservation's jobs ask for, from each time to the next."""

    times: Integers
    slots: Integers
    seconds: float

    @staticmethod
    def of(timeline: Timeline, slots: Integers, seconds: float) -> "Demand":
        kept = np.diff(slots, prepend=-1) != 0
        kept[-1] = True
        return Demand(timeline.array[kept], slots[kept], seconds)

    @property
    def peak(self) -> int:
        """The smallest ceiling under which nothing waits."""
        return max(math.ceil(int(self.slots.max()) / SLOT / SLOT_STEP), 1) * SLOT_STEP

    def bill(self, tariff: Tariff) -> tuple[float, float]:
        """The cost, and the longest queue in seconds."""
        trace = autoscale(self.times, self.slots, tariff)
        scaled = int(trace.steps[:-1] @ np.diff(trace.times)) * SLOT_STEP
        cost = (scaled * tariff.price + tariff.standing_charge * self.seconds) / 3600
        return cost, int(trace.queued.max()) / SLOT / tariff.max_slots


@dataclass(frozen=True)
class Trial:
    tariffs: Tariffs
    plan: tuple[Model, ...]
    #: For the window.
    costs: Mapping[Model, float]
    queues: Mapping[Model, float]
    #: What the moves of `plan` must save to be worth making.
    margins: float
    #: Why it cannot be advised.
    obstacle: str | None = None

    @property
    def bill(self) -> float:
        return sum(self.costs.values())

    @property
    def score(self) -> float:
        return math.inf if self.obstacle else self.bill + self.margins


class Trials:
    def __init__(self, study: Study) -> None:
        self.study = study
        #: The work done so far, in the unit of the search's effort.
        self.effort = 0
        self._pricing = study.rules.pricing
        self._today = study.replay.tariffs
        self._queues = {m: meter.longest_queue_seconds for m, meter in study.ledger.meters.items()}
        self._fixed = {m: meter.demand for m, meter in study.replay.meters().items()}
        self._plan: tuple[Model, ...] = ()
        self._demands: dict[Model, Demand] = {}
        self._bills: dict[tuple[Model, Tariff], tuple[float, float]] = {}
        self._charges = (0.0, 0.0)
        self._slowed: dict[tuple[Model, int], tuple[frozenset[int], bool]] = {}

    def demand(self, model: Model, plan: Plan) -> Demand:
        self._turn_to(tuple(plan))
        if model not in self._demands:
            slots = np.zeros_like(self._fixed[model])
            np.add.at(slots, *self.study.ledger.loads.chosen([route == model for route in plan]))
            seconds = self.study.observed.history.window.seconds
            slots = self._fixed[model] + np.cumsum(slots)
            self._demands[model] = Demand.of(self.study.replay.timeline, slots, seconds)
        return self._demands[model]

    def held(self, tariffs: Tariffs, plan: Plan) -> Trial:
        """With each mart where `plan` has it."""
        self._turn_to(plan := tuple(plan))
        on_demand, margins = self._charges
        costs: dict[Model, float] = {"on_demand": on_demand}
        queues, obstacle = {}, None
        for model, tariff in tariffs.items():
            if (model, tariff) not in self._bills:
                demand = self.demand(model, plan)
                self._bills[model, tariff] = demand.bill(tariff)
                self.effort += len(demand.times) // 4
            costs[model], queues[model] = self._bills[model, tariff]
            marts, others = self._too_slow(model, tariff)
            if others or any(plan[mart] == model for mart in marts):
                obstacle = "past max_slowdown"
            elif queues[model] > self._longest_queue(model, tariff):
                obstacle = obstacle or "past max_queue_minutes"
        return Trial(tariffs, plan, costs, queues, margins, obstacle)

    def rerouted(self, tariffs: Tariffs, plan: Plan, effort: float) -> Trial:
        """With the best routes that a search from `plan` finds."""
        study, held = self.study, self.held(tariffs, plan)
        if any(self._too_slow(*setting)[1] for setting in tariffs.items()):
            return held
        marts = [self._options(index, mart, tariffs) for index, mart in enumerate(study.marts)]
        if not all(mart.allowed for mart in marts):
            return held
        wanted = [
            route if route in mart.allowed else min(mart.allowed, key=mart.cost)
            for mart, route in zip(marts, plan, strict=True)
        ]
        start = self._start(tariffs, marts, wanted)
        if start is None:
            return held
        candidates = [
            old if mart is before else replace(old, charges=charges_of(mart, self._pricing))
            for mart, before, old in zip(marts, study.marts, study.ledger.candidates, strict=True)
        ]
        ledger = Ledger(candidates, study.replay.meters(tariffs=tariffs), start, study.ledger.loads)
        for model, meter in ledger.meters.items():
            meter.limit_queue(self._longest_queue(model, tariffs[model]))
        search(ledger, [wanted], hunches(marts, candidates, tariffs), effort)
        self.effort += ledger.effort + 3 * len(study.replay.timeline.cuts) + 300 * len(marts)
        return min(held, self.held(tariffs, ledger.plan), key=lambda trial: trial.score)

    def _start(self, tariffs: Tariffs, marts: Sequence[Options], wanted: Plan) -> Plan | None:
        """A plan within the limits: `wanted`, or one that empties the reservations it overfills."""
        plan = wanted
        full: set[Model] = set()
        while (trial := self.held(tariffs, plan)).obstacle:
            over = {m for m, q in trial.queues.items() if q > self._longest_queue(m, tariffs[m])}
            if over <= full:
                return None
            full |= over
            plan = [
                min(mart.allowed, key=lambda m: (m in full, m != route, mart.cost(m)))
                for mart, route in zip(marts, plan, strict=True)
            ]
        return plan

    def _turn_to(self, plan: tuple[Model, ...]) -> None:
        if plan != self._plan:
            self._plan, self._demands, self._bills = plan, {}, {}
            placed = list(zip(self.study.marts, plan, strict=True))
            on_demand = sum(mart.cost(route) for mart, route in placed if route == "on_demand")
            charges = sum(charges_of(mart, self._pricing, [route])[route] for mart, route in placed)
            self._charges = on_demand, charges - on_demand

    def _longest_queue(self, model: Model, tariff: Tariff) -> float:
        """A ceiling that stays may keep the queue that it has."""
        stays = tariff.max_slots == self._today[model].max_slots
        return max(self._pricing.max_queue_minutes * 60, self._queues[model] * stays)

    def _too_slow(self, model: Model, tariff: Tariff) -> tuple[frozenset[int], bool]:
        """The marts that the ceiling would hold back, and whether any other job.

        What must bear today's ceiling, a pinned mart or another's job, objects to a lower one only.
        """
        key = model, tariff.max_slots
        if key not in self._slowed:
            study, most = self.study, self._pricing.max_slowdown
            lowered = tariff.max_slots < self._today[model].max_slots
            marts = (
                index
                for index, mart in enumerate(study.marts)
                if (lowered or model not in mart.allowed) and too_slow(mart.mart, tariff, most)
            )
            wide = (
                Mart(_NOBODY, [job])
                for job in study.fixed.get(model, ())
                if lowered and job.slot_ms > (job.end - job.start) * 1000 * tariff.max_slots
            )
            self._slowed[key] = frozenset(marts), any(too_slow(each, tariff, most) for each in wide)
        return self._slowed[key]

    def _options(self, index: int, mart: Options, tariffs: Tariffs) -> Options:
        """A lower ceiling may close a model to the mart, and a higher one open it."""
        shut = {m for m in tariffs if index in self._too_slow(m, tariffs[m])[0]}
        allowed = {*mart.allowed, *(() if mart.pinned else mart.too_wide)} - shut
        if allowed == set(mart.allowed):
            return mart
        return replace(mart, allowed=[m for m in offered_models(self._pricing) if m in allowed])
