"""A reservation's setting as it is today, and the words and SQL that change it."""

from dataclasses import dataclass, replace

from bq_steward.pricing._metering import with_idle_slots
from bq_steward.pricing._reservations import Reservation, ReservationName, Reservations
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.templates import identifier

#: Google's discount on the edition's price, by plan.
DISCOUNTS = {"ANNUAL": 0.2, "THREE_YEAR": 0.4}


@dataclass(frozen=True)
class Standing:
    """What is known of the reservation that a model stands for."""

    config: Config
    model: Model
    name: ReservationName | None
    real: Reservation | None

    @staticmethod
    def of(model: Model, reservations: Reservations, config: Config) -> "Standing":
        real = reservations.found.get(model)
        usable = real and real.edition == model and real.max_slots
        return Standing(config, model, reservations.name_of(model), real if usable else None)

    @property
    def is_target(self) -> bool:
        return self.model in required(self.config.pricing, "pricing").targets

    def tariff(self, configured: Tariff) -> Tariff:
        """What is paid today: BigQuery's word where we have it, else the configuration's."""
        tariff, real = configured, self.real
        discounted = configured.baseline_price < configured.price
        if real:
            tariff = replace(tariff, baseline_slots=real.baseline_slots, max_slots=real.max_slots)
        if real and real.committed_slots:
            plans = real.commitments
            discount = sum(DISCOUNTS.get(plan, 0) * slots for plan, slots in plans.items())
            listed = tariff.price * (1 - discount / sum(plans.values()))
            price = tariff.baseline_price if discounted else listed
            tariff = replace(tariff, baseline_price=price, committed_slots=real.committed_slots)
            return with_idle_slots(tariff, real)
        # A discount is had for a promise, so a baseline that has one cannot be given back.
        if discounted and tariff.baseline_slots:
            return replace(tariff, committed_slots=tariff.baseline_slots)
        return replace(tariff, baseline_price=tariff.price)

    def alter(self, tariff: Tariff) -> str | None:
        if not self.name:
            return None
        ceiling = f"autoscale_max_slots = {tariff.max_slots - tariff.baseline_slots}"
        if self.real and self.real.predictable:
            ceiling = f"max_slots = {tariff.max_slots}"
        return (
            f"ALTER RESERVATION {self._path(self.name.name)}\n"
            f"SET OPTIONS (slot_capacity = {tariff.baseline_slots}, {ceiling});"
        )

    def commit(self, slots: int, plan: str, day: str) -> str:
        """Without a renewal plan of NONE, a commitment would bind for another term."""
        return (
            f"CREATE CAPACITY {self._path(f'steward-{self.model}-{day}'.replace('_', '-'))}\n"
            f"OPTIONS (slot_count = {slots}, edition = '{self.model.upper()}', "
            f"plan = '{plan}', renewal_plan = 'NONE');"
        )

    def config_change(self, tariff: Tariff) -> str | None:
        if not self.is_target:
            return None
        keys = [f"baseline_slots: {tariff.baseline_slots}"] * (self.model != "standard")
        keys.append(f"max_slots: {tariff.max_slots}")
        return "\n      ".join([f"pricing:\n  targets:\n    {self.model}:", *keys])

    def _path(self, name: str) -> str:
        config = self.config
        default = required(config.pricing, "pricing").admin_project or config.project
        admin = self.name.admin if self.name else default
        return identifier(f"{admin}.region-{config.location.lower()}.{name}")


def in_words(model: Model, tariff: Tariff) -> str:
    baseline = "" if model == "standard" else f"baseline {tariff.baseline_slots:,}, "
    return f"{baseline}at most {tariff.max_slots:,} slots"
