"""The pricing job's checks for `doctor`."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from bq_steward.ledger._savings import SAVINGS
from bq_steward.pricing._metering import disagreements
from bq_steward.pricing._reservations import read_reservations
from bq_steward.pricing._storage import missing_prices, read_storage
from bq_steward.pricing._store import JOB, read_stored
from bq_steward.pricing.eligibility import datasets_touched
from bq_steward.pricing.history import History, find_builders, history_projects, read_history
from bq_steward.pricing.marts import find_marts
from bq_steward.pricing.protection import read_protections
from bq_steward.pricing.tariffs import offered_models, required_prices
from bq_steward.runtime.checks import Check, account_to_grant, grant_command, probe
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import RESERVATION, PricingConfig
from bq_steward.runtime.errors import EXPECTED, StewardError, cause_of
from bq_steward.runtime.wording import counted, some
from bq_steward.warehouse.prices import prices_for


def checks(cloud: Cloud) -> Iterator[Check]:
    pricing = required(cloud.config.pricing, "pricing")
    account = account_to_grant(cloud)
    yield probe("Prices", partial(_prices, cloud, pricing), "Add them to the `prices` section.")
    yield from _targets(cloud, pricing)
    builders: set[str] = set()
    for project in history_projects(pricing):
        fix = grant_command(project, "roles/bigquery.resourceViewer", account)
        if project not in pricing.job_projects:
            fix = f"Create the project if it is new, then: {fix}"
        yield probe(f"Job history of {project}", partial(_history, cloud, project, builders), fix)
    yield _principals(pricing, builders)
    history = cache(partial(read_history, cloud, pricing))
    yield from _reservations(cloud, history, account)
    if "standard" in offered_models(pricing):
        yield probe(
            "Policy tags of the marts' tables",
            partial(_protections, cloud, history),
            grant_command("PROJECT", "roles/bigquery.metadataViewer", account),
            optional=True,
        )
    yield from _storage(cloud)
    if cloud.config.unused:
        yield probe(
            "Retirements, for the ledger",
            lambda: f"{counted(len(SAVINGS.read(cloud)), 'retirement')} recorded.",
            f"Grant roles/bigquery.dataViewer on {cloud.config.state_dataset('unused')}.",
            optional=True,
        )
    yield probe(
        "Stored routes",
        partial(_routes, cloud, pricing),
        "Run `bq-steward pricing refresh`, as an account that may read and write "
        f"{cloud.config.state_dataset(JOB)}. Delete any bad row there that this does not replace.",
        optional=True,
    )


def _prices(cloud: Cloud, pricing: PricingConfig) -> str:
    prices = required_prices(cloud.config, offered_models(pricing))
    return f"Known for {cloud.config.location}, in {prices.currency}."


def _targets(cloud: Cloud, pricing: PricingConfig) -> Iterator[Check]:
    if not pricing.targets:
        detail = "There are none: the report works, and no route can be stored."
        yield Check("Pricing targets", "warning", detail, "Add pricing.targets.")
    for model, target in pricing.targets.items():
        named = RESERVATION.fullmatch(target.reservation or "")
        if named and not cloud.config.covers(named[2]):
            yield Check(
                f"Reservation of {model}",
                "failed",
                f"It is in {named[2]}, and the marts are in {cloud.config.location}.",
                f"Set pricing.targets.{model}.reservation to one in {cloud.config.location}.",
            )


def _history(cloud: Cloud, project: str, builders: set[str]) -> str:
    found = find_builders(cloud, project, required(cloud.config.pricing, "pricing").window_days)
    builders.update(builder.principal.lower() for builder in found)
    return f"{counted(len(found), 'account')} wrote tables there in the window."


def _principals(pricing: PricingConfig, builders: set[str]) -> Check:
    idle = [each for each in pricing.principals if each.lower() not in builders]
    if not idle:
        return Check("Mart builders", "ok", "Each principal built a table in the window.")
    seen = f" These did: {some(sorted(builders))}." if builders else ""
    return Check(
        "Mart builders",
        "warning",
        f"{', '.join(idle)} built no table in the window.{seen}",
        "Correct pricing.principals, or add the marts' project to pricing.job_projects.",
    )


def _reservations(cloud: Cloud, history: Callable[[], History], account: str) -> Iterator[Check]:
    title = "Reservations and their meter"
    try:
        real = read_reservations(cloud, history().jobs, history().window)
    except EXPECTED:  # the checks of the job history say why
        return
    for admin, cause in real.unread.items():
        fix = grant_command(admin, "roles/bigquery.resourceViewer", account)
        yield Check(title, "warning", f"The replay cannot be checked: {cause}", fix)
    pricing = required(cloud.config.pricing, "pricing")
    if differences := " ".join(disagreements(real, pricing, prices_for(cloud.config))):
        yield Check(title, "warning", differences, "Correct steward.yaml, or the reservation.")
    elif not real.unread:
        found = counted(len(real.found), "reservation")
        yield Check(title, "ok", f"{found} found, and none differs from steward.yaml.")


def _storage(cloud: Cloud) -> Iterator[Check]:
    title = "Storage figures"
    if missing := missing_prices(prices_for(cloud.config)):
        yield Check(title, "warning", "Storage cannot be priced.", f"Set {', '.join(missing)}.")
        return
    try:
        figures = read_storage(cloud)
    except EXPECTED as error:
        yield Check(title, "warning", cause_of(error), "Try again.")
        return
    for project, why in figures.unread.items():
        yield Check(f"{title} of {project}", "warning", *why)
    if not figures.unread:
        yield Check(title, "ok", f"Known for {counted(len(figures.datasets), 'dataset')}.")


def _protections(cloud: Cloud, history: Callable[[], History]) -> str:
    marts, _ = find_marts(history().jobs)
    datasets = datasets_touched(marts)
    if unread := read_protections(cloud, datasets).unread:
        raise StewardError(f"Standard is ruled out for the marts that use {some(list(unread))}.")
    return f"{counted(len(datasets), 'dataset')} can be checked."


def _routes(cloud: Cloud, pricing: PricingConfig) -> str:
    stored = read_stored(cloud)
    if stored.notes:
        raise StewardError(" ".join(stored.notes))
    fresh = sum(route.is_fresh(pricing, cloud.now()) for route in stored.routes.values())
    if not fresh:
        raise StewardError("No fresh route is stored, so every mart takes the default.")
    return f"Fresh for {counted(fresh, 'mart')}."
