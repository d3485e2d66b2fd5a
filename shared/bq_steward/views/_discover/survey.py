"""`views discover`: every column of the sources, sampled once. Nothing is stored."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import EXPECTED, InputError, StewardError, describe
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.tabular import Headings, to_csv
from bq_steward.runtime.wording import counted, size
from bq_steward.views._discover.findings import with_key
from bq_steward.views._discover.kinds import in_words
from bq_steward.views._discover.sampling import Order, signs_for
from bq_steward.views._discover.scope import Scope, scopes_of
from bq_steward.views._discover.targets import Target, targets_of
from bq_steward.views.leaves import Leaf
from bq_steward.views.observe import Observed, observe
from bq_steward.views.rules import HEADINGS, load_rules
from bq_steward.warehouse._partitions import read_extents

log = logging.getLogger(__name__)

_TABLES_TRIED = 3
_HEADER = ("dataset", "table", "column", "pii", "note")
_NOTED = Headings({**HEADINGS.spellings, "note": ("notes", "comment", "備考")}, HEADINGS.required)


@dataclass(frozen=True)
class PersonalColumn:
    table: TableName
    #: The dotted path. In a key-value array, `[key]` follows it.
    column: str
    kind: str
    #: Of the sampled values that are not empty, from 0 to 1.
    share: float
    #: Whether a restricted view shows it today.
    shown: bool
    #: What the rules say of it: `yes`, `no`, or None if none names it.
    pii: str | None

    @property
    def leaks(self) -> bool:
        return self.shown and self.pii != "no"


@dataclass(frozen=True)
class Unread:
    #: The source itself, if not even its tables could be listed.
    table: TableName | DatasetName
    columns: Sequence[str]
    reason: str
    #: Whether a restricted view may show one of them that no `pii=no` rule names.
    shown: bool


@dataclass(frozen=True)
class Discovery:
    #: Those that leak first.
    columns: Sequence[PersonalColumn]
    unread: Sequence[Unread]
    #: How many columns were sampled.
    sampled: int
    estimated_bytes: int

    @property
    def is_safe(self) -> bool:
        return not (any(c.leaks for c in self.columns) or any(u.shown for u in self.unread))

    def as_rules(self, header: Sequence[str] = _HEADER) -> str:
        """A CSV row for each column that no rule names yet, to go under the rules' `header`."""
        notes = defaultdict(list)
        for each in self.columns:
            if each.pii is None:
                path, _, key = each.column.rstrip("]").partition("[")
                where = f"key {key}: " if key else ""
                notes[each.table, path].append(where + in_words(each.kind, each.share))
        keys = {at: key for key, [at, *_] in (_NOTED.locate(header) or {}).items()}
        rows = (
            {
                "dataset": table.dataset,
                "table": table.table if "dataset" in keys.values() else _in_dataset(table),
                "column": path,
                "pii": "yes",
                "note": "; ".join(said),
            }
            for (table, path), said in notes.items()
        )
        places = [keys.get(at, "") for at in range(len(header))]
        return to_csv(header, ([row.get(key) for key in places] for row in rows))


def _in_dataset(table: TableName) -> str:
    return f"{table.dataset}.{table.table}"


def rules_header(cloud: Cloud, sources: Sequence[ViewSource] = ()) -> Sequence[str]:
    """The header that the rules of `sources`, or else of all, share. Ours if they share none."""
    places = {each.rules for each in sources or cloud.config.views}
    headers = {load_rules(place, cloud).header for place in places}
    return headers.pop() if len(headers) == 1 else _HEADER


def discover_pii(
    cloud: Cloud, sources: Sequence[ViewSource] = (), *, tell: Callable[[str], None] = log.info
) -> Discovery:
    """Sample `sources`, or else all. `tell` hears the bill before anything is sampled."""
    sources = sources or required(cloud.config.views, "views")
    order = Order(cloud, cloud.config.max_bytes_billed, "max_bytes_billed")
    unread: list[Unread] = []
    for source in sources:
        try:
            unread += _order(source, observe(source, cloud), order, cloud)
        except EXPECTED as error:
            if isinstance(error, InputError):
                raise
            unread.append(Unread(source.source, (), describe(error), shown=True))
    tell(order.bill())
    columns, sampled = [], 0
    for result in order.take():
        scope = result.target.scope
        sampled += len(result.target.leaves) - len(result.unread)
        if result.unread:
            unread.append(_unread(scope, result.unread, result.cause))
        columns += [
            PersonalColumn(
                scope.name,
                with_key(each.leaf.name, each.key),
                each.kind,
                each.share,
                shown=each.leaf.key in scope.shown,
                pii="yes"
                if scope.is_private(each.leaf)
                else "no"
                if scope.is_cleared(each.leaf)
                else None,
            )
            for each in result.found
        ]
    columns.sort(key=lambda each: (not each.leaks, each.table))
    unread.sort(key=lambda each: (not each.shown, str(each.table)))
    return Discovery(columns, unread, sampled, order.estimate)


def try_sampling(source: ViewSource, observed: Observed, cloud: Cloud) -> str:
    """Price the sample of a few tables, which tests the patterns and the right to read."""
    order = Order(cloud, cloud.config.max_bytes_billed, "max_bytes_billed")
    list(_order(source, observed, order, cloud, _TABLES_TRIED))
    for result in order.left_out:
        raise StewardError(f"{result.target.scope.name} cannot be sampled: {result.cause}")
    tables = counted(sum(len(batch.targets) for batch in order.batches), "table")
    return f"A dry run on {tables} passed. Their sample would bill {size(order.estimate)}."


def _order(
    source: ViewSource, observed: Observed, order: Order, cloud: Cloud, most: int | None = None
) -> Iterator[Unread]:
    rules, signs = load_rules(source.rules, cloud), signs_for(source, cloud)
    scopes = scopes_of(source, observed, rules)[:most]
    extents = read_extents(cloud, source.source, [n for s in scopes if s.leaves for n in s.tables])
    targets: list[Target] = []
    for scope in scopes:
        if not scope.tables:
            yield Unread(scope.name, (), "its schema could not be read", bool(scope.shown))
            continue
        if guarded := [leaf for leaf in scope.leaves if leaf.guarded]:
            yield _unread(scope, guarded, "a policy tag guards it")
        targets += targets_of(scope, [leaf for leaf in scope.leaves if not leaf.guarded], extents)
    order.add(sorted(targets, key=lambda target: target.bytes), signs)


def _unread(scope: Scope, leaves: Sequence[Leaf], cause: str) -> Unread:
    shown = any(leaf.key in scope.shown and not scope.is_cleared(leaf) for leaf in leaves)
    return Unread(scope.name, [leaf.name for leaf in leaves], cause, shown)
