"""Which of the tables that a person named may be retired, and in which order."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import some
from bq_steward.unused._evidence.inventory import Inventory
from bq_steward.unused._evidence.observation import Observation, observe
from bq_steward.unused._lifecycle.deciding import with_agreements
from bq_steward.unused._lifecycle.tracking import cases_if_readable, find_news, read_cases
from bq_steward.unused._model.findings import Finding
from bq_steward.unused._model.stages import Case, Cases, Happening
from bq_steward.unused._store import RETIREMENTS
from bq_steward.unused._verdicts.graph import upstream, waves
from bq_steward.unused._verdicts.verdicts import Judgement, judge
from bq_steward.unused.scanning import findings_for, with_owners
from bq_steward.warehouse._usage import reader_name
from bq_steward.warehouse.shards import family_of


@dataclass(frozen=True)
class Retiree:
    finding: Finding
    #: The table itself, or the shards that go.
    members: tuple[TableName, ...]
    #: Its turn. Every table of an earlier turn is dropped first.
    turn: int
    #: Why only --force would retire it.
    objections: tuple[str, ...]
    #: Of a view: the datasets that it selects from, which may have authorized it.
    source_datasets: tuple[DatasetName, ...]
    feeds: tuple[TableName, ...] = ()


@dataclass(frozen=True)
class Skipped:
    table: TableName
    reason: str


@dataclass(frozen=True)
class RetirePlan:
    tables: tuple[Retiree, ...]
    already_retired: tuple[TableName, ...]
    #: When the evidence was gathered. `retire` looks at what has happened since.
    judged_at: datetime | None = None
    #: Whether an objection holds back only its table and what feeds it, and those that it has.
    skips: bool = False
    skipped: tuple[Skipped, ...] = ()
    #: What the evidence says of notices and earlier retirements. `retire` records it.
    news: tuple[Happening, ...] = ()

    def without(self, objections: Mapping[TableName, str]) -> "RetirePlan":
        fed = upstream({each.finding.table: each.feeds for each in self.tables}, objections)
        reasons = {table: f"It feeds {end}, which stays." for table, end in fed.items()}
        reasons |= objections
        going = tuple(each for each in self.tables if each.finding.table not in reasons)
        skipped = (Skipped(table, reasons[table]) for table in sorted(reasons))
        return replace(self, tables=going, skips=True, skipped=(*self.skipped, *skipped))

    @property
    def objections(self) -> dict[TableName, str]:
        return {r.finding.table: " ".join(r.objections) for r in self.tables if r.objections}


def plan_retirement(
    cloud: Cloud, names: Sequence[TableName], *, skip_objections: bool = False
) -> RetirePlan:
    """Judge `names` on fresh evidence. Nothing is changed."""
    earlier = RETIREMENTS.read(cloud, scopes=sorted({str(name.parent) for name in names}))
    retired = {each.table for each in earlier if each.state == "retired"}
    cases = with_agreements(cloud, cases_if_readable(cloud))
    observed = observe(cloud)
    members, done = _resolve(observed.inventory, names, {*retired, *map(family_of, retired)})
    plan = replace(_plan(cloud, observed, cases, members), already_retired=tuple(done))
    return plan.without(plan.objections) if skip_objections else plan


def plan_due(cloud: Cloud) -> RetirePlan:
    """All whose notice has passed in silence, less what fresh evidence objects to."""
    required(cloud.config.unused, "unused")
    cases, now = with_agreements(cloud, read_cases(cloud)), cloud.now()
    due = [table for table, case in cases.latest.items() if case.stage(now) == "due"]
    if not due:
        return RetirePlan((), (), now, skips=True)
    observed = observe(cloud)
    subjects = observed.inventory.subjects
    fit = [
        s for table in due if (s := subjects.get(table)) and not s.managed and s.kind != "SNAPSHOT"
    ]
    plan = _plan(cloud, observed, cases, {subject.name: subject.members for subject in fit})
    absent = (cases.of(table) for table in set(due).difference(subject.name for subject in fit))
    unseen = {c.table: "It is no longer a table in sight." for c in absent if c and not c.dropped}
    return plan.without(plan.objections | unseen)


def _plan(
    cloud: Cloud,
    observed: Observation,
    cases: Cases,
    members: Mapping[TableName, Collection[TableName]],
) -> RetirePlan:
    judgement = judge(observed.evidence)
    news = [cases.add(event) for event in find_news(cloud, cases, observed, judgement)]
    ended = {e.table: e.reason for e in news if e.kind == "objected"}
    appraised = with_owners(cloud, observed, findings_for(cloud, judgement, list(members)))
    findings = {finding.table: finding for finding in appraised}
    blind = ["The marks of `unused keep` cannot be read."] if observed.remembered is None else []
    feeds = {table: tuple(sorted(judgement.graph.consumers(table))) for table in members}
    # Consumers go before their sources, and the tables of a cycle together.
    turns = waves({table: members.keys() & feeds[table] for table in members}, members)

    def retiree(table: TableName) -> Retiree:
        said = [*_objections(findings[table], judgement, members, cases.of(table)), *blind]
        return Retiree(
            findings[table],
            tuple(sorted(members[table])),
            turns[table],
            tuple(said or ([ended[table]] if table in ended else [])),
            _source_datasets(judgement, table),
            feeds[table],
        )

    ordered = sorted(members, key=lambda table: (turns[table], table))
    return RetirePlan(tuple(map(retiree, ordered)), (), observed.evidence.now, news=tuple(news))


def _resolve(
    inventory: Inventory, names: Sequence[TableName], retired: Collection[TableName]
) -> tuple[dict[TableName, set[TableName]], list[TableName]]:
    members: dict[TableName, set[TableName]] = defaultdict(set)
    done = []
    for name in dict.fromkeys(names):
        try:
            subject = inventory.find(name)
        except InputError:
            if name in retired and name.parent in inventory.listed:
                done.append(name)
                continue
            raise
        if subject.managed:
            raise InputError(f"{name} is one of view-sync's views, which would create it again.")
        if subject.kind == "SNAPSHOT":
            raise InputError(f"{name} is itself a snapshot. Give it an expiry instead.")
        members[subject.name].update(subject.members if name.is_wildcard else [name])
    return dict(members), done


def _objections(
    finding: Finding,
    judgement: Judgement,
    going: Mapping[TableName, Collection[TableName]],
    case: Case | None,
) -> Iterator[str]:
    stage = case and case.stage(judgement.evidence.now)
    subjects = judgement.evidence.subjects
    if judgement.evidence.roots and finding.table not in judgement.tables:
        yield "It descends from none of `unused.roots`."
    elif finding.verdict != "unused":
        yield f"It is {finding.verdict}. {finding.reason}"
        return
    if case and case.due_at and stage == "noticed":
        yield f"Its owner was given until {case.due_at:%Y-%m-%d %H:%M} UTC to object."
    # A read during the notice has ended it, so one that is due has outlasted all that we know of.
    if finding.last_read and stage != "due":
        who = reader_name(finding.last_reader)
        yield f"It was read by {who} on {finding.last_read:%Y-%m-%d}."
    consumers = judgement.graph.consumers(finding.table)
    if staying := [c for c in consumers if len(going.get(c, ())) < len(subjects[c].members)]:
        yield f"It is no leaf: retire {some(sorted(staying), 3)} first, or with it."


def _source_datasets(judgement: Judgement, table: TableName) -> tuple[DatasetName, ...]:
    sources = judgement.graph.flows.pred[table] if judgement.graph.is_view(table) else ()
    return tuple(sorted({each.parent for each in sources if isinstance(each, TableName)}))
