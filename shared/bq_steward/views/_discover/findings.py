"""What a sample came to, from BigQuery's counts. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bq_steward.views._discover.kinds import Sign
from bq_steward.views._discover.targets import Target, chain_of
from bq_steward.views.leaves import Leaf


class Count(NamedTuple):
    """A row of sample.sql."""

    target: int
    leaf: int
    key: str
    sign: int
    #: For sign -1: a bit for each sign that these values meet.
    signs_met: int
    total: int
    candidates: int
    valid: int


@dataclass(frozen=True)
class Found:
    leaf: Leaf
    #: In a key-value array. Empty elsewhere, and for the keys that may be personal themselves.
    key: str
    kind: str
    #: Of the sampled values that are not empty.
    share: float


@dataclass(frozen=True)
class Result:
    target: Target
    found: Sequence[Found] = ()
    #: The leaves that cannot be called clean, and why.
    unread: Sequence[Leaf] = ()
    cause: str = ""
    #: Whether its turn only did not come.
    deferred: bool = False
    #: Its part of the estimate.
    billed: int = 0


def not_read(targets: Iterable[Target], cause: str, *, deferred: bool = False) -> list[Result]:
    return [Result(each, (), each.leaves, cause, deferred) for each in targets]


def with_key(column: str, key: str) -> str:
    return f"{column}[{key}]" if key else column


def results_of(
    targets: Sequence[Target], counts: Iterable[Count], signs: Sequence[Sign], billed: int
) -> Iterator[Result]:
    grouped: dict[int, dict[tuple[int, str], list[Count]]] = defaultdict(lambda: defaultdict(list))
    for count in counts:
        grouped[count.target][count.leaf, count.key].append(count)
    for number, target in enumerate(targets):
        rows = sum(count.total for count in grouped[number].pop((-1, ""), ()))
        found = [
            each
            for (leaf, key), own in sorted(grouped[number].items())
            for each in _found(target.leaves[leaf], key, own, signs)
        ]
        if rows < sum(piece.fewest_rows for piece in target.pieces):
            unread = target.leaves
            cause = "fewer rows came than it has, as under a row access policy"
        else:
            schemas = [piece.schema for piece in target.pieces]
            unread = [one for one in target.leaves if not any(chain_of(one, s) for s in schemas)]
            cause = "the newest shards lack it" if unread else ""
        yield Result(target, found, unread, cause, billed=billed // len(targets))


def _found(leaf: Leaf, key: str, counts: Sequence[Count], signs: Sequence[Sign]) -> Iterator[Found]:
    convincing: dict[str, int] = defaultdict(int)
    for count in sorted(counts):
        if count.sign >= 0:
            sign = signs[count.sign]
            if sign.convinces(key or leaf.name, count.candidates, count.valid):
                convincing[sign.kind] |= 1 << count.sign
    values = [count for count in counts if count.sign < 0]
    for kind, bits in convincing.items():
        share = sum(c.total for c in values if c.signs_met & bits) / sum(c.total for c in values)
        yield Found(leaf, key, kind, max(round(share, 4), 0.0001))
