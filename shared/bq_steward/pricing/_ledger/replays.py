"""What the routes and the reservations' settings saved on each day. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import takewhile

from bq_steward.pricing._advice.settings import Standing
from bq_steward.pricing._advice.trials import Demand
from bq_steward.pricing._ledger.records import DaySaved, ReservationSetting, comparable
from bq_steward.pricing._store import Route
from bq_steward.pricing._study import Study
from bq_steward.pricing.history import Job
from bq_steward.pricing.meter import Timeline
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.config.pricing import Model

Settings = Mapping[str, list[ReservationSetting]]

_DAY = timedelta(days=1)


def new_settings(study: Study, config: Config, known: Settings) -> Iterator[ReservationSetting]:
    """The reservations that are met for the first time, or differ from their last record."""
    for model, configured in study.replay.tariffs.items():
        standing = Standing.of(model, study.observed.reservations, config)
        earlier = known.get(model, [])
        # A reservation that cannot be read for a day has not changed for that.
        if not standing.real and (not standing.is_target or (earlier and earlier[-1].is_read)):
            continue
        tariff = standing.tariff(configured)
        seen = ReservationSetting(
            target=model,
            number=len(earlier),
            since=study.observed.now.astimezone(config.zone).date(),
            baseline_slots=tariff.baseline_slots,
            max_slots=tariff.max_slots,
            committed_slots=tariff.committed_slots,
            price_share=round(tariff.baseline_price / tariff.price, 9) if tariff.price else 1,
            is_read=bool(standing.real),
        )
        if not earlier:
            yield seen
        elif (last := earlier[-1]).is_read != seen.is_read or (
            last.applied_to(tariff) != seen.applied_to(tariff)
        ):
            began = max(_metered_change(standing) or seen.since, last.since)
            is_slots_alone = last.committed_slots == seen.committed_slots
            yield seen.model_copy(update={"since": began}) if is_slots_alone else seen


def _metered_change(standing: Standing) -> date | None:
    """The day when the present setting began, if Google's meter shows the change."""
    if not (real := standing.real):
        return None
    setting = real.baseline_slots, real.max_slots
    spells = sorted(real.spells, reverse=True)
    same = list(takewhile(lambda each: (each.baseline_slots, each.max_slots) == setting, spells))
    if 0 < len(same) < len(spells):
        return datetime.fromtimestamp(same[-1].start, standing.config.zone).date()
    return None


@dataclass
class _Day:
    """A day's jobs by model: where they ran, and where they would have without the routes."""

    as_run: dict[Model, list[Job]] = field(default_factory=lambda: defaultdict(list))
    unrouted: dict[Model, list[Job]] = field(default_factory=lambda: defaultdict(list))


def days_saved(
    study: Study, config: Config, settings: Settings, recorded: Collection[date]
) -> Iterator[DaySaved]:
    """For the window's days that are not `recorded`, and its last, whose jobs may have come late.

    The routes count under the first settings, and the later settings on top of the routes.
    """
    window, prices = study.observed.history.window, study.rules.prices
    first = window.start.astimezone(config.zone).date()
    every = [first + _DAY * number for number in range(window.days)]
    days = {day: _Day() for day in every if day not in recorded or day == every[-1]}
    for job, ran, would_have in _placed(study):
        began = max(datetime.fromtimestamp(job.start, config.zone).date(), first)
        if jobs := days.get(began):
            jobs.as_run[ran].append(job)
            jobs.unrouted[would_have].append(job)
    for day, jobs in days.items():
        start, end = (datetime.combine(d, time(), config.zone) for d in (day, day + _DAY))
        seconds = end.timestamp() - start.timestamp()
        billed = _billed(jobs.unrouted["on_demand"]) - _billed(jobs.as_run["on_demand"])
        routing = prices.query_cost(billed) or 0
        for model, tariff in study.replay.tariffs.items():
            known = settings.get(model, [])
            so_far = comparable([each for each in known if each.since <= day] or known[:1])
            old = so_far[0].applied_to(tariff) if so_far else tariff
            as_run, unrouted = jobs.as_run[model], jobs.unrouted[model]
            if unrouted != as_run:
                routing += _bill(unrouted, old, seconds) - _bill(as_run, old, seconds)
            if len(so_far) > 1:
                new = so_far[-1].applied_to(tariff)
                saved = _bill(as_run, old, seconds) - _bill(as_run, new, seconds)
                yield DaySaved(
                    day=day, kind="capacity", target=model, amount=saved, currency=prices.currency
                )
        yield DaySaved(day=day, kind="routing", amount=routing, currency=prices.currency)


def _placed(study: Study) -> Iterator[tuple[Job, Model, Model]]:
    for model, jobs in study.fixed.items():
        yield from ((job, model, model) for job in jobs)
    for mart in study.marts:
        route = study.observed.routes.get(mart.mart.table)
        for job in mart.mart.jobs:
            followed = route and _followed(job, route, mart.today)
            yield job, job.model, mart.origin if followed else job.model


def _followed(job: Job, route: Route, today: Model) -> bool:
    """Whether the job ran where a route sent it, and can be priced in both places."""
    if job.bytes_billed is None and "on_demand" in (job.model, route.origin):
        return False
    is_since = route.changed_at is not None and job.start >= route.changed_at.timestamp()
    return job.model in (route.route, route.changed_from) and (is_since or today != route.origin)


def _billed(jobs: Sequence[Job]) -> int:
    return sum(job.bytes_billed or 0 for job in jobs)


def _bill(jobs: Sequence[Job], tariff: Tariff, seconds: float) -> float:
    if not jobs:
        return tariff.standing_charge * seconds / 3600
    timeline = Timeline(jobs)
    return Demand.of(timeline, timeline.demand(jobs), seconds).bill(tariff)[0]
