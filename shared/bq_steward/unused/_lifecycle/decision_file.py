"""The report's CSV, as a meeting has edited it."""

import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import get_args

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import BadName, TableName
from bq_steward.runtime.tabular import Headings, Record, fold, read_rows, records
from bq_steward.unused._model.findings import CANDIDATES, Verdict
from bq_steward.unused._verdicts.verdicts import ACCUSATION

_MAX_BYTES = 64 * 2**20
#: Where a reason to keep may stand. Each is a column of its own, since a file may have several.
_REMARKS = ("keep reason", "why", "note", "notes", "comment", "comments", "remarks", "reason")
_HEADINGS = Headings(
    {
        "table": ["table name"],
        "decision": ["action"],
        "retire": ["drop", "delete"],
        "keep": [],
        "verdict": [],
        "until": ["keep until"],
        **{remark: [] for remark in _REMARKS},
    },
    required=["table"],
)
_RETIRE = {"retire", "drop", "delete", "remove"}
_KEPT = {"keep", "kept"}
_KEEP = {*_KEPT, "skip", "later", "hold"}
_YES = {"yes", "y", "x", "true", "1", "✓", "✔"}
_NO = {"no", "n", "false", "0"}
_DECIDING = ("decision", "retire", "keep", "verdict")
_KEEP_BECAUSE = re.compile(r"keep\s*[:,–-]\s*(\w.*)", re.IGNORECASE | re.DOTALL)
_DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")
_TIME = re.compile(r"[ t]\d\d?:.*")


@dataclass(frozen=True)
class KeepWish:
    table: TableName
    #: Empty where a row gives none.
    reason: str = ""
    until: date | None = None


def tables_to_retire(path: Path) -> list[TableName]:
    """The rows marked `retire`. If no row has a decision, every row that is left in the file."""
    return _chosen(path, _read(path), "retire")


def tables_to(verb: str, path: Path) -> list[TableName]:
    """For `notice` and `restore`: the rows marked with that word, or those to retire."""
    rows = _read(path)
    # The file that retired them still says "retire" of those that are to stay away.
    marked = [row for row in rows if fold(row.values["decision"]) == verb == "restore"]
    return _chosen(path, marked or rows, verb)


def tables_to_keep(path: Path, *, or_all: bool = False) -> list[KeepWish]:
    """The rows marked `keep`. With `or_all`, each row of a plain list, which decides nothing."""
    rows = _read(path)
    is_list = or_all and not any(row.values[key] for row in rows for key in _DECIDING)
    wishes: dict[TableName, KeepWish] = {}
    for row in rows:
        place = f"{path}, row {row.number}"
        cells = {key: fold(value) for key, value in _parted(row).items()}
        _decide(row, place, decided=True, going=_RETIRE | {"notice", "restore"})
        is_kept = _KEPT & {cells[key] for key in _DECIDING} or cells["keep"] not in {"", *_NO}
        if not (row.values["table"] and (is_kept or is_list)):
            continue
        try:
            table = TableName.parse(row.values["table"])
        except BadName as error:
            if or_all:
                raise InputError(f"{place}: {error}") from error
            continue  # a remark
        wishes.setdefault(table, KeepWish(table, _reason(row), _until(row.values["until"], place)))
    if or_all and not wishes:
        raise InputError(f'{path} has no table to keep. Write "keep" in the column "decision".')
    return list(wishes.values())


def _read(path: Path) -> list[Record]:
    cells = read_rows(path, max_bytes=_MAX_BYTES, headings=_HEADINGS)
    return list(records(cells, _HEADINGS, str(path)))


def _chosen(path: Path, rows: Sequence[Record], verb: str) -> list[TableName]:
    decided = any(row.values["decision"] or row.values["retire"] for row in rows)
    chosen: dict[TableName, bool] = {}
    for row in rows:
        place = f"{path}, row {row.number}"
        retires = _decide(row, place, decided, _RETIRE | {verb})
        if not row.values["table"] and not (decided and retires):
            continue  # a total, or a remark
        try:
            table = TableName.parse(row.values["table"])
        except BadName as error:
            if decided and not retires:
                continue
            raise InputError(f"{place}: {error}") from error
        if chosen.setdefault(table, retires) != retires:
            raise InputError(f"{place}: an earlier row decides otherwise about {table}.")
    if not any(chosen.values()):
        raise InputError(
            f'{path} has no table to {verb}. Write "{verb}" in the column "decision" of each, or '
            "leave that column empty and delete the other rows."
        )
    return [table for table, retires in chosen.items() if retires]


def _decide(row: Record, place: str, decided: bool, going: Collection[str]) -> bool:
    cells = {key: fold(value) for key, value in _parted(row).items()}
    for column in ("decision", "retire"):
        if cells[column] not in {"", *going, *_KEEP, *_YES, *_NO}:
            raise InputError(
                f'{place}: "{row.values[column][:80]}" is no decision. Write "retire" or "keep".'
            )
    verdict = cells["verdict"].replace(" ", "_")
    if verdict not in {"", *get_args(Verdict), *_RETIRE, *_KEEP}:
        raise InputError(
            f'{place}: "{row.values["verdict"][:80]}" is no verdict. Use the column "decision".'
        )
    said = {cells["decision"], cells["retire"]} - {""}
    # Any word against retiring wins: a "keep" column, or a verdict that somebody overwrote.
    objected = cells["keep"] not in {"", *_NO} or verdict not in {"", *CANDIDATES, *_RETIRE}
    return not objected and said <= {*going, *_YES} and (bool(said) or not decided)


def _parted(row: Record) -> dict[str, str]:
    """The row's cells, with a decision such as `keep: tax audit` as its two parts."""
    both = _KEEP_BECAUSE.fullmatch(row.values["decision"])
    return {**row.values, **({"decision": "keep", _REMARKS[0]: both[1]} if both else {})}


def _reason(row: Record) -> str:
    cells = _parted(row)
    said = (cells[key] for key in (*_REMARKS[:-1], "keep", "reason"))
    # The report's own reason is one to retire the table.
    theirs = (text for text in said if not text.startswith(ACCUSATION))
    return next((text for text in theirs if fold(text) not in {"", *_KEEP, *_YES, *_NO}), "")


def _until(text: str, place: str) -> date | None:
    if not text:
        return None
    day = " ".join(re.split(r"[-/.,\s]+", _TIME.sub("", fold(text))))
    readings = set()
    for spelling in _DAYS:
        with suppress(ValueError):
            readings.add(date(*time.strptime(day, spelling)[:3]))
    if len(readings) != 1:  # 01/02/2031 has two
        raise InputError(f'{place}: write the date "{text[:40]}" as YYYY-MM-DD.')
    return readings.pop()
