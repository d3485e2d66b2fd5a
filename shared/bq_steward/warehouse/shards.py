"""Date shards, `PREFIX` + `YYYYMMDD`, and the families that they form."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from bq_steward.runtime.names import TableName

# A longer run of digits is an hour or an id, not a date.
_SHARD = re.compile(r"(.*[^0-9]|)((?:19|20)[0-9]{6})", re.DOTALL)


@dataclass(frozen=True, order=True, slots=True)
class Shard:
    #: The family's wildcard name, `P.D.events_*`.
    family: TableName
    day: date
    table: TableName


def as_shard(table: TableName) -> Shard | None:
    """The shard that `table` is by its name: its suffix must be a real date."""
    match = _SHARD.fullmatch(table.table)
    if not match:
        return None
    try:
        day = date.fromisoformat(match[2])
    except ValueError:
        return None
    return Shard(table.parent.table(f"{match[1]}*"), day, table)


def family_of(table: TableName) -> TableName:
    """The wildcard name of a shard's family. Any other table stands for itself."""
    shard = as_shard(table)
    return shard.family if shard else table


def families(tables: Iterable[TableName]) -> dict[TableName, list[Shard]]:
    """Shards by family, oldest first. `events_` and `events_intraday_` are two families."""
    grouped = defaultdict(list)
    for shard in sorted(filter(None, map(as_shard, tables))):
        grouped[shard.family].append(shard)
    return dict(grouped)


def wildcard_matches(wildcard: TableName, table: TableName) -> bool:
    """Whether BigQuery expands `wildcard` to `table`: by prefix alone, whatever the family."""
    return table.parent == wildcard.parent and table.table.startswith(wildcard.table[:-1])


def is_named(table: TableName, name: TableName) -> bool:
    """Whether `name` is that of `table`, or of its family."""
    return name in (table, family_of(table))
