"""The result of a pricing run. Every amount is an estimate, per day, in the report's currency."""

from dataclasses import dataclass, field

from bq_steward.pricing._store import Refusal
from bq_steward.pricing.history import Window
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.names import TableName


@dataclass(frozen=True)
class MartRoute:
    table: TableName
    route: Model
    reason: str
    #: Its list price under each model. None is unknown.
    daily_cost: dict[Model, float | None]
    #: Where it ran last. None for a pinned mart with no job in the window.
    today: Model | None
    jobs: int
    ruled_out: dict[Model, str]
    refusals: dict[Model, Refusal]
    #: Its part of `saving_against_today`. Zero for a mart that stays.
    daily_saving: float = 0.0


@dataclass(frozen=True)
class ModelShare:
    model: Model
    marts: int
    #: A reservation's cost includes its baseline and the other jobs that it runs.
    daily_cost: float
    #: None on demand.
    max_slots: int | None
    #: How far the reservation falls behind its work, at worst.
    longest_queue_seconds: float


@dataclass(frozen=True)
class Estimate:
    """The window's bill, replayed with the marts on these routes, where they are, or on default."""

    routed: float
    today: float
    all_default: float
    saving_against_today: float
    saving_against_default: float


@dataclass(frozen=True)
class Effect:
    """The window's bill as its jobs ran, and had each mart stayed where it was before routing."""

    marts_following: int
    before_routing: float
    as_run: float
    change: float


@dataclass(frozen=True)
class MeterCheck:
    """A reservation's autoscaling as Google billed it, and as its jobs replay."""

    model: Model
    reservation: str
    #: How much of the window Google has figures for.
    days: float
    metered_slot_hours: float
    replayed_slot_hours: float
    #: Negative where the replay bills too little.
    daily_error: float


@dataclass(frozen=True)
class PricingReport:
    window: Window
    currency: str
    default: Model
    #: The dearest first.
    marts: list[MartRoute]
    mix: list[ModelShare]
    estimate: Estimate
    #: None until a job has followed a stored route.
    effect: Effect | None
    #: What the figures assume or leave out.
    notes: list[str]
    #: For each reservation whose meter could be read.
    meter: list[MeterCheck] = field(default_factory=list)
