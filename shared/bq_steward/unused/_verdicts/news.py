"""What the evidence says has happened to the tables under notice, and to the retired ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime

from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.unused._model.evidence import Evidence
from bq_steward.unused._model.findings import Finding, Writer
from bq_steward.unused._model.stages import Case, Happening
from bq_steward.unused._verdicts.graph import upstream
from bq_steward.unused._verdicts.verdicts import Judgement
from bq_steward.warehouse.shards import family_of

#: The verdicts that end a notice. A hole in the evidence does not: it only holds `retire` back.
WANTED = ("kept", "active", "too_new")


def news(
    cases: Collection[Case],
    judgement: Judgement,
    findings: Mapping[TableName, Finding],
    unseen: Collection[DatasetName],
) -> Iterator[Happening]:
    """`findings` has each of the cases' tables that exists. `unseen` datasets may hold others."""
    evidence, now = judgement.evidence, judgement.evidence.now
    standing = []
    for case in cases:
        if case.table.parent in unseen:
            continue
        if not _exists(case.table, evidence):
            yield from _while_absent(case, evidence)
        elif case.is_away:
            yield _reappearance(case, evidence, findings[family_of(case.table)].writer)
        elif case.is_open:
            standing.append(case)
        elif case.retiring and evidence.subjects[family_of(case.table)].created > case.retiring.at:
            # Nobody saw it absent, but this is not the table that was saved.
            yield Happening(table=case.table, kind="dropped", at=now)
            yield _reappearance(case, evidence, findings[family_of(case.table)].writer)
    reasons = {c.table: said for c in standing if (said := objection(c, findings[c.table]))}
    graph = judgement.graph
    feeds = {table: graph.consumers(table) for table in graph.judged} if reasons else {}
    yield from objections(standing, reasons, feeds, now)


def objection(case: Case, finding: Finding) -> str | None:
    assert case.notice
    if finding.verdict in WANTED:
        return finding.reason
    # The window may be shorter than the notice.
    if finding.last_read and finding.last_read >= case.notice.at.replace(microsecond=0):
        return f"It was read on {finding.last_use}."
    return None


def objections(
    cases: Iterable[Case],
    reasons: Mapping[TableName, str],
    feeds: Mapping[TableName, Iterable[TableName]],
    now: datetime,
) -> Iterator[Happening]:
    """End the open notices of the tables in `reasons`, and of all that feeds them."""
    fed = upstream(feeds, reasons)
    for case in cases:
        if case.is_open and (case.table in reasons or case.table in fed):
            reason = reasons.get(case.table) or f"It feeds {fed[case.table]}, which is wanted."
            yield Happening(table=case.table, kind="objected", at=now, reason=reason)


def _exists(table: TableName, evidence: Evidence) -> bool:
    subject = evidence.subjects.get(family_of(table))
    return subject is not None and (table.is_wildcard or table in subject.members)


def _while_absent(case: Case, evidence: Evidence) -> Iterator[Happening]:
    table, now = case.table, evidence.now
    if not case.dropped:
        reason = "" if case.retiring else "It was dropped during its notice, without a snapshot."
        yield Happening(table=table, kind="dropped", at=now, reason=reason)
    if case.retiring and not case.missed and now < case.expires:
        since = case.retiring.at.replace(microsecond=0)
        failures = [
            miss
            for miss in evidence.misses.get(family_of(table), ())
            if miss.last >= since
            and (table.is_wildcard or miss.table == table)
            and (miss.ignored != "principal" or miss.destination)
        ]
        if last := max(failures, key=lambda miss: miss.last, default=None):
            who = Writer(last.principal, last.pipeline, last.job, last.last)
            reason = f"The job {last.job} of {who} failed for want of it on {last.last:%F}."
            yield Happening(table=table, kind="missed", at=now, reason=reason)


def _reappearance(case: Case, evidence: Evidence, writer: Writer | None) -> Happening:
    assert case.retiring
    subject = evidence.subjects[family_of(case.table)]
    created = max(subject.created, case.retiring.at) if subject.name == case.table else evidence.now
    if writer is None:
        reason = f"It was created again on {created:%F}, by no job that we can see."
    elif writer.last_write >= case.retiring.at.replace(microsecond=0):
        reason = f"The job {writer.last_job} made it again on {created:%F}. Switch off {writer}."
    else:
        reason = f"It was created again on {created:%F}. Its last known writer is {writer}."
    return Happening(
        table=case.table, kind="reappeared", at=evidence.now, reason=reason, moment=created
    )
