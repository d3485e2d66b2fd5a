"""Counting the rows of wanted people, hundreds of tables to a job, however many the people are."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward import purge
from bq_steward.erasure._register.hashes import digest_sql, hashes_table, kinds_sql
from bq_steward.erasure._register.key import key_table
from bq_steward.erasure._search.marks import Source, keyed, marked_rows
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError, cause_of, is_denied, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.templates import Sql, render
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.shards import family_of

_TABLES_PER_JOB = 250
_STEP = "erasure-search"


@dataclass
class Tally:
    """Only what is not zero."""

    by_table: Counter[TableName] = field(default_factory=Counter)
    #: By the wanted hashes' label, and the family.
    by_label: Counter[tuple[int, TableName]] = field(default_factory=Counter)
    by_person: Counter[str] = field(default_factory=Counter)
    #: The tables that could not be read as they are, and why.
    problems: dict[TableName, str] = field(default_factory=dict)
    bytes_processed: int = 0

    def add(self, other: "Tally") -> "Tally":
        self.by_table.update(other.by_table)
        self.by_label.update(other.by_label)
        self.by_person.update(other.by_person)
        self.problems |= other.problems
        self.bytes_processed += other.bytes_processed
        return self


def watched(cloud: Cloud, people: TableName, draft: Sql | None = None) -> Sql:
    """The listed people's hashes: those of `draft`, or of the one that each is listed with."""
    parts = {"hashes": hashes_table(cloud), "digest": digest_sql(cloud, "known")}
    return render(__package__, "watched", people=people, draft=draft, **parts)


def audited(cloud: Cloud, file: TableName, people: TableName) -> Sql:
    """For each row of a file as a person: its hashes, and those of the people it was taken for."""
    digests = {"theirs": digest_sql(cloud, "file"), "ours": digest_sql(cloud, "known")}
    return render(
        __package__, "audited", file=file, people=people, hashes=hashes_table(cloud), **digests
    )


def tally(
    cloud: Cloud, sources: Sequence[Source], wanted: Sql, *, stem: str | None = None
) -> Tally:
    """`wanted` gives person, label, kind and digest. With a `stem` a repeated call attaches."""

    def run(some: Sequence[Source]) -> Tally:
        try:
            return _count(cloud, some, wanted, stem)
        except (Forbidden, NotFound, StewardError) as error:
            if is_passing(error) or (isinstance(error, Forbidden) and not is_denied(error)):
                raise
            failure = error
        # One table that cannot be read must not hide the others.
        if len(some) > 1:
            return run(some[: len(some) // 2]).add(run(some[len(some) // 2 :]))
        table = some[0].place.table
        if isinstance(failure, NotFound) and find_table(cloud, table) is None:
            return Tally()
        return Tally(problems={table: f"It cannot be read: {cause_of(failure)}"})

    parts = [sources[at : at + _TABLES_PER_JOB] for at in range(0, len(sources), _TABLES_PER_JOB)]
    total = Tally()
    for part in each(cloud, "Looking for people", run, parts, workers=8):
        total.add(part)
    return total


def _count(cloud: Cloud, sources: Sequence[Source], wanted: Sql, stem: str | None) -> Tally:
    tables = [source.place.table for source in sources]
    families = list(dict.fromkeys(map(family_of, tables)))
    sql = render(
        __package__,
        "tally",
        rows=marked_rows(sources, [families.index(family_of(table)) for table in tables]),
        wanted=wanted,
        key=key_table(cloud),
        caseless=kinds_sql(required(cloud.config.erasure, "erasure").caseless_kinds),
        exact=keyed("mark.id"),
        folded=keyed(purge.comparable("mark.id", True)),
    )
    job_id = stem and f"{stem}_{hashlib.sha256(sql.encode()).hexdigest()[:16]}"
    job = purge.run_on_rows(cloud, sql, step=_STEP, job_id=job_id, capped=True)
    problems = purge.hidden_rows(cloud, job, tables)
    if len(problems) == len(tables) > 1:  # a job does not say which of its tables was masked
        raise StewardError("Some of the tables are not seen as they are.")
    found = Tally(problems=problems, bytes_processed=job.total_bytes_processed or 0)
    for cut, place, owner, rows in job.result(50_000, job_retry=None, **cloud.limits):
        if cut == 0:
            found.by_table[tables[place]] = rows
        elif cut == 1:
            found.by_label[int(owner), families[place]] = rows
        else:
            found.by_person[owner] = rows
    return found
