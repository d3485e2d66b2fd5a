"""What retirements have saved: an estimate, in whole UTC days and months of 30 days."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from bq_steward.runtime._events import Event
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import StateTable

_DAYS_A_MONTH = 30


class TableSaving(Event):
    """What one retirement saves a month, and over which days."""

    table: TableName
    retired_at: datetime
    currency: str
    compute: float
    #: The day when its writer stopped.
    compute_from: date
    storage: float
    #: The day when its snapshot expires.
    storage_from: date
    #: The day when the table came back, which no longer counts.
    until: date | None = None

    def between(self, first: date, end: date) -> tuple[float, float]:
        """The compute and the storage saved from the day `first` up to the day before `end`."""
        stop = min(end, self.until or end)

        def saved(monthly: float, start: date) -> float:
            return monthly * max((stop - max(start, first)).days, 0) / _DAYS_A_MONTH

        return saved(self.compute, self.compute_from), saved(self.storage, self.storage_from)


@dataclass(frozen=True)
class Saving:
    #: The present rate, and the sum so far.
    monthly: float
    to_date: float
    #: What `monthly` will gain as the snapshots expire.
    monthly_to_come: float
    currency: str
    estimate: bool = True


@dataclass(frozen=True)
class MonthSaved:
    #: Its first day.
    month: date
    compute: float
    storage: float
    #: How many retirements saved something in it.
    tables: int
    currency: str

    @property
    def total(self) -> float:
        return self.compute + self.storage


SAVINGS = StateTable(
    "unused", "savings", TableSaving, key=lambda each: f"{each.table} {each.retired_at.isoformat()}"
)


def retirement_savings(cloud: Cloud) -> list[MonthSaved]:
    """Each month since the first saving, oldest first. Forbidden: the state cannot be read."""
    return list(by_month(SAVINGS.read(cloud), cloud.now()))


def by_month(savings: Sequence[TableSaving], now: datetime) -> Iterator[MonthSaved]:
    today = utc_day(now)
    month = min((each.compute_from for each in savings), default=date.max).replace(day=1)
    while month <= today:
        following = (month + timedelta(days=31)).replace(day=1)
        for currency in sorted({each.currency for each in savings}):
            parts = [
                each.between(month, min(following, today))
                for each in savings
                if each.currency == currency
            ]
            compute, storage = map(sum, zip(*parts, strict=True))
            yield MonthSaved(month, compute, storage, sum(map(any, parts)), currency)
        month = following


def total(savings: Iterable[TableSaving], now: datetime, currency: str) -> Saving:
    """Of the savings that were priced in `currency`."""
    today = utc_day(now)
    priced = [each for each in savings if each.currency == currency]
    running = [each for each in priced if each.until is None]
    freed = sum((each.storage for each in running if each.storage_from <= today), 0.0)
    return Saving(
        monthly=sum(each.compute for each in running) + freed,
        to_date=sum((sum(each.between(date.min, today)) for each in priced), 0.0),
        monthly_to_come=sum((each.storage for each in running if each.storage_from > today), 0.0),
        currency=currency,
    )


def utc_day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()
