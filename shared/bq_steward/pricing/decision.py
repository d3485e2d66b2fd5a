"""From what was observed to the report. Nothing here does I/O."""

from collections.abc import Iterator, Sequence

from bq_steward.pricing._metering import check_meters, disagreements
from bq_steward.pricing._study import Observed as Observed
from bq_steward.pricing._study import Study, study_routes
from bq_steward.pricing.estimates import Estimates
from bq_steward.pricing.marts import Mart
from bq_steward.pricing.options import Options, Rules
from bq_steward.pricing.reasons import Reasons
from bq_steward.pricing.report import MartRoute, ModelShare, PricingReport
from bq_steward.pricing.tariffs import MODELS, TITLES, offered_models
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.config.pricing import PricingConfig
from bq_steward.runtime.wording import counted, some


def decide(observed: Observed, config: Config) -> PricingReport:
    return report_on(study_routes(observed, config))


def report_on(study: Study) -> PricingReport:
    observed, rules, marts, ledger = study.observed, study.rules, study.marts, study.ledger
    pricing, prices, window = rules.pricing, rules.prices, observed.history.window
    estimates = Estimates(marts, study.replay, ledger, prices, window.days)
    savings = estimates.savings()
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
            daily_saving=savings[index],
        )
        for index in dearest_first
    ]
    mix = estimates.mix(offered_models(pricing))
    return PricingReport(
        window=window,
        currency=prices.currency,
        default=pricing.default,
        marts=[*routes, *_idle_pins(observed, rules)],
        mix=mix,
        estimate=estimates.estimate(pricing.default),
        effect=estimates.effect(),
        notes=[
            *_notes(observed, pricing, marts, mix),
            *disagreements(observed.reservations, pricing, prices),
        ],
        meter=list(check_meters(observed.reservations, observed.history.jobs, rules.tariffs)),
    )


def _idle_pins(observed: Observed, rules: Rules) -> Iterator[MartRoute]:
    """A pin holds although the mart, a monthly one perhaps, has no job in the window."""
    built = {mart.table for mart in observed.marts}
    for table, pin in rules.pins.items():
        if table not in built:
            stored = observed.routes.get(table)
            refusals = rules.refusals(Mart(table), stored)
            route, reason = pin, f"Pinned {rules.pin_of(table).how}. It has no job in the window."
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
    # A mart's jobs come oldest first, so this keeps its last in each project.
    working = [
        last
        for mart in marts
        for last in {job.project: job for job in mart.jobs if job.slot_ms}.values()
    ]
    for model, target in pricing.targets.items():
        jobs = (job for job in working if job.project == target.project)
        last = max(jobs, key=lambda job: job.start, default=None)
        if last and last.model != model and not {model, last.model} & named:
            yield (
                f"{target.project} is the target for {model}, but its last mart job ran as "
                f"{last.model}. Check the project's reservation assignment."
            )
