"""The window with its routes found: what the report and the advice both start from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bq_steward.pricing._reservations import Reservations
from bq_steward.pricing._store import Pin, Route
from bq_steward.pricing.eligibility import Eligibility
from bq_steward.pricing.history import History, Job
from bq_steward.pricing.marts import Mart
from bq_steward.pricing.options import Options, Rules
from bq_steward.pricing.planning import plan_routes
from bq_steward.pricing.protection import Protections
from bq_steward.pricing.replay import Replay, fixed_load
from bq_steward.pricing.search import Ledger
from bq_steward.pricing.tariffs import MODELS, Tariff, offered_models, required_prices, tariff_of
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.names import TableName


@dataclass(frozen=True)
class Observed:
    now: datetime
    history: History
    marts: Sequence[Mart]
    #: The jobs that belong to no mart.
    others: Sequence[Job]
    protections: Protections
    routes: Mapping[TableName, Route]
    reservations: Reservations = field(default_factory=Reservations)
    pins: Mapping[TableName, Pin] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    observed: Observed
    rules: Rules
    marts: Sequence[Options]
    #: The other jobs in each reservation.
    fixed: Mapping[Model, Sequence[Job]]
    replay: Replay
    ledger: Ledger


def study_routes(
    observed: Observed,
    config: Config,
    adjusted: Callable[[Model, Tariff], Tariff] = lambda _, tariff: tariff,
) -> Study:
    """`adjusted` may put other settings in place of those of the configuration."""
    pricing = required(config.pricing, "pricing")
    jobs = [job for mart in observed.marts for job in mart.jobs]
    fixed = fixed_load(observed.others, observed.history.jobs, pricing)
    origins = (route.origin for route in observed.routes.values())
    in_use = {*offered_models(pricing), *fixed, *origins, *(job.model for job in jobs)}
    models = [model for model in MODELS if model in in_use]
    prices = required_prices(config, models)
    tariffs: dict[Model, Tariff] = {
        m: adjusted(m, tariff_of(m, pricing, prices, jobs)) for m in models if m != "on_demand"
    }
    eligibility = Eligibility(observed.protections)
    rules = Rules(pricing, prices, tariffs, eligibility, observed.now, observed.pins)
    marts = [rules.options(mart, observed.routes.get(mart.table)) for mart in observed.marts]
    replay = Replay(observed.history.window, tariffs, fixed, jobs)
    loads = replay.timeline.loads([mart.spans for mart in observed.marts])
    ledger = plan_routes(marts, loads, replay, pricing, prices)
    return Study(observed, rules, marts, fixed, replay, ledger)
