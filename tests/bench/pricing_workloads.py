"""Synthetic, seeded mart workloads, and the baseline rule."""

import random
from dataclasses import dataclass, field

DAY = 86_400
MIB = 2**20
TIB = 2**40
SHAPES = ("nightly burst", "spread out", "many short jobs", "paid baseline")
CAPACITY_SHAPES = ("idle baseline", "steady load")
PRICES = {"on_demand": 6.25, "standard": 0.04, "enterprise": 0.06}
MAX_SLOTS = {"standard": 1600, "enterprise": 2000}


@dataclass(frozen=True)
class Run:
    #: Seconds since the window began.
    start: int
    seconds: int
    slot_ms: int
    scanned: int = 0


@dataclass(frozen=True)
class Mart:
    name: str
    runs: list[Run]
    reads_tagged: bool


@dataclass(frozen=True)
class Workload:
    days: int
    marts: list[Mart]
    #: Other people's jobs in the Enterprise reservation.
    fixed: list[Run] = field(default_factory=list)
    baseline_slots: int = 0


def workload(shape, count, seed, days=7):
    rng = random.Random(f"{shape} {count} {seed}")
    marts = [_mart(rng, f"m{index}", shape, count, days) for index in range(count)]
    fixed = [
        Run(day * DAY + rng.randrange(DAY - 400), seconds, int(seconds * rng.uniform(5e3, 2e5)))
        for day in range(days)
        for seconds in (rng.randint(2, 300) for _ in range(count // 2))
    ]
    if shape == "steady load":  # a service that keeps 200 slots busy
        fixed += [Run(hour * 3600, 3600, 200 * 3_600_000) for hour in range(days * 24)]
    baselines = {"paid baseline": 100, "idle baseline": 200}
    return Workload(days, marts, fixed, baselines.get(shape, 0))


def large(count, jobs, days=7):
    """A busy warehouse: `jobs` runs of `count` marts, at all hours."""
    rng = random.Random(count)
    marts = []
    for index in range(count):
        offset, period = rng.randrange(DAY), days * DAY // (jobs // count)
        starts = [offset % (period - 900) + run * period for run in range(jobs // count)]
        marts.append(_runs(rng, f"m{index}", starts, seconds=20, slots=25))
    return Workload(days, marts)


def _mart(rng, name, shape, count, days):
    if shape == "many short jobs":
        period = rng.choice((1800, 3600, 7200))
        offset = rng.choice((0, 0, 20, 45, 600))
        return _runs(rng, name, range(offset, days * DAY - 600, period), seconds=4, slots=60)
    if shape == "paid baseline":  # enough work around the clock to be worth one
        starts = range(rng.randrange(count * 120), days * DAY - 900, 4 * 3600)
        return _runs(rng, name, starts, seconds=90, slots=120)
    spread = shape == "spread out"
    offset = rng.randrange(DAY - 3600) if spread else 2 * 3600 + rng.randrange(count * 20)
    return _runs(rng, name, range(offset, days * DAY, DAY), seconds=60, slots=120)


def _runs(rng, name, starts, *, seconds, slots):
    seconds = min(seconds * rng.lognormvariate(0, 0.9), 600)
    slots = min(slots * rng.lognormvariate(0, 0.9), 1000)
    # On demand and Standard cost the same at 0.54 slot-seconds per MiB.
    slot_seconds_per_mib = 0.3 * rng.lognormvariate(0, 1.6)
    runs = []
    for start in starts:
        took = max(round(seconds * rng.uniform(0.8, 1.25)), 1)
        slot_ms = int(took * slots * rng.uniform(800, 1250))
        scanned = int(slot_ms / 1000 / slot_seconds_per_mib * MIB)
        runs.append(Run(start + rng.randrange(15), took, slot_ms, scanned))
    return Mart(name, runs, reads_tagged=rng.random() < 0.2)


def baseline_rule(mart):
    """TiB processed against slot-hours used, at Enterprise's price for policy tags."""
    edition = "enterprise" if mart.reads_tagged else "standard"
    by_bytes = sum(run.scanned for run in mart.runs) / TIB * PRICES["on_demand"]
    by_slots = sum(run.slot_ms for run in mart.runs) / 3_600_000 * PRICES[edition]
    return "on_demand" if by_bytes < by_slots else edition
