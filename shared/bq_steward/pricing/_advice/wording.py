"""Capacity and commitment advice, in words that a person can check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bq_steward.pricing._advice.capacity import Capacity, nearby
from bq_steward.pricing._advice.commitment import Offer
from bq_steward.pricing._advice.settings import DISCOUNTS, Standing, in_words
from bq_steward.pricing._advice.trials import Trial, Trials
from bq_steward.pricing._advice.values import DAYS_A_MONTH, Advice, Alternative
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.wording import counted, money

HOURS_A_MONTH = DAYS_A_MONTH * 24
_TERMS = {"ANNUAL": ("one year", 1), "THREE_YEAR": ("three years", 3)}


@dataclass(frozen=True)
class Wording:
    trials: Trials
    standing: Standing
    #: How far the replay is from the meter, for a month.
    error: float | None

    def capacity(self, found: Capacity) -> Advice:
        model, advised = self.standing.model, found.advised
        old, new = found.today.tariffs[model], advised.tariffs[model]
        months = self.trials.study.observed.history.window.days / DAYS_A_MONTH
        saving = found.savings[model] / months
        before = advised.bill / months + saving

        def choice(trial: Trial) -> Alternative:
            tariff, cost = trial.tariffs[model], trial.bill / months
            remark = "advised" if tariff == new else trial.obstacle or ""
            queue = round(trial.queues[model], 1)
            return Alternative(in_words(model, tariff), cost, before - cost, queue, remark)

        today = Alternative(in_words(model, old), before, 0, found.today.queues[model], "today")
        around = (
            each for each in nearby(self.trials, advised, model) if each.tariffs[model] != old
        )
        return Advice(
            kind="capacity",
            target=model,
            action=in_words(model, new),
            monthly_saving=saving,
            reason=" ".join(self._why(found, old, new)),
            risk=" ".join([*self._delays(found, old, new), *self._doubts()]),
            statement=self.standing.alter(new),
            config_change=self.standing.config_change(new),
            settings={"baseline_slots": new.baseline_slots, "max_slots": new.max_slots},
            replay_error=self.error,
            nearby=[today, *map(choice, around)],
        )

    def commitment(self, offers: Sequence[Offer], days: int) -> Advice:
        """The first offer, with the others beside it."""
        standing, best = self.standing, offers[0]
        tariff, (term, years) = best.tariff, _TERMS[best.plan]
        owed = best.slots * tariff.price * best.break_even * 24 * 365 * years
        day = f"{self.trials.study.observed.now:%Y%m%d}"
        statements = (standing.commit(best.slots, best.plan, day), standing.alter(tariff))
        baseline_price = f"prices:\n  {standing.model}_baseline: {round(tariff.baseline_price, 6)}"
        unknown = "" if standing.real else " Check for commitments first: they could not be read."
        return Advice(
            kind="commitment",
            target=standing.model,
            action=_commit(best),
            monthly_saving=best.hourly_saving * HOURS_A_MONTH,
            reason=(
                f"Over {days} days, these slots would be billed for {best.use:.0%} of the time. "
                f"Committed, they cost {DISCOUNTS[best.plan]:.0%} less, all the time. "
                f"Their use may fall by {best.may_fall:.0%} before that loses money."
            ),
            risk=(
                f"It binds you to {self._money(owed)} over {term}, "
                f"used or not, and cannot be cancelled. It counts on the routes and the capacity "
                f"advice: follow those first.{unknown}"
            ),
            statement="\n".join(filter(None, statements)),
            config_change="\n".join(filter(None, (standing.config_change(tariff), baseline_price))),
            settings={
                "slots": best.slots,
                "plan": best.plan,
                "years": years,
                "baseline_slots": tariff.baseline_slots,
                "max_slots": tariff.max_slots,
                "use_may_fall_percent": round(best.may_fall * 100),
            },
            replay_error=self.error,
            nearby=[
                Alternative(
                    _commit(offer),
                    (offer.hourly_before - offer.hourly_saving) * HOURS_A_MONTH,
                    offer.hourly_saving * HOURS_A_MONTH,
                    remark=f"use may fall by {offer.may_fall:.0%}",
                )
                for offer in offers
            ],
        )

    def _why(self, found: Capacity, old: Tariff, new: Tariff) -> Iterator[str]:
        model = self.standing.model
        yield f"{self.standing.name or 'It'} has {in_words(model, old)} today."
        if (fewer := old.baseline_slots - new.baseline_slots) > 0:
            cost = self._money(fewer * old.price * HOURS_A_MONTH)
            yield f"{fewer:,} baseline slots cost {cost} a month, busy or idle; scaled ones do not."
        elif fewer:
            yield "Committed slots are paid for either way, and cover only a baseline."
        if new.max_slots < old.max_slots:
            yield "A lower ceiling spreads the bursts, so that fewer slots are billed and not used."
        elif new.max_slots > old.max_slots:
            yield "A higher ceiling makes room for work that costs more elsewhere."
        pairs = zip(found.today.plan, found.advised.plan, strict=True)
        if moved := sum(one != other and model in (one, other) for one, other in pairs):
            yield f"The route of {counted(moved, 'mart')} changes with it, at the next refresh."

    def _delays(self, found: Capacity, old: Tariff, new: Tariff) -> Iterator[str]:
        model, real = self.standing.model, self.standing.real
        was, will = found.today.queues[model], found.advised.queues[model]
        if round(will) > round(was):
            yield f"Work falls up to {will:,.0f} s behind, against {was:,.0f} s today."
        if new.max_slots < old.max_slots:
            yield "A job wider than the ceiling takes longer, and there is less room to grow."
        elif new.max_slots > old.max_slots:
            yield "A runaway query can cost more, and the slot quota must allow the new ceiling."
        if new.baseline_slots < old.baseline_slots:
            yield "Google does not guarantee scaled slots, as it does a baseline."
            if real and real.siblings:
                yield "Reservations that borrow its idle slots lose them."
        elif new.baseline_slots > old.baseline_slots:
            yield "When the commitment ends, the baseline costs list price."

    def _doubts(self) -> Iterator[str]:
        real = self.standing.real
        if not real:
            yield "Its setting is taken from steward.yaml, and its commitments from `prices`."
        elif any(kind != "project" or jobs != "QUERY" for kind, _, jobs in real.assignments):
            yield "It serves a folder, an organization or non-query jobs, which may be unseen."
        if self.error is None:
            yield "The replay could not be checked against Google's meter."

    def _money(self, amount: float) -> str:
        return money(amount, self.trials.study.rules.prices.currency, cents=False)


def _commit(offer: Offer) -> str:
    return f"commit {offer.slots:,} slots for {_TERMS[offer.plan][0]}"
