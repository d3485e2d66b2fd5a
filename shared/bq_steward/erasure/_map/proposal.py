"""A first `erasure` section, guessed from the names of columns."""

import re
from collections import defaultdict
from collections.abc import Iterable

from bq_steward.runtime.names import TableName

_KINDS = {
    "user_id": re.compile(r"(?:user|customer|member)_?(?:id|uuid)"),
    "email": re.compile(r"(?:\w+_)?e_?mail(?:_?address)?"),
    "device": re.compile(r"(?:device|user_pseudo|anonymous|advertising)_?id|idfa|idfv|gaid"),
}
_DIRECTORY = re.compile(r"(?:dim_)?(?:user|customer|member|account|identit(?:y|ie))s?")
_MOST_COLUMNS = 8


def propose(project: str, columns: Iterable[tuple[TableName, str]]) -> dict[str, object]:
    """`columns` pairs a table or family with a column's dotted path."""
    names, kinds = defaultdict(set), defaultdict(set)
    for table, path in columns:
        name = path.rpartition(".")[2].lower()
        for kind in (kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)):
            names[kind].add("*_email" if name.endswith("_email") else name)
            kinds[table].add(kind)
    identifiers = {
        kind: {
            "columns": sorted(own)[:_MOST_COLUMNS],
            **({"ignore_case": True} if kind == "email" else {}),
        }
        for kind, own in sorted((names or {"user_id": {"user_id"}}).items())
    }
    # Orders have an id and an address too, but the address may be a friend's.
    directories = [
        str(t)
        for t, own in sorted(kinds.items())
        if len(own) > 1 and _DIRECTORY.fullmatch(t.table.lower())
    ]
    section: dict[str, object] = {"projects": [project], "identifiers": identifiers}
    return section | ({"directories": directories[:3]} if directories else {})
