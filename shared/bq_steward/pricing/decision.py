"""From what was observed to the report. Nothing here does I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from bq_steward.pricing._store import Route
from bq_steward.pricing.eligibility import Eligibility
from bq_steward.pricing.estimates import Estimates
from bq_steward.pricing.history import History, Job
from bq_steward.pricing.marts import Mart
from bq_steward.pricing.options import Options, Rules
from bq_steward.pricing.planning import plan_routes
from bq_steward.pricing.protection import Protections
from bq_steward.pricing.reasons import Reasons
from bq_steward.pricing.replay import Replay, fixed_load
from bq_steward.pricing.report import MartRoute, ModelShare, PricingReport
from bq_steward.pricing.tariffs import (
    MODELS,
    TITLES,
    Tariff,
    offered_models,
    required_prices,
    tariff_of,
)
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.config.pricing import Model, PricingConfig
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, some


@dataclass(frozen=True)
class Observed:
    now: datetime
    history: History
    marts: Sequence[Mart]
    #: The jobs that belong to no mart.
    others: Sequence[Job]
    protections: Protections
    routes: Mapping[TableName, Route]


def decide(observed: Observed, config: Config) -> PricingReport:
    pricing = required(config.pricing, "pricing")
    window, offered = observed.history.window, offered_models(pricing)
    jobs = [job for mart in observed.marts for job in mart.jobs]
    fixed = fixed_load(observed.others, observed.history.jobs, pricing)
    origins = (route.origin for route in observed.routes.values())
    in_use = {*offered, *fixed, *origins, *(job.model for job in jobs)}
    models = [model for model in MODELS if model in in_use]
    prices = required_prices(config, models)
    tariffs: dict[Model, Tariff] = {
        m: tariff_of(m, pricing, prices, jobs) for m in models if m != "on_demand"
    }

    rules = Rules(pricing, prices, tariffs, Eligibility(observed.protections), observed.now)
    marts = [rules.options(mart, observed.routes.get(mart.table)) for mart in observed.marts]
    replay = Replay(window, tariffs, fixed, jobs)
    loads = [replay.timeline.load(mart.jobs) for mart in observed.marts]
    ledger = plan_routes(marts, loads, replay, pricing, prices)

    reasons = Reasons(ledger, pricing, prices.currency)
    dearest_first = sorted(range(len(marts)), key=lambda i: -marts[i].cost(ledger.plan[i]))
    routes = [
        MartRoute(
            table=(mart := marts[index]).mart.table,
            route=ledger.plan[index],
            reason=reasons.of(index, mart),
            daily_cost={m: cost and cost / window.days for m, cost in mart.costs.items()},
            today=mart.today,
            jobs=len(mart.mart.jobs),
            ruled_out=mart.ruled_out,
            refusals=mart.refusals,
        )
        for index in dearest_first
    ]
    estimates = Estimates(marts, replay, ledger, prices, window.days)
    mix = estimates.mix(offered)
    return PricingReport(
        window=window,
        currency=prices.currency,
        default=pricing.default,
        marts=[*routes, *_idle_pins(observed, rules)],
        mix=mix,
        estimate=estimates.estimate(pricing.default),
        effect=estimates.effect(),
        notes=list(_notes(observed, pricing, marts, mix)),
    )


def _idle_pins(observed: Observed, rules: Rules) -> Iterator[MartRoute]:
    """A pin holds although the mart, a monthly one perhaps, has no job in the window."""
    built = {mart.table for mart in observed.marts}
    for table, pin in rules.pins.items():
        if table not in built:
            stored = observed.routes.get(table)
            refusals = rules.refusals(Mart(table), stored)
            route, reason = pin, "Pinned in the configuration. It has no job in the window."
            if stored and pin in refusals:
                cause = f"{TITLES[pin]} is out: {refusals[pin]}"
                route, reason = stored.fallback(rules.pricing, cause)
            ruled_out = stored.ruled_out if stored else {}
            yield MartRoute(
                table, route, reason, dict.fromkeys(MODELS), None, 0, ruled_out, refusals
            )


def _notes(
    observed: Observed, pricing: PricingConfig, marts: Sequence[Options], mix: Sequence[ModelShare]
) -> Iterator[str]:
    if not marts:
        yield (
            f"No job of {', '.join(pricing.principals)} wrote a table in the window. "
            "Check pricing.principals, pricing.job_projects and location."
        )
    if not pricing.targets:
        yield "No targets are configured: the reservations are typical ones, with no baseline."
    for cause in observed.history.unread.values():
        yield f"{cause} The estimate takes it for a new project with no jobs."
    yield from _misassigned(observed.marts, pricing)
    if unread := observed.protections.unread:
        yield (
            f"Standard is ruled out for the marts that use {some(list(unread))}. "
            f"{next(iter(unread.values()))} `bq-steward doctor` lists what to grant."
        )
    if unknown := sum(mart.costs["on_demand"] is None for mart in marts):
        yield (
            f"The on-demand cost of {counted(unknown, 'mart')} is unknown, "
            "and no saving against it is counted."
        )
    for share in mix:
        if share.longest_queue_seconds > pricing.max_queue_minutes * 60:
            yield (
                f"At {share.max_slots:,} slots, {TITLES[share.model]} falls up to "
                f"{share.longest_queue_seconds / 60:,.0f} minutes behind its work. "
                "Raise its max_slots."
            )


def _misassigned(marts: Sequence[Mart], pricing: PricingConfig) -> Iterator[str]:
    """A target project without its assignment takes the routed jobs, and bills them otherwise."""
    named = {model for model, target in pricing.targets.items() if target.reservation}
    working = [job for mart in marts for job in mart.jobs if job.slot_ms]
    for model, target in pricing.targets.items():
        jobs = (job for job in working if job.project == target.project)
        last = max(jobs, key=lambda job: job.start, default=None)
        if last and last.model != model and not {model, last.model} & named:
            yield (
                f"{target.project} is the target for {model}, but its last mart job ran as "
                f"{last.model}. Check the project's reservation assignment."
            )
