"""A pricing run: observe, decide, and store the routes and what they have saved."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from bq_steward.pricing._ledger.recording import record_savings
from bq_steward.pricing._pins import read_pins, settle_clicks
from bq_steward.pricing._reservations import read_reservations
from bq_steward.pricing._store import REFUSALS, ROUTES, Route, Stored, read_stored, still_binding
from bq_steward.pricing._study import study_routes
from bq_steward.pricing.decision import Observed, decide, report_on
from bq_steward.pricing.eligibility import datasets_touched
from bq_steward.pricing.history import holding_jobs, read_history
from bq_steward.pricing.marts import find_marts
from bq_steward.pricing.protection import Protections, read_protections
from bq_steward.pricing.report import PricingReport
from bq_steward.pricing.tariffs import offered_models, required_prices
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.errors import EXPECTED, InputError, StewardError, cause_of, is_passing
from bq_steward.runtime.names import TableName


@holding_jobs()
def report_pricing(cloud: Cloud) -> PricingReport:
    """The routes that a refresh would store. It needs no state and no target."""
    observed, notes = observe_pricing(cloud)
    report = decide(observed, cloud.config)
    return replace(report, notes=[*report.notes, *notes])


def observe_pricing(cloud: Cloud) -> tuple[Observed, list[str]]:
    """What a run that stores nothing starts from, and notes on the stored routes."""
    _check_prices(cloud)
    try:
        stored = read_stored(cloud, recent=False)
        pins = read_pins(cloud, stored.routes)
    except EXPECTED as error:
        if is_passing(error):
            raise
        stored = Stored({}, [f"The stored routes and refusals were left out: {cause_of(error)}"])
        pins = {}
    return replace(_observe(cloud, stored.routes), pins=pins), list(stored.notes)


@holding_jobs()
def refresh_routes(cloud: Cloud, run_id: str, *, forget_refusals: bool = False) -> PricingReport:
    if not required(cloud.config.pricing, "pricing").targets:
        raise InputError(
            "There is nowhere to route to: add pricing.targets. "
            "`bq-steward pricing report` works without them."
        )
    _check_prices(cloud)
    settle_clicks(cloud)
    read = read_stored(cloud, recent=False)
    stored = read.routes
    if forget_refusals:
        forgotten = {"refusals": {}, "forgotten_at": cloud.now()}
        stored = {table: old.model_copy(update=forgotten) for table, old in stored.items()}
    observed = _observe(cloud, stored, run_id)
    # After the long queries, so that a pin that came meanwhile is not written over.
    observed = replace(observed, pins=read_pins(cloud, stored))
    # A job sent to a project that does not exist would fail, and get no second try.
    for cause in observed.history.unread.values():
        raise StewardError(f"{cause} No route was stored.")
    study = study_routes(observed, cloud.config)
    report = report_on(study)
    routes = []
    for mart in report.marts:
        old = stored.get(mart.table)
        new = Route(
            table=mart.table,
            route=mart.route,
            reason=mart.reason,
            daily_cost=mart.daily_cost,
            currency=report.currency,
            run_id=run_id,
            decided_at=observed.now,
            origin=old.origin if old else mart.today or report.default,
            refusals=mart.refusals,
            ruled_out=mart.ruled_out,
            forgotten_at=old.forgotten_at if old else None,
        )
        routes.append(_with_change(new, old, report.default))
    # A lookup reads the last month only, so an idle mart's row is written again while it holds
    # something that keeps the mart off a model.
    decided = {route.table for route in routes}
    routes += (
        _without_old_refusals(stored[table], observed.now)
        for table, old in read.routes.items()
        if table not in decided and (old.refusals or report.default in old.ruled_out)
    )
    REFUSALS.create(cloud)
    ROUTES.load(cloud, routes)
    return replace(report, notes=[*report.notes, *read.notes, *record_savings(cloud, study)])


def _without_old_refusals(route: Route, now: datetime) -> Route:
    return route.model_copy(update={"refusals": still_binding(route.refusals, now)})


def _check_prices(cloud: Cloud) -> None:
    """Ask for missing prices before any query is paid for."""
    required_prices(cloud.config, offered_models(required(cloud.config.pricing, "pricing")))


def _observe(
    cloud: Cloud, stored: Mapping[TableName, Route], run_id: str | None = None
) -> Observed:
    pricing = required(cloud.config.pricing, "pricing")
    history = read_history(cloud, pricing, run_id)
    marts, others = find_marts(history.jobs)
    protections = Protections({}, {})
    if "standard" in offered_models(pricing):
        protections = read_protections(cloud, datasets_touched(marts), run_id)
    reservations = read_reservations(cloud, history.jobs, history.window, run_id)
    cloud.progress("Replaying the bill", 0, None)
    return Observed(cloud.now(), history, marts, others, protections, stored, reservations)


def _with_change(new: Route, old: Route | None, default: Model) -> Route:
    """Mark a route that is news. A change stays marked, so that a later run can still post it."""
    if old is None:
        before = next((model for model in (new.origin, default) if model != new.route), None)
    elif old.route != new.route:
        before = old.route
    elif old.changed_in is None:
        before = old.changed_from
    else:
        kept = old.model_dump(include={"changed_from", "changed_in", "changed_at"})
        return new.model_copy(update=kept)
    change = {"changed_from": before, "changed_in": new.run_id, "changed_at": new.decided_at}
    return new.model_copy(update=change) if before else new
