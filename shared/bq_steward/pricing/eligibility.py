"""Which models a mart cannot run under, and why."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from bq_steward.pricing.history import Job
from bq_steward.pricing.marts import Mart
from bq_steward.pricing.naming import is_dbt_step, mart_of
from bq_steward.pricing.protection import Protections
from bq_steward.pricing.tariffs import Tariff
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.nodes import is_temporary

#: What Standard edition lacks, by the names that sql/jobs.sql gives.
FEATURES = {
    "cmek": "a customer-managed key",
    "export": "an export to Bigtable, Spanner or AlloyDB",
    "gql": "a graph query",
    "graph": "BigQuery Graph",
    "index": "a search or vector index",
    "materialized_view": "materialized-view upkeep",
    "ml": "BigQuery ML",
    "row_security": "row-level security",
}
_NOT_ON_DEMAND = ("export", "gql")

CPU_SECONDS_PER_MIB = 256
# Slot time varies from run to run, and a job past the limit fails.
_NEAR_CPU_LIMIT = 0.7
_UNNOTICED_SECONDS = 60
_DAY = 86_400


def datasets_touched(marts: Iterable[Mart]) -> set[DatasetName]:
    tables = set()
    for mart in marts:
        tables |= {mart.table, *_tables(mart.jobs)}
    return {table.parent for table in tables if not is_temporary(table)}


class Eligibility:
    """What would make BigQuery refuse a mart's jobs, or leaves that in doubt."""

    def __init__(self, protections: Protections) -> None:
        self._protections = protections
        self._scripts: dict[int, dict[Model, str]] = {}

    def obstacles(self, mart: Mart) -> dict[Model, str]:
        found: dict[Model, str] = {}
        for script in mart.shared_scripts:
            if id(script) not in self._scripts:
                self._scripts[id(script)] = self._obstacles(script, None)
            for model, obstacle in self._scripts[id(script)].items():
                found[model] = f"it shares a script, and {obstacle}"
        return found | self._obstacles(mart.jobs, mart)

    def _obstacles(self, jobs: Sequence[Job], mart: Mart | None) -> dict[Model, str]:
        first: dict[Model, str | None] = {
            "on_demand": next(_against_on_demand(jobs), None),
            "standard": next(self._against_standard(jobs, mart), None),
        }
        return {model: obstacle for model, obstacle in first.items() if obstacle}

    def _against_standard(self, jobs: Sequence[Job], mart: Mart | None) -> Iterator[str]:
        """Certain obstacles first, then doubts."""
        own = {mart.table} if mart else set()
        written = _written(jobs)
        tables = sorted(_tables(jobs) | own)
        for table in tables:
            if protection := self._protections.of(table):
                verb = "writes" if table in written or table in own else "reads"
                yield f"it {verb} {table}, which has {protection}"
        for job in jobs:
            if job.feature:
                yield f"it uses {FEATURES[job.feature]}"
        if any(job.bytes_billed is None for job in jobs):
            yield "BigQuery hides its byte counts, as it does under row-level security"
        if any(job.sources is None for job in jobs):
            yield "its job history does not list every table that it reads"
        for script in mart.shared_scripts if mart else ():
            written |= _written(script)
        for table in tables:
            if self._protections.of(table) is not None:
                continue
            if table.parent in self._protections.unread:
                yield f"{table} cannot be checked for policy tags"
            elif table in own or not (table in written or _is_own_step(table, own)):
                yield f"{table} was not found, so it cannot be checked for policy tags"


def too_slow(mart: Mart, tariff: Tariff, max_slowdown: float) -> str | None:
    """Whether the reservation's ceiling, with all of it to itself, would hold the mart back."""
    if mart.widest <= tariff.max_slots:
        return None
    took = sum(job.end - job.start for job in mart.jobs)
    would_take = sum(
        max(job.end - job.start, job.slot_ms / 1000 / tariff.max_slots) for job in mart.jobs
    )
    if would_take <= took * max_slowdown:
        return None
    days = len({job.start // _DAY for job in mart.jobs})
    if (would_take - took) / days <= _UNNOTICED_SECONDS:
        return None
    return f"{tariff.max_slots:,} slots would make it {would_take / took:,.1f} times slower"


def last_resort(
    refusing: Mapping[Model, str], tariffs: Mapping[Model, Tariff], default: Model
) -> Model:
    """With every model out: the largest reservation that can run the mart at all."""
    able = [model for model in tariffs if model not in refusing]
    return max(able, key=lambda m: (tariffs[m].max_slots, m == default), default=default)


def _against_on_demand(jobs: Sequence[Job]) -> Iterator[str]:
    for job in jobs:
        if job.feature in _NOT_ON_DEMAND:
            yield f"it uses {FEATURES[job.feature]}"
    if any(job.bytes_billed is None for job in jobs):
        yield "its byte counts are unknown"
    ratios = (job.slot_ms / 1000 / (job.bytes_billed / 2**20) for job in jobs if job.bytes_billed)
    if (ratio := max(ratios, default=0)) >= _NEAR_CPU_LIMIT * CPU_SECONDS_PER_MIB:
        yield (
            f"a job used {ratio:,.0f} slot-seconds per MiB, "
            f"and the CPU limit is about {CPU_SECONDS_PER_MIB}"
        )


def _tables(jobs: Sequence[Job]) -> set[TableName]:
    # Jobs share their names, and telling those apart by identity is much quicker than hashing.
    read = {id(job.sources): job.sources for job in jobs}.values()
    return {table for sources in read for table in sources or ()} | _written(jobs, drops=False)


def _written(jobs: Sequence[Job], *, drops: bool = True) -> set[TableName]:
    named = {id(j.destination): j.destination for j in jobs if drops or not j.drops_destination}
    return set(filter(None, named.values()))


def _is_own_step(table: TableName, own: set[TableName]) -> bool:
    """Whether it is a temporary table of the mart, although no job of the window wrote it."""
    if is_temporary(table):
        return table.dataset.startswith("_script") or table.table.startswith("anon")
    return is_dbt_step(table) and mart_of(table) in own
