"""Pricing samples with free dry runs, and taking those that fit the budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from google.api_core.exceptions import BadRequest

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import EXPECTED, InputError, cause_of, is_passing, reason_of
from bq_steward.runtime.jobs import Parameters
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import dry_run, query
from bq_steward.runtime.templates import Sql, render
from bq_steward.runtime.wording import counted, money, size
from bq_steward.views._discover.findings import Count, Result, not_read, results_of
from bq_steward.views._discover.kinds import DECODINGS, NOISE, Sign, signs_with
from bq_steward.views._discover.targets import MOST_LEAVES, ROWS, Target, cells_of
from bq_steward.warehouse.prices import prices_for

_STEP = "views-sample"
#: Each sign takes a bit of an INT64.
MOST_PATTERNS = 32
_TABLES_PER_JOB = 50
_JOBS_AT_ONCE = 4
#: What BigQuery bills at least, for each table of a query.
_MINIMUM = 10 * 2**20
#: After so many tables in a row are refused or too dear, the rest would be too.
_MOST_SETBACKS = 20
_OUT_OF_TIME = "the time for sampling ran out"
_PLAIN_KEY = r"^[A-Za-z_][A-Za-z_-]{0,39}(?:[0-9]{1,2}[A-Za-z_-]{0,20})?$"
_KNOWN_KEY = (
    r"(?i)^(?:(?:user|customer|contact|client|page|link|e?mail|phone|tel|ip|card|iban|ssn|address"
    r"|number|location|referrer|url|search|term|id)_?)+$"
)


@dataclass(frozen=True)
class Batch:
    """The targets of one job."""

    targets: Sequence[Target]
    signs: Sequence[Sign]
    estimate: int = 0

    def halves(self) -> tuple["Batch", "Batch"]:
        half = len(self.targets) // 2
        first = Batch(self.targets[:half], self.signs, self.estimate // 2)
        return first, replace(first, targets=self.targets[half:])

    def statement(self) -> tuple[Sql, Parameters]:
        parameters = {"noise": NOISE, "plain_key": _PLAIN_KEY, "known_key": _KNOWN_KEY}
        for number, (encoded, decoded) in enumerate(DECODINGS):
            parameters |= {f"encoded_{number}": encoded, f"decoded_{number}": decoded}
        for number, sign in enumerate(self.signs):
            parameters |= {f"shape_{number}": sign.shape, f"valid_{number}": f"^(?:{sign.valid})$"}
        sql = render(
            "bq_steward.views._discover",
            "sample",
            pieces=[
                (number, piece, cells_of(target, piece))
                for number, target in enumerate(self.targets)
                for piece in target.pieces
            ],
            most_rows=2 * ROWS,
            signs=self.signs,
            decodings=len(DECODINGS),
            iban=[sign.check for sign in self.signs].index("mod97"),
        )
        return sql, parameters


def signs_for(source: ViewSource, cloud: Cloud) -> tuple[Sign, ...]:
    """The built-in signs and the user's patterns. Only BigQuery can say if those are RE2."""
    patterns = cloud.config.patterns | source.patterns
    if len(patterns) > MOST_PATTERNS:
        raise InputError(f"{source.source} has more patterns than the limit of {MOST_PATTERNS}.")
    for kind, pattern in patterns.items():
        sql = Sql("SELECT REGEXP_CONTAINS('', @pattern)")
        try:
            [row] = query(cloud, sql, {"pattern": pattern}, step="views-check")
        except BadRequest as error:
            raise InputError(
                f"patterns.{kind}: {cause_of(error)} Write RE2, which has no lookaround and no "
                "backreference."
            ) from error
        if row[0]:
            raise InputError(f"patterns.{kind} matches the empty text. Make it require something.")
    return signs_with(patterns)


@dataclass
class Order:
    """What is to be sampled. Adding to it bills nothing."""

    cloud: Cloud
    budget: int
    #: The key of the configuration that sets the budget.
    setting: str
    #: What earlier runs have used of it.
    spent: int = 0
    batches: list[Batch] = field(default_factory=list)
    left_out: list[Result] = field(default_factory=list)
    _setbacks: list[str] = field(default_factory=list)

    @property
    def estimate(self) -> int:
        return sum(batch.estimate for batch in self.batches)

    def add(self, targets: Sequence[Target], signs: Sequence[Sign]) -> None:
        """The earlier targets have the first claim on the budget."""
        self._setbacks.clear()
        batches = [Batch(group, signs) for group in _grouped(targets)]
        for start in range(0, len(batches), _JOBS_AT_ONCE):
            wave = batches[start : start + _JOBS_AT_ONCE]
            self.cloud.progress("Estimating the bill", start, len(batches))
            prices = each(self.cloud, "Dry runs", self._price, wave)
            for batch, price in zip(wave, prices, strict=True):
                self._admit(batch, price)

    def bill(self) -> str:
        prices = prices_for(self.cloud.config)
        cost = prices.query_cost(self.estimate)
        tables = {target.scope.name for batch in self.batches for target in batch.targets}
        return (
            f"Sampling {counted(len(tables), 'table')} in {counted(len(self.batches), 'job')} will "
            f"bill up to about {size(self.estimate)}"
            + ("" if cost is None else f" ({money(cost, prices.currency)} on demand)")
            + f". The budget is {size(self.budget)}, from `{self.setting}`."
        )

    def take(self) -> list[Result]:
        spare = self._left // max(len(self.batches), 1)

        def run(batch: Batch) -> list[Result]:
            # An external table has no estimate, so BigQuery itself keeps each job to its share.
            config = self.cloud.config.model_copy(
                update={"max_bytes_billed": batch.estimate + spare}
            )
            return _take(batch, replace(self.cloud, config=config))

        taken = each(self.cloud, "Sampling", run, self.batches, workers=_JOBS_AT_ONCE)
        return [*(result for results in taken for result in results), *self.left_out]

    @property
    def _left(self) -> int:
        return self.budget - self.spent - self.estimate

    @property
    def _over_budget(self) -> str:
        return f"left out for the budget of {size(self.budget)} (`{self.setting}`)"

    def _why_stop(self) -> str:
        if self._left < _MINIMUM:
            return self._over_budget
        if len(self._setbacks) >= _MOST_SETBACKS:
            return f"not tried after {len(self._setbacks)} tables in a row: {self._setbacks[-1]}"
        return _OUT_OF_TIME if self.cloud.seconds_left() <= 0 else ""

    def _price(self, batch: Batch) -> int | Exception | None:
        if self._why_stop():
            return None
        sql, parameters = batch.statement()
        try:
            scanned = dry_run(self.cloud, sql, parameters, step=_STEP).total_bytes_processed
        except EXPECTED as error:
            return error
        pieces = [piece for target in batch.targets for piece in target.pieces]
        if scanned is None:  # BigQuery keeps it secret under a row access policy
            scanned = sum(piece.bytes or 0 for piece in pieces)
        return int(scanned) + _MINIMUM * len(pieces)

    def _admit(self, batch: Batch, price: int | Exception | None) -> None:
        if price is None:
            self.left_out += not_read(batch.targets, self._why_stop(), deferred=True)
        elif isinstance(price, int) and price <= self._left:
            self.batches.append(replace(batch, estimate=price))
            self._setbacks.clear()
        elif isinstance(price, Exception) and is_passing(price):
            self._setbacks += [cause_of(price)] * len(batch.targets)
            self.left_out += not_read(batch.targets, cause_of(price))
        elif len(batch.targets) > 1:
            for half in batch.halves():
                self._admit(half, self._price(half))
        else:
            self._setbacks.append(self._over_budget if isinstance(price, int) else cause_of(price))
            will_fit = isinstance(price, int) and price <= self.budget
            self.left_out += not_read(batch.targets, self._setbacks[-1], deferred=will_fit)


def _grouped(targets: Sequence[Target]) -> Iterator[list[Target]]:
    group: list[Target] = []
    tables = leaves = 0
    for target in targets:
        width = len(target.leaves) * len(target.pieces)
        full = tables >= _TABLES_PER_JOB or leaves + width > MOST_LEAVES
        if group and (full or any(other.scope is target.scope for other in group)):
            yield group
            group, tables, leaves = [], 0, 0
        group.append(target)
        tables, leaves = tables + len(target.pieces), leaves + width
    if group:
        yield group


def _take(batch: Batch, cloud: Cloud) -> list[Result]:
    if cloud.seconds_left() <= 0:
        return not_read(batch.targets, _OUT_OF_TIME, deferred=True)
    try:
        counts = [Count(*row) for row in query(cloud, *batch.statement(), step=_STEP)]
    except EXPECTED as error:
        reason = reason_of(error) or reason_of(error.__cause__ or error) or type(error).__name__
        if len(batch.targets) > 1 and not is_passing(error):
            return [result for half in batch.halves() for result in _take(half, cloud)]
        # The message of a view or an external file that fails on a value quotes that value.
        return not_read(batch.targets, f"its query failed ({reason}); the job's error says why")
    return list(results_of(batch.targets, counts, batch.signs, batch.estimate))
