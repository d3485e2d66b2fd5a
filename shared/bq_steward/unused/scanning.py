"""A scan: observe, judge, appraise and remember."""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import get_args

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime import parallel
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import cause_of
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.unused._evidence.observation import Observation, observe
from bq_steward.unused._model.findings import Feed, Finding, Scan, Summary, Verdict, ranked
from bq_steward.unused._store import (
    EDGES,
    SCANS,
    VERDICTS,
    RememberedEdge,
    StoredScan,
    StoredVerdict,
)
from bq_steward.unused._verdicts.appraisal import appraise
from bq_steward.unused._verdicts.owners import Owner, dataset_owner, named_owner
from bq_steward.unused._verdicts.verdicts import Judgement, judge
from bq_steward.warehouse._datasets import get_dataset
from bq_steward.warehouse.edges import bypass
from bq_steward.warehouse.lineage import Search
from bq_steward.warehouse.nodes import entity_of, is_temporary
from bq_steward.warehouse.prices import prices_for
from bq_steward.warehouse.storage import table_storage


def scan(
    cloud: Cloud, *, remember: bool = True, run_id: str | None = None, reread: bool = False
) -> Scan:
    """Judge every table. Somebody who may not write the state gets a note instead."""
    observed = observe(cloud, remember=remember, overlap="all" if reread else "late")
    result = _conclude(cloud, observed)
    try:
        if remember:
            _store(cloud, run_id or new_run_id(cloud), observed, result)
    except Forbidden as error:
        note = f"This scan's edges and verdicts are not remembered: {cause_of(error)}"
        return replace(result, summary=replace(result.summary, notes=(*result.summary.notes, note)))
    return result


def scan_and_store(cloud: Cloud, run_id: str, search: Search | None) -> Scan:
    """The function's scan, for which state that cannot be written is a fault."""
    observed = observe(cloud, search, run_id=run_id, remember=True)
    result = _conclude(cloud, observed, run_id)
    _store(cloud, run_id, observed, result)
    return result


def read_scan(cloud: Cloud, run_id: str | None = None) -> Scan | None:
    """The stored scan of that run, or else the latest. Its edges are not stored."""
    if not (stored := SCANS.read(cloud, keys=[run_id] if run_id else ())):
        return None
    verdicts = VERDICTS.read(cloud, scopes=[stored[-1].run_id])
    return Scan(stored[-1].summary, tuple(ranked(each.finding for each in verdicts)), ())


def new_run_id(cloud: Cloud) -> str:
    return f"{cloud.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"


def findings_for(
    cloud: Cloud, judgement: Judgement, tables: Sequence[TableName], *, key: str | None = None
) -> list[Finding]:
    subjects = (judgement.evidence.subjects[table] for table in tables)
    stored = [each for each in subjects if each.kind not in ("VIEW", "EXTERNAL")]
    # Without TABLE_STORAGE each size is a request, and only the candidates' are worth it.
    needed = [m for each in stored if judgement.is_dead(each.name) for m in each.members]
    sizes = table_storage(cloud, sorted({each.name.project for each in stored}), needed, key=key)
    return appraise(judgement, tables, sizes, prices_for(cloud.config))


def with_owners(cloud: Cloud, observed: Observation, findings: Sequence[Finding]) -> list[Finding]:
    """A dataset's access list is fetched only if one of its tables has no other owner."""
    settings, evidence = required(cloud.config.unused, "unused"), observed.evidence
    named = {
        table: named_owner(
            settings,
            evidence.subjects[table],
            observed.inventory.dataset_labels.get(table.parent, {}),
            evidence.writings.get(table, ()),
        )
        for table in (finding.table for finding in findings)
    }

    def ask(dataset: DatasetName) -> Owner | None:
        try:
            return dataset_owner(get_dataset(cloud, dataset).access or ())
        except (Forbidden, NotFound):
            return None

    datasets = sorted({table.parent for table, owner in named.items() if owner is None})
    listed = dict(zip(datasets, parallel.each(cloud, "Finding owners", ask, datasets), strict=True))
    owners = (named[each.table] or listed[each.table.parent] for each in findings)
    return [
        replace(finding, owner=owner[0], owner_source=owner[1]) if owner else finding
        for finding, owner in zip(findings, owners, strict=True)
    ]


def _conclude(cloud: Cloud, observed: Observation, key: str | None = None) -> Scan:
    evidence = observed.evidence
    judgement = judge(evidence)
    findings = findings_for(cloud, judgement, judgement.tables, key=key)
    counts = Counter(finding.verdict for finding in findings)
    candidates = with_owners(cloud, observed, [each for each in findings if each.is_candidate])
    findings[: len(candidates)] = candidates
    costs = [each.monthly_cost for each in candidates if each.monthly_cost is not None]
    summary = Summary(
        scanned_at=evidence.now,
        lookback_days=evidence.lookback_days,
        currency=prices_for(cloud.config).currency,
        verdicts={verdict: counts[verdict] for verdict in get_args(Verdict)},
        size_bytes=sum(each.size_bytes or 0 for each in candidates),
        monthly_cost=sum(costs) if costs else None,
        notes=observed.notes,
        complete=observed.complete,
    )
    edges = (
        Feed(table, consumer, origin)
        for table in judgement.tables
        for consumer, origin in judgement.graph.consumers(table).items()
    )
    return Scan(summary, tuple(findings), tuple(edges))


def _store(cloud: Cloud, run_id: str, observed: Observation, result: Scan) -> None:
    EDGES.load(cloud, _fresh_edges(observed))
    verdicts = (
        StoredVerdict(
            run_id=run_id,
            table=finding.table,
            verdict=finding.verdict,
            wave=finding.wave,
            monthly_cost=finding.monthly_cost,
            finding=finding,
        )
        for finding in result.tables
    )
    VERDICTS.load(cloud, verdicts)
    SCANS.load(cloud, [StoredScan(run_id=run_id, summary=result.summary)])


def _fresh_edges(observed: Observation) -> Iterator[RememberedEdge]:
    """Edges that are new, or seen again. A view's definition is there to read at every scan."""
    known = {(edge.source, edge.target): edge.seen for edge in observed.remembered or ()}
    events = (edge for edge in observed.evidence.edges if edge.origin != "view")
    for edge in bypass(events, is_temporary):
        source, target = entity_of(edge.source), entity_of(edge.target)
        before = known.get((source, target))
        if before is None or edge.seen - before > timedelta(days=1):
            yield RememberedEdge(source=source, target=target, origin=edge.origin, seen=edge.seen)
