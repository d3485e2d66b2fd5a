"""A reservation's whole window at once, in arrays. `Meter` replays small changes to it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import SLOT_STEP

# Demand is counted in whole millionths of a slot, so that taking a mart out leaves no residue.
SLOT = 1_000_000
STEP = SLOT_STEP * SLOT

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Trace:
    """What the autoscaler did. It holds no step before the first time, or after the last."""

    #: When it changed, the steps above the baseline from then on, and the end of their hold.
    times: Integers
    steps: Integers
    until: Integers
    #: At each cut, the work that waits for slots.
    queued: Integers

    @property
    def seconds_by_steps(self) -> NDArray[np.float64]:
        """For how long it held no step, one step, two steps and so on."""
        return np.bincount(self.steps[:-1], np.diff(self.times)).astype(np.float64)

    def before(self, moments: Integers) -> tuple[Integers, Integers, Integers]:
        """At each moment: the steps, the end of their hold or 0, and step-seconds so far."""
        last = np.searchsorted(self.times, moments) - 1
        billed = np.concatenate([[0], np.cumsum(self.steps[:-1] * np.diff(self.times))])
        steps, until = self.steps[last], self.until[last]
        so_far = billed[last] + steps * (moments - self.times[last])
        return steps, np.where(until > moments, until, 0), so_far


def autoscale(cuts: Integers, demand: Integers, tariff: Tariff) -> Trace:
    """`demand` holds from each cut to the next. The last cut is far in the future."""
    times, served, queued = _serve(cuts, demand, tariff.max_slots * SLOT)
    needed = np.maximum(-((tariff.baseline_slots * SLOT - served) // STEP), 0)
    changes = np.flatnonzero(np.diff(needed, prepend=0))
    starts = times[changes].tolist()
    trace, steps, until, hold = [0, 0, 0], 0, 0, tariff.hold_seconds
    ends = [*starts[1:], int(cuts[-1])]
    for now, end, need in zip(starts, ends, needed[changes].tolist(), strict=False):
        if need > steps:  # a new peak restarts the hold for the whole capacity
            steps, until = need, now + hold
            trace += now, steps, until
        elif until < end and need < steps:
            steps = need
            trace += (until if until > now else now), steps, until
    at, held, hold_ends = np.array(trace, np.int64).reshape(-1, 3).T.copy()
    return Trace(at, held, hold_ends, queued)


def _serve(cuts: Integers, demand: Integers, limit: int) -> tuple[Integers, Integers, Integers]:
    """When the slots at work change and to what, and the work that waits at each cut."""
    queued = np.zeros_like(demand)
    if demand.max() <= limit:
        return cuts, demand, queued
    seconds, spare = np.diff(cuts), limit - demand[:-1]
    surplus = np.cumsum(-spare[:-1] * seconds[:-1])
    queued[1:-1] = surplus - np.minimum(np.minimum.accumulate(surplus), 0)
    # A stretch in which the queue empties is at the limit, then has a second for the rest.
    waiting = queued[:-1]
    emptying = np.flatnonzero((waiting > 0) & (queued[1:] == 0))
    full, rest = np.divmod(waiting[emptying], spare[emptying])
    at_work = np.where((waiting > 0) | (spare < 0), limit, demand[:-1])
    places = np.repeat(emptying + 1, 2)
    later = np.minimum(np.stack([full, full + 1], 1), seconds[emptying, None])
    times = np.insert(cuts, places, (cuts[emptying, None] + later).ravel())
    after = np.stack([demand[emptying] + rest, demand[emptying]], 1)
    served = np.insert(at_work, places, after.ravel())
    lasting = np.diff(times) > 0
    return times[:-1][lasting], served[lasting], queued
