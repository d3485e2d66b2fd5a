"""What Slack hears of notices and retirements: which posts are owed, and their words. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Literal

from bq_steward.runtime import _questions
from bq_steward.runtime._questions import INLINE, Question
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.slack_text import Attachment, Post, code, layout, line
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.wording import counted, first, money, the_rest
from bq_steward.unused._lifecycle.batches import Failed
from bq_steward.unused._model.findings import NOBODY
from bq_steward.unused._model.stages import Case, command
from bq_steward.unused._store import JOB, KeepMark

Topic = Literal["notice", "reminder", "objected", "retired", "missed", "rebuilt"]

_REMINDER = timedelta(days=3)
#: For how long a post about something that has happened is tried.
_FRESH = timedelta(days=14)
_HOW_TO_KEEP = line(
    "To keep one: {}, or ask the team that runs bq-steward. A query of it ends its notice too.",
    code("bq-steward unused keep TABLE --reason WHY"),
)
_BUTTONS = "Anybody here may keep one, for a year. Only its owner may agree to an early date."
_RESTORE = "bq-steward unused restore TABLE"
_TITLES: dict[Topic, str] = {
    "notice": "{} will be retired",
    "reminder": "Reminder: {} will be retired",
    "objected": "The notice is over for {}",
    "retired": "Retired: {}",
    "missed": "Missed after retirement: {}",
    "rebuilt": "Rebuilt after retirement: {}",
}


@dataclass(frozen=True)
class Owed:
    """One message."""

    topic: Topic
    #: A post for the team is about any owner's tables, and goes to `slack.channel`.
    for_team: bool
    owner: str | None
    cases: Sequence[Case]

    @property
    def key(self) -> str:
        return _key(self.topic, self.for_team)


def owed(cases: Iterable[Case], config: Config, now: datetime) -> list[Owed]:
    groups: dict[tuple[Topic, bool, str | None], list[Case]] = defaultdict(list)
    for case in cases:
        for topic, for_team in _topics(case, config, now):
            if _key(topic, for_team) not in case.posted:
                groups[topic, for_team, None if for_team else case.owner].append(case)
    return [Owed(*group, members) for group, members in groups.items()]


def contact_of(config: Config, owner: str | None) -> str | None:
    """The owner's channel or member. None stands for `slack.channel`."""
    contacts = required(config.unused, "unused").contacts
    found = (to for name, to in contacts.items() if owner and name.casefold() == owner.casefold())
    return next((to for to in found if not config.slack or to != config.slack.channel), None)


def compose(due: Owed, config: Config, now: datetime) -> Post:
    """One message, however many tables: those that do not fit are in a file in its thread."""
    cases = sorted(due.cases, key=lambda case: (-_cost(case), case.table))
    rows = [(case.table, _facts(due.topic, case, config, now)) for case in cases]
    lead, ending = _frame(due, config, now)
    title = _TITLES[due.topic].format(counted(len(cases), "unused table"))
    items = [line("• {}: {}", *row) for row in rows]
    post = Post(title, [lead, *items, *ending], channel=contact_of(config, due.owner))
    asks = config.has_buttons and due.topic in ("notice", "reminder")
    questions = list(filter(None, map(_question, cases, items))) if asks else []
    if len(items) == len(questions) <= INLINE:
        return replace(post, lines=[lead, _BUTTONS], questions=questions, asker=JOB)
    shown = len(items)
    while len(list(layout(post))) > 1:
        shown = shown * 3 // 4
        rest = the_rest(len(items) - shown, see="the file in the thread")
        post = replace(post, lines=[lead, *items[:shown], *rest, *ending])
    post = replace(post, questions=questions, asker=JOB)
    if shown == len(items):
        return post
    content = "\ufeff" + to_csv(("table", due.topic), rows)
    return replace(post, attachment=Attachment(f"{due.topic}-{now:%F}.csv", content))


def expiring_marks(marks: Sequence[KeepMark], channel: str | None) -> Post:
    lines = [line("• {}: until {}, by {}: {}", m.table, m.until, m.by, m.reason) for m in marks]
    ending = line(
        "After that day each is judged like any other table. To renew a mark: {}",
        code("bq-steward unused keep TABLE --reason WHY --until YYYY-MM-DD"),
    )
    return Post(f"Expiring: {counted(len(marks), 'keep mark')}", [*lines, ending], channel=channel)


def unlabelled_tables(failures: Sequence[Failed]) -> Post:
    lines = first([line("• {}: {}", each.table, each.cause) for each in failures], 10)
    ending = line("Somebody who may label them can run {}.", code("bq-steward unused daily"))
    return Post(f"Notice labels out of date: {counted(len(failures), 'table')}", [*lines, ending])


def _question(case: Case, text: str) -> Question | None:
    items, owner = (("", case.notice_id),), case.owner or ""
    topic = _questions.Topic(subject=str(case.table), items=items, party=owner)
    return Question(text, topic, ("keep", "retire_early")) if topic.fits else None


def _key(topic: Topic, for_team: bool) -> str:
    return f"{topic}, to the team" if for_team else topic


def _topics(case: Case, config: Config, now: datetime) -> Iterator[tuple[Topic, bool]]:
    stage = case.stage(now)
    if stage == "noticed" and not case.told_at:
        yield "notice", False
    elif stage == "noticed" and case.told_at:
        remind = _day(case.earliest, config) - _REMINDER
        if _day(case.told_at, config) < remind <= _day(now, config):
            yield "reminder", False
    elif stage == "objected" and case.end and case.told_at:
        # Whoever ran `keep` has been told by the command.
        if not case.end[1].by and now - case.end[1].at < _FRESH:
            yield "objected", True
    elif stage == "retired" and case.retiring and now - case.retiring.at < _FRESH:
        yield "retired", False
    elif stage in ("missed", "rebuilt"):
        topic: Topic = "missed" if stage == "missed" else "rebuilt"
        yield topic, True
        event = case.end[1] if case.end else case.missed
        if contact_of(config, case.owner) and event and now - event.at < _FRESH:
            yield topic, False


def _frame(due: Owed, config: Config, now: datetime) -> tuple[str, list[str]]:
    """The lines above and below the tables."""
    whose = "" if due.for_team else line("Owner: *{}*. ", due.owner or NOBODY)
    one = due.cases[0]
    costs = money(sum(map(_cost, due.cases)), _currency(one))
    match due.topic:
        case "notice" | "reminder":
            said = "{}Nobody uses these, and they cost an estimated {} a month."
            return line(said, whose, costs), [_HOW_TO_KEEP]
        case "retired":
            said = "{}These have been dropped. They cost an estimated {} a month."
            undo = code(command("restore", one.table) if len(due.cases) == 1 else _RESTORE)
            return line(said, whose, costs), [line("To bring one back: {}", undo)]
        case "rebuilt":
            export = code("bq-steward unused export --format dbt --manifest FILE")
            ending = line("For dbt, {} prints the settings. Then give notice again.", export)
            return line("{}These are back, and no longer count as saved.", whose), [ending]
        case "missed":
            return line("{}A job has failed for want of each of these.", whose), []
    return "These are wanted after all, and stay.", []


def _facts(topic: Topic, case: Case, config: Config, now: datetime) -> str:
    if topic in ("objected", "missed", "rebuilt"):
        return case.reason(now)
    if topic == "retired":
        return f"restorable until {_day(case.expires, config)}"
    assert case.notice
    assert case.finding
    size, cost = case.finding.size_and_cost(_currency(case))
    day = _day(case.due_at or now + timedelta(days=case.notice.days), config)
    return ", ".join(filter(None, [f"from {day}", size, cost and f"{cost} a month"]))


def _cost(case: Case) -> float:
    return (case.finding.monthly_cost if case.finding else 0) or 0


def _currency(case: Case) -> str:
    source = case.retiring or case.notice
    return source.currency if source else ""


def _day(moment: datetime, config: Config) -> date:
    return moment.astimezone(config.zone).date()
