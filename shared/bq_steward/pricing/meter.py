"""A reservation's autoscaler, replayed as Google bills it.

Time is cut wherever a job starts or ends, so demand is level within each stretch. The meter keeps
the autoscaler's state at every cut. To price a change, it replays from the first cut that the
change touches until the state is what it was before, and skips to the next. A change that touches
much of the window is quicker to price by replaying all of it in arrays.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from bq_steward.pricing._autoscaler import SLOT, STEP, Integers, autoscale
from bq_steward.pricing.history import Job
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import SLOT_STEP

FOR_EVER = 2**60
_ROUND_UP = STEP - 1

#: Changes in demand, in the order of time: (the cut's index, millionths of a slot).
Load = Sequence[tuple[int, int]]


class Timeline:
    def __init__(self, jobs: Iterable[Job]) -> None:
        seconds = np.fromiter(chain.from_iterable(map(attrgetter("start", "end"), jobs)), np.int64)
        seconds.sort()
        self._seconds = seconds[np.diff(seconds, prepend=0) > 0]
        #: The cuts count from here, since Python is much quicker with small numbers.
        self.origin = int(self._seconds[0]) - 1 if len(seconds) else 0
        self.array = np.append(self._seconds - self.origin, FOR_EVER)
        self.cuts = self.array.data

    def load(self, jobs: Iterable[Job]) -> Load:
        """The demand of `jobs`, each with its slots spread evenly over its run."""
        load: Load = self.loads([spans_of(jobs)])[0]
        return load

    def loads(self, groups: Sequence[Integers]) -> "Loads":
        """The load of each group of jobs, given as their spans."""
        width = len(self.cuts)
        seconds, rates = _changes(np.concatenate([spans_of(()), *groups]))
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        places = np.searchsorted(self._seconds, seconds)
        keys, rows = np.unique(np.tile(owners, 2) * width + places, return_inverse=True)
        changes = np.zeros_like(keys)
        np.add.at(changes, rows, rates)
        return Loads(np.bincount(keys // width, minlength=len(groups)), keys % width, changes)

    def demand(self, jobs: Sequence[Job]) -> Integers:
        """What `jobs` ask for, from each cut to the next."""
        seconds, rates = demand_changes(jobs)
        changes = np.zeros_like(self.array)
        np.add.at(changes, np.searchsorted(self._seconds, seconds), rates)
        return np.cumsum(changes)


def demand_changes(jobs: Sequence[Job]) -> tuple[Integers, Integers]:
    """When demand changes and by how much: at each job's start, then at each job's end."""
    return _changes(spans_of(jobs))


def spans_of(jobs: Iterable[Job]) -> Integers:
    """A row for each job: its start, its end and its slot-milliseconds."""
    figures = chain.from_iterable(map(attrgetter("start", "end", "slot_ms"), jobs))
    return np.fromiter(figures, np.int64).reshape(-1, 3)


def _changes(spans: Integers) -> tuple[Integers, Integers]:
    start, end, slot_ms = spans.T
    rate = slot_ms * (SLOT // 1000) // (end - start)
    return np.concatenate([start, end]), np.concatenate([rate, -rate])


def combined(added: Sequence[Load], removed: Sequence[Load] = ()) -> Load:
    if len(added) + len(removed) == 1:
        return added[0] if added else [(index, -change) for index, change in removed[0]]
    changes: dict[int, int] = defaultdict(int)
    for sign, loads in ((1, added), (-1, removed)):
        for load in loads:
            for index, change in load:
                changes[index] += sign * change
    return sorted(changes.items())


class Loads(Sequence[Load]):
    """Many loads, one after the other in arrays, so that any choice of them is quick to add up."""

    def __init__(self, sizes: Integers, cuts: Integers, changes: Integers) -> None:
        self.cuts, self.changes = cuts, changes
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        pairs = zip(cuts.tolist(), changes.tolist(), strict=True)
        self._loads = [list(islice(pairs, size)) for size in sizes.tolist()]

    @staticmethod
    def of(loads: Sequence[Load]) -> "Loads":
        if isinstance(loads, Loads):
            return loads
        flat = np.fromiter(chain.from_iterable(chain.from_iterable(loads)), np.int64)
        return Loads(np.fromiter(map(len, loads), np.int64), flat[::2], flat[1::2])

    def __len__(self) -> int:
        return len(self._loads)

    def __getitem__(self, index: Any) -> Any:
        return self._loads[index]

    def chosen(self, signs: Sequence[int] | Integers) -> tuple[Integers, Integers]:
        """The cuts and changes of the loads that come (1) or go (-1)."""
        each = np.asarray(signs, np.int64)[self.owners]
        rows = np.flatnonzero(each)
        return self.cuts[rows], self.changes[rows] * each[rows]


class Meter:
    def __init__(self, tariff: Tariff, timeline: Timeline) -> None:
        self._tariff = tariff
        self._timeline = timeline
        #: The stretches that the changes so far have touched: the measure of the search's effort.
        self.effort = 0
        self._most_queued = math.inf
        # For each stretch: its demand, and the 50-slot steps times seconds that it bills.
        # At each cut: the steps held, until when, and the work that waits for slots.
        self._rows = np.zeros((5, len(timeline.cuts)), np.int64)
        # The same memory, which a loop reads as plain numbers.
        self._views = [row.data for row in self._rows]

    @property
    def demand(self) -> Integers:
        return np.asarray(self._rows[0])

    @property
    def billed(self) -> Integers:
        return np.asarray(self._rows[1])

    @property
    def scaled_slot_hours(self) -> float:
        return int(self.billed.sum()) * SLOT_STEP / 3600

    @property
    def longest_queue_seconds(self) -> float:
        return int(self._rows[4].max()) / SLOT / self._tariff.max_slots

    def limit_queue(self, seconds: float) -> None:
        """From now on, refuse a change that queues work for longer than this, and than now."""
        most = int(seconds * self._tariff.max_slots * SLOT)
        self._most_queued = max(most, int(self._rows[4].max()))

    def is_large(self, changes: int) -> bool:
        """Whether `price_whole` is the quicker way to price this many changes in demand."""
        return changes > 100 + len(self._timeline.cuts) // 30

    def price(self, load: Load, *, keep: bool = False, most: float = math.inf) -> float:
        """What `load` adds to the bill. `keep` also applies it.

        It is infinite if work would queue too long, and may be once the price has passed `most`.
        """
        if self.is_large(len(load)):
            return self.price_whole(*Loads.of([load]).chosen([1]), keep=keep)
        cuts, (demands, billed, all_steps, all_until, all_queued) = self._timeline.cuts, self._views
        baseline, limit = self._tariff.baseline_slots * SLOT, self._tariff.max_slots * SLOT
        hold, most_queued, each = self._tariff.hold_seconds, self._most_queued, self._cost(1)
        # `bill` has the steps times seconds of all that was replayed, up to `since`.
        bill = since = extra = steps = until = queued = origin = effort = before = 0
        settled = True
        for (first, change), (stop, _) in pairwise([*load, (len(cuts) - 1, 0)]):
            if settled:
                if (bill - before) * each > most:
                    self.effort += effort
                    return math.inf
                steps, until, queued = all_steps[first], all_until[first], all_queued[first]
                settled, origin, since = False, first, cuts[first]
            extra += change
            room = limit - extra
            high = baseline + steps * STEP - extra
            low = high - STEP if steps else -1
            if queued or keep or high > room:
                high = -1
            cut = first
            for cut in range(first, stop):
                if (
                    not extra
                    and steps == all_steps[cut]
                    and all_until[cut] == (until if until > cuts[cut] else 0)
                    and queued == all_queued[cut]
                ):
                    settled = True
                    bill += steps * (cuts[cut] - since)
                    before += 0 if keep else sum(billed[origin:cut])
                    break
                # Most stretches change nothing: the steps suffice, and are held or needed.
                if demands[cut] <= high and (cuts[cut + 1] <= until or demands[cut] > low):
                    continue
                now, demand = cuts[cut], demands[cut] + extra
                if keep:
                    demands[cut], all_steps[cut] = demand, steps
                    all_until[cut], all_queued[cut] = until if until > now else 0, queued
                    before, billed[cut] = before + billed[cut], -bill
                while True:
                    served, end = demand, cuts[cut + 1]
                    if queued or demand > limit:
                        served, seconds = _serve_queue(demand, queued, limit, end - now)
                        queued, end = queued + (demand - served) * seconds, now + seconds
                        if queued > most_queued and not keep:
                            self.effort += effort + cut - first
                            return math.inf
                    needed = (served - baseline + _ROUND_UP) // STEP if served > baseline else 0
                    if needed > steps:  # a new peak restarts the hold for the whole capacity
                        bill += steps * (now - since)
                        steps, since, until = needed, now, now + hold
                    elif until < end and needed < steps:
                        now = until if until > now else now
                        bill += steps * (now - since)
                        steps, since = needed, now
                    if end == cuts[cut + 1]:
                        break
                    now = end
                if keep:
                    bill, since = bill + steps * (end - since), end
                    billed[cut] += bill
                else:
                    high = baseline + steps * STEP - extra
                    low = high - STEP if steps else -1
                    if queued or high > room:
                        high = -1
            effort += cut - first + 2
        self.effort += effort
        if not (settled or keep):
            before += sum(billed[origin:])
        return self._cost(bill - before)

    def price_whole(self, cuts: Integers, changes: Integers, *, keep: bool = False) -> float:
        """As `price`, for changes at these cuts in any order."""
        extra = np.zeros_like(self.demand)
        np.add.at(extra, cuts, changes)
        demand = self.demand + np.cumsum(extra, out=extra)
        trace = autoscale(self._timeline.array, demand, self._tariff)
        steps, until, so_far = trace.before(self._timeline.array)
        rows = (demand, np.diff(so_far, append=so_far[-1]), steps, until, trace.queued)
        # The effort is what `price` would count, so that the way taken cannot change a route.
        firsts = np.zeros(len(demand), np.bool_)
        firsts[cuts] = True
        settled = extra == 0
        for old, new in zip(self._rows[2:], rows[2:], strict=True):
            settled &= old == new
        touched = firsts.copy()
        touched[1:] |= ~settled[:-1]
        if not keep and trace.queued.max() > self._most_queued:
            refused = int(np.argmax(trace.queued > self._most_queued)) - 1
            self.effort += int(touched[:refused].sum() + firsts[: refused + 1].sum()) - 1
            return math.inf
        self.effort += int(touched[:-1].sum() + firsts.sum())
        added = int(so_far[-1] - self.billed.sum())
        if keep:
            self._rows[:] = rows
        return self._cost(added)

    def _cost(self, step_seconds: int) -> float:
        return step_seconds * SLOT_STEP / 3600 * self._tariff.price


def _serve_queue(demand: int, queued: int, limit: int, seconds: int) -> tuple[int, int]:
    """The slots at work while work is waiting, and for how many of `seconds` that holds."""
    if demand >= limit:
        return limit, seconds
    if queued >= limit - demand:
        return limit, min(seconds, queued // (limit - demand))
    return demand + queued, 1
