"""Ruling on the clicks on a notice, and carrying them out. None drops a table."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

from google.api_core.exceptions import Forbidden

from bq_steward.ledger._answers import answer
from bq_steward.ledger._clicks import Click, Clicked
from bq_steward.ledger._rulings import (
    Bench,
    Docket,
    Outdated,
    Ruling,
    by_command,
    read_docket,
    store,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.names import TableName
from bq_steward.unused._lifecycle.keeping import end_notices
from bq_steward.unused._lifecycle.labelling import relabel
from bq_steward.unused._lifecycle.tracking import read_cases, record
from bq_steward.unused._model.stages import Case, Cases, Happening, Kind
from bq_steward.unused._store import JOB, KEEPS, KeepMark, a_year_on, mark_of
from bq_steward.warehouse.shards import family_of


def settle_clicks(cloud: Cloud, wake: Clicked | None = None) -> None:
    """The effect comes before its ruling, so a run that dies in between finds the click again."""
    before = docket = read_docket(cloud, JOB)
    if docket.pending:
        cases = read_cases(cloud)
        docket = docket.weighed(cloud.config, _bench(cloud, cases), cloud.now())
        _keep(cloud, cases, _accepted(docket, "keep"), before)
        _move_dates(cloud, cases, _accepted(docket, "retire_early"), "agreed")
        store(cloud, JOB, docket.news)
    answer(cloud, JOB, docket, wake)


def with_agreements(cloud: Cloud, cases: Cases) -> Cases:
    """`cases` as they will be once the waiting agreements are ruled on. Nothing is stored."""
    with suppress(Forbidden):  # then the marks cannot be read either, which stops a retirement
        if (docket := read_docket(cloud, JOB)).pending:
            docket = docket.weighed(cloud.config, _bench(cloud, cases), cloud.now())
            for each in _accepted(docket, "retire_early"):
                cases.add(_happening(each, "agreed"))
    return cases


def agree_to_retire(cloud: Cloud, tables: Sequence[TableName]) -> list[Ruling]:
    """End the notice periods of all of `tables` now, on their owners' word, or of none."""
    required(cloud.config.unused, "unused")
    settle_clicks(cloud)
    cases, docket = read_cases(cloud), read_docket(cloud, JOB)
    for table in dict.fromkeys(map(family_of, tables)):
        shown = case.notice_id if (case := cases.of(table)) else ""
        docket = docket.deciding(
            by_command(cloud, "retire_early", table, shown), _bench(cloud, cases)
        )
    _move_dates(cloud, cases, agreed := _accepted(docket, "retire_early"), "agreed")
    store(cloud, JOB, docket.news)
    return agreed


def take_back(cloud: Cloud, undone: Ruling) -> str:
    """Remove the effect of a decision, and say what follows."""
    table, cases = TableName.parse(undone.subject), read_cases(cloud)
    if undone.choice == "keep":
        # A mark that somebody has made since is theirs.
        if (mark := _live_marks(cloud).get(table)) and mark.by == undone.by:
            KEEPS.stream(cloud, [KeepMark(table=table, kept=False, reason="", by=undone.by)])
        return "The table is judged like any other again. Its notice does not start again."
    case = cases.of(table)
    if case and case.notice_id == undone.shown and case.dropped:
        raise Outdated(f"{table} has been retired. {case.reason(cloud.now())}")
    if case and case.notice_id == undone.shown:
        _move_dates(cloud, cases, [undone], "disagreed")
    return "The notice has its first date again."


def _bench(cloud: Cloud, cases: Cases) -> Bench:
    def case_of(click: Click) -> Case:
        case = cases.of(TableName.parse(click.subject))
        if case is None or not (case.notice or case.retiring):
            raise Outdated(f"{click.subject} is under no notice.")
        return case

    def holds(ruling: Ruling) -> bool:
        return ruling.choice != "keep" or case_of(ruling).table in _live_marks(cloud)

    return Bench(
        lambda click: _judge(click, case_of(click), cloud.now(), a_year_on(cloud)),
        party=lambda click: case_of(click).owner or "",
        holds=holds,
    )


def _judge(click: Click, case: Case, now: datetime, until: date) -> str:
    if case.is_away or case.stage(now) == "gone":
        raise Outdated(f"{case.table} is gone. {case.reason(now)}")
    if click.choice == "keep":  # whichever notice it was shown in: keeping is safe
        return f"It is kept until {until} at least."
    if not case.is_open:
        raise Outdated(f"The notice of {case.table} is over. {case.reason(now)}")
    if case.notice_id != click.shown:
        raise Outdated(f"{case.table} has had a newer notice. Answer that one.")
    return "It is due now. A person still has to retire it."


def _accepted(docket: Docket, choice: str) -> list[Ruling]:
    return [each for each in docket.news if (each.state, each.choice) == ("accepted", choice)]


def _keep(cloud: Cloud, cases: Cases, rulings: Sequence[Ruling], before: Docket) -> None:
    live = _live_marks(cloud) if rulings else {}
    marks = []
    for ruling in rulings:
        mark = mark_of(cloud, ruling, TableName.parse(ruling.subject))
        old = live.get(mark.table)
        if ruling.id in before.rulings:  # only its reason is new
            if old and old.by == mark.by:
                marks.append(mark.model_copy(update={"until": old.until}))
        elif old and (old.until is None or old.until > a_year_on(cloud)):
            marks.append(old)
        else:
            marks.append(mark)
    if marks:
        KEEPS.stream(cloud, marks)
        # By nobody's command, so the team hears of it as of any objection.
        end_notices(cloud, cases, marks, by="")


def _live_marks(cloud: Cloud) -> dict[TableName, KeepMark]:
    today = cloud.today()
    return {m.table: m for m in KEEPS.read(cloud) if m.kept and (m.until or today) >= today}


def _move_dates(cloud: Cloud, cases: Cases, rulings: Sequence[Ruling], kind: Kind) -> None:
    if events := [_happening(each, kind) for each in rulings]:
        record(cloud, cases, events)
        relabel(cloud, cases, [each.table for each in events])  # the daily run tries again


def _happening(ruling: Ruling, kind: Kind) -> Happening:
    table = TableName.parse(ruling.subject)
    return Happening(table=table, kind=kind, at=ruling.ruled_at, by=ruling.by)
