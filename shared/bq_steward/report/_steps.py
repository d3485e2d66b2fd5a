"""What waits for a person: the jobs' own lists and the money, each with its owner and command."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from bq_steward.ledger._outlooks import Waiting
from bq_steward.report import _retirements
from bq_steward.report._bill import Bill
from bq_steward.report._retirements import Standing, cost_of, first_due
from bq_steward.report.contents import Contents
from bq_steward.runtime.wording import counted, some

_OPERATOR = "whoever runs bq-steward"
_REVIEWER = "whoever reviews the columns"
_OWNERS = {"erasure": "whoever handles privacy requests", "views": _REVIEWER}
#: Harm is done, or a promise is broken.
_URGENT = {"overdue", "returned", "missed", "unfinished"}
#: The stage of the tables that an item of the unused job is about.
_STAGES = {"due": "due", "unreached": "noticed", "missed": "missed", "rebuilt": "rebuilt"}
_ADVICE = {
    "capacity": "Resize the reserved computing capacity to fit the work.",
    "commitment": "Weigh a discount for committing to computing capacity for a year or more.",
    "storage": "Change how the storage of {} is billed.",
    "time_travel": "Keep the old versions of {} for fewer days.",
}


@dataclass(frozen=True)
class Step:
    what: str
    owner: str
    command: str
    #: The id of the section that says more.
    section: str
    urgent: bool = False
    #: The last day for it.
    by: date | None = None
    #: Its part of what is still to be had, for a month.
    worth: float | None = None

    @property
    def rank(self) -> tuple[bool, date, float]:
        """Harm, then dates, then money."""
        return not self.urgent, self.by or date.max, -(self.worth or 0)


def next_steps(contents: Contents, bill: Bill | None) -> list[Step]:
    own = [*_leaks(contents), *_retiring(contents), *(_cutting(contents, bill) if bill else ())]
    aimed = (replace(step, command=step.command + contents.config_flag) for step in own)
    return [*_failing(contents), *_waiting(contents), *aimed]


def _failing(contents: Contents) -> Iterator[Step]:
    if not (overview := contents.overview):
        return
    for job in overview.jobs:
        if job.is_bad and not any(item.what == job.cause for item in overview.waiting):
            what = f"The {job.job} job of bq-steward is {job.health}."
            yield Step(what, _OPERATOR, job.command or "", "status", urgent=True)


def _waiting(contents: Contents) -> Iterator[Step]:
    tables = [*_retirements.candidates(contents), *_retirements.others(contents)]
    for item in contents.overview.waiting if contents.overview else ():
        # A deadline at midnight belongs to the day before.
        until = item.until and item.until.astimezone(contents.config.zone) - timedelta(seconds=1)
        step = Step(
            item.what,
            _OWNERS.get(item.job, _OPERATOR),
            item.command,
            {"purge": "purges", "erasure": "erasures"}.get(item.job, item.job),
            urgent=item.kind in _URGENT,
            by=until.date() if until else None,
        )
        if item.job == "purge":
            yield replace(step, owner=_purge_owner(contents, item))
        elif item.job == "erasure" and item.kind in ("open", "due", "overdue"):
            requests, references = counted(item.count, "request"), item.what.partition(": ")[2]
            yield replace(step, what=f"Erase the personal data of {requests}: {references}")
        elif item.job == "unused" and item.kind in _STAGES:
            yield _about_tables(step, item, tables)
        elif not (item.kind == "candidates" and contents.scan):  # the page's own scan is newer
            yield step


def _about_tables(step: Step, item: Waiting, tables: Sequence[Standing]) -> Step:
    own = [each for each in tables if each.stage == _STAGES[item.kind]]
    if item.kind == "missed":
        own = [each for each in own if item.what.endswith(f" {each.table}.")]
    elif item.kind == "unreached":
        own = [each for each in own if not each.due]
    elif item.kind == "due":
        what = f"Retire {counted(item.count, 'unused table')}: no owner has objected in time."
        step = replace(step, what=what, worth=cost_of(own))
    return replace(step, owner=_owners(own), section="retirements")


def _purge_owner(contents: Contents, item: Waiting) -> str:
    words = item.command.split()
    planner = next((each.planned_by for each in contents.receipts or () if each.id in words), None)
    if item.kind == "approval" and contents.config.purge:
        approvers = [each for each in contents.config.purge.approvers if each != planner]
        return some(approvers, 3) or "an approver"
    return planner or "whoever planned it"


def _leaks(contents: Contents) -> Iterator[Step]:
    for plan in contents.views or ():
        leaks = sum(each.leaks for each in plan.sighted)
        stale = sum(len(write.leaking) for write in plan.writes)
        source = plan.source.source
        shows = f"The restricted views of {source} show"
        if stale:
            what = f"{shows} {counted(stale, 'column')} that the rules now hide."
            yield Step(what, _OPERATOR, f"bq-steward views apply --source {source}", "views", True)
        if leaks:
            what = f"{shows} personal data in {counted(leaks, 'column')}."
            command = f"bq-steward views discover --source {source} --csv found.csv"
            yield Step(what, _REVIEWER, command, "views", urgent=True)


def _retiring(contents: Contents) -> Iterator[Step]:
    tables = _retirements.candidates(contents)
    if own := [each for each in tables if each.stage not in ("noticed", "due")]:
        what = f"Decide whether to keep or retire {counted(len(own), 'table')} that nobody reads."
        command = "bq-steward unused scan --csv unused.csv"
        yield Step(what, _owners(own), command, "unused", worth=cost_of(own))
    if own := [each for each in tables if each.stage == "noticed" and each.due]:
        what = (
            f"From {first_due(own)}, retire {counted(len(own), 'unused table')}, "
            "unless an owner objects."
        )
        command = "bq-steward unused retire --due"
        yield Step(what, _owners(own), command, "retirements", worth=cost_of(own))


def _cutting(contents: Contents, bill: Bill) -> Iterator[Step]:
    pricing = contents.config.pricing
    moving = [mart for mart in bill.marts if mart.moves]
    if pricing and moving and (worth := bill.today - bill.routed) > 0:
        what = f"Build {counted(len(moving), 'scheduled table')} on a cheaper pricing model."
        owner = f"whoever runs the builds of {some(pricing.principals, 2)}"
        yield Step(what, owner, "bq-steward pricing report", "pricing", worth=worth)
    for kind, what in _ADVICE.items():
        if own := [each for each in bill.advice if each.kind == kind]:
            datasets = counted(len(own), "dataset")
            worth = sum(each.monthly_saving for each in own)
            owner, command = "whoever administers BigQuery", "bq-steward pricing advise"
            yield Step(what.format(datasets), owner, command, "advice", worth=worth)


def _owners(tables: Iterable[Standing]) -> str:
    """Those with the most tables first."""
    owners = Counter(each.owner for each in tables if each.owner != "nobody")
    return some([owner for owner, _ in owners.most_common()], 3) or _OPERATOR
