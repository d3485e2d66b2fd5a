"""Starting the notice period of unused tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.unused import MAX_NOTICE_DAYS
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import some
from bq_steward.unused._evidence.observation import observe
from bq_steward.unused._lifecycle.batches import refuse
from bq_steward.unused._lifecycle.tracking import find_news, read_cases, record
from bq_steward.unused._model.findings import Finding
from bq_steward.unused._model.stages import Cases, Happening
from bq_steward.unused._verdicts.verdicts import Judgement, judge
from bq_steward.unused.scanning import findings_for, with_owners
from bq_steward.warehouse.prices import prices_for


@dataclass(frozen=True)
class NoticePlan:
    tables: tuple[Finding, ...]
    days: int
    #: Their notices go on as they are.
    already_noticed: tuple[TableName, ...]
    notes: tuple[str, ...]
    #: What each of `tables` feeds, and what the evidence says of earlier notices and retirements.
    feeds: Mapping[TableName, tuple[TableName, ...]]
    news: tuple[Happening, ...]


def plan_notice(
    cloud: Cloud, names: Sequence[TableName] | None = None, days: int | None = None
) -> NoticePlan:
    """Judge `names` on fresh evidence, or without names find all that are unused."""
    days = required(cloud.config.unused, "unused").notice_days if days is None else days
    if not 1 <= days <= MAX_NOTICE_DAYS:
        raise InputError(f"A notice runs for 1 to {MAX_NOTICE_DAYS} days.")
    if cloud.config.slack is None:
        raise InputError("A notice goes out in Slack: add a `slack` section to the configuration.")
    cases = read_cases(cloud)
    observed = observe(cloud)
    if observed.remembered is None:
        raise InputError("The marks of `unused keep` cannot be read. No notice was given.")
    judgement = judge(observed.evidence)
    if names is None:
        kinds = {table: judgement.evidence.subjects[table].kind for table in judgement.tables}
        unused = (table for table in kinds if judgement.standings[table].verdict == "unused")
        tables = [table for table in unused if kinds[table] != "SNAPSHOT"]
    else:
        found = {name: observed.inventory.find(name).name for name in names}
        refuse(dict(_objections(found, judgement)), "No notice was given.")
        tables = list(dict.fromkeys(found.values()))
    news = [cases.add(event) for event in find_news(cloud, cases, observed, judgement)]
    running = {table for table, case in cases.latest.items() if case.is_open}
    fresh = [table for table in tables if table not in running]
    feeds = {table: tuple(sorted(judgement.graph.consumers(table))) for table in fresh}
    covered = running.union(fresh)
    notes = list(observed.notes)
    if held := [table for table in fresh if not covered.issuperset(feeds[table])]:
        notes.append(f"These feed tables that have no notice, and cannot go alone: {some(held)}.")
    findings = with_owners(cloud, observed, findings_for(cloud, judgement, fresh)) if fresh else []
    already = tuple(table for table in tables if table in running)
    return NoticePlan(tuple(findings), days, already, tuple(notes), feeds, tuple(news))


def start_notices(cloud: Cloud, plan: NoticePlan) -> Cases:
    """Record the notices. Their periods begin when they have been posted."""
    cases, by, now = read_cases(cloud), current_user(cloud), cloud.now()
    currency = prices_for(cloud.config).currency
    notices = (
        Happening(
            table=finding.table,
            kind="noticed",
            at=now,
            by=by,
            finding=finding,
            currency=currency,
            days=plan.days,
            feeds=plan.feeds[finding.table],
        )
        for finding in plan.tables
    )
    record(cloud, cases, [*plan.news, *notices])
    return cases


def _objections(
    found: Mapping[TableName, TableName], judgement: Judgement
) -> Iterator[tuple[TableName, str]]:
    judged = set(judgement.tables)
    for name, table in found.items():
        subject, verdict = judgement.evidence.subjects[table], judgement.standings[table].verdict
        if subject.managed:
            yield name, "It is one of view-sync's views. Name its source."
        elif subject.kind == "SNAPSHOT":
            yield name, "It is a snapshot, which cannot be retired. Give it an expiry instead."
        elif table not in judged:
            yield name, "It descends from none of `unused.roots`."
        elif verdict != "unused":
            yield name, f"It is {verdict}. {judgement.reason(table)}"
        elif name != table and len(subject.members) > 1:
            yield name, f"A notice is for a whole family. Name '{table}'."
