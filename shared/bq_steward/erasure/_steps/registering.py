"""Putting people on the register, and taking them off it."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from bq_steward import purge
from bq_steward.erasure._map.drawing import find_identifiers
from bq_steward.erasure._model.records import Entry, Release
from bq_steward.erasure._model.standing import Person, under_reference
from bq_steward.erasure._register.files import Listed, read_people_file, reference_fault
from bq_steward.erasure._register.hashes import (
    acquaintances,
    delete_hashes,
    hashed,
    listed,
    prepare_hashes,
    store_hashes,
)
from bq_steward.erasure._register.key import Key, folded, make_key, read_key
from bq_steward.erasure._register.state import ENTRIES, RELEASES, read_people
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.queries import current_user


@dataclass(frozen=True)
class Added:
    added: int
    #: Rows that were registered before, or that the file repeats.
    known: int
    references: Sequence[str]
    #: The earliest of those added.
    due: date | None


def add_people(cloud: Cloud, path: Path, reference: str = "") -> Added:
    """Everybody in the file, or nobody. Only keyed hashes leave this machine."""
    section = required(cloud.config.erasure, "erasure")
    reference = " ".join(reference.split())
    if fault := reference_fault(reference):
        raise InputError(f"--reference: {fault}")
    try:
        rows = read_file(cloud, path, reference)
    except InputError as error:
        raise InputError(f"{error}\nNobody was registered.") from None
    people, _ = read_people(cloud)
    key = read_key(cloud, people.values()) or make_key(cloud)
    prepare_hashes(cloud)
    new = _new(cloud, key, _distinct(rows, section.caseless_kinds), people)
    now, today, intake = cloud.now(), cloud.today(), secrets.token_hex(5)
    groups = defaultdict(list)
    for each in new:
        own = each.reference or f"{today:%Y%m%d}-{intake[:4]}"
        groups[own, each.received or today].append(f"{intake}.{each.row}")
    by = current_user(cloud)
    entries = [
        Entry(
            id=names[0],
            reference=own,
            received=received,
            due=received + timedelta(days=section.due_days),
            people=tuple(names),
            by=by,
            at=now,
            key_check=key.check,
        )
        for (own, received), names in groups.items()
    ]
    if entries:
        # The record comes last: hashes without one are nobody's, and the next check deletes them.
        store_hashes(
            cloud, (h for e in new for h in hashed(key, e.identifiers, person=f"{intake}.{e.row}"))
        )
        ENTRIES.load(cloud, entries)
    references = list(dict.fromkeys(entry.reference for entry in entries))
    return Added(
        len(new), len(rows) - len(new), references, min((e.due for e in entries), default=None)
    )


def withdraw_request(cloud: Cloud, reference: str) -> int:
    """Stop erasing and watching its people, and delete their hashes. Returns how many they are."""
    everybody, records = read_people(cloud)
    own = under_reference(everybody.values(), reference)
    people = [each for each in own if not each.release]
    names = tuple(each.id for each in people)
    for batch in records.batches:
        outcome = records.outcomes.get(batch.request)
        if outcome:
            can_run = not (outcome.erased or outcome.cancelled or outcome.restored)
        else:
            can_run = cloud.now() - batch.at <= purge.PLAN_LIFE
        if can_run and not set(names).isdisjoint(batch.people):
            raise InputError(
                f"The purge {batch.request} has its own copy of their hashes, and could still "
                f"erase them. First: bq-steward purge cancel {batch.request}"
            )
    if people:
        by, at = current_user(cloud), cloud.now()
        RELEASES.load(
            cloud, [Release(id=secrets.token_hex(8), why="withdrawn", people=names, by=by, at=at)]
        )
    delete_hashes(cloud, (each.id for each in own))
    return len(people)


def read_file(cloud: Cloud, path: Path, reference: str = "") -> list[Listed]:
    def types_of() -> dict[str, set[str]]:
        types = defaultdict(set)
        found = find_identifiers(cloud)
        for place in (*found.places("covered", "redacted"), *found.directories):
            for holder in place.holders:
                types[holder.kind].add(holder.path[-1].type)
        return types

    section = required(cloud.config.erasure, "erasure")
    return read_people_file(path, section, cloud.today(), types_of, reference)


def _distinct(rows: Sequence[Listed], caseless: Sequence[str]) -> list[tuple[Listed, int]]:
    """Each row that repeats no earlier one, with its number of different identifiers."""
    first: dict[tuple[str, tuple[tuple[str, str], ...]], Listed] = {}
    for each in rows:
        own = {
            (kind, folded(text) if kind in caseless else text) for kind, text in each.identifiers
        }
        first.setdefault((each.reference, tuple(sorted(own))), each)
    return [(each, len(own)) for (_, own), each in first.items()]


def _new(
    cloud: Cloud, key: Key, rows: Sequence[tuple[Listed, int]], people: Mapping[str, Person]
) -> list[Listed]:
    """A row is known if somebody was given with all its identifiers, under its reference."""
    by_number = {each.row: (each, count) for each, count in rows}
    known = set()
    if any(not person.release for person in people.values()):
        with listed(
            cloud, (h for e, _ in rows for h in hashed(key, e.identifiers, label=e.row))
        ) as file:
            found = acquaintances(cloud, file)
        for match in found:
            person, (row, count) = people.get(match.person), by_number[match.row]
            is_same = not match.draft and match.count == count
            if (
                is_same
                and person
                and not person.release
                and row.reference in ("", person.entry.reference)
            ):
                known.add(match.row)
    return [each for each, _ in rows if each.row not in known]
