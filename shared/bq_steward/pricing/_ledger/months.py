"""The ledger by month, as values, as CSV and as the monthly Slack post. All are estimates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import date, timedelta

from bq_steward.ledger._savings import MonthSaved, retirement_savings
from bq_steward.pricing._ledger.records import (
    DATASETS,
    DAYS,
    RESERVATIONS,
    DaySaved,
    Lever,
    by_target,
    comparable,
)
from bq_steward.pricing._store import JOB
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, cause_of, is_passing
from bq_steward.runtime.slack import post_and_record, posted
from bq_steward.runtime.slack_text import Attachment, Post
from bq_steward.runtime.state import Stored, read_together
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.wording import counted, money

LEVERS = ("routing", "retirement", "storage", "capacity")


@dataclass(frozen=True)
class Month:
    """In whole cents. A loss is negative."""

    #: As `2026-03`.
    month: str
    routing: float
    retirement: float
    storage: float
    capacity: float
    total: float


@dataclass(frozen=True)
class Followed:
    """A setting that a refresh saw change."""

    kind: Lever
    target: str
    before: str
    after: str
    #: The day of its last change, and the sum since its first.
    since: date
    saved: float


@dataclass(frozen=True)
class SavingsLedger:
    currency: str
    #: Oldest first. The present month counts up to yesterday.
    months: list[Month]
    total: float
    followed: list[Followed]
    notes: list[str]

    def csv(self) -> str:
        header = [*(each.name for each in fields(Month)), "currency"]
        return to_csv(header, [(*astuple(month), self.currency) for month in self.months])


def read_ledger(cloud: Cloud) -> SavingsLedger:
    """What has been saved so far. It reads the state alone."""
    currency, notes = cloud.config.prices.currency, []
    stored = read_together(cloud, [DAYS, DATASETS, RESERVATIONS])
    retired: list[MonthSaved] = []
    try:
        retired = retirement_savings(cloud) if cloud.config.unused else []
    except EXPECTED as error:
        if is_passing(error):
            raise
        state = cloud.config.state_dataset("unused")
        notes.append(
            f"Retirements are left out: {cause_of(error)} "
            f"Grant roles/bigquery.dataViewer on {state}."
        )
    every: list[DaySaved | MonthSaved] = [*stored.of(DAYS), *retired]
    if others := sorted({each.currency for each in every} - {currency}):
        notes.append(f"What was recorded in {', '.join(others)} is left out.")
    days = [each for each in stored.of(DAYS) if each.currency == currency]
    retired = [each for each in retired if each.currency == currency]
    months = list(_months(days, retired, cloud.today()))
    notes += _gaps(days, cloud.today())
    total = _cents(sum(month.total for month in months))
    return SavingsLedger(currency, months, total, list(_followed(stored, days)), notes)


def announce_savings(cloud: Cloud) -> None:
    """Post the last month's savings once, if it had any, or a loss."""
    if cloud.config.slack is None:
        return
    last = cloud.today().replace(day=1) - timedelta(days=1)
    if posted(cloud, JOB, [key := f"savings {last:%Y-%m}"]):
        return
    ledger = read_ledger(cloud)
    for month in ledger.months:
        if month.month == f"{last:%Y-%m}" and any(getattr(month, lever) for lever in LEVERS):
            post_and_record(cloud, JOB, [key], _post(ledger, month, f"{last:%B %Y}"))


def _outcome(amount: float, currency: str) -> str:
    return f"{'lost' if amount < 0 else 'saved'} {money(abs(amount), currency)}"


def _post(ledger: SavingsLedger, month: Month, name: str) -> Post:
    currency = ledger.currency
    lines = [
        *(f"{each.capitalize()} {_outcome(getattr(month, each), currency)}." for each in LEVERS),
        f"All months together {_outcome(ledger.total, currency)}.",
        *ledger.notes,
        "These are estimates. `bq-steward pricing savings` adds what is still to be had.",
    ]
    title = f"Savings: {name} {_outcome(month.total, currency)}"
    return Post(title, lines, Attachment("savings.csv", ledger.csv()))


def _months(
    days: Iterable[DaySaved], retired: Iterable[MonthSaved], today: date
) -> Iterator[Month]:
    sums: dict[tuple[date, str], float] = defaultdict(float)
    for day in days:
        sums[day.day.replace(day=1), day.kind] += day.amount
    for each in retired:
        sums[each.month, "retirement"] += each.total
    month = min((first for first, _ in sums), default=date.max)
    while month <= today:
        routing, retirement, storage, capacity = (_cents(sums[month, each]) for each in LEVERS)
        total = _cents(routing + retirement + storage + capacity)
        yield Month(f"{month:%Y-%m}", routing, retirement, storage, capacity, total)
        month = (month + timedelta(days=31)).replace(day=1)


def _gaps(days: Iterable[DaySaved], today: date) -> Iterator[str]:
    replayed = {each.day for each in days if each.kind == "routing"}
    if not replayed:
        yield "Routing, storage and capacity count from the first `bq-steward pricing refresh`."
    # Yesterday's refresh may still be to come.
    elif (missed := (today - min(replayed)).days - len(replayed | {today - timedelta(1)})) > 0:
        yield f"Routing and capacity lack {counted(missed, 'day')} that no refresh has replayed."


def _followed(stored: Stored, days: Sequence[DaySaved]) -> Iterator[Followed]:
    def change(kind: Lever, target: str, first: object, last: object, since: date) -> Followed:
        saved = _cents(sum(each.amount for each in days if each.target == target))
        return Followed(kind, target, str(first), str(last), since, saved)

    for target, billings in by_target(stored.of(DATASETS)).items():
        if len({str(each) for each in billings}) > 1:
            yield change("storage", target, billings[0], billings[-1], billings[-1].since)
    for target, every in by_target(stored.of(RESERVATIONS)).items():
        if len(settings := comparable(every)) > 1:
            yield change("capacity", target, settings[0], settings[-1], settings[-1].since)


def _cents(amount: float) -> float:
    return round(amount, 2) + 0.0  # which turns -0.0 into 0.0
