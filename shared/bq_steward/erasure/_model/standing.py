"""How each person and request stands: a pure fold over the records, the purges and the time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal, get_args

from bq_steward.erasure._model.places import CHANGED, Map, is_project
from bq_steward.erasure._model.records import Batch, Entry, Inspection, Note, Release
from bq_steward.runtime.config.erasure import ErasureConfig
from bq_steward.runtime.errors import InputError, suggestion

if TYPE_CHECKING:
    from bq_steward.ledger._outcomes import Outcome

#: The worst comes first, and a request is as its worst person.
State = Literal["overdue", "returned", "open", "incomplete", "erased", "withdrawn"]
STATES: tuple[State, ...] = get_args(State)
_PRESSING_DAYS = 7


@dataclass(frozen=True)
class Records:
    """Each oldest first."""

    entries: Sequence[Entry]
    batches: Sequence[Batch]
    releases: Sequence[Release]
    inspection: Inspection | None
    outcomes: Mapping[str, "Outcome"]


@dataclass(slots=True)
class Person:
    id: str
    entry: Entry
    state: State = "open"
    #: The plans that were applied to them, oldest first.
    history: list[Batch] = field(default_factory=list)
    #: The last of those that was not restored: its hashes are all that is known of them.
    basis: Batch | None = None
    #: The plan that erased them, unless a restore has come since, and its recount.
    erased_by: Batch | None = None
    erased_at: datetime | None = None
    restored: bool = False
    #: The last plan for them that has been neither finished nor stopped.
    pending: Batch | None = None
    release: Release | None = None
    uncovered: Sequence[Note] = ()

    @property
    def watched(self) -> bool:
        return self.erased_by is not None and self.release is None


@dataclass(frozen=True)
class Request:
    """The people under one reference."""

    reference: str
    state: State
    #: That of its earliest person who is still to be erased, or else of its earliest.
    due: date
    received: date
    people: int
    #: How many of them are in each state.
    states: Mapping[State, int]
    erased_at: datetime | None
    #: The purge requests that were applied to it, oldest first, and one that waits.
    plans: Sequence[str]
    pending: str | None
    uncovered: Sequence[Note]


def people_of(
    records: Records, config: ErasureConfig, today: date, current: Map | None = None
) -> dict[str, Person]:
    """With the `current` map, a table that has become uncovered since the last look counts too."""
    people = {name: Person(name, entry) for entry in records.entries for name in entry.people}
    for batch in records.batches:
        outcome = records.outcomes.get(batch.request)
        for person in _known(people, batch.people):
            _take_part(person, batch, outcome)
    for batch in records.batches:
        if (outcome := records.outcomes.get(batch.request)) and outcome.restored:
            for person in _known(people, batch.people):
                if person.erased_at is None or person.erased_at < outcome.restored:
                    person.erased_by, person.erased_at, person.restored = None, None, True
    for release in records.releases:
        for person in _known(people, release.people):
            person.release = release
    last = records.inspection
    looked_for, returned = set(last.batches if last else ()), set(last.people if last else ())
    gaps = {
        batch.request: _gaps(
            last if last and batch.request in looked_for else batch, config, current
        )
        for batch in records.batches
    }
    for person in people.values():
        plan, gone = person.erased_by, person.release
        if gone and gone.why == "withdrawn":
            person.state = "withdrawn"
        elif plan is None:
            # Their hashes are gone, so nothing more can be done until they are added again.
            person.state = (
                "withdrawn" if gone else "overdue" if today > person.entry.due else "open"
            )
        elif person.id in returned and plan.request in looked_for:
            person.state = "returned"
        else:
            person.uncovered = gone.uncovered if gone else gaps[plan.request]
            person.state = "incomplete" if person.uncovered else "erased"
    return people


def to_erase(people: Iterable[Person], current: Map) -> list[Person]:
    """Those who are open or have returned, and those whom a newly covered table may hold."""
    covered = current.names(*CHANGED)
    covered |= {name.parent.table("*") for name in covered}
    by_gaps: dict[int, bool] = {}  # by identity: the people of a batch share one list

    def is_wanted(person: Person) -> bool:
        if person.state != "incomplete" or person.release:
            return person.state in ("open", "overdue", "returned")
        if id(person.uncovered) not in by_gaps:
            by_gaps[id(person.uncovered)] = any(n.table in covered for n in person.uncovered)
        return by_gaps[id(person.uncovered)]

    return list(filter(is_wanted, people))


def requests_of(people: Iterable[Person]) -> list[Request]:
    """The worst first, and among equals the one that is due first."""
    by_reference = defaultdict(list)
    for person in people:
        by_reference[person.entry.reference].append(person)
    requests = (_request(reference, own) for reference, own in by_reference.items())
    return sorted(requests, key=lambda each: (STATES.index(each.state), each.due, each.reference))


def is_pressing(request: Request, today: date) -> bool:
    """Whether somebody of it is still to be erased, and it is due within a week, or was."""
    is_open = "open" in request.states or "overdue" in request.states
    return is_open and (request.due - today).days <= _PRESSING_DAYS


def under_reference(people: Collection[Person], reference: str) -> list[Person]:
    wanted = " ".join(reference.split())
    if found := [person for person in people if person.entry.reference == wanted]:
        return found
    advice = suggestion(wanted, {person.entry.reference for person in people})
    raise InputError(f'There is no request "{wanted[:200]}".{advice} `erasure status` lists them.')


def _known(people: Mapping[str, Person], names: Iterable[str]) -> Iterable[Person]:
    return (people[name] for name in names if name in people)


def _take_part(person: Person, batch: Batch, outcome: "Outcome | None") -> None:
    if outcome and outcome.applied:
        person.history.append(batch)
    if outcome and outcome.restored:
        return
    if outcome and outcome.applied:
        person.basis = batch
    if outcome and outcome.erased:
        person.erased_by, person.erased_at, person.pending = batch, outcome.erased, None
    elif not (outcome and outcome.cancelled):
        person.pending = batch


def _gaps(look: Batch | Inspection, config: ErasureConfig, current: Map | None) -> list[Note]:
    """A table that was uncovered stays a gap until a plan or a check has looked into it."""
    gaps = {note.table: note for note in look.uncovered if not config.exemption(note.table)}
    if current:
        left = current.names(*CHANGED, "uncovered")
        left |= {name.parent.table("*") for name in left}
        gaps = {name: note for name, note in gaps.items() if name in left or is_project(name)}
        gaps |= {note.table: note for note in current.notes("uncovered")}
    return list(gaps.values())


def _request(reference: str, people: Sequence[Person]) -> Request:
    states = Counter(person.state for person in people)
    unfinished = [each for each in people if each.state in ("open", "overdue")]
    applied = {batch.request: batch.at for each in people for batch in each.history}
    waiting = (p.pending for p in people if p.pending and p.state not in ("erased", "withdrawn"))
    pending = max(waiting, key=lambda batch: batch.at, default=None)
    gaps = {id(each.uncovered): each.uncovered for each in people}
    erased = (each.erased_at for each in people if each.erased_at)
    return Request(
        reference=reference,
        state=min(states, key=STATES.index),
        due=min(each.entry.due for each in unfinished or people),
        received=min(each.entry.received for each in people),
        people=len(people),
        states=dict(states),
        erased_at=None if unfinished else max(erased, default=None),
        plans=sorted(applied, key=applied.__getitem__),
        pending=pending.request if pending else None,
        uncovered=list({note.table: note for own in gaps.values() for note in own}.values()),
    )
