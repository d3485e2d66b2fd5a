"""An auditor's question: were the people of a file erased, and is anything of them there now?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from bq_steward.erasure._map.drawing import find_identifiers
from bq_steward.erasure._model.places import CHANGED
from bq_steward.erasure._model.records import Found, Note
from bq_steward.erasure._model.standing import STATES, Person, State
from bq_steward.erasure._register.files import Listed
from bq_steward.erasure._register.hashes import (
    Acquaintance,
    acquaintances,
    hashed,
    listed,
    prepare_hashes,
)
from bq_steward.erasure._register.key import make_key, read_key
from bq_steward.erasure._register.state import read_people
from bq_steward.erasure._search.marks import Source
from bq_steward.erasure._search.tally import audited, tally
from bq_steward.erasure._steps.registering import read_file
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required


@dataclass(frozen=True, slots=True)
class Verdict:
    #: The file's row, as a spreadsheet numbers it.
    row: int
    #: `unknown` was never registered, or so long ago that the hashes have gone.
    state: State | Literal["unknown"]
    reference: str | None
    erased_at: datetime | None
    #: In the warehouse now, the exempt tables aside.
    rows: int


@dataclass(frozen=True)
class Verified:
    people: Sequence[Verdict]
    #: Where those rows are.
    tables: Sequence[Found]
    #: The tables that could not be looked into, and those that were not meant to be.
    unread: Sequence[Note]
    exempt: Sequence[Note]


def verify_people(cloud: Cloud, path: Path) -> Verified:
    """It reads the identifier columns of every table, and registers nobody."""
    shareable = required(cloud.config.erasure, "erasure").shareable_kinds
    rows = read_file(cloud, path)
    found = find_identifiers(cloud)
    everybody, _ = read_people(cloud, found)
    key = read_key(cloud, everybody.values()) or make_key(cloud)
    prepare_hashes(cloud)
    covered = [Source(place) for place in found.places(*CHANGED)]
    others = [Source(place) for place in found.places("uncovered") if place.searchable]
    with listed(cloud, (h for e in rows for h in hashed(key, e.identifiers, label=e.row))) as file:
        taken_for = _taken_for(rows, acquaintances(cloud, file), everybody, shareable)
        pairs = (
            {"label": row, "person": person.id, "draft": person.basis.draft if person.basis else ""}
            for row, people in taken_for.items()
            for person in people
        )
        with listed(cloud, pairs) as roster:
            wanted = audited(cloud, file, roster)
            counts, beside = tally(cloud, covered, wanted), tally(cloud, others, wanted)
    # Rows that stayed in an uncovered table have not returned.
    back, has_gaps = set(counts.by_person), bool(counts.problems)
    counts.add(beside)
    unread = {
        area.table: area.reason
        for area in found.having("uncovered")
        if not (area.places and all(place.searchable for place in area.places))
    } | counts.problems
    return Verified(
        people=[
            _verdict(
                e.row,
                taken_for.get(e.row, []),
                counts.by_person[str(e.row)],
                str(e.row) in back,
                has_gaps,
            )
            for e in rows
        ],
        tables=[Found(table=table, rows=count) for table, count in sorted(counts.by_table.items())],
        unread=[Note(table=table, reason=cause) for table, cause in sorted(unread.items())],
        exempt=found.notes("exempt"),
    )


def _taken_for(
    rows: Sequence[Listed],
    matches: Sequence[Acquaintance],
    people: Mapping[str, Person],
    shareable: Sequence[str],
) -> dict[int, list[Person]]:
    """A device says who somebody is only where the row has nothing better."""
    personal = {e.row for e in rows if any(kind not in shareable for kind, _ in e.identifiers)}
    found: dict[int, dict[str, Person]] = defaultdict(dict)
    for match in matches:
        person = people.get(match.person)
        if person is None or person.release or (match.row in personal and not match.personal):
            continue
        if match.draft in ("", person.basis and person.basis.draft):
            found[match.row][person.id] = person
    return {row: list(own.values()) for row, own in found.items()}


def _verdict(
    row: int, people: Sequence[Person], rows: int, is_back: bool, has_gaps: bool
) -> Verdict:
    if not people:
        return Verdict(row, "unknown", None, None, rows)
    person = min(people, key=lambda each: (STATES.index(each.state), -each.entry.at.timestamp()))
    state = person.state
    if person.erased_by and is_back:
        state = "returned"
    elif state == "erased" and has_gaps:
        state = "incomplete"
    return Verdict(row, state, person.entry.reference, person.erased_at, rows)
