"""Which days a rollup holds, and which it lacks. Nothing here does any I/O."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import count, groupby
from typing import Self

from bq_steward.warehouse._pieces import Piece
from bq_steward.warehouse.audit_log import Coverage
from bq_steward.warehouse.history import JOB_HISTORY_DAYS, History

DAY = timedelta(days=1)
_EPOCH = datetime.fromtimestamp(0, UTC)
#: The marks that rollup_merge.sql gives a day on which the log has entries.
_LOGGED, _ABOUT_TABLES, _OF_PROJECT = "entries", "entries about tables", "entries of "


@dataclass(frozen=True)
class Sources:
    """The marks that a day needs: one for each thing that a read of it would look at."""

    #: The log, and each project whose tables are wanted.
    lasting: frozenset[str]
    #: The histories, which BigQuery no longer has whole on the day `forgotten` and before.
    fading: frozenset[str]
    forgotten: date

    @classmethod
    def of(cls, history: History, projects: Collection[str], piece: Piece, now: datetime) -> Self:
        lasting = [f"tables {project}" for project in projects]
        lasting += [f"log {history.log.table}"] if history.log else []
        fading = [f"jobs {project}" for project in piece.projects]
        fading += [f"sharing {p}" for p in piece.projects if p in history.sharing]
        forgotten = utc_day(now) - JOB_HISTORY_DAYS * DAY
        # Of a piece that is parted by project, only the last part completes the day.
        return cls(frozenset(lasting if piece.has_rest else ()), frozenset(fading), forgotten)

    def needed(self, day: date) -> frozenset[str]:
        return self.lasting | self.fading if day > self.forgotten else self.lasting


@dataclass(frozen=True)
class Day:
    marks: frozenset[str]
    #: When the source that was read longest ago was read, of those that are needed now.
    read_at: datetime | None


Days = Mapping[date, Day]


def days_in(details: Iterable[str]) -> Days:
    """The rows of rollup_days.sql. The parts of a piece each give a row for its days."""
    days: dict[date, Day] = {}
    for row in map(json.loads, details):
        day, marks = date.fromisoformat(row["day"]), frozenset(row["marks"].split(","))
        read_at = row["read_at"] and _EPOCH + timedelta(microseconds=int(row["read_at"]))
        other = days.get(day, Day(marks, read_at))
        earliest = min(filter(None, [read_at, other.read_at]), default=None)
        days[day] = Day(marks | other.marks, earliest)
    return days


def lacking(
    days: Days, sources: Sources, whole: Piece, now: datetime, late: timedelta, fresh: datetime
) -> list[Piece]:
    """The stretches of `whole` that must be read, oldest first.

    A day is held if it was read `late` after it ended, or at `fresh` or later.
    """

    def is_held(day: date) -> bool:
        held = days.get(day)
        if not (held and held.read_at and sources.needed(day) <= held.marks):
            return False
        return held.read_at >= min(midnight(day + DAY) + late, fresh)

    today, pieces = utc_day(now), []
    for is_there, stretch in groupby(_from_to(utc_day(whole.start), today), is_held):
        if not is_there:
            run = list(stretch)
            end = None if run[-1] == today else midnight(run[-1] + DAY)
            pieces.append(Piece(midnight(run[0]), end, whole.projects))
    return pieces


def coverage_of(days: Days, first: date) -> Coverage:
    """From `first` on. The entries of projects whose tables are not wanted go under ''."""
    logged = {day: each.marks for day, each in days.items() if day >= first}
    heard = defaultdict(set)
    for day, marks in logged.items():
        for mark in marks:
            if mark == _LOGGED or mark.startswith(_OF_PROJECT):
                heard[mark[len(_OF_PROJECT) :]].add(day)
    jobs_only = bool(heard) and not any(_ABOUT_TABLES in marks for marks in logged.values())
    return Coverage({project: frozenset(each) for project, each in heard.items()}, jobs_only)


def days_of_jobs(days: Days, sources: Sources, now: datetime) -> int:
    """How far back the job histories are held without a break."""
    needed = sources.fading | {mark for mark in sources.lasting if mark.startswith("tables ")}

    def is_held(ago: int) -> bool:
        held = days.get(utc_day(now) - ago * DAY)
        return held is not None and needed <= held.marks

    return next(ago for ago in count(JOB_HISTORY_DAYS) if not is_held(ago))


def utc_day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _from_to(first: date, last: date) -> Iterator[date]:
    return (first + n * DAY for n in range((last - first).days + 1))
