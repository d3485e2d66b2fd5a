"""The reservations as Google has them: settings, commitments, assignments and the meter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bq_steward.pricing.history import Job, Window
from bq_steward.pricing.replay import reservations_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.config.pricing import RESERVATION, Model
from bq_steward.runtime.errors import EXPECTED, cause_of, is_passing
from bq_steward.runtime.jobs import Parameters
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import region, render


class ReservationName(NamedTuple):
    """In lower case."""

    admin: str
    location: str
    name: str

    @staticmethod
    def parse(written: str) -> "ReservationName":
        """From `ADMIN:LOCATION.NAME`. A domain-scoped project has a colon of its own."""
        admin, _, rest = written.lower().rpartition(":")
        location, _, name = rest.partition(".")
        return ReservationName(admin, location, name)

    def __str__(self) -> str:
        return f"{self.admin}:{self.location}.{self.name}"


class Spell(NamedTuple):
    """Minutes in a row under one setting, and the autoscaling that Google billed for them."""

    start: int
    end: int
    baseline_slots: int
    max_slots: int
    scaled_slot_seconds: int


@dataclass(frozen=True)
class Reservation:
    edition: str | None
    baseline_slots: int
    #: The baseline included.
    max_slots: int
    #: Whether its ceiling is the option `max_slots`, in place of `autoscale_max_slots`.
    predictable: bool
    #: Whether it uses idle slots before it scales.
    borrows: bool
    #: The baselines of the other reservations of its edition, which draw on the same commitments.
    siblings: Sequence[int]
    #: The slots committed to its edition, by plan.
    commitments: Mapping[str, int]
    #: Who may run jobs in it: the kind of assignee, its id, and the type of job.
    assignments: Sequence[tuple[str, str, str]]
    spells: Sequence[Spell]

    @property
    def committed_slots(self) -> int:
        """What the other reservations' baselines leave of the commitments."""
        return max(sum(self.commitments.values()) - sum(self.siblings), 0)


@dataclass(frozen=True)
class Reservations:
    #: The reservations that each model stands for. Only a model with one can be checked.
    names: Mapping[Model, Sequence[ReservationName]] = field(default_factory=dict)
    found: Mapping[Model, Reservation] = field(default_factory=dict)
    #: Why an admin project could not be read.
    unread: Mapping[str, str] = field(default_factory=dict)

    def name_of(self, model: Model) -> ReservationName | None:
        names = self.names.get(model, ())
        return names[0] if len(names) == 1 else None


def name_reservations(config: Config, jobs: Iterable[Job]) -> dict[Model, list[ReservationName]]:
    """A target has the one that it names, else the one its jobs use, else Terraform's."""
    pricing = required(config.pricing, "pricing")
    names: dict[Model, list[ReservationName]] = defaultdict(list)
    for written, model in reservations_of(jobs, pricing).items():
        names[model].append(ReservationName.parse(written))
    for model, target in pricing.targets.items():
        if named := RESERVATION.fullmatch(target.reservation or ""):
            names[model] = [ReservationName(*map(str.lower, named.groups()))]
        elif not names[model] and target.create is not False:
            admin, name = pricing.admin_project or config.project, f"{config.state_prefix}-{model}"
            names[model] = [
                ReservationName.parse(f"{admin}:{config.location}.{name.replace('_', '-')}")
            ]
    # A job that ran in a shared pool names a reservation without a project.
    return {
        model: [name for name in each if name.admin]
        for model, each in names.items()
        if model != "on_demand"
    }


def read_reservations(
    cloud: Cloud, jobs: Iterable[Job], window: Window, run_id: str | None = None
) -> Reservations:
    """One query an admin project, and three more where it has a reservation of ours.

    A refresh, which has a `run_id`, keeps to the admin projects that the configuration names:
    its function has a grant on no other.
    """
    names = name_reservations(cloud.config, jobs)
    pricing = required(cloud.config.pricing, "pricing")
    named = {each.admin for own in name_reservations(cloud.config, ()).values() for each in own}
    named.add(pricing.admin_project or cloud.config.project)
    by_admin: dict[str, dict[Model, str]] = defaultdict(dict)
    for model, each in names.items():
        if len(each) == 1 and (run_id is None or each[0].admin in named):
            by_admin[each[0].admin][model] = each[0].name
    found, unread = {}, {}
    for admin, wanted in by_admin.items():
        try:
            found.update(_read_admin(cloud, admin, wanted, window, run_id))
        except EXPECTED as error:
            if is_passing(error):
                raise
            unread[admin] = cause_of(error)
    return Reservations(names, found, unread)


def _read_admin(
    cloud: Cloud, admin: str, wanted: Mapping[Model, str], window: Window, run_id: str | None
) -> dict[Model, Reservation]:
    def rows(name: str, parameters: Parameters | None = None) -> list[Any]:
        sql = render(__package__, name, region=region(admin, cloud.config.location))
        return list(query(cloud, sql, parameters, step="pricing-reservations", key=run_id))

    every = {row.name: row for row in rows("reservations")}
    ours = {model: every[name] for model, name in wanted.items() if name in every}
    if not ours:
        return {}
    commitments, assignments = rows("commitments"), rows("assignments")
    names = [row.name for row in ours.values()]
    spells = rows("metered", {"since": window.start, "until": window.end, "names": names})
    return {
        model: Reservation(
            edition=row.edition,
            baseline_slots=row.baseline_slots,
            max_slots=row.predictable_slots or row.baseline_slots + row.scaling_slots,
            predictable=bool(row.predictable_slots),
            borrows=row.borrows,
            siblings=[
                other.baseline_slots
                for other in every.values()
                if other.edition == row.edition and other.name != row.name
            ],
            commitments={c.plan: c.slots for c in commitments if c.edition == row.edition},
            assignments=[tuple(each[1:]) for each in assignments if each.name == row.name],
            spells=[Spell(*each[1:]) for each in spells if each.name == row.name],
        )
        for model, row in ours.items()
    }
