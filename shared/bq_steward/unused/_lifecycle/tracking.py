"""The stored events of notices and retirements, and the savings that follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from google.api_core.exceptions import Forbidden

from bq_steward.ledger._savings import SAVINGS, TableSaving, utc_day
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.unused._evidence.inventory import closed_datasets
from bq_steward.unused._evidence.observation import Observation
from bq_steward.unused._model.findings import Finding
from bq_steward.unused._model.stages import Case, Cases, Happening
from bq_steward.unused._store import RETIREMENTS, STAGES, VERDICTS, Retirement
from bq_steward.unused._verdicts.appraisal import appraise
from bq_steward.unused._verdicts.news import news
from bq_steward.unused._verdicts.verdicts import Judgement
from bq_steward.warehouse.prices import prices_for
from bq_steward.warehouse.shards import family_of


def read_cases(cloud: Cloud) -> Cases:
    """Read these before the warehouse: a table that is retired in between must not seem rebuilt."""
    return Cases(STAGES.read(cloud))


def cases_if_readable(cloud: Cloud) -> Cases:
    """For `retire` and `restore`, which need no access to the job's state."""
    try:
        return read_cases(cloud)
    except Forbidden:
        return Cases()


def record_if_allowed(cloud: Cloud, cases: Cases, events: Iterable[Happening]) -> None:
    """What is not stored here, `untracked` makes up for."""
    with suppress(Forbidden):
        record(cloud, cases, events)


def record(cloud: Cloud, cases: Cases, events: Iterable[Happening]) -> None:
    """Add the events to `cases`, and then store them."""
    before = set(savings_of(cases))
    counted = [cases.add(event) for event in events]
    # The savings go first: a run that dies here finds the same events again, and writes both.
    SAVINGS.stream(cloud, [each for each in savings_of(cases) if each not in before])
    STAGES.stream(cloud, counted)


def watched(cases: Cases) -> list[Case]:
    """The cases that the evidence can still move."""
    return [case for case in cases.latest.values() if not case.end]


def find_news(
    cloud: Cloud, cases: Cases, observed: Observation, judgement: Judgement
) -> list[Happening]:
    live = watched(cases)
    present = {family_of(case.table) for case in live} & observed.evidence.subjects.keys()
    findings = appraise(judgement, present, {}, prices_for(cloud.config))
    unseen = closed_datasets(cloud, observed.inventory, {case.table.parent for case in live})
    return list(news(live, judgement, {each.table: each for each in findings}, unseen))


def savings_of(cases: Cases) -> Iterator[TableSaving]:
    for case in cases.rounds:
        if not (case.dropped and case.retiring and (finding := case.finding)):
            continue
        began = case.notice or case.retiring
        # A writer that was switched off during the notice has since lowered its last 30 days.
        compute = max(each.compute_cost or 0 for each in (finding, began.finding or finding))
        stopped = finding.writer.last_write if finding.writer else case.retiring.at
        back = case.end and (case.end[1].moment or case.end[1].at)
        yield TableSaving(
            table=case.table,
            retired_at=case.retiring.at,
            currency=case.retiring.currency,
            compute=compute,
            # What had stopped before we stepped in is not ours to count.
            compute_from=utc_day(max(stopped, began.at)),
            storage=finding.storage_cost or 0,
            storage_from=utc_day(case.expires),
            until=utc_day(back) if back else None,
        )


def untracked(cloud: Cloud, cases: Cases) -> list[Happening]:
    """Events for the retirements that have none: an earlier release's, for one.

    Their costs are those of the last scan before. No function may read the retirements.
    """
    try:
        records = RETIREMENTS.read(cloud)
    except Forbidden:
        return []
    families = defaultdict(list)
    for each in records:
        known = filter(None, [cases.of(each.table), cases.of(family_of(each.table))])
        if all(not c.retiring and c.notice and c.notice.at < each.retired_at for c in known):
            families[family_of(each.table)].append(each)
    if not families:
        return []
    scanned = defaultdict(list)
    for verdict in VERDICTS.read(cloud, keys=list(map(str, families))):
        scanned[verdict.table].append(verdict.finding)
    currency = prices_for(cloud.config).currency
    return [
        event
        for family, members in families.items()
        for event in _adopted(family, members, scanned[family], currency)
    ]


def _adopted(
    family: TableName, members: Sequence[Retirement], scanned: Sequence[Finding], currency: str
) -> Iterator[Happening]:
    finding = scanned[-1] if scanned else None
    if not family.is_wildcard or (finding and finding.shards == len(members)):
        parts = {family: max(members, key=lambda each: each.retired_at)}
    else:
        parts = {each.table: each for each in members}
        finding = finding and share_of(finding)
    for table, was in parts.items():
        # The next look at the warehouse confirms the drop, which the record precedes.
        event = Happening(table=table, kind="retiring", at=was.retired_at, by=was.by)
        facts = {"finding": finding, "currency": currency, "moment": was.expires}
        yield event.model_copy(update=facts)
        yield event.model_copy(update={"kind": "posted", "reason": "retired"})
        if was.state == "restored":
            back = was.recreated_at or was.retired_at
            yield event.model_copy(update={"kind": "dropped"})
            yield Happening(table=table, kind="restored", at=back, reason="It was restored.")


def share_of(family: Finding) -> Finding:
    """One shard's part of its family's storage. The writer goes on, so it saves no compute."""
    storage = family.storage_cost and family.storage_cost / (family.shards or 1)
    size = family.size_bytes and family.size_bytes // (family.shards or 1)
    return replace(
        family, size_bytes=size, storage_cost=storage, compute_cost=0, monthly_cost=storage
    )
