"""What gets a pair of views: a table, or a family of date shards."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from bq_steward.runtime.names import TableName
from bq_steward.views.leaves import key_of, leaves, pruned, type_of
from bq_steward.warehouse.catalog import ListedTable
from bq_steward.warehouse.columns import Column, FieldPath, Schema
from bq_steward.warehouse.shards import Shard, families, wildcard_matches

#: These get views only with `include_views`.
UNSERVED_KINDS = ("VIEW", "MATERIALIZED_VIEW")


@dataclass(frozen=True)
class Subject:
    #: The table, or the family as `P.D.events_*`.
    name: TableName
    #: The id of its two views.
    view: str
    #: None if it could not be read, or there is an obstacle.
    schema: Schema | None
    #: The table whose description the views carry.
    newest: TableName
    #: What every date of a family begins with, and the wildcard spells out.
    century: str = ""
    #: Why no view can serve it.
    obstacle: str = ""
    #: With an obstacle, the schema through which a view from before it now reads the family.
    read_as: Schema | None = None
    #: The columns that have a data policy in some shard.
    masked: tuple[str, ...] = ()
    #: Whether it is itself a view or a materialized view.
    is_view: bool = False

    @property
    def target(self) -> TableName:
        """What the views select from. `events_20*` matches no `events_intraday_` shard."""
        return self.name.parent.table(self.name.table.replace("*", f"{self.century}*"))


def find_subjects(
    tables: Iterable[ListedTable],
    schemas: Mapping[TableName, Schema],
    reserved: Collection[str],
    include_views: bool = False,
) -> list[Subject]:
    """`reserved` are tables that are missing for now, whose views keep their names."""
    listed = sorted(tables, key=lambda table: table.name)
    served = [table.name for table in listed if table.kind not in UNSERVED_KINDS]
    grouped = families(served)
    shards = {shard.table for family in grouped.values() for shard in family}
    subjects = [
        Subject(name, name.table, schemas.get(name), name) for name in served if name not in shards
    ]
    subjects += (
        Subject(table.name, table.name.table, schemas.get(table.name), table.name, is_view=True)
        for table in listed
        if include_views and table.kind in UNSERVED_KINDS
    )
    taken = {*reserved, *(subject.view for subject in subjects)}
    for family, members in grouped.items():
        subject = _family(family, members, listed, schemas)
        if free := [name for name in view_names(family.table) if name not in taken]:
            subjects.append(replace(subject, view=free[0]))
            taken.add(free[0])
        else:
            cause = "tables have the names that its views could take"
            subjects.append(replace(subject, schema=None, obstacle=cause))
    return sorted(subjects, key=lambda subject: subject.name)


def view_names(table: str) -> tuple[str, ...]:
    """The ids that the views of a table or family may have, the best first."""
    if not table.endswith("*"):
        return (table,)
    stem = table[:-1].rstrip("_- ")
    return (stem, f"{stem}_shards") if stem else ("shards",)


def _family(
    family: TableName,
    shards: Sequence[Shard],
    listed: Sequence[ListedTable],
    schemas: Mapping[TableName, Schema],
) -> Subject:
    century = "20" if shards[0].day.year >= 2000 else ""
    subject = Subject(family, "", None, shards[-1].table, century)
    wildcard = subject.target
    first = bisect_left(listed, wildcard.table[:-1], key=lambda table: table.name.table)
    following = (listed[index] for index in range(first, len(listed)))
    matches = list(takewhile(lambda table: wildcard_matches(wildcard, table.name), following))
    # BigQuery gives a wildcard the schema of the match that was created last.
    newest = max(matches, key=lambda table: (table.created, table.name))

    def unserved(cause: str) -> Subject:
        obstacle = f"no wildcard can serve it: {cause}"
        return replace(subject, obstacle=obstacle, read_as=schemas.get(newest.name))

    if cause := _misfit(newest, matches):
        return unserved(cause)
    if any(table.name not in schemas for table in matches):
        return subject
    schema = schemas[newest.name]
    distinct = {id(schemas[table.name]): table.name for table in matches}.values()
    if cause := _type_clash(newest.name, distinct, schemas):
        return unserved(cause)
    own = {id(schemas[shard.table]): schemas[shard.table] for shard in shards}.values()
    own_keys = {leaf.key for each in own for leaf in leaves(each.columns)}
    guarded = {
        leaf.key for name in distinct for leaf in leaves(schemas[name].columns) if leaf.guarded
    }
    columns = _guard(pruned(schema.columns, own_keys), guarded, ())
    if not columns:
        return unserved(f"{newest.name.table} is its newest match, and has none of its columns")
    masked = {".".join(path) for name in distinct for path, c in schemas[name].walk() if c.masked}
    return replace(subject, schema=replace(schema, columns=columns), masked=tuple(sorted(masked)))


def _misfit(newest: ListedTable, matches: Sequence[ListedTable]) -> str:
    for table in matches:
        if table.kind in (*UNSERVED_KINDS, "EXTERNAL"):
            kind = "an external table" if table.kind == "EXTERNAL" else "a view"
            return f"{table.name.table} matches the same prefix, and is {kind}"
    for table in matches:
        if _layout(table) != _layout(newest):
            return f"{table.name.table} and {newest.name.table} are partitioned or clustered apart"
    return ""


def _layout(table: ListedTable) -> object:
    by_time = table.time_partitioning or {}
    return by_time.get("type"), by_time.get("field"), table.range_partitioning, table.clustering


def _type_clash(
    newest: TableName, others: Iterable[TableName], schemas: Mapping[TableName, Schema]
) -> str:
    types = {key_of(path): type_of(column) for path, column in schemas[newest].walk()}
    for other in others:
        for path, column in schemas[other].walk():
            if (expected := types.get(key_of(path), type_of(column))) != type_of(column):
                return (
                    f"{'.'.join(path)} is {type_of(column)} in {other.table} and {expected} in "
                    f"{newest.table}"
                )
    return ""


def _guard(
    columns: Sequence[Column], guarded: Collection[str], parent: FieldPath
) -> tuple[Column, ...]:
    """A policy tag in one shard counts for the family."""
    return tuple(
        replace(
            column,
            guarded=key_of((*parent, column.name)) in guarded,
            fields=_guard(column.fields, guarded, (*parent, column.name)),
        )
        for column in columns
    )
