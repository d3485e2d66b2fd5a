"""Each route's reason, in words that a person can check."""

import math
from dataclasses import dataclass

from bq_steward.pricing._store import Pin
from bq_steward.pricing.options import Options
from bq_steward.pricing.search import EFFORT, Ledger
from bq_steward.pricing.tariffs import TITLES
from bq_steward.runtime.config.pricing import Model, PricingConfig
from bq_steward.runtime.wording import money

_EFFORT_WITH_REASONS = EFFORT * 1.1


@dataclass(frozen=True)
class Reasons:
    ledger: Ledger
    pricing: PricingConfig
    currency: str

    def of(self, index: int, mart: Options) -> str:
        route = self.ledger.plan[index]
        if mart.pinned:
            doubt = mart.ruled_out.get(route)
            return f"Pinned {(mart.pin or Pin(route)).how}{f', although {doubt}' if doubt else ''}."
        obstacles = (f"{TITLES[model]} is out: {why}." for model, why in mart.ruled_out.items())
        return " ".join([self._choice(index, mart, route), *obstacles])

    def _choice(self, index: int, mart: Options, route: Model) -> str:
        if route in mart.ruled_out:
            return f"No model fits; {TITLES[route]} is the last resort."
        rival = min((m for m in mart.allowed if m != route), key=mart.cost, default=None)
        if rival is None:
            return f"{TITLES[route]} is the only model left."
        if mart.cost(route) <= mart.cost(rival):
            own, other = self._daily(mart.cost(route)), self._daily(mart.cost(rival))
            return f"Lowest list price: {own} a day ({TITLES[rival]}: {other})."
        return f"{TITLES[rival]} has a lower list price, but {self._against(index, mart, rival)}."

    def _against(self, index: int, mart: Options, rival: Model) -> str:
        unproven = "the search found no smaller bill with the mart there"
        if self.ledger.effort > _EFFORT_WITH_REASONS:
            return unproven
        change = self.ledger.price({index: rival})
        if math.isinf(change):
            return f"its jobs would queue there for over {self.pricing.max_queue_minutes:g} minutes"
        route, charges = self.ledger.plan[index], self.ledger.candidates[index].charges
        margins = {m: charges[m] - (m == "on_demand") * mart.cost(m) for m in (route, rival)}
        on_the_bill = change - margins[rival] + margins[route]
        if on_the_bill > 0:
            return (
                f"moving it there would add {self._daily(on_the_bill)} a day to the replayed bill, "
                "which pays for slots allocated, not used"
            )
        if change < 0:
            return unproven
        return (
            f"moving it there would save {self._daily(abs(on_the_bill))} a day, "
            f"which does not clear the margin of {self.pricing.margin_percent:g}%"
        )

    def _daily(self, cost: float) -> str:
        daily = cost / self.pricing.window_days
        if 0 < daily < 0.005:
            return f"under {money(0.01, self.currency)}"
        return money(daily, self.currency)
