"""The report's CSV, as a meeting has edited it."""

from pathlib import Path
from typing import get_args

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import BadName, TableName
from bq_steward.runtime.tabular import Headings, Record, fold, read_rows, records
from bq_steward.unused._model.findings import CANDIDATES, Verdict

_MAX_BYTES = 64 * 2**20
_HEADINGS = Headings(
    {
        "table": ["table name"],
        "decision": ["action"],
        "retire": ["drop", "delete"],
        "keep": [],
        "verdict": [],
    },
    required=["table"],
)
_RETIRE = {"retire", "drop", "delete", "remove"}
_KEEP = {"keep", "kept", "skip", "later", "hold"}
_YES = {"yes", "y", "x", "true", "1", "✓", "✔"}
_NO = {"no", "n", "false", "0"}


def tables_to_retire(path: Path) -> list[TableName]:
    """The rows marked `retire`. If no row has a decision, every row that is left in the file."""
    cells = read_rows(path, max_bytes=_MAX_BYTES, headings=_HEADINGS)
    rows = list(records(cells, _HEADINGS, str(path)))
    decided = any(row.values["decision"] or row.values["retire"] for row in rows)
    chosen: dict[TableName, bool] = {}
    for row in rows:
        place = f"{path}, row {row.number}"
        retires = _decide(row, place, decided)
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
            f'{path} has no table to retire. Write "retire" in the column "decision" of each, or '
            "leave that column empty and delete the other rows."
        )
    return [table for table, retires in chosen.items() if retires]


def _decide(row: Record, place: str, decided: bool) -> bool:
    cells = {key: fold(value) for key, value in row.values.items()}
    for column in ("decision", "retire"):
        if cells[column] not in {"", *_RETIRE, *_KEEP, *_YES, *_NO}:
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
    return not objected and said <= _RETIRE | _YES and (bool(said) or not decided)
