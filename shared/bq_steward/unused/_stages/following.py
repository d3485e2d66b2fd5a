"""The daily run, and the posts and labels that follow a command. Nothing here drops a table."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, describe, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.slack import post, post_and_record, posted
from bq_steward.unused._evidence.observation import observe
from bq_steward.unused._lifecycle.batches import Failed
from bq_steward.unused._lifecycle.deciding import settle_clicks
from bq_steward.unused._lifecycle.labelling import relabel
from bq_steward.unused._lifecycle.noticing import NoticePlan, start_notices
from bq_steward.unused._lifecycle.tracking import (
    cases_if_readable,
    find_news,
    read_cases,
    record,
    untracked,
)
from bq_steward.unused._model.findings import NOBODY
from bq_steward.unused._model.stages import Cases, Happening
from bq_steward.unused._report.notices import (
    Owed,
    compose,
    contact_of,
    expiring_marks,
    owed,
    unlabelled_tables,
)
from bq_steward.unused._stages.status import TableStage, stages_of
from bq_steward.unused._store import JOB, KEEPS
from bq_steward.unused._verdicts.verdicts import judge

#: A mark is announced this long before its last day, or if no run came, up to as long after.
_MARK_WARNING = timedelta(days=7)


@dataclass(frozen=True)
class Unreached:
    owner: str | None
    contact: str
    tables: tuple[TableName, ...]
    cause: str
    #: Whether Slack was merely unavailable.
    passing: bool

    def __str__(self) -> str:
        return f"Not told: {self.owner or NOBODY}, at {self.contact}. {self.cause}"


@dataclass(frozen=True)
class FollowUp:
    #: The tables that it was about; of the daily run, those whose stage it moved.
    tables: tuple[TableStage, ...]
    messages: int
    unreached: tuple[Unreached, ...]
    unlabelled: tuple[Failed, ...]

    @property
    def problems(self) -> list[str]:
        return [*map(str, self.unreached), *(f"{f.table}: {f.cause}" for f in self.unlabelled)]


def notice(cloud: Cloud, plan: NoticePlan) -> FollowUp:
    """Give the notices, and finish those of the plan's that an earlier run left half done."""
    cases = start_notices(cloud, plan)
    tables = {*plan.feeds, *plan.already_noticed}
    done = _follow(cloud, cases, tables.union(each.table for each in plan.news))
    return replace(done, tables=tuple(each for each in done.tables if each.table in tables))


def follow_up(cloud: Cloud) -> FollowUp:
    """After `retire`: post what is owed about the notices that are over, and take labels off."""
    cases = cases_if_readable(cloud)
    return _follow(
        cloud, cases, [table for table, case in cases.latest.items() if not case.is_open]
    )


def run_daily(cloud: Cloud, run_id: str | None = None) -> FollowUp:
    """Move the stages on fresh evidence, post, and label. With `run_id` it may be StillRunning."""
    settle_clicks(cloud)
    cases = read_cases(cloud)
    if run_id is None:  # no function may read the retirements
        record(cloud, cases, untracked(cloud, cases))
    observed = observe(cloud, run_id=run_id, remember=True)
    news = find_news(cloud, cases, observed, judge(observed.evidence))
    record(cloud, cases, news)
    done = _follow(cloud, cases, cases.latest)
    marks = list(_announce_marks(cloud, cases))
    moved = {each.table for each in news}
    return replace(
        done,
        tables=tuple(each for each in done.tables if each.table in moved),
        messages=done.messages + marks.count(None),
        unreached=(*done.unreached, *filter(None, marks)),
    )


def report_unlabelled(cloud: Cloud, failures: Sequence[Failed]) -> None:
    """Once for each table. A deployment may withhold the right to label, which stops nothing."""
    keys = {f"unlabelled {each.table}": each for each in failures if cloud.config.slack}
    said = set(posted(cloud, JOB, list(keys))) if keys else set()
    if new := [key for key in keys if key not in said]:
        post_and_record(cloud, JOB, new, unlabelled_tables([keys[key] for key in new]))


def _follow(cloud: Cloud, cases: Cases, tables: Collection[TableName]) -> FollowUp:
    chosen = filter(None, map(cases.of, tables))
    posts = owed(chosen, cloud.config, cloud.now()) if cloud.config.slack else []
    unreached = list(filter(None, (_tell(cloud, cases, each) for each in posts)))
    # After the posts, which fix the dates.
    unlabelled = relabel(cloud, cases, tables)
    stages = stages_of(filter(None, map(cases.of, tables)), cloud.config, cloud.now())
    return FollowUp(stages, len(posts) - len(unreached), tuple(unreached), tuple(unlabelled))


def _tell(cloud: Cloud, cases: Cases, due: Owed) -> Unreached | None:
    """The record follows the post: a crash between the two repeats a post, and never loses one."""
    now, tables = cloud.now(), tuple(case.table for case in due.cases)
    content = compose(due, cloud.config, now)
    try:
        post(cloud, content)
    except EXPECTED as error:
        failure = _unreached(cloud, due.owner, tables, error)
        said = str(failure)
        fresh = (c.table for c in due.cases if due.topic == "notice" and c.unreached != said)
        record(
            cloud, cases, [Happening(table=t, kind="unreached", at=now, reason=said) for t in fresh]
        )
        return failure
    if due.topic == "notice":
        events = [Happening(table=table, kind="told", at=now) for table in tables]
    else:
        events = [Happening(table=t, kind="posted", at=now, reason=due.key) for t in tables]
    record(cloud, cases, events)
    return None


def _announce_marks(cloud: Cloud, cases: Cases) -> Iterator[Unreached | None]:
    """An outcome for each message: to whoever made the marks, or else to the tables' owners."""
    today = cloud.today()
    ending = {
        f"mark {mark.table} {mark.until}": mark
        for mark in (KEEPS.read(cloud) if cloud.config.slack else ())
        if mark.kept and mark.until and abs(mark.until - today) <= _MARK_WARNING
    }
    said = set(posted(cloud, JOB, list(ending))) if ending else set()
    keys = defaultdict(list)
    for key, mark in ending.items():
        if key not in said:
            case = cases.of(mark.table)
            people = (mark.by, case.owner if case else None)
            keys[next((who for who in people if contact_of(cloud.config, who)), None)].append(key)
    for who, theirs in keys.items():
        marks = [ending[key] for key in theirs]
        try:
            post_and_record(
                cloud, JOB, theirs, expiring_marks(marks, contact_of(cloud.config, who))
            )
        except EXPECTED as error:
            yield _unreached(cloud, who, tuple(mark.table for mark in marks), error)
        else:
            yield None


def _unreached(
    cloud: Cloud, owner: str | None, tables: tuple[TableName, ...], error: Exception
) -> Unreached:
    assert cloud.config.slack
    contact = contact_of(cloud.config, owner) or cloud.config.slack.channel
    return Unreached(owner, contact, tables, describe(error), is_passing(error))
