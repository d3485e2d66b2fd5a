"""What a job made of each click, and the decisions made by command. Each job keeps its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self, get_args

from pydantic import AwareDatetime

from bq_steward.ledger._clicks import CLICKS, JOB_OF, Click, objection
from bq_steward.runtime._questions import LABELS, Choice
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.state import StateTable

#: Of two rows about one decision, the one whose state is further on here counts. So a run that
#: rules late undoes no undoing, and one that sees another's effect does not take it for a change.
State = Literal["refused", "outdated", "repeated", "accepted", "overruled", "undone"]

#: The safe choice that beats each of the others.
_BEATEN_BY: Mapping[Choice, Choice] = {
    "retire_early": "keep",
    "safe": "personal",
    "approve": "reject",
}


class Ruling(Click):
    """A decision, and what its job made of it."""

    state: State
    #: What follows from it, or why nothing does.
    outcome: str
    ruled_at: AwareDatetime

    def now(self, state: State, outcome: str, at: datetime) -> Self:
        return self.model_copy(update={"state": state, "outcome": outcome, "ruled_at": at})


def rulings_of(job: str) -> StateTable[Ruling]:
    return StateTable(
        job, "rulings", Ruling, key=lambda e: f"{e.id} {e.state}", scope=lambda e: e.subject
    )


RULINGS = {job: rulings_of(job) for job in JOB_OF.values()}


class Outdated(InputError):
    """What a button names is no longer so."""


@dataclass(frozen=True)
class Bench:
    """What a job knows, to rule by."""

    #: What follows from the click. It raises `Outdated` if the click cannot count.
    judge: Callable[[Click], str]
    #: The table's owner or the purge's planner, by the job's own records.
    party: Callable[[Click], str] = lambda _click: ""
    #: Whether an accepted decision still has its effect, so that its twin adds nothing.
    holds: Callable[[Ruling], bool] = lambda _ruling: True


@dataclass(frozen=True)
class Docket:
    """A job's decisions."""

    rulings: Mapping[str, Ruling] = field(default_factory=dict)
    #: The clicks that have no ruling, or whose reason came after it.
    pending: Sequence[Click] = ()
    #: The rulings that are not stored yet.
    news: Sequence[Ruling] = ()

    def standing(self, *choices: Choice) -> list[Ruling]:
        """Oldest first."""
        found = (r for r in self.rulings.values() if r.state == "accepted" and r.choice in choices)
        return sorted(found, key=lambda each: each.ruled_at)

    def about(self, is_wanted: Callable[[str], bool]) -> "Docket":
        rulings = {key: each for key, each in self.rulings.items() if is_wanted(each.subject)}
        return Docket(rulings, [each for each in self.pending if is_wanted(each.subject)])

    def adding(self, rulings: Sequence[Ruling]) -> "Docket":
        return replace(
            self,
            rulings={**self.rulings, **{each.id: each for each in rulings}},
            news=[*self.news, *rulings],
        )

    def weighed(self, config: Config, bench: Bench, now: datetime) -> "Docket":
        """With a ruling on each pending click. Nothing is stored. The safe choices go first."""
        docket = replace(self, pending=())
        for click in sorted(self.pending, key=lambda each: each.choice in _BEATEN_BY):
            if earlier := docket.rulings.get(click.id):
                docket = docket.adding([earlier.model_copy(update={"reason": click.reason})])
            else:
                docket = docket._with(click, *docket._verdict(config, bench, click), now)
        return docket

    def deciding(self, click: Click, bench: Bench) -> "Docket":
        """With a decision by the command, whose caller needs no place in the configuration."""
        if rival := self._rival(click):
            undo = f"Undo that first: bq-steward decisions undo {rival.id}"
            raise InputError(f"{click.part or click.subject}: {_chose(rival)}. {undo}")
        if self._twin(click, bench):
            return self
        return self._with(click, "accepted", bench.judge(click), click.at)

    def _verdict(self, config: Config, bench: Bench, click: Click) -> tuple[State, str]:
        try:
            if refusal := objection(config, click, bench.party(click)):
                return "refused", refusal
            if rival := self._rival(click):
                return "overruled", f"{_chose(rival)}, and the safe choice wins."
            if twin := self._twin(click, bench):
                return "repeated", f"{_chose(twin)} already."
            return "accepted", bench.judge(click)
        except InputError as error:  # also a subject that is no name
            return "outdated", str(error)

    def _with(self, click: Click, state: State, outcome: str, now: datetime) -> "Docket":
        ruling = Ruling(**click.model_dump(), state=state, outcome=outcome, ruled_at=now)
        beaten = [
            other.now("overruled", f"{_chose(click)} since.", now)
            for other in (self.standing(*JOB_OF) if state == "accepted" else ())
            if _place(other) == _place(click)
            and (
                _BEATEN_BY.get(other.choice) == click.choice
                or other.choice == click.choice != "approve"
            )
        ]
        return self.adding([*beaten, ruling])

    def _rival(self, click: Click) -> Ruling | None:
        rivals = self.standing(_BEATEN_BY[click.choice]) if click.choice in _BEATEN_BY else []
        return next((each for each in rivals if _place(each) == _place(click)), None)

    def _twin(self, click: Click, bench: Bench) -> Ruling | None:
        twins = (
            each
            for each in self.standing(click.choice)
            if (_place(each), each.shown) == (_place(click), click.shown)
            # Each approver answers for their own approval.
            and (click.choice != "approve" or each.by == click.by)
        )
        return next(filter(bench.holds, twins), None)


def read_docket(cloud: Cloud, job: str) -> Docket:
    """Without `slack.actions` it is empty, and costs no call."""
    if not cloud.config.has_buttons:
        return Docket()
    rulings = latest(RULINGS[job].read(cloud))
    clicks: dict[str, Click] = {}
    for click in CLICKS.read(cloud, scopes=[job]):
        if click.job == job:
            reason = click.reason or clicks.get(click.id, click).reason
            clicks[click.id] = clicks.get(click.id, click).model_copy(update={"reason": reason})
    pending = [
        click
        for key, click in clicks.items()
        if key not in rulings
        or (rulings[key].state == "accepted" and click.reason not in ("", rulings[key].reason))
    ]
    return Docket(rulings, pending)


def latest(rows: Iterable[Ruling]) -> dict[str, Ruling]:
    """The ruling that counts, for each decision."""
    rows = sorted(rows, key=lambda each: get_args(State).index(each.state))
    return {each.id: each for each in rows}


def store(cloud: Cloud, job: str, news: Iterable[Ruling]) -> None:
    RULINGS[job].stream(cloud, news)


def by_command(cloud: Cloud, choice: Choice, subject: object, shown: str, part: str = "") -> Click:
    require_buttons(cloud.config)
    by, now = current_user(cloud), cloud.now()
    return Click(
        choice=choice, subject=str(subject), part=part, shown=shown, by=by, at=now, ts=str(now)
    )


def undoing(cloud: Cloud, ruling: Ruling) -> Ruling:
    now = cloud.now()
    return ruling.now("undone", f"{current_user(cloud)} undid it on {now:%F}.", now)


def require_buttons(config: Config) -> None:
    if not config.has_buttons:
        raise InputError(
            "Decisions are off: the configuration lacks `slack: {actions: true}`. Without it, "
            "use the rules for columns, and `pricing.pins` for routes."
        )


def _place(click: Click) -> tuple[str, str, str]:
    """What two decisions may disagree on: a column, a mart's route, one notice or one plan."""
    once = click.shown if click.job in ("unused", "purge") else ""
    return click.subject, click.part.lower(), once


def _chose(click: Click) -> str:
    return f"{click.by} chose “{LABELS[click.choice]}”"
