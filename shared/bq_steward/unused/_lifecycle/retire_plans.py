"""Which of the tables that a person named may be retired, and in which order."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import some
from bq_steward.unused._evidence.inventory import Inventory
from bq_steward.unused._evidence.observation import observe
from bq_steward.unused._model.findings import Finding
from bq_steward.unused._store import RETIREMENTS
from bq_steward.unused._verdicts.graph import waves
from bq_steward.unused._verdicts.verdicts import Judgement, judge
from bq_steward.unused.scanning import findings_for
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


@dataclass(frozen=True)
class RetirePlan:
    tables: tuple[Retiree, ...]
    already_retired: tuple[TableName, ...]
    #: When the evidence was gathered. `retire` looks at what has happened since.
    judged_at: datetime | None = None


def plan_retirement(cloud: Cloud, names: Sequence[TableName]) -> RetirePlan:
    """Judge `names` on fresh evidence. Nothing is changed."""
    earlier = RETIREMENTS.read(cloud, scopes=sorted({str(name.parent) for name in names}))
    retired = {each.table for each in earlier if each.state == "retired"}
    observed = observe(cloud)
    members, done = _resolve(observed.inventory, names, {*retired, *map(family_of, retired)})
    judgement = judge(observed.evidence)
    findings = {f.table: f for f in findings_for(cloud, judgement, list(members))}
    blind = ["The marks of `unused keep` cannot be read."] if observed.remembered is None else []
    # Consumers go before their sources, and the tables of a cycle together.
    turns = waves({t: members.keys() & judgement.graph.consumers(t) for t in members}, members)
    retirees = [
        Retiree(
            findings[table],
            tuple(sorted(members[table])),
            turns[table],
            (*_objections(findings[table], judgement, members), *blind),
            _source_datasets(judgement, table),
        )
        for table in sorted(members, key=lambda table: (turns[table], table))
    ]
    return RetirePlan(tuple(retirees), tuple(done), observed.evidence.now)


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
    finding: Finding, judgement: Judgement, going: Mapping[TableName, Collection[TableName]]
) -> Iterator[str]:
    subjects = judgement.evidence.subjects
    if judgement.evidence.roots and finding.table not in judgement.tables:
        yield "It descends from none of `unused.roots`."
    elif finding.verdict != "unused":
        yield f"It is {finding.verdict}. {finding.reason}"
        return
    if finding.last_read:
        who = reader_name(finding.last_reader)
        yield f"It was read by {who} on {finding.last_read:%Y-%m-%d}."
    consumers = judgement.graph.consumers(finding.table)
    if staying := [c for c in consumers if len(going.get(c, ())) < len(subjects[c].members)]:
        yield f"It is no leaf: retire {some(sorted(staying), 3)} first, or with it."


def _source_datasets(judgement: Judgement, table: TableName) -> tuple[DatasetName, ...]:
    sources = judgement.graph.flows.pred[table] if judgement.graph.is_view(table) else ()
    return tuple(sorted({each.parent for each in sources if isinstance(each, TableName)}))
