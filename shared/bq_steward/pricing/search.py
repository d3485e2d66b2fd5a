"""The search for the routes with the smallest bill.

Marts that run together share a reservation's 50-slot steps and its 60-second minimum, so no mart
has a price of its own. The search prices whole plans, improves the best ones a mart at a time, and
then tries moves that pay only if the neighbours follow. It stops by a count of its work, never by
the clock, so the same history gives the same routes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bq_steward.pricing.meter import Load, Loads, Meter, combined
from bq_steward.runtime.config.pricing import Model

#: Stretches of time that the search may replay.
EFFORT = 12_000_000
_NEIGHBOURS = 8
#: A gain below this is rounding.
_NOTHING = 1e-9

Plan = Sequence[Model]
Moves = Mapping[int, Model]


@dataclass(frozen=True)
class Candidate:
    load: Load
    #: For each model that it may take, what that costs beside slots: bytes billed, and the margin.
    charges: Mapping[Model, float]
    #: Roughly what its route can change, so that the search begins with what matters.
    stake: float
    #: The minutes in which its jobs start or end.
    minutes: frozenset[int]


class Ledger:
    """A plan in force on the meters, and how much dearer it is than the first."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        meters: Mapping[Model, Meter],
        plan: Plan,
        loads: Sequence[Load] = (),
    ) -> None:
        """`loads` are those of the candidates, if they are at hand."""
        self.candidates = candidates
        self.loads = Loads.of(loads or [candidate.load for candidate in candidates])
        self.meters = meters
        self.plan = list(plan)
        self.total = 0.0
        self.most_effort: float = EFFORT
        for model, meter in meters.items():
            placed = [mart for mart, route in enumerate(plan) if route == model]
            self._shift(meter, placed, [], keep=True)

    @property
    def effort(self) -> int:
        return sum(meter.effort for meter in self.meters.values())

    def moves_to(self, plan: Plan) -> Moves:
        return {mart: model for mart, model in enumerate(plan) if model != self.plan[mart]}

    def price(self, moves: Moves, *, keep: bool = False) -> float:
        added, removed = defaultdict(list), defaultdict(list)
        change = 0.0
        for mart, model in moves.items():
            candidate, before = self.candidates[mart], self.plan[mart]
            change += candidate.charges[model] - candidate.charges[before]
            added[model].append(mart)
            removed[before].append(mart)
        for model, meter in self.meters.items():
            change += self._shift(meter, added[model], removed[model], keep=keep)
        return change

    def _shift(self, meter: Meter, added: list[int], removed: list[int], *, keep: bool) -> float:
        if not (added or removed):
            return 0
        coming, going = ([self.candidates[i].load for i in marts] for marts in (added, removed))
        if not meter.is_large(sum(map(len, coming + going))):
            return meter.price(combined(coming, going), keep=keep)
        signs = np.zeros(len(self.candidates), np.int64)
        signs[added] += 1
        signs[removed] -= 1
        return meter.price_whole(*self.loads.chosen(signs), keep=keep)

    def apply(self, moves: Moves) -> None:
        self.total += self.price(moves, keep=True)
        for mart, model in moves.items():
            self.plan[mart] = model

    def improve(self, mart: int) -> bool:
        """Move the mart to where the bill is smallest, and say whether that is elsewhere."""
        candidate, now = self.candidates[mart], self.plan[mart]
        if len(candidate.charges) == 1:
            return False
        best, to_beat = now, candidate.charges[now] - _NOTHING
        if now in self.meters:
            to_beat -= self.meters[now].price(combined((), [candidate.load]))
        for model, cost in candidate.charges.items():
            if model != now and model in self.meters:
                cost += self.meters[model].price(candidate.load, most=to_beat - cost)
            if model != now and cost < to_beat:
                best, to_beat = model, cost
        if best != now:
            self.apply({mart: best})
        return best != now


def search(
    ledger: Ledger, rivals: Iterable[Plan], hunches: Iterable[Plan], effort: float | None = None
) -> None:
    """Leave the best plan found in force. It is no dearer than the first, or any rival that fits.

    Hunches are further plans to start from, as far as the effort allows.
    """
    ledger.most_effort = effort or EFFORT
    first = tuple(ledger.plan)
    starts = {first: 0.0}
    tried = {first}
    for required, plans in ((True, rivals), (False, hunches)):
        for plan in map(tuple, plans):
            if not required and ledger.effort > ledger.most_effort / 3:
                break
            if plan not in tried:
                tried.add(plan)
                moves, change = _what_fits(ledger, ledger.moves_to(plan))
                starts[tuple(moves.get(mart, model) for mart, model in enumerate(first))] = change
    by_stake = sorted(range(len(first)), key=lambda mart: -ledger.candidates[mart].stake)
    best, least = first, math.inf
    for start in sorted(starts, key=starts.__getitem__):
        ledger.apply(ledger.moves_to(start))
        _descend(ledger, by_stake)
        if ledger.total < least - _NOTHING:
            best, least = tuple(ledger.plan), ledger.total
        if ledger.effort > ledger.most_effort / 2:
            break
    ledger.apply(ledger.moves_to(best))
    while ledger.effort < ledger.most_effort and _regroup(ledger, by_stake):
        _descend(ledger, by_stake)


def _what_fits(ledger: Ledger, moves: Moves) -> tuple[Moves, float]:
    """As many of the moves as the reservations can take without a long queue, and their price."""
    while math.isinf(change := ledger.price(moves)):
        onto_slots = [mart for mart, model in moves.items() if model in ledger.meters]
        dropped = set(onto_slots[::2])
        moves = {mart: model for mart, model in moves.items() if mart not in dropped}
    return moves, change


def _descend(ledger: Ledger, marts: Sequence[int]) -> None:
    moved = True
    while moved:
        moved = False
        for mart in marts:
            if ledger.effort > ledger.most_effort:
                return
            moved |= ledger.improve(mart)


def _regroup(ledger: Ledger, marts: Sequence[int]) -> bool:
    """Force each mart elsewhere, alone and with its neighbours; keep what ends up cheaper."""
    by_minute = defaultdict(list)
    for mart in marts:
        for minute in ledger.candidates[mart].minutes:
            by_minute[minute].append(mart)
    before = ledger.total
    for mart in marts:
        if ledger.effort > ledger.most_effort:
            break
        candidate = ledger.candidates[mart]
        minutes = sorted({each + step for each in candidate.minutes for step in (-1, 0, 1)})
        near = Counter(other for each in minutes for other in by_minute[each] if other != mart)
        if neighbours := [other for other, _ in near.most_common(_NEIGHBOURS)]:
            for model in candidate.charges:
                _attempt(ledger, mart, neighbours, [], model)
                _attempt(ledger, mart, neighbours, neighbours, model)
    return ledger.total < before - _NOTHING


def _attempt(
    ledger: Ledger, mart: int, neighbours: Sequence[int], followers: Sequence[int], model: Model
) -> None:
    moves = {
        each: model
        for each in (mart, *followers)
        if ledger.plan[each] != model and model in ledger.candidates[each].charges
    }
    if not moves or math.isinf(ledger.price(moves)):
        return
    before, plan = ledger.total, {each: ledger.plan[each] for each in (mart, *neighbours)}
    ledger.apply(moves)
    _descend(ledger, neighbours)
    if ledger.total >= before - _NOTHING:
        ledger.apply({each: old for each, old in plan.items() if ledger.plan[each] != old})
        ledger.total = before
