"""Applying a plan: its limits, and keeping identifiers for as long as a restore needs them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from bq_steward.purge._erase.two_people import check_two_people
from bq_steward.purge._model.requests import OPEN_FOR, PLAN_LIFE, RENEWABLE_FOR
from bq_steward.purge._tables.backups import check_ids, keep_ids, prepare_backup_dataset
from bq_steward.purge._tables.state import (
    Request,
    check_allowed,
    claimants,
    load_requests,
    record_decision,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.wording import money

_MARGIN = timedelta(days=1)


@dataclass(frozen=True)
class Limits:
    """Where one is None, an earlier approval's holds, or else the configuration's."""

    max_percent: float | None = None
    max_cost: float | None = None


def check_applicable(cloud: Cloud, request: Request, asked: Limits) -> Limits:
    """The limits under which the request can be applied now. It changes nothing."""
    limits = _check_limits(cloud, request, asked)
    check_two_people(cloud, request)
    return limits


def _check_limits(cloud: Cloud, request: Request, asked: Limits) -> Limits:
    config, plan = required(cloud.config.purge, "purge"), request.plan
    if request.stopped:
        past = "restored" if request.last("restoring") else "cancelled"
        raise InputError(f"Request {plan.id} was {past}, which is final. Make a new plan.")
    life = RENEWABLE_FOR if request.approvals else PLAN_LIFE
    if cloud.now() - plan.planned_at > life:
        raise InputError(f"The plan {plan.id} is more than {life.days} days old. Make a new one.")
    check_allowed(cloud, plan.selection)
    earlier = request.last("applied") or Limits()
    max_percent = _first(asked.max_percent, earlier.max_percent, config.max_percent)
    max_cost = _first(asked.max_cost, earlier.max_cost, config.max_cost)
    if max_percent is not None and plan.percent > max_percent:
        raise InputError(
            f"The plan erases {plan.percent:.4g}% of the rows, above the limit of "
            f"{max_percent:g}%. If that is meant, give a higher --max-percent."
        )
    if max_cost is not None and plan.estimated_cost is None:
        raise InputError(
            "The plan has no estimated cost to hold against the limit. Set `prices.on_demand`, and "
            "make a new plan."
        )
    if max_cost is not None and plan.estimated_cost and plan.estimated_cost > max_cost:
        raise InputError(
            f"The plan costs about {money(plan.estimated_cost, plan.currency)}, above the limit of "
            f"{max_cost:g}. If that is meant, give a higher --max-cost."
        )
    return Limits(max_percent, max_cost)


def approve(cloud: Cloud, request: Request, asked: Limits) -> Request:
    limits = _check_limits(cloud, request, asked)
    check_two_people(cloud, request, adopt=True)
    check_ids(cloud, request.plan)
    prepare_backup_dataset(cloud, request.plan.backup_dataset)
    _keep_ids_for_restores(cloud, request, claimants(request, load_requests(cloud)), cloud.now())
    return record_decision(cloud, request, "applied", **asdict(limits))


def _keep_ids_for_restores(
    cloud: Cloud, request: Request, others: Sequence[Request], now: datetime
) -> None:
    """A restore needs the identifiers of each request that was open at its backup, or came later.

    A request's own outlive the backups that it takes while it is open, and so those of any other
    with no more `backup_days`. Only longer backups make it necessary to touch another's.
    """
    days = request.plan.backup_days
    ends = [now + OPEN_FOR + timedelta(days=days)]
    for other in others:
        assert other.open_until
        ends.append(other.open_until + timedelta(days=other.plan.backup_days))
        if other.is_open(now) and other.plan.backup_days < days:
            keep_ids(cloud, other.plan, other.open_until + timedelta(days=days) + _MARGIN)
    keep_ids(cloud, request.plan, max(ends) + _MARGIN)


def _first(*limits: float | None) -> float | None:
    return next((limit for limit in limits if limit is not None), None)
