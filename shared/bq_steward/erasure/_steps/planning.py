"""One purge plan for everybody who is to be erased. It changes no user data."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bq_steward import purge
from bq_steward.erasure._map.drawing import read_map
from bq_steward.erasure._map.judging import usable
from bq_steward.erasure._model.places import CHANGED, Area, Map
from bq_steward.erasure._model.records import Batch, Found, Note, Share
from bq_steward.erasure._model.standing import Person, to_erase
from bq_steward.erasure._register.hashes import digest_sql, hashes_table, listed
from bq_steward.erasure._register.key import key_table, read_key
from bq_steward.erasure._register.state import BATCHES, COVERAGE, SHARES, read_people
from bq_steward.erasure._search.directories import follow
from bq_steward.erasure._search.marks import Source
from bq_steward.erasure._search.tally import Tally, tally, watched
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.templates import Sql
from bq_steward.runtime.wording import some

_REFERENCE_CHARACTERS = 200


@dataclass(frozen=True)
class Planned:
    #: None if nobody is to be erased.
    plan: "purge.Plan | None"
    people: int = 0
    #: How many of them have returned, and how many are open again after a restore.
    returned: int = 0
    restored: int = 0
    #: Identifiers that were left out, since a directory ties them to somebody else too.
    shared: int = 0
    requests: Sequence[Share] = ()
    uncovered: Sequence[Note] = ()
    downstream: Sequence[Note] = ()


def plan_erasure(cloud: Cloud) -> Planned:
    found = read_map(cloud)
    if found.mistakes:
        raise InputError("\n".join([*found.mistakes, "No plan was made."]))
    everybody, _ = read_people(cloud, found)
    people = to_erase(everybody.values(), found)
    if not people:
        return Planned(None, uncovered=found.notes("uncovered"))
    _check_plannable(found)
    read_key(cloud, people)
    references = list(dict.fromkeys(person.entry.reference for person in people))
    labels = {reference: label for label, reference in enumerate(references)}
    draft = secrets.token_hex(8)
    literal = Sql(f"'{draft}'")
    rows = (
        {
            "person": p.id,
            "draft": p.basis.draft if p.basis else "",
            "label": labels[p.entry.reference],
        }
        for p in people
    )
    with listed(cloud, rows) as roster:
        directories = [replace(place, holders=usable(place)) for place in found.directories]
        hop = follow(cloud, directories, roster, literal)
        if hop.people < len(people):
            raise StewardError(
                f"{hashes_table(cloud)} has the hashes of only {hop.people:,} of {len(people):,} "
                "people. Bring it back by time travel, or `erasure withdraw` the requests and add "
                "them again."
            )
        plan = purge.plan_batch(cloud, _ask(cloud, found, literal, len(people), references))
        matching = {shard.table for shard in plan.shards}
        sources = [Source(place) for place in found.places(*CHANGED) if place.table in matching]
        counts = tally(cloud, sources, watched(cloud, roster, literal))
    left_alone = {shard for area in found.having(*CHANGED) for shard in area.others}
    skipped = [
        Note(table=n.table, reason=n.reason) for n in plan.skipped if n.table not in left_alone
    ]
    uncovered = (*found.notes("uncovered"), *skipped)
    shares = _shares(plan.id, people, labels, counts, hop.shared_by_label)
    notes = {"exempt": found.notes("exempt"), "downstream": found.notes("downstream")}
    coverage = found.coverage(plan.id, plan.planned_at, (note.table for note in skipped))
    SHARES.load(cloud, shares)
    COVERAGE.load(cloud, [coverage.model_copy(update=notes | {"copies": found.notes("copy")})])
    names = tuple(person.id for person in people)
    BATCHES.load(
        cloud,
        [
            Batch(
                request=plan.id, draft=draft, at=plan.planned_at, people=names, uncovered=uncovered
            )
        ],
    )
    return Planned(
        plan,
        people=len(people),
        returned=sum(person.state == "returned" for person in people),
        restored=sum(person.restored and not person.erased_by for person in people),
        shared=hop.shared,
        requests=shares,
        uncovered=uncovered,
        downstream=notes["downstream"],
    )


def _check_plannable(found: Map) -> None:
    if not found.having(*CHANGED):
        causes = [f"{note.table}: {note.reason}" for note in found.notes("uncovered")[:3]]
        raise InputError("\n".join(["No table is covered. See `bq-steward erasure map`.", *causes]))


def _ask(
    cloud: Cloud, found: Map, draft: Sql, people: int, references: Sequence[str]
) -> "purge.BatchAsk":
    kinds = required(cloud.config.erasure, "erasure").identifiers
    areas = found.having(*CHANGED)
    reasons = {area.table: area.reason for area in found.areas}
    reference = some(references, 3)
    return purge.BatchAsk(
        kinds=[purge.Kind(name=name, ignore_case=kind.ignore_case) for name, kind in kinds.items()],
        parts=list(map(_part, areas)),
        ids=Sql(
            f"SELECT DISTINCT kind, {digest_sql(cloud, 'known')} AS id FROM "
            f"{hashes_table(cloud).sql} AS known WHERE draft = {draft} AND NOT shared"
        ),
        key=key_table(cloud),
        skipped={
            shard: reasons.get(shard, "It has no identifier column.")
            for area in areas
            for shard in area.others
        },
        people=people,
        reference=reference if len(reference) <= _REFERENCE_CHARACTERS else references[0],
    )


def _part(area: Area) -> "purge.Part":
    return purge.Part(
        target=area.table,
        columns=tuple(purge.IdColumn(path=each.name, kind=each.kind) for each in area.holders),
        redact=tuple(area.redact) if area.status == "redacted" else None,
        stage=area.stage,
    )


def _shares(
    request: str,
    people: Sequence[Person],
    labels: Mapping[str, int],
    counts: Tally,
    shared: Mapping[int, int],
) -> list[Share]:
    tables = defaultdict(list)
    for (label, table), rows in sorted(counts.by_label.items()):
        tables[label].append(Found(table=table, rows=rows))
    unmatched = Counter(p.entry.reference for p in people if p.id not in counts.by_person)
    return [
        Share(
            request=request,
            reference=reference,
            tables=tuple(tables[label]),
            shared=shared.get(label, 0),
            unmatched=unmatched[reference],
        )
        for reference, label in labels.items()
    ]
