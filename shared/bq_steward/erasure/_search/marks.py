"""SQL that gives each row of any table as its `marks`: an array of (kind, id)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bq_steward import purge
from bq_steward.erasure._model.places import Holder, Place
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.warehouse.columns import Schema


@dataclass(frozen=True, slots=True)
class Source:
    place: Place
    #: Which partitions to read. None is all.
    partitions: Sql | None = None


def marked_rows(sources: Sequence[Source], numbers: Sequence[int]) -> Sql:
    """Rows of `_table`, a source's place in the list, `_group`, its number, and `marks`."""
    alike = defaultdict(list)
    for position, (source, number) in enumerate(zip(sources, numbers, strict=True)):
        place = source.place
        partitions = source.partitions or purge.every_partition(
            Schema((), (), place.partitioned_by)
        )
        alike[place.holders].append((position, number, place.table, partitions))
    groups = [
        (_marks(holders), dict.fromkeys(identifier(h.path[0].name) for h in holders), tables)
        for holders, tables in alike.items()
    ]
    return render(__package__, "marks", groups=groups)


def keyed(text: str) -> Sql:
    """The hash of `text`, in a query that has joined the key's table."""
    return purge.keyed(text, "secret")


def _marks(holders: Sequence[Holder]) -> Sql:
    single, arrays = [], []
    for holder in holders:
        value, joins = "_row", []
        for depth, column in enumerate(holder.path):
            value = f"{value}.{identifier(column.name)}"
            if column.repeated:
                joins.append(f"UNNEST({value}) AS _element{depth}")
                value = f"_element{depth}"
        text = value if holder.path[-1].type == "STRING" else f"CAST({value} AS STRING)"
        mark = f"STRUCT('{holder.kind}' AS kind, {text} AS id)"
        if joins:
            arrays.append(f"ARRAY(SELECT {mark} FROM {' CROSS JOIN '.join(joins)})")
        else:
            single.append(mark)
    parts = [f"[{', '.join(single)}]"] * bool(single) + arrays
    return Sql(parts[0] if len(parts) == 1 else f"ARRAY_CONCAT({', '.join(parts)})")
