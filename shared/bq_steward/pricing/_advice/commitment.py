"""How many more slots are worth committing. Nothing here does I/O."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bq_steward.pricing._advice.settings import DISCOUNTS
from bq_steward.pricing._advice.trials import Demand
from bq_steward.pricing._autoscaler import autoscale
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import SLOT_STEP

#: A shorter history may miss the quiet week of a month.
DAYS_NEEDED = 28


@dataclass(frozen=True)
class Offer:
    plan: str
    slots: int
    #: The share of the time for which the autoscaler bills those slots.
    use: float
    #: The reservation with them, and what it would cost an hour without.
    tariff: Tariff
    hourly_before: float

    @property
    def hourly_saving(self) -> float:
        return self.slots * self.tariff.price * (self.use - self.break_even)

    @property
    def break_even(self) -> float:
        return 1 - DISCOUNTS[self.plan]

    @property
    def may_fall(self) -> float:
        """The share of their use that can go before the slots cost more than they save."""
        return 1 - self.break_even / self.use


def offers(demand: Demand, tariff: Tariff) -> Iterator[Offer]:
    """For each plan that pays, every step that is billed for more of the time than it would cost.

    They are measured from a baseline of the committed slots alone, so that covering an idle
    baseline does not count as a saving.
    """
    committed = tariff.committed_slots
    if committed >= tariff.max_slots:
        return
    lean = replace(tariff, baseline_slots=committed)
    seconds = autoscale(demand.times, demand.slots, lean).seconds_by_steps
    shares = np.minimum(np.cumsum(seconds[::-1])[::-1][1:] / demand.seconds, 1)
    before = demand.bill(lean)[0] / demand.seconds * 3600
    for plan, discount in DISCOUNTS.items():
        paying = shares[shares > 1 - discount + 1e-9]
        if slots := len(paying) * SLOT_STEP:
            total = committed + slots
            price = committed * tariff.baseline_price + slots * tariff.price * (1 - discount)
            after = replace(
                tariff,
                baseline_slots=total,
                max_slots=max(tariff.max_slots, total),
                committed_slots=total,
                baseline_price=price / total,
            )
            yield Offer(plan, slots, float(paying.mean()), after, before)
