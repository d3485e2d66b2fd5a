"""What people get with each verdict: its size, its cost, its writer and its reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from bq_steward.runtime.names import TableName
from bq_steward.unused._model.evidence import Subject
from bq_steward.unused._model.findings import Finding, IgnoredReads, Writer, ranked
from bq_steward.unused._verdicts.verdicts import Judgement, uses, why_ignored
from bq_steward.warehouse._usage import Ignored, Reading, Writing
from bq_steward.warehouse.prices import Prices, Storage
from bq_steward.warehouse.shards import family_of

_MS_PER_HOUR = 3_600_000


def appraise(
    judgement: Judgement,
    tables: Iterable[TableName],
    sizes: Mapping[TableName, Storage],
    prices: Prices,
) -> list[Finding]:
    evidence, graph = judgement.evidence, judgement.graph
    builds = _build_costs(judgement, prices)
    roots = {table: root for root in evidence.roots for table in graph.consumers(root)}

    def finding(table: TableName) -> Finding:
        subject, is_dead = evidence.subjects[table], judgement.is_dead(table)
        size_bytes, storage_cost = _storage(subject, sizes, prices)
        compute_cost = _total(builds.get(table, [prices.query_cost(0)]))
        costs = [cost for cost in (storage_cost, compute_cost) if cost is not None]
        counted, ignored = _sort_reads(table, judgement)
        read = _last_use(table, counted, judgement)
        last = max(evidence.writings.get(table, ()), key=lambda each: each.last, default=None)
        return Finding(
            table,
            judgement.standings[table].verdict,
            judgement.waves[table] if is_dead else None,
            judgement.reason(table),
            kind=subject.kind,
            shards=len(subject.members) if table.is_wildcard else None,
            size_bytes=size_bytes,
            storage_cost=storage_cost,
            compute_cost=compute_cost,
            monthly_cost=sum(costs) if costs else None,
            reads=sum(reading.recent for reading in counted),
            last_read=read.last if read else None,
            last_reader=read.principal if read else None,
            ignored_reads=tuple(ignored),
            writer=Writer(last.principal, last.pipeline, last.job, last.last) if last else None,
            below_root=roots.get(table) if is_dead else None,
        )

    return ranked(map(finding, tables))


def _storage(
    subject: Subject, sizes: Mapping[TableName, Storage], prices: Prices
) -> tuple[int | None, float | None]:
    if subject.kind in ("VIEW", "EXTERNAL"):
        return 0, prices.storage_cost(0)
    parts = [sizes[member] for member in subject.members if member in sizes]
    if not parts:
        return None, None
    costs = (
        prices.storage_cost(p.active_bytes, p.long_term_bytes, physical=p.physical) for p in parts
    )
    # A snapshot shows its full size, and is billed only for what its base table has since lost.
    cost = None if subject.kind == "SNAPSHOT" else _total(costs)
    return sum(p.logical_bytes for p in parts), cost


def _build_costs(judgement: Judgement, prices: Prices) -> dict[TableName, list[float | None]]:
    """The cost of a temporary or dropped table falls evenly on the tables that it feeds."""
    graph = judgement.graph
    costs = defaultdict(list)
    for table, writings in judgement.evidence.writings.items():
        cost = _total(part for writing in writings for part in _compute(writing, prices))
        is_staging = table in graph.flows and graph.is_passed(table)
        bearers = list(graph.consumers(table)) if is_staging else [table]
        for bearer in bearers:
            costs[bearer].append(cost and cost / len(bearers))
    return costs


def _compute(writing: Writing, prices: Prices) -> Iterator[float | None]:
    if writing.slot_ms:
        editions = {"STANDARD": prices.standard, "ENTERPRISE_PLUS": prices.enterprise_plus}
        price = editions.get(writing.edition or "", prices.enterprise)
        yield price and price * writing.slot_ms / _MS_PER_HOUR
    if writing.bytes_billed or not writing.slot_ms:
        yield prices.query_cost(writing.bytes_billed)


def _total(costs: Iterable[float | None]) -> float | None:
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts), 0.0)


def _sort_reads(table: TableName, judgement: Judgement) -> tuple[list[Reading], list[IgnoredReads]]:
    counted = []
    ignored: dict[Ignored, IgnoredReads] = {}
    for reading in sorted(judgement.evidence.readings.get(table, ()), key=lambda each: each.last):
        if why := why_ignored(table, reading):
            reads = reading.total + (ignored[why].reads if why in ignored else 0)
            ignored[why] = IgnoredReads(why, reads, reading.last, reading.principal)
        else:
            counted.append(reading)
    return counted, list(ignored.values())


def _last_use(table: TableName, counted: Iterable[Reading], judgement: Judgement) -> Reading | None:
    real = list(uses(table, judgement.evidence, judgement.graph))
    real += [
        r for r in counted if r.destination and not judgement.is_dead(family_of(r.destination))
    ]
    return max(real, key=lambda reading: reading.last, default=None)
