"""What a refresh records for the ledger: each setting that it meets, and what each day saved."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Literal, TypeVar

from bq_steward.pricing._advice.settings import in_words
from bq_steward.pricing._storage import Billing
from bq_steward.pricing._store import JOB
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime._events import Event
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.state import StateTable

Lever = Literal["routing", "storage", "capacity"]


class DaySaved(Event):
    """What a day would have cost more without the routes, or under a target's first setting."""

    day: date
    kind: Lever
    #: A dataset, a reservation's model, or for routing nothing.
    target: str = ""
    #: An estimate. A loss is negative.
    amount: float
    currency: str


class _Setting(Event):
    #: 0 for the target's first, against which the later ones are counted.
    number: int
    since: date


class DatasetSetting(_Setting):
    """How a dataset is billed, from the day when a refresh first saw it so."""

    target: DatasetName
    physical: bool
    time_travel_hours: int

    @property
    def billing(self) -> Billing:
        return Billing(self.physical, self.time_travel_hours)

    def __str__(self) -> str:
        return str(self.billing)


class ReservationSetting(_Setting):
    """A reservation's setting and commitments, from the day when they began or were first seen."""

    target: Model
    baseline_slots: int
    max_slots: int
    committed_slots: int
    #: The baseline's price as a share of the edition's, so that a new price list is no change.
    price_share: float
    #: Whether BigQuery told it, and not steward.yaml.
    is_read: bool

    def applied_to(self, tariff: Tariff) -> Tariff:
        return replace(
            tariff,
            baseline_slots=self.baseline_slots,
            max_slots=self.max_slots,
            committed_slots=self.committed_slots,
            baseline_price=tariff.price * self.price_share,
        )

    def __str__(self) -> str:
        slots = in_words(self.target, Tariff(0, 0, self.baseline_slots, self.max_slots, 0))
        return slots + f", {self.committed_slots:,} committed" * bool(self.committed_slots)


DAYS = StateTable(JOB, "savings", DaySaved, key=lambda e: f"{e.day} {e.kind} {e.target}".strip())
DATASETS = StateTable(
    JOB, "dataset_settings", DatasetSetting, key=lambda e: e.number, scope=lambda e: e.target
)
RESERVATIONS = StateTable(
    JOB,
    "reservation_settings",
    ReservationSetting,
    key=lambda e: e.number,
    scope=lambda e: e.target,
)

S = TypeVar("S", DatasetSetting, ReservationSetting)


def by_target(settings: Iterable[S]) -> dict[str, list[S]]:
    """Each target's settings, oldest first. An unknown target has an empty list."""
    found: dict[str, list[S]] = defaultdict(list)
    for each in sorted(settings, key=lambda each: each.number):
        found[str(each.target)].append(each)
    return found


def comparable(settings: list[ReservationSetting]) -> list[ReservationSetting]:
    """Where BigQuery corrects steward.yaml, the count starts again: nothing has changed."""
    return [each for each in settings if each.is_read == settings[-1].is_read]


def model_changes(cloud: Cloud) -> dict[DatasetName, date]:
    """The day when a refresh last saw each dataset change its billing model."""
    return {
        new.target: new.since
        for settings in by_target(DATASETS.read(cloud)).values()
        for old, new in pairwise(settings)
        if old.physical != new.physical
    }
