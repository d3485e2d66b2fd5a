"""Four weeks of a reservation's demand, where the window is shorter."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from bq_steward.pricing._advice.commitment import DAYS_NEEDED
from bq_steward.pricing._advice.trials import Demand
from bq_steward.pricing._autoscaler import Integers
from bq_steward.pricing._study import Study
from bq_steward.pricing.history import Job, Window, read_earlier
from bq_steward.pricing.marts import Mart, find_marts
from bq_steward.pricing.meter import FOR_EVER, demand_changes
from bq_steward.pricing.naming import mart_of
from bq_steward.pricing.replay import fixed_load
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.names import TableName

#: Jobs that are held at once. Of each piece of the history, only arrays are kept.
_JOBS_A_PIECE = 100_000
#: A quiet weekend at the start of the four weeks does not make the history too short.
_DAYS_OF_GRACE = 3
_DAY = 86_400


@dataclass(frozen=True)
class Month:
    demand: Demand
    #: Whole days since that of the first job.
    days: int


def read_months(
    cloud: Cloud,
    study: Study,
    routes: Mapping[TableName, Model],
    models: Sequence[Model],
    leaving: Collection[TableName],
) -> dict[Model, Month]:
    """Each model's demand with the marts on `routes`. A mart that has gone since adds none.

    Nor does building a table that is `leaving`: retiring it saves those slots at list price.
    """
    history, pricing = study.observed.history, study.rules.pricing
    changes: dict[Model, list[tuple[Integers, Integers]]] = defaultdict(list)

    def stays(job: Job) -> bool:
        return not (leaving and job.destination and mart_of(job.destination) in leaving)

    def add(marts: Sequence[Mart], fixed: Mapping[Model, Sequence[Job]]) -> None:
        staying = [mart for mart in marts if mart.table not in leaving]
        for model in models:
            jobs = [job for mart in staying if routes.get(mart.table) == model for job in mart.jobs]
            jobs += filter(stays, fixed.get(model, ()))
            changes[model].append(demand_changes(jobs))

    add(study.observed.marts, study.fixed)
    for piece in _pieces(history.window, len(history.jobs)):
        jobs = read_earlier(cloud, history, piece)
        marts, others = find_marts(jobs)
        add(marts, fixed_load(others, jobs, pricing))
    return {model: _month(changes[model], history.window) for model in models}


def _pieces(window: Window, jobs: int) -> Iterator[Window]:
    left = DAYS_NEEDED + _DAYS_OF_GRACE - window.days if window.days < DAYS_NEEDED else 0
    end, most = window.start, max(_JOBS_A_PIECE * window.days // max(jobs, 1), 1)
    while days := min(left, most):
        yield Window(end - timedelta(days), end, days)
        end, left = end - timedelta(days), left - days


def _month(changes: Sequence[tuple[Integers, Integers]], window: Window) -> Month:
    seconds, rates = map(np.concatenate, zip(*changes, strict=True))
    start = window.end - timedelta(max(window.days, DAYS_NEEDED))
    since, until = int(start.timestamp()), int(window.end.timestamp())
    days = -((int(seconds.min(initial=until)) - until) // _DAY)
    # What ran before the start adds up to the demand at the start.
    times, rows = np.unique(np.maximum(seconds - since, 0) + 1, return_inverse=True)
    slots = np.zeros(len(times) + 1, np.int64)
    np.add.at(slots, rows, rates)
    return Month(Demand(np.append(times, FOR_EVER), np.cumsum(slots), until - since), days)
