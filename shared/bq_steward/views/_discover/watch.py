"""`scan_values`: what a sync samples, what it remembers of that, and what it then doubts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import EXPECTED, InputError, cause_of
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, some
from bq_steward.views._discover.findings import Result
from bq_steward.views._discover.kinds import in_words
from bq_steward.views._discover.samples import SAMPLES, Sample, Sighting
from bq_steward.views._discover.sampling import Order, signs_for
from bq_steward.views._discover.scope import Scope, scopes_of
from bq_steward.views._discover.targets import targets_of
from bq_steward.views.leaves import Leaf
from bq_steward.views.observe import Observed
from bq_steward.views.plan import Sighted
from bq_steward.views.review import Doubt
from bq_steward.views.rules import Rules
from bq_steward.warehouse._partitions import Extent, read_extents

#: Less than a day, so that a daily run which comes a little early finds its turn has come.
_DAY = timedelta(hours=20)
#: Streamed rows and a new pattern change no table's date.
_LONGEST_REST = timedelta(days=7)
#: How long a cleared column that turned personal is spoken of, so that Slack may be down a while.
_NEWS = timedelta(days=3)
#: Hiding a column waits for the sample, so a sync starts no query for it after this.
_SECONDS = 120


@dataclass
class Watch:
    """What is known of a source's values. Without `scan_values`, nothing."""

    scopes: Sequence[Scope] = ()
    known: dict[TableName, Sample] = field(default_factory=dict)
    #: What this run has to store.
    fresh: list[Sample] = field(default_factory=list)
    #: Why a table's sample was not taken, or not whole.
    causes: dict[TableName, str] = field(default_factory=dict)
    #: The same, without the tables that only wait for their turn.
    failures: dict[TableName, str] = field(default_factory=dict)

    def doubts(self) -> dict[TableName, dict[str, Doubt]]:
        doubts: dict[TableName, dict[str, Doubt]] = defaultdict(dict)
        for scope in self.scopes:
            sample = self.known.get(scope.name)
            for leaf in _unseen(scope, sample):
                cause = self.causes.get(scope.name, "they have not been sampled")
                doubts[scope.name][leaf.key] = Doubt(f"values unread: {cause}", personal=False)
            for key, sightings in _by_column(sample).items():
                doubts[scope.name][key] = Doubt(_in_words(sightings), personal=True)
        return doubts

    def sighted(self) -> Iterator[Sighted]:
        for scope in self.scopes:
            found = _by_column(self.known.get(scope.name))
            for leaf in scope.leaves:
                if leaf.key in found:
                    words, shown = _in_words(found[leaf.key]), leaf.key in scope.shown
                    yield Sighted(scope.name, leaf.name, words, shown, scope.is_cleared(leaf))

    def unsampled(self) -> int:
        return sum(len(_unseen(scope, self.known.get(scope.name))) for scope in self.scopes)

    def warnings(self, shown: Mapping[TableName, frozenset[str]], now: datetime) -> Iterator[str]:
        for scope in self.scopes:
            sighted = _by_column(self.known.get(scope.name))
            for leaf in _watched(scope):
                if leaf.key not in sighted or leaf.key not in shown.get(scope.name, ()):
                    continue
                said = f"{scope.name}: the restricted view shows {leaf.name}"
                if not scope.is_cleared(leaf):
                    yield (
                        f"{said}, and {_in_words(sighted[leaf.key])}. Add a rule with pii = yes "
                        "to hide it, or no to accept it."
                    )
                elif new := [s for s in sighted[leaf.key] if s.turned and now - s.turned < _NEWS]:
                    yield f"{said} by a pii=no rule, but it has turned personal: {_in_words(new)}."
        if self.failures:
            tables = sorted(self.failures)
            yield (
                f"The values of {counted(len(tables), 'table')} could not be sampled: "
                f"{some([name.table for name in tables])}. {tables[0]}: {self.failures[tables[0]]}"
            )


def watch(
    source: ViewSource,
    observed: Observed,
    rules: Rules,
    cloud: Cloud,
    *,
    adopt: bool,
    tell: Callable[[str], None] | None,
) -> Watch:
    """Sample what is due, or to adopt, everything. A failure leaves doubts, and stops no sync.

    With nobody to `tell` the bill, nothing is sampled.
    """
    if not source.scan_values:
        return Watch()
    seen = Watch([scope for scope in scopes_of(source, observed, rules) if scope.tables])
    try:
        if not observed.reviews_refused:
            seen.known = {s.table: s for s in SAMPLES.read(cloud, scopes=[str(source.source)])}
        if tell is None:
            return seen
        order = _order(source, seen, observed.now, cloud, adopt=adopt)
    except EXPECTED as error:
        if adopt and isinstance(error, InputError):
            raise
        seen.causes = seen.failures = {scope.name: cause_of(error) for scope in seen.scopes}
        if adopt:
            seen.known = {n: s.model_copy(update={"columns": {}}) for n, s in seen.known.items()}
        return seen
    if order.batches:
        tell(f"{source.source}: {order.bill()}")
    by_table = defaultdict(list)
    for result in order.take():
        by_table[result.target.scope.name].append(result)
    for name, results in by_table.items():
        before = seen.known.get(name)
        after = seen.known[name] = _sample(results, before, observed.now, adopt=adopt)
        if cause := next((result.cause for result in results if result.unread), ""):
            seen.causes[name] = cause
        if after.failure:
            seen.failures[name] = after.failure
        if any(each.billed for each in results) or (after.failure and _is_news(after, before)):
            seen.fresh.append(after)
    return seen


def _order(source: ViewSource, seen: Watch, now: datetime, cloud: Cloud, *, adopt: bool) -> Order:
    limit = cloud.config.max_bytes_billed
    if adopt:
        order = Order(cloud, limit, "max_bytes_billed")
    else:
        order = Order(
            cloud.within(min(_SECONDS, cloud.seconds_left() / 3)),
            *min((source.daily_scan_bytes, "daily_scan_bytes"), (limit, "max_bytes_billed")),
            spent=sum(_billed_today(sample, now) for sample in seen.known.values()),
        )
    scopes = [scope for scope in seen.scopes if _watched(scope)]
    extents = read_extents(cloud, source.source, [name for s in scopes for name in s.tables])
    due = [s for s in scopes if adopt or _is_due(s, seen.known.get(s.name), extents, now)]

    def turn(scope: Scope) -> tuple[bool, datetime]:
        """Columns that were never sampled come first, and then whatever has waited longest."""
        sample = seen.known.get(scope.name)
        if sample is None:
            return False, now
        return bool(sample.failure) or not _unseen(scope, sample), sample.as_of

    targets = [t for s in sorted(due, key=turn) for t in targets_of(s, _watched(s), extents)]
    if adopt:
        targets.sort(key=lambda target: target.bytes)
    if targets:
        order.add(targets, signs_for(source, cloud))
    return order


def _watched(scope: Scope) -> list[Leaf]:
    return [leaf for leaf in scope.leaves if not scope.is_private(leaf)]


def _unseen(scope: Scope, sample: Sample | None) -> list[Leaf]:
    columns = sample.columns if sample else {}
    return [leaf for leaf in _watched(scope) if columns.get(leaf.key) != leaf.type]


def _is_due(
    scope: Scope, sample: Sample | None, extents: Mapping[TableName, Extent], now: datetime
) -> bool:
    if sample is None or sample.failure or _unseen(scope, sample):
        return True
    dates = [date for name in scope.tables if name in extents and (date := extents[name].modified)]
    rest = _LONGEST_REST if dates else _DAY
    return now - sample.as_of >= rest or any(date >= sample.as_of for date in dates)


def _is_news(after: Sample, before: Sample | None) -> bool:
    return not before or before.failure != after.failure or after.as_of - before.as_of >= _DAY


def _billed_today(sample: Sample, now: datetime) -> int:
    return sample.billed_today if sample.as_of.date() == now.date() else 0


def _sample(
    results: Sequence[Result], before: Sample | None, now: datetime, *, adopt: bool
) -> Sample:
    """Adopting trusts no earlier sample. Otherwise one that misses a rare value shows nothing."""
    scope = results[0].target.scope
    before = before or Sample(table=scope.name, as_of=now)
    unread = {leaf.key for result in results for leaf in result.unread}
    columns = {key: kind for key, kind in before.columns.items() if key in unread and not adopt}
    columns |= {leaf.key: leaf.type for leaf in _watched(scope) if leaf.key not in unread}
    earlier = {(each.column, each.key, each.kind): each for each in before.found}
    found = {
        name: each
        for name, each in earlier.items()
        if each.column in unread or not (adopt or each.column in scope.shown)
    }
    for each in (one for result in results for one in result.found):
        name = column, key, kind = each.leaf.key, each.key, each.kind
        turned = now if column in scope.shown and column in before.columns else None
        turned = earlier[name].turned if name in earlier else turned
        found[name] = Sighting(column=column, key=key, kind=kind, share=each.share, turned=turned)
    return Sample(
        table=scope.name,
        as_of=now,
        columns=columns,
        found=tuple(found.values()),
        failure=next((r.cause for r in results if r.unread and not r.deferred), ""),
        billed_today=_billed_today(before, now) + (0 if adopt else sum(r.billed for r in results)),
    )


def _by_column(sample: Sample | None) -> dict[str, list[Sighting]]:
    grouped = defaultdict(list)
    for each in sample.found if sample else ():
        grouped[each.column].append(each)
    return grouped


def _in_words(sightings: Sequence[Sighting]) -> str:
    ranked = sorted(sightings, key=lambda each: -each.share)
    return some(
        [in_words(s.kind, s.share) + (s.key and f" under the key {s.key}") for s in ranked], 3
    )
