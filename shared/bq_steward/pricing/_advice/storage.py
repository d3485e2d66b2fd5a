"""Advice on storage: each dataset's billing model, and then its time travel window."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from bq_steward.pricing._advice.values import Advice, Alternative, Unjudged, clears_margin
from bq_steward.pricing._ledger.records import model_changes
from bq_steward.pricing._storage import (
    LONGEST,
    SHORTEST,
    Billing,
    Bytes,
    DatasetStorage,
    missing_prices,
    read_storage,
    storage_projects,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.pricing import PricingConfig
from bq_steward.runtime.errors import EXPECTED, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import money, size
from bq_steward.warehouse.prices import Prices, prices_for

_LOCK = timedelta(days=14)


def advise_on_storage(cloud: Cloud, leaving: Collection[TableName]) -> list[Advice | Unjudged]:
    config, prices = cloud.config, prices_for(cloud.config)
    if not storage_projects(config):
        remedy = "List them in unused.projects or pricing.job_projects."
        return [Unjudged("storage", "every dataset", "No project is named.", remedy)]
    if missing := missing_prices(prices):
        reason = f"No {prices.currency} storage prices are known for {config.location}."
        remedy = f"Set {', '.join(missing)}, per GiB-month."
        return [Unjudged("storage", "every dataset", reason, remedy)]
    figures = read_storage(cloud, leaving)
    margin = PricingConfig.model_fields["margin_percent"].default
    margin = config.pricing.margin_percent if config.pricing else margin
    locked = _locked(cloud)
    answers: list[Advice | Unjudged] = [
        Unjudged("storage", project, *why) for project, why in figures.unread.items()
    ]
    for dataset in figures.datasets:
        answers += _Question(dataset, prices, margin).answers(locked.get(dataset.name))
    return answers


def _locked(cloud: Cloud) -> Mapping[DatasetName, date]:
    """Until when. BigQuery does not date a change of model, but a refresh may have seen it."""
    try:
        changes = model_changes(cloud)
    except EXPECTED as error:
        if is_passing(error):
            raise
        return {}  # each piece of advice names the lock
    return {name: day + _LOCK for name, day in changes.items() if day + _LOCK > cloud.today()}


@dataclass(frozen=True)
class _Question:
    dataset: DatasetStorage
    prices: Prices
    margin_percent: float

    def answers(self, locked_until: date | None) -> Iterator[Advice | Unjudged]:
        dataset, billing = self.dataset, self.dataset.billing
        other = billing._replace(physical=not billing.physical)
        if not self._pays(billing, other):
            if not any(dataset.staying) and self._pays(billing, other, dataset.copies):
                yield self._unjudged(
                    "It holds snapshots or clones, which show their full size but are billed "
                    "only for what differs from their base tables.",
                    "Compare its billable bytes in the view TABLE_STORAGE_USAGE_TIMELINE.",
                )
        elif locked_until:
            saving = self._money(dataset.saving(self.prices, billing, other))
            yield self._unjudged(
                f"{other.model.capitalize()} billing would save {saving} a month, but its model "
                "was changed less than 14 days ago, and is locked.",
                f"Ask again on {locked_until}.",
            )
            return
        else:
            yield self._switch(other)
            billing = other
        if self._pays(billing, billing._replace(time_travel_hours=SHORTEST)):
            yield self._shorten(billing)

    def _switch(self, new: Billing) -> Advice:
        dataset, held, old = self.dataset, self.dataset.staying, self.dataset.billing
        logical, physical = (self._cost(old._replace(physical=each)) for each in (False, True))
        current = held.active_physical - held.time_travel + held.long_term_physical
        return Advice(
            kind="storage",
            target=str(dataset.name),
            action=new.model,
            monthly_saving=dataset.saving(self.prices, old, new),
            reason=(
                f"Its {size(held.active_logical + held.long_term_logical)} of logical bytes cost "
                f"{self._money(logical)} a month. Its {size(current)} of physical bytes, with "
                f"{size(held.time_travel)} of time travel and {size(held.fail_safe)} of "
                f"fail-safe, cost {self._money(physical)}. It is on {old.model} billing."
            ),
            risk=" ".join(self._risks(old, new)),
            statement=self._alter(f"storage_billing_model = '{new.model.upper()}'"),
            settings={"storage_billing_model": new.model.upper()},
        )

    def _risks(self, old: Billing, new: Billing) -> Iterator[str]:
        dataset, held = self.dataset, self.dataset.staying
        yield "The change takes 24 hours, and cannot be undone for 14 days."
        if new.physical:
            yield (
                "Whatever is rewritten or deleted is then billed through time travel and "
                "fail-safe. BigQuery refuses it beside a legacy flat-rate commitment in the region."
            )
            # Rewrites that began this week have not reached the fail-safe yet.
            settled = held.time_travel * LONGEST // old.time_travel_hours
            later = dataset.saving(self.prices, old, new, held._replace(fail_safe=settled))
            if later < 0:
                yield (
                    "If its recent rewrites go on, the fail-safe fills, and the change loses "
                    f"{self._money(-later)} a month."
                )
        elif held.time_travel + held.fail_safe:
            yield "If a single rewrite or deletion left these bytes, they go within 14 days anyway."
        if any(dataset.copies):
            whole = dataset.saving(self.prices, old, new, dataset.copies)
            yield (
                "Its snapshots and clones are left out. If they shared nothing with their base "
                f"tables, the saving would change by {self._money(whole)}."
            )
        if any(dataset.leaving):
            yield "Its tables that are to be retired are left out."
            if (loss := dataset.saving(self.prices, new, old, dataset.leaving)) > 0:
                yield f"Retire them first: they would cost {self._money(loss)} a month more."

    def _shorten(self, old: Billing) -> Advice:
        dataset, hours = self.dataset, old.time_travel_hours
        windows = [old._replace(time_travel_hours=h) for h in range(hours, SHORTEST - 1, -24)]
        first = "" if old == dataset.billing else "Once it is on physical billing: "
        return Advice(
            kind="time_travel",
            target=str(dataset.name),
            action=f"{SHORTEST} hours",
            monthly_saving=dataset.saving(
                self.prices, old, old._replace(time_travel_hours=SHORTEST)
            ),
            reason=(
                f"{first}{hours // 24} days of time travel hold "
                f"{size(dataset.staying.time_travel)}, which shrink with the window if its tables "
                "change evenly through the week. The fail-safe's 7 days stay."
            ),
            risk=(
                f"A bad write or a dropped table can be undone for 2 days, not {hours // 24}, so "
                "Friday's mistake is out of reach on Monday. After that only Google's support can "
                "recover it, for 7 days."
            ),
            statement=self._alter(f"max_time_travel_hours = {SHORTEST}"),
            settings={"max_time_travel_hours": SHORTEST},
            nearby=[
                Alternative(
                    f"{each.time_travel_hours} hours",
                    self._cost(each),
                    dataset.saving(self.prices, old, each),
                )
                for each in windows
            ],
        )

    def _pays(self, old: Billing, new: Billing, held: Bytes | None = None) -> bool:
        saving = self.dataset.saving(self.prices, old, new, held)
        return clears_margin(saving, self.dataset.cost(self.prices, old, held), self.margin_percent)

    def _cost(self, billing: Billing) -> float:
        return self.dataset.cost(self.prices, billing)

    def _money(self, amount: float) -> str:
        return money(amount, self.prices.currency)

    def _alter(self, option: str) -> str:
        return f"ALTER SCHEMA {self.dataset.name.sql} SET OPTIONS ({option});"

    def _unjudged(self, reason: str, remedy: str) -> Unjudged:
        return Unjudged("storage", str(self.dataset.name), reason, remedy)
