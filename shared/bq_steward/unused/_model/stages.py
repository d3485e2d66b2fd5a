"""A retirement from its notice to its end: what happened, and the stage that follows from it."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from bq_steward.runtime._events import Event
from bq_steward.runtime.names import TableName
from bq_steward.unused._model.findings import Finding

Stage = Literal["noticed", "due", "objected", "retired", "missed", "rebuilt", "restored", "gone"]
Kind = Literal[
    "noticed",
    "told",
    "unreached",
    "agreed",
    "disagreed",
    "objected",
    "unlabelled",
    "retiring",
    "dropped",
    "missed",
    "restoring",
    "reappeared",
    "restored",
    "posted",
]

#: A table that appears this soon after a restore began is that restore's.
_RESTORE_TAKES = timedelta(days=1)


class Happening(Event):
    """One thing that happened to a table on its way from a notice to the end of its retirement."""

    #: A table, a family, or a shard that was retired alone.
    table: TableName
    kind: Kind
    at: datetime
    #: The account that ran the command.
    by: str = ""
    #: Why, in a sentence. Of `posted`, which post.
    reason: str = ""
    #: Of `noticed` and `retiring`: what was known of the table, and the currency of its costs.
    finding: Finding | None = None
    currency: str = ""
    #: Of `noticed`: the period, and the tables that this one feeds.
    days: int = 0
    feeds: tuple[TableName, ...] = ()
    #: Of `retiring`: when the snapshot expires. Of `reappeared`: when the table was created.
    moment: datetime | None = None


@dataclass(frozen=True)
class Case:
    """One round of a table: a notice, a retirement, or the one and then the other."""

    table: TableName
    last_at: datetime
    notice: Happening | None = None
    #: When the notice reached somebody, or else why it has not.
    told_at: datetime | None = None
    unreached: str = ""
    #: Whether the table may still bear the notice's label.
    labelled: bool = False
    #: Written before the drop, which only `dropped` confirms.
    retiring: Happening | None = None
    dropped: bool = False
    missed: Happening | None = None
    restoring_at: datetime | None = None
    #: The stage at which the round ended, and the event that ended it.
    end: tuple[Stage, Happening] | None = None
    posted: frozenset[str] = frozenset()
    #: The owner's word that the notice need run no longer.
    agreed: Happening | None = None

    @property
    def finding(self) -> Finding | None:
        source = self.retiring or self.notice
        return source.finding if source else None

    @property
    def owner(self) -> str | None:
        """The owner who got the notice hears the rest, too."""
        source = self.notice or self.retiring
        return source.finding.owner if source and source.finding else None

    @property
    def notice_id(self) -> str:
        """Tells this notice from the table's others."""
        return self.notice.at.isoformat() if self.notice else ""

    @property
    def is_open(self) -> bool:
        """Whether its notice runs, or has passed in silence."""
        return bool(self.notice) and not (self.dropped or self.end)

    @property
    def is_away(self) -> bool:
        """Whether it was retired and has not come back."""
        return self.dropped and not self.end

    @property
    def earliest(self) -> datetime:
        """The end of its notice, which runs from when somebody was told."""
        assert self.notice
        end = (self.told_at or self.notice.at) + timedelta(days=self.notice.days)
        return min(end, self.agreed.at) if self.agreed else end

    @property
    def due_at(self) -> datetime | None:
        return self.earliest if self.told_at else None

    @property
    def expires(self) -> datetime:
        assert self.retiring
        assert self.retiring.moment
        return self.retiring.moment

    def stage(self, now: datetime) -> Stage | None:
        """None for a retirement without a notice that never came to its drop."""
        if self.end:
            return self.end[0]
        if self.dropped:
            return "gone" if now >= self.expires else "missed" if self.missed else "retired"
        if self.notice:
            return "due" if self.due_at and now >= self.due_at else "noticed"
        return None

    def reason(self, now: datetime) -> str:
        if self.end:
            return self.end[1].reason
        if self.dropped and self.retiring:
            said = f"Retired by {self.retiring.by} on {self.retiring.at:%F}."
            if now >= self.expires:
                return f"{said} The time to restore it ended on {self.expires:%F}."
            said = self.missed.reason if self.missed else said
            return f"{said} To undo it, until {self.expires:%F}: {command('restore', self.table)}"
        if not self.told_at:
            return f"The notice has reached nobody, so its period has not begun. {self.unreached}"
        if self.agreed:
            return f"{self.agreed.by} agreed on {self.agreed.at:%F} that it may go early."
        silence = "and nobody objected in time" if now >= self.earliest else "and it runs"
        return f"The notice went out on {self.told_at:%F}, {silence}."


class Cases:
    """The fold. An event that does not fit its table's stage has lost a race, and is void."""

    def __init__(self, events: Iterable[Happening] = ()) -> None:
        self._rounds: dict[TableName, list[Case]] = {}
        for event in sorted(events, key=lambda each: each.at):
            self.add(event)

    @property
    def latest(self) -> Mapping[TableName, Case]:
        return {table: rounds[-1] for table, rounds in self._rounds.items()}

    @property
    def rounds(self) -> list[Case]:
        return [case for rounds in self._rounds.values() for case in rounds]

    def of(self, table: TableName) -> Case | None:
        return self._rounds[table][-1] if table in self._rounds else None

    def add(self, event: Happening) -> Happening:
        """Returns the event as it counts: after the table's others, whatever the clocks said."""
        case = self.of(event.table)
        if case and event.at <= case.last_at:
            event = event.model_copy(update={"at": case.last_at + timedelta(microseconds=1)})
        if event.kind in ("noticed", "retiring") and not (case and case.is_open):
            if case and case.is_away:  # it came back unseen
                back = event.model_copy(update={"kind": "reappeared", "moment": event.at})
                self._rounds[event.table][-1] = _after(case, back)
            case = Case(event.table, event.at, labelled=bool(case and case.labelled))
            self._rounds.setdefault(event.table, []).append(case)
        if case:
            self._rounds[event.table][-1] = replace(_after(case, event), last_at=event.at)
        return event


def _after(case: Case, event: Happening) -> Case:
    match event.kind:
        case "noticed" if not case.notice:
            return replace(case, notice=event, labelled=True)
        case "told" if case.is_open and not case.told_at:
            return replace(case, told_at=event.at, unreached="")
        case "unreached" if not case.told_at:
            return replace(case, unreached=event.reason)
        case "agreed" if case.is_open and not case.agreed:
            return replace(case, agreed=event)
        case "disagreed" if case.is_open:
            return replace(case, agreed=None)
        case "objected" if case.is_open:
            return replace(case, end=("objected", event))
        case "unlabelled" if not case.is_open:
            return replace(case, labelled=False)
        case "retiring":
            return replace(case, retiring=event)
        case "dropped" if case.retiring and not case.dropped:
            # It is gone, also if an objection came in the last second.
            return replace(case, dropped=True, labelled=False, end=None)
        case "dropped" if case.is_open:
            return replace(case, labelled=False, end=("gone", event))
        case "posted":
            return replace(case, posted=case.posted | {event.reason})
    return _after_the_drop(case, event) if case.dropped else case


def _after_the_drop(case: Case, event: Happening) -> Case:
    match event.kind:
        case "missed" if case.is_away and not case.missed:
            return replace(case, missed=event)
        case "restoring":
            return replace(case, restoring_at=event.at)
        case "reappeared" if case.is_away:
            began, created = case.restoring_at, event.moment or event.at
            if began and created - began < _RESTORE_TAKES:
                said = {"reason": f"A restore brought it back on {created:%F}."}
                return replace(case, end=("restored", event.model_copy(update=said)))
            return replace(case, end=("rebuilt", event))
        case "restored":
            # Its saving ended when it first came back.
            first = case.end[1].moment if case.end else None
            return replace(case, end=("restored", event.model_copy(update={"moment": first})))
    return case


def command(verb: str, table: TableName) -> str:
    """`bq-steward unused keep 'acme.d.events_*'`"""
    return f"bq-steward unused {verb} {shlex.quote(str(table))}"
