"""The `pricing` section."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bq_steward.runtime.config.section import ProjectId, Section
from bq_steward.runtime.names import PROJECT_PATTERN, TableName

Model = Literal["on_demand", "standard", "enterprise", "enterprise_plus"]

#: The value of `reservation` that runs a job on demand.
NO_RESERVATION = "none"
RESERVATION = re.compile(
    rf"projects/({PROJECT_PATTERN})/locations/([A-Za-z0-9-]+)/reservations/([a-z][a-z0-9-]*)"
)
SLOT_STEP = 50
MAX_STANDARD_SLOTS = 1600
_DEFAULT_MAX_SLOTS = 2000


class Target(Section):
    project: ProjectId | None = None
    """The project whose jobs run under this model."""
    reservation: str | None = None
    """If set, a job stays in its own project and names this reservation, or `none` on demand."""
    baseline_slots: int = Field(0, ge=0, multiple_of=SLOT_STEP)
    """Slots that are paid for whether used or not."""
    max_slots: int | None = Field(None, gt=0, le=10**6, multiple_of=SLOT_STEP)
    """The ceiling, the baseline included. Default: 1,600 on Standard, else 2,000."""
    fluid_scaling: bool = False
    """Whether the reservation has fluid scaling, which drops the 60-second minimum."""
    create: bool | None = None
    """Whether Terraform creates the reservation and assigns the project. Default: unless
    `reservation` is set."""

    def slot_limit(self, model: Model) -> int:
        default = MAX_STANDARD_SLOTS if model == "standard" else _DEFAULT_MAX_SLOTS
        return self.max_slots or default


class PricingConfig(Section):
    principals: tuple[str, ...] = Field(min_length=1)
    """The accounts that build the marts."""
    job_projects: tuple[ProjectId, ...] = ()
    """Where the marts run, besides the targets' projects."""
    window_days: int = Field(7, ge=1, le=179)
    """Whole days of job history to replay, ending at last midnight in `time_zone`."""
    default: Model = "enterprise"
    """The pricing model of a mart that has no usable route."""
    targets: dict[Model, Target] = Field(
        default_factory=dict, json_schema_extra={"x-key": "edition"}
    )
    """Where a job runs to get each pricing model. With none, the report tries typical ones."""
    pins: dict[TableName, Model] = Field(default_factory=dict)
    """Marts whose route is fixed."""
    mart_label: str = Field("mart", pattern=r"^[a-z][a-z0-9_-]{0,62}$")
    """The key of the job label that names a job's mart outright."""
    margin_percent: float = Field(5, ge=0, le=100)
    """The share of its cost that a move of a mart, or a piece of advice, must save."""
    max_slowdown: float = Field(2, ge=1)
    """How many times slower a target's `max_slots` may make a mart."""
    max_queue_minutes: float = Field(60, ge=0)
    """How far behind its work the routes together may put a reservation at `max_slots`."""
    stale_days: int = Field(3, ge=1, le=180)
    """How long stored routes are followed without a refresh."""
    admin_project: ProjectId | None = None
    """Where Terraform creates reservations. Default: `project`."""

    def model_of(self, project: str) -> Model | None:
        """The model whose target project this is."""
        return next((model for model, t in self.targets.items() if t.project == project), None)

    @field_validator("principals")
    @classmethod
    def _addresses(cls, principals: tuple[str, ...]) -> tuple[str, ...]:
        for principal in principals:
            if not re.fullmatch(r"[^@\s:*]+@[^@\s*]+", principal):
                raise ValueError(
                    f'"{principal[:200]}" is no account. Write its plain address, such as '
                    "marts@my-project.iam.gserviceaccount.com."
                )
        return principals

    @model_validator(mode="after")
    def _targets_fit(self) -> Self:
        places: dict[str, Model] = {}
        for model, target in self.targets.items():
            if fault := _fault(model, target):
                raise ValueError(f"targets.{model}: {fault}.")
            for place in filter(None, (target.project, target.reservation)):
                if places.setdefault(place, model) != model:
                    raise ValueError(f"targets.{model}: {place} is also in {places[place]}.")
        named = {"default": self.default} | {f"the pin of {t}": m for t, m in self.pins.items()}
        for key, model in named.items():
            if self.targets and model not in self.targets:
                raise ValueError(f"{key} is {model}, which is not among the targets.")
        return self


def _fault(model: Model, target: Target) -> str | None:
    if not (target.project or target.reservation):
        return "name a project or a reservation"
    if model == "on_demand":
        if target.baseline_slots or target.max_slots or target.fluid_scaling:
            return "on-demand pricing has no slots to set"
        if target.reservation not in (None, NO_RESERVATION):
            return f"the only reservation that runs a job on demand is {NO_RESERVATION}"
        return None
    if target.reservation and not RESERVATION.fullmatch(target.reservation):
        return "write the reservation as projects/PROJECT/locations/LOCATION/reservations/NAME"
    if model == "standard" and target.baseline_slots:
        return "Standard edition has no baseline slots"
    if model == "standard" and target.slot_limit(model) > MAX_STANDARD_SLOTS:
        return f"Standard edition has at most {MAX_STANDARD_SLOTS:,} slots"
    if target.baseline_slots > target.slot_limit(model):
        return "max_slots includes baseline_slots, and cannot be smaller"
    return None
