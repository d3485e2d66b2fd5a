"""Charging each job to its mart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter
from typing import TypeVar

from bq_steward.pricing._autoscaler import Integers
from bq_steward.pricing.history import Job
from bq_steward.pricing.meter import spans_of
from bq_steward.pricing.naming import Labels, is_dbt_step, mart_of
from bq_steward.runtime.names import TableName
from bq_steward.warehouse.nodes import is_temporary

T = TypeVar("T")


@dataclass(frozen=True)
class Mart:
    table: TableName
    #: The jobs that it pays for, oldest first.
    jobs: list[Job] = field(default_factory=list)
    #: The scripts that it shares with other marts. Each runs whole, wherever it is sent.
    shared_scripts: list[Sequence[Job]] = field(default_factory=list)
    #: Its jobs that BigQuery refused.
    refused: list[Job] = field(default_factory=list)

    @cached_property
    def spans(self) -> Integers:
        return spans_of(self.jobs)

    @cached_property
    def widest(self) -> float:
        """The most slots that one of its jobs used, on average over its run."""
        start, end, slot_ms = self.spans.T
        return float((slot_ms / (end - start)).max(initial=0)) / 1000


def find_marts(jobs: Iterable[Job]) -> tuple[list[Mart], list[Job]]:
    """The marts by name, and the jobs that belong to none."""
    others, refused = [], []
    submissions: list[list[Job]] = []
    scripts: dict[tuple[str, str], list[Job]] = {}
    for job in sorted(jobs, key=attrgetter("start")):
        if job.refusal:
            refused.append(job)
        elif not job.by_principal:
            others.append(job)
        elif job.script and (job.project, job.script) in scripts:
            scripts[job.project, job.script].append(job)
        else:
            submissions.append([job])
            if job.script:
                scripts[job.project, job.script] = submissions[-1]
    name_of = _by_identity(cache(_lasting_mart))
    built = [_built(steps, name_of) for steps in submissions]
    written = {id(name): name for names in built for name in names}
    labelled = cache(Labels(set(filter(None, written.values()))).mart)
    marts: dict[TableName, Mart] = {}
    mart_named = _by_identity(lambda name: marts.get(name) or marts.setdefault(name, Mart(name)))
    for steps, names in zip(submissions, built, strict=True):
        if len(steps) == 1:  # by far the most
            [job], [name] = steps, names
            if name := (job.label and labelled(job.label)) or name:
                mart_named(name).jobs.append(job)
            else:
                others.append(job)
            continue
        for index, job in enumerate(steps):
            if job.label:
                names[index] = labelled(job.label) or names[index]
        main = _heaviest(zip(steps, names, strict=True))
        if main is None:
            others += steps
            continue
        distinct = {name or main for name in names}
        for name in distinct:
            mart = mart_named(name)
            if len(distinct) > 1:
                mart.shared_scripts.append(steps)
        for job, own in zip(steps, names, strict=True):
            marts[own or main].jobs.append(job)
    _add_refused(marts, refused)
    return [marts[name] for name in sorted(marts)], others


def _by_identity(function: Callable[[TableName], T]) -> Callable[[TableName], T]:
    """A cache for names that outlive it. Jobs share theirs, and hashing one is slow."""
    known: dict[int, T] = {}

    def cached(name: TableName) -> T:
        if id(name) not in known:
            known[id(name)] = function(name)
        return known[id(name)]

    return cached


def _lasting_mart(table: TableName) -> TableName | None:
    return None if is_temporary(table) else mart_of(table)


def _built(
    steps: Sequence[Job], name_of: Callable[[TableName], TableName | None]
) -> list[TableName | None]:
    """The mart that each step writes. A table that its script drops in the end is none."""
    if len(steps) == 1:
        [job] = steps
        return [name_of(job.destination) if job.destination and not job.drops_destination else None]
    dropped = {job.destination: job.drops_destination for job in steps}
    names: list[TableName | None] = []
    for job in steps:
        table = job.destination
        if table is None or job.drops_destination or (dropped[table] and not is_dbt_step(table)):
            names.append(None)
        else:
            names.append(name_of(table))
    return names


def _heaviest(pairs: Iterable[tuple[Job, TableName | None]]) -> TableName | None:
    """The mart that a script works on most, which pays for its temporary steps."""
    slot_ms: dict[TableName, int] = defaultdict(int)
    for job, name in pairs:
        if name:
            slot_ms[name] += job.slot_ms
    return max(slot_ms, key=slot_ms.__getitem__, default=None)


def _add_refused(marts: dict[TableName, Mart], refused: Sequence[Job]) -> None:
    """A job that failed early has no destination, but its label or dbt's comment tells its mart."""
    if not refused:
        return
    by_tag: dict[str | None, Counter[TableName]] = defaultdict(Counter)
    for mart in marts.values():
        for job in mart.jobs:
            by_tag[job.label or job.dbt_model][mart.table] += job.slot_ms
    by_tag.pop(None, None)
    labels = Labels(marts)
    for job in refused:
        tagged = by_tag.get(job.label or job.dbt_model)
        names = (
            labels.mart(job.label) if job.label else None,
            tagged.most_common(1)[0][0] if tagged else None,
            job.destination and mart_of(job.destination),
        )
        if name := next((name for name in names if name in marts), None):
            marts[name].refused.append(job)
