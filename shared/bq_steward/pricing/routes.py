"""Looking a mart's route up."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bq_steward.pricing._store import (
    REFUSALS,
    Refusal,
    RefusedJob,
    Route,
    read_stored,
    still_binding,
    takes_default,
)
from bq_steward.pricing.naming import mart_of, parse_mart
from bq_steward.pricing.refusals import Cause
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import Model, PricingConfig, Target
from bq_steward.runtime.errors import EXPECTED, describe
from bq_steward.runtime.names import TableName

log = logging.getLogger(__name__)

_CACHED = timedelta(minutes=5)
_CACHED_FAILURE = timedelta(minutes=1)
_RETRY_SECONDS = 5


@dataclass(frozen=True)
class Directions:
    """Where to run a mart's jobs."""

    table: TableName
    route: Model
    #: The target's project. With a `reservation`, a job names that and stays where it is.
    project: str | None
    reservation: str | None
    reason: str


def read_routes(cloud: Cloud) -> dict[TableName, Route]:
    """The last route of each mart, stale ones too."""
    stored = read_stored(cloud)
    for note in stored.notes:
        log.warning("%s", note)
    return stored.routes


def find_route(cloud: Cloud, table: str) -> Directions:
    mart = parse_mart(table)
    return RouteBook(cloud).directions(mart)


def directions(cloud: Cloud, mart: TableName, stored: Route | None) -> Directions:
    pricing = required(cloud.config.pricing, "pricing")
    if stored is None:
        return default_directions(pricing, mart, "No route is stored for it")
    if not stored.is_fresh(pricing, cloud.now()):
        cause = f"Its route of {stored.decided_at:%Y-%m-%d} is stale"
        return _fallback(pricing, mart, stored, cause)
    if stored.route not in pricing.targets:
        return _fallback(pricing, mart, stored, f"Its route, {stored.route}, has no target")
    return _to(pricing, mart, stored.route, stored.reason)


def default_directions(pricing: PricingConfig, mart: TableName, cause: str) -> Directions:
    return _to(pricing, mart, pricing.default, takes_default(cause))


def _fallback(
    pricing: PricingConfig, mart: TableName, stored: Route | None, cause: str
) -> Directions:
    if stored is None:
        return default_directions(pricing, mart, cause)
    return _to(pricing, mart, *stored.fallback(pricing, cause))


def _to(pricing: PricingConfig, mart: TableName, model: Model, reason: str) -> Directions:
    target = pricing.targets.get(model, Target())
    return Directions(mart, model, target.project, target.reservation, reason)


class RouteBook:
    """All routes from one read, kept for a few minutes. A lookup never fails."""

    def __init__(self, cloud: Cloud) -> None:
        self._pricing = required(cloud.config.pricing, "pricing")
        self._cloud = replace(cloud, retry_seconds=min(cloud.retry_seconds, _RETRY_SECONDS))
        self._lock = threading.Lock()
        self._routes: Mapping[TableName, Route] = {}
        self._failure: str | None = None
        self._good_until: datetime | None = None
        #: Kept here as well, for a caller who may not write to the store.
        self._refused: dict[TableName, dict[Model, Refusal]] = {}

    def directions(self, table: TableName) -> Directions:
        mart = mart_of(table)
        with self._lock:
            if self._good_until is None or self._cloud.rough_now() >= self._good_until:
                self._read()
            stored, failure = self._route(mart), self._failure
        if failure:
            return _fallback(self._pricing, mart, stored, failure)
        return directions(self._cloud, mart, stored)

    def remember(self, refused: Directions, cause: Cause) -> Directions:
        """Keep the mart off the model from now on, and return the way to its fallback.

        With every other model ruled out, that may be where it was refused.
        """
        mart, model = refused.table, refused.route
        refusal = Refusal(cause=cause, at=self._cloud.rough_now())
        with self._lock:
            self._refused.setdefault(mart, {})[model] = refusal
            stored = self._route(mart)
        try:
            job = RefusedJob(table=mart, model=model, cause=cause, at=refusal.at)
            REFUSALS.stream(self._cloud, [job])
        except EXPECTED as error:
            log.warning("Only this process remembers the refusal: %s", describe(error))
        return _fallback(self._pricing, mart, stored, f"Its route was {model}, where {refusal}")

    def _route(self, mart: TableName) -> Route | None:
        route = self._routes.get(mart)
        if route and mart in self._refused:
            binding = still_binding(self._refused[mart], self._cloud.rough_now())
            for model, refusal in binding.items():
                route = route.refused(model, refusal, self._pricing)
        return route

    def _read(self) -> None:
        try:
            self._routes, self._failure = read_routes(self._cloud.within(0)), None
        except EXPECTED as error:
            log.warning("The routes cannot be read: %s", describe(error))
            self._failure = "The routes cannot be read"
        self._good_until = self._cloud.rough_now() + (_CACHED_FAILURE if self._failure else _CACHED)
