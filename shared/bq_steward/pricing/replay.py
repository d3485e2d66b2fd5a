"""The window's bill, for any placing of its jobs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from bq_steward.pricing.history import Job, Window
from bq_steward.pricing.meter import Load, Meter, Timeline, combined
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import RESERVATION, Model, PricingConfig


def reservations_of(every: Iterable[Job], pricing: PricingConfig) -> dict[str, Model]:
    """The model that each reservation stands for, by `admin:location.name` in lower case."""
    reservations: dict[str, Model] = {}
    # Each kind of job once, in the order in which they last ran.
    kinds = map(attrgetter("reservation", "project", "model", "by_principal"), every)
    for name, project, model, by_principal in reversed(dict.fromkeys(reversed(list(kinds)))):
        if name and (
            pricing.model_of(project) == model
            # With no target, a model stands for the reservation that its marts use today.
            or (model not in pricing.targets and by_principal)
        ):
            reservations[name.lower()] = model
    for model, target in pricing.targets.items():
        if named := RESERVATION.fullmatch(target.reservation or ""):
            reservations["{}:{}.{}".format(*named.groups()).lower()] = model
    return reservations


def fixed_load(
    others: Iterable[Job], every: Iterable[Job], pricing: PricingConfig
) -> dict[Model, list[Job]]:
    """Of the jobs that belong to no mart, those that share a reservation with the marts."""
    reservations = reservations_of(every, pricing)
    load: dict[Model, list[Job]] = defaultdict(list)
    for job in others:
        known = reservations.get(job.reservation.lower()) if job.reservation else None
        shared = known or pricing.model_of(job.project)
        if shared and shared != "on_demand":
            load[shared].append(job)
    return load


class Replay:
    def __init__(
        self,
        window: Window,
        tariffs: Mapping[Model, Tariff],
        fixed: Mapping[Model, Sequence[Job]],
        movable: Iterable[Job],
    ) -> None:
        self.tariffs = tariffs
        self.timeline = Timeline([*movable, *(job for jobs in fixed.values() for job in jobs)])
        self._window = window
        self._fixed = {model: self.timeline.load(fixed.get(model, ())) for model in tariffs}

    def meters(
        self,
        loads: Iterable[tuple[Model, Load]] = (),
        tariffs: Mapping[Model, Tariff] | None = None,
    ) -> dict[Model, Meter]:
        """A meter for each reservation, with its fixed load and its part of `loads`."""
        placed = {model: [load] for model, load in self._fixed.items()}
        for model, load in loads:
            if model in placed:
                placed[model].append(load)
        meters = {
            m: Meter(tariff, self.timeline) for m, tariff in (tariffs or self.tariffs).items()
        }
        for model, meter in meters.items():
            if load := combined(placed[model]):
                meter.price(load, keep=True)
        return meters

    def cost(self, model: Model, meter: Meter) -> float:
        """The reservation's bill: its baseline for the whole window, and the slots that scaled."""
        tariff = self.tariffs[model]
        baseline = tariff.standing_charge * self._window.seconds / 3600
        return baseline + meter.scaled_slot_hours * tariff.price
