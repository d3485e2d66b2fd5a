"""The result of `pricing advise`. Every amount is an estimate, for a month, in its currency."""

from dataclasses import dataclass, field
from typing import Literal

from bq_steward.pricing.report import MeterCheck
from bq_steward.runtime.config.pricing import Model

Kind = Literal["storage", "time_travel", "capacity", "commitment"]

DAYS_A_MONTH = 30


@dataclass(frozen=True)
class Alternative:
    """Another answer to the same question, so that a person can weigh the advised one."""

    action: str
    monthly_cost: float
    #: Against today's setting.
    monthly_saving: float
    #: How far a reservation would fall behind its work, at worst.
    longest_queue_seconds: float | None = None
    #: What speaks for or against it.
    remark: str = ""


@dataclass(frozen=True)
class Advice:
    kind: Kind
    #: A dataset as `P.D`, or the model whose reservation is meant.
    target: str
    action: str
    monthly_saving: float
    reason: str
    risk: str
    #: What carries it out: SQL, and lines for steward.yaml. At least one is set.
    statement: str | None = None
    config_change: str | None = None
    #: The action for programs, such as `baseline_slots` and `max_slots`.
    settings: dict[str, int | str] = field(default_factory=dict)
    #: How far the replay is from what Google metered. None where that is unknown, or no replay.
    replay_error: float | None = None
    nearby: list[Alternative] = field(default_factory=list)


@dataclass(frozen=True)
class Unjudged:
    """A question that stays open, why, and what would settle it."""

    kind: Kind
    target: str
    reason: str
    remedy: str


@dataclass(frozen=True)
class Bill:
    """Compute: with the marts where they ran last, on their routes, and with capacity advice."""

    today: float
    routed: float
    advised: float


@dataclass(frozen=True)
class PricingAdvice:
    currency: str
    #: The largest saving first. Each saving is on top of the routes and of the other advice.
    advice: list[Advice]
    monthly_saving: float
    unjudged: list[Unjudged]
    #: None if the jobs cannot be replayed.
    bill: Bill | None = None
    #: By mart, as `P.D.T`: the routes that go with the advised settings.
    routes: dict[str, Model] = field(default_factory=dict)
    meter: list[MeterCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def clears_margin(saving: float, cost: float, margin_percent: float) -> bool:
    """Whether a month's saving is worth a person's time, beside the `cost` that it lowers."""
    return saving >= max(cost * margin_percent / 100, 1 if margin_percent else 0.01)
