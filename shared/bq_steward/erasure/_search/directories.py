"""One hop through the directories, inside BigQuery, from hashes to hashes."""

from collections.abc import Sequence
from dataclasses import dataclass

from bq_steward import purge
from bq_steward.erasure._model.places import Place
from bq_steward.erasure._register.files import PLACEHOLDER
from bq_steward.erasure._register.hashes import digest_sql, hashes_table, kinds_sql
from bq_steward.erasure._register.key import key_table
from bq_steward.erasure._search.marks import Source, keyed, marked_rows
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, render

_STEP = "erasure-directories"


@dataclass(frozen=True)
class Hop:
    #: How many people have a hash, and how many identifiers were left out: in all, and by label.
    people: int
    shared: int
    shared_by_label: dict[int, int]


def follow(cloud: Cloud, directories: Sequence[Place], people: TableName, draft: Sql) -> Hop:
    """Write all that is known of the listed people into the register, as `draft`."""
    section = required(cloud.config.erasure, "erasure")
    sources = [Source(place) for place in directories]
    text = purge.comparable("mark.id", True)
    parts = {
        "hashes": hashes_table(cloud),
        "people": people,
        "draft": draft,
        "digest": digest_sql(cloud, "known"),
    }
    sql = render(
        __package__,
        "hop",
        rows=sources and marked_rows(sources, range(len(sources))),
        key=key_table(cloud),
        caseless=kinds_sql(section.caseless_kinds),
        shareable=kinds_sql(section.shareable_kinds),
        directory_kinds=kinds_sql(
            sorted({f"{n}{h.kind}" for n, place in enumerate(directories) for h in place.holders})
        ),
        line=keyed("TO_JSON_STRING(marks)"),
        exact=keyed("mark.id"),
        folded=keyed(text),
        text=text,
        placeholder=Sql(PLACEHOLDER),
        **parts,
    )
    job = purge.run_on_rows(cloud, sql, step=_STEP, capped=True)
    # Half a directory would miss identifiers, and take a shared one for the person's own.
    for table, cause in purge.hidden_rows(
        cloud, job, [place.table for place in directories]
    ).items():
        raise StewardError(f"The directory {table} cannot be followed. {cause}")
    rows = query(cloud, render(__package__, "shared", **parts), step=_STEP, page_size=50_000)
    found = {row["label"]: (row["left_out"], row["people"]) for row in rows}
    shared, count = found.pop(-1, (0, 0))
    return Hop(count, shared, {label: own for label, (own, _) in found.items()})
