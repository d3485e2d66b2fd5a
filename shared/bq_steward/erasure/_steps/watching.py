"""Looking for erased people in what has been written since, and ending watches that are over."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bq_steward.erasure._map.drawing import find_identifiers
from bq_steward.erasure._model.places import CHANGED, Map, Place
from bq_steward.erasure._model.records import Coverage, Found, Inspection, Note, Release
from bq_steward.erasure._model.standing import Person, Records, Request, people_of, requests_of
from bq_steward.erasure._register.hashes import keep_only, listed
from bq_steward.erasure._register.key import read_key
from bq_steward.erasure._register.state import COVERAGE, INSPECTIONS, RELEASES, read_people
from bq_steward.erasure._search.changes import changed_since
from bq_steward.erasure._search.tally import Tally, tally, watched
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.warehouse.shards import family_of

_CHECK = "check"


@dataclass(frozen=True)
class Checked:
    inspection: Inspection
    #: As they stand after it.
    requests: Sequence[Request]
    #: People whose watch has ended, and whose hashes were deleted.
    released: int


def check_erased(cloud: Cloud, began: datetime | None = None) -> Checked:
    """It changes no user data. With the same `began`, a repeated call attaches to its searches."""
    section = required(cloud.config.erasure, "erasure")
    # What is written from now on has a later time, and is left to the next check.
    at = began or cloud.now()
    found = find_identifiers(cloud)
    everybody, records = read_people(cloud)
    people = [person for person in everybody.values() if person.watched]
    batches = {person.erased_by.request for person in people if person.erased_by}
    counts, read = Tally(), 0
    if people:
        read_key(cloud, people)
        places = found.places(*CHANGED)
        sources = changed_since(cloud, places, _clean_since(cloud, places, batches, records))
        if read := len(sources):
            name = f"{at:%Y%m%d%H%M%S%f}_{len(people)}"
            rows = (
                {"person": p.id, "draft": p.erased_by.draft, "label": 0}
                for p in people
                if p.erased_by
            )
            with listed(cloud, rows, name) as roster:
                counts = tally(
                    cloud, sources, watched(cloud, roster), stem=f"bq_steward_erasure_{name}"
                )
    inspection = _inspection(at, found, counts, records.inspection).model_copy(
        update={"batches": tuple(sorted(batches)), "watched": len(people), "tables_read": read}
    )
    INSPECTIONS.load(cloud, [inspection])
    # Second, and with its time: a check that dies in between makes the next read more, not less.
    COVERAGE.load(cloud, [found.coverage(_CHECK, at, counts.problems)])
    after = Records(
        records.entries, records.batches, records.releases, inspection, records.outcomes
    )
    everybody = people_of(after, section, cloud.today())
    released = _release(cloud, everybody.values(), inspection, timedelta(days=section.watch_days))
    return Checked(inspection, requests_of(everybody.values()), released)


def _clean_since(
    cloud: Cloud, places: Sequence[Place], batches: Collection[str], records: Records
) -> dict[TableName, datetime]:
    """When each table was last seen without any of the watched. One that never was is absent."""
    last = records.inspection
    fresh = {name for name in batches if not last or name not in last.batches}
    stored = {each.of: each for each in COVERAGE.read(cloud, scopes=[*fresh, _CHECK])}
    looks = [(stored.get(name), records.outcomes[name].erased) for name in fresh]
    found_before: set[TableName] = set()
    if last and len(fresh) < len(batches):
        coverage = stored.get(_CHECK)
        looks.append((coverage, last.at if coverage and coverage.at == last.at else None))
        found_before = {each.table for each in last.returned}
    known = [(coverage, moment) for coverage, moment in looks if coverage and moment]
    if len(known) < len(looks):
        return {}
    since = min(moment for _, moment in known)
    for coverage, _ in known:
        places = _covered(coverage, places)
    return {place.table: since for place in places if place.table not in found_before}


def _covered(coverage: Coverage, places: Iterable[Place]) -> list[Place]:
    skipped = set(coverage.skipped)
    return [
        place
        for place in places
        if place.table not in skipped
        and {each.signature for each in place.holders}.issubset(
            coverage.columns.get(str(family_of(place.table)), ())
        )
    ]


def _inspection(at: datetime, found: Map, counts: Tally, last: Inspection | None) -> Inspection:
    rows, people = dict(counts.by_table), set(counts.by_person)
    # Not to see a table is no proof that the people have left it.
    doubtful = {*counts.problems, *found.names("uncovered")}
    for earlier in last.returned if last else ():
        if last and earlier.table in doubtful:
            rows.setdefault(earlier.table, earlier.rows)
            people.update(last.people)
    unread = [Note(table=table, reason=cause) for table, cause in sorted(counts.problems.items())]
    return Inspection(
        at=at,
        batches=(),
        returned=tuple(Found(table=table, rows=count) for table, count in sorted(rows.items())),
        people=tuple(sorted(people)),
        uncovered=(*found.notes("uncovered"), *unread),
        unread=tuple(note.table for note in unread),
        bytes_processed=counts.bytes_processed,
    )


def _release(
    cloud: Cloud, people: Collection[Person], inspection: Inspection, watch: timedelta
) -> int:
    """Whoever has returned stays until they are erased again."""
    lapsed = {
        person.id
        for person in people
        if person.watched and person.state != "returned"
        if person.erased_at and person.erased_at + watch <= inspection.at
    }
    if lapsed:
        release = Release(
            id=secrets.token_hex(8),
            why="lapsed",
            people=tuple(sorted(lapsed)),
            by=current_user(cloud),
            at=inspection.at,
            uncovered=inspection.uncovered,
        )
        RELEASES.load(cloud, [release])
    # Each time, for the sake of an earlier step that died before it had deleted.
    if people:
        keep_only(
            cloud, (p.id for p in people if not p.release and p.id not in lapsed), inspection.at
        )
    return len(lapsed)
