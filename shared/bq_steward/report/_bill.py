"""The routes and the advice for a month, in cents that add up to the headline's parts."""

from dataclasses import dataclass, replace

from bq_steward.pricing import TITLES, Advice, PricingReport, ToBeHad
from bq_steward.report._rounding import shares
from bq_steward.report.contents import Contents, leaving
from bq_steward.report.savings import DAYS_A_MONTH

_STORAGE_KINDS = ("storage", "time_travel")


@dataclass(frozen=True)
class Move:
    table: str
    #: Pricing models, as people read them.
    today: str
    route: str
    saving: float
    reason: str
    #: Its list price under each model where that is known.
    prices: list[tuple[str, float]]

    @property
    def moves(self) -> bool:
        return self.today not in (self.route, "")


@dataclass(frozen=True)
class Bill:
    report: PricingReport
    today: float
    routed: float
    advised: float
    #: Each model's part of `routed`, in the order of the report's `mix`.
    mix: list[float]
    #: Every mart, the largest saving first.
    marts: list[Move]
    advice: list[Advice]


def bill_of(contents: Contents, had: ToBeHad) -> Bill | None:
    prospects, going = contents.prospects, leaving(contents.scan)
    if not (report := prospects.staying if prospects else contents.pricing):
        return None
    today = round(report.estimate.today * DAYS_A_MONTH, 2)
    routed = today - (had.routing or 0)
    monthly = [
        mart.daily_saving * DAYS_A_MONTH * (mart.table not in going) for mart in report.marts
    ]
    marts = [
        Move(
            str(mart.table),
            TITLES[mart.today] if mart.today else "",
            TITLES[mart.route],
            saving,
            "It is unused, so its cost counts under retiring."
            if mart.table in going
            else mart.reason,
            [
                (TITLES[model], cost * DAYS_A_MONTH)
                for model, cost in mart.daily_cost.items()
                if cost is not None
            ],
        )
        for mart, saving in zip(report.marts, shares(monthly, had.routing), strict=True)
    ]
    advice: list[Advice] = []
    for on_storage in (True, False):
        every = prospects.advice.advice if prospects else []
        own = [each for each in every if (each.kind in _STORAGE_KINDS) == on_storage]
        savings = shares([each.monthly_saving for each in own])
        advice += (replace(a, monthly_saving=s) for a, s in zip(own, savings, strict=True))
    return Bill(
        report,
        today,
        routed,
        routed - (had.capacity or 0),
        shares([share.daily_cost * DAYS_A_MONTH for share in report.mix], routed),
        sorted(marts, key=lambda each: (not each.moves, -each.saving)),
        sorted(advice, key=lambda each: -each.monthly_saving),
    )
