"""The past by day, in a table of ours, so that each day of the log is paid for once.

One statement replaces the whole table with itself and the days that it lacked. It says in the same
rows which days it holds, so a run that dies or loses a race leaves a rollup that is merely older.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial

from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.jobs import Parameters
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query, replace_table
from bq_steward.runtime.templates import Sql, render
from bq_steward.warehouse._facts import (
    AFTER,
    ROWS_PER_PAGE,
    STEP,
    activity_in,
    facts_parameters,
    facts_sql,
    joined,
    sums_parameters,
)
from bq_steward.warehouse._pieces import Piece, in_pieces
from bq_steward.warehouse._rollup_days import DAY, Days, Sources, days_in, lacking, utc_day
from bq_steward.warehouse._usage import Activity, Question
from bq_steward.warehouse.history import History

#: A day is read again until it has been over for this long, for entries that reach the log late.
LATE = AFTER
#: The same for a glance, which stores nothing and on which nothing is dropped.
_GLANCE = timedelta(hours=1)
#: The rollup of a run that began this much before ours is as good as ours.
_AS_FRESH = timedelta(minutes=15)
_NEVER = datetime.max.replace(tzinfo=UTC)
_OWN_STEP = "activity-rollup"


def _fields(kind: str, names: str) -> list[bigquery.SchemaField]:
    return [bigquery.SchemaField(name, kind) for name in names.split()]


#: As rollup_extend.sql writes it. Other columns need a table of another name.
_SCHEMA = (
    *_fields("STRING", "kind source_key destination_key shape ignored principal project how"),
    *_fields("BOOLEAN", "untraced is_result"),
    *_fields("STRING", "edition source destination script last_job"),
    bigquery.SchemaField(
        "days",
        "RECORD",
        "REPEATED",
        fields=[
            *_fields("DATE", "day"),
            *_fields("INTEGER", "times"),
            *_fields("TIMESTAMP", "last_at first_at"),
            *_fields("INTEGER", "bytes_billed slot_ms"),
        ],
    ),
    *_fields("STRING", "mark"),
    *_fields("DATE", "marked_day"),
    *_fields("INTEGER", "entries"),
    *_fields("TIMESTAMP", "read_at"),
)


@dataclass(frozen=True)
class Summed:
    activity: Activity
    #: The days that went into it, from the same query.
    days: Days


@dataclass(frozen=True)
class Rollup:
    cloud: Cloud
    table: TableName
    history: History
    question: Question
    now: datetime
    #: Earlier days are dropped.
    kept_from: date
    #: As for `query`.
    key: str | None = None

    @cached_property
    def sources(self) -> Sources:
        return self._sources(self._whole)

    def days(self) -> Days:
        """What it holds. Raises NotFound before there is a rollup."""
        sql = render("bq_steward.warehouse", "rollup", rollup=self.table, merges=False, sums=False)
        rows = query(self.cloud, sql, self._marks(self._whole), step=_OWN_STEP)
        return days_in(row["details"] for row in rows)

    def lacking(self, days: Days, late: timedelta = LATE, fresh: datetime = _NEVER) -> list[Piece]:
        return lacking(days, self.sources, self._whole, self.now, late, fresh)

    def create(self) -> None:
        table = bigquery.Table(str(self.table), _SCHEMA)
        table.description = "Who read and wrote each table, by day. It outlives the audit log."
        create_table(self.cloud, table, "state")

    def extend(self, days: Days) -> None:
        """Store what `days` lack. Each piece that is done stays done."""

        def store(piece: Piece) -> None:
            sql, parameters = self._merge("rollup_extend", piece, self.table)
            replace_table(self.cloud, self.table, sql, parameters, step=STEP, key=self.key)

        for stretch in reversed(self.lacking(days, fresh=self.now)):
            list(in_pieces(stretch, self.now, store))

    def stored(self) -> Summed | None:
        """The sums of the table alone. None if another run has put back one that lacks days."""
        sql = render("bq_steward.warehouse", "rollup", rollup=self.table, merges=False, sums=True)
        parameters = {**self._marks(self._whole), **sums_parameters(self.question, self.now)}
        return self._if_whole(self._summed([self._ask(sql, parameters, _OWN_STEP)]), LATE)

    def with_rest(self, days: Days, *, glance: bool = False) -> Summed:
        """The sums of the table and of what its `days` lack, which is read and not stored."""
        late = _GLANCE if glance and days else LATE
        found = self._read(self.lacking(days, late), self.table if days else None, late)
        return self._if_whole(found, late) or self._read(self.lacking({}), None, LATE)

    def _read(self, stretches: list[Piece], table: TableName | None, late: timedelta) -> Summed:
        def read(first: date, stretch: Piece, piece: Piece) -> Iterable[bigquery.Row]:
            sql, parameters = self._merge("rollup", piece, table, merges=True, sums=True)
            # Each stored day goes with one piece: its own, or the next.
            parameters = {
                **parameters,
                "kept_from": first if piece.start == stretch.start else utc_day(piece.start),
                "kept_to": utc_day(piece.end) - DAY if piece.end else date.max,
            }
            if late < LATE:
                # Without the day before, a job may be seen in part, so what is stored stays.
                glance = {"log_horizon": piece.start, "unseen": piece.start + late}
                parameters = {**parameters, **glance, "replaces": False}
            return self._ask(sql, parameters, STEP)

        def results() -> Iterator[Iterable[bigquery.Row]]:
            first = self.kept_from
            for stretch in stretches:
                yield from in_pieces(stretch, self.now, partial(read, first, stretch))
                first = utc_day(stretch.end or self.now)

        return self._summed(results())

    def _summed(self, results: Iterable[Iterable[bigquery.Row]]) -> Summed:
        days: list[str] = []

        def sums(rows: Iterable[bigquery.Row]) -> Iterator[bigquery.Row]:
            for row in rows:
                if row["kind"] == "day":
                    days.append(row["details"])
                else:
                    yield row

        activity = joined([activity_in(sums(rows)) for rows in results], self.question)
        return Summed(activity, days_in(days))

    def _if_whole(self, found: Summed, late: timedelta) -> Summed | None:
        return None if self.lacking(found.days, late, self.now - _AS_FRESH) else found

    def _ask(self, sql: Sql, parameters: Parameters, step: str) -> Iterable[bigquery.Row]:
        return query(self.cloud, sql, parameters, step=step, page_size=ROWS_PER_PAGE, key=self.key)

    def _merge(
        self, template: str, piece: Piece, table: TableName | None, **parts: bool
    ) -> tuple[Sql, Parameters]:
        history, question, location = self.history, self.question, self.cloud.config.location
        sql = facts_sql(template, location, history, question, piece, rollup=table, **parts)
        return sql, {
            **facts_parameters(history, question, piece),
            **sums_parameters(question, self.now),
            **self._marks(piece),
            "table_projects": sorted(question.projects),
            "last_day": utc_day(piece.end) - DAY if piece.end else utc_day(self.now),
            "kept_from": self.kept_from,
            "kept_to": date.max,
            "replaces": True,
        }

    def _marks(self, piece: Piece) -> Parameters:
        sources = self._sources(piece)
        return {
            "sources": sorted(sources.lasting | sources.fading),
            "lasting": sorted(sources.lasting),
            "forgotten": sources.forgotten,
            "now": self.now,
        }

    def _sources(self, piece: Piece) -> Sources:
        return Sources.of(self.history, self.question.projects, piece, self.now)

    @property
    def _whole(self) -> Piece:
        return Piece(self.question.horizon, projects=self.history.projects)
