"""Reading a file of people. Errors name rows by number, and never repeat an identifier."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from itertools import islice
from pathlib import Path

from bq_steward import purge
from bq_steward.erasure._register.dates import parse_received
from bq_steward.erasure._register.key import folded
from bq_steward.runtime.config.erasure import OTHER_HEADINGS, ErasureConfig
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.tabular import HEADER_ROWS, Headings, Row, read_rows
from bq_steward.runtime.wording import first

log = logging.getLogger(__name__)

MAX_PEOPLE = 100_000
MAX_FILE_BYTES = 64 * 2**20
MAX_COLUMNS = 30
MAX_REFERENCE_CHARACTERS = 200

#: Tables hold these where an identifier was missing. It is applied to folded text, here and by RE2.
PLACEHOLDER = (
    rf"^(?:{purge.NO_VALUE.pattern}|[-0_.?* ]*|-1|n\.?a\.?|nil|unknown|anonymous|guest|deleted"
    r"|redacted|not set|\(none\)|<null>|\[object object\]|true|false)$"
)

_PLACEHOLDER = re.compile(PLACEHOLDER)
_SEVERAL = re.compile(r"@.*[,;/\s].*@|<.*@.*>|^mailto:", re.I)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"[+-]?\d[\d,.'’\s]*")
_PLAIN_NUMBER = re.compile(r"-?[1-9][0-9]*")
_FAULTS_SHOWN = 10
#: A shorter identifier may be part of a ticket's number by chance.
_TELLTALE_CHARACTERS = 6


@dataclass(frozen=True, slots=True)
class Listed:
    """A row of the file."""

    row: int
    #: Pairs of a kind and its text.
    identifiers: tuple[tuple[str, str], ...]
    reference: str
    received: date | None


class _Headings(Headings):
    """A header is a row that names a kind."""

    def locate(self, cells: Sequence[str]) -> dict[str, list[int]] | None:
        found = super().locate(cells) or {}
        return found if found.keys() - set(OTHER_HEADINGS) else None


def read_people_file(
    path: Path,
    config: ErasureConfig,
    today: date,
    types_of: Callable[[], Mapping[str, set[str]]],
    reference: str = "",
) -> list[Listed]:
    """All its rows, or an error. `types_of` gives the kinds' column types, if those matter."""
    headings = _Headings(dict.fromkeys([*config.identifiers, *OTHER_HEADINGS], ()), ())
    rows = read_rows(path, max_bytes=MAX_FILE_BYTES, headings=headings)
    header, keys = _header(rows, headings, path)
    people: list[Listed] = []
    faults: list[str] = []
    days = cache(parse_received)
    for row in rows:
        if row.cells in (header.cells, ("```",)):  # the fence of a table pasted from a ticket
            continue
        if len(people) + len(faults) == MAX_PEOPLE:
            raise InputError(f"{path} has more than {MAX_PEOPLE:,} people. Split it.")
        try:
            people.append(_person(row, keys, reference, days, today))
        except ValueError as error:
            faults.append(f"{path}, row {row.number}: {error}")
    if faults:
        raise InputError("\n".join(first(faults, _FAULTS_SHOWN, "row")))
    if not people:
        raise InputError(f"{path} has a header, and nobody below it.")
    return _with_numbers(people, path, types_of)


def reference_fault(reference: str) -> str | None:
    if len(reference) > MAX_REFERENCE_CHARACTERS:
        return f"the reference is longer than {MAX_REFERENCE_CHARACTERS} characters."
    return "the reference has a control character." if _CONTROL.search(reference) else None


def _header(rows: Iterator[Row], headings: Headings, path: Path) -> tuple[Row, dict[int, str]]:
    known = ", ".join(headings.spellings)
    above: list[Row] = []
    for row in islice(rows, HEADER_ROWS):
        if found := headings.locate(row.cells):
            break
        above.append(row)
    else:
        hints = (suggestion(cell[:80], headings.spellings) for r in above[:1] for cell in r.cells)
        where = f", row {above[0].number}: no heading is a kind" if above else " is empty"
        raise InputError(f"{path}{where}.{next(filter(None, hints), '')} The headings are {known}.")
    keys = {position: key for key, positions in found.items() for position in positions}
    where = f"{path}, row {row.number}"
    for position, cell in enumerate(row.cells):
        if cell and position not in keys:
            advice = suggestion(cell[:80], headings.spellings) or f" The headings are {known}."
            raise InputError(f'{where}: unknown heading "{cell[:80]}".{advice}')
    for key in OTHER_HEADINGS:
        if len(found.get(key, ())) > 1:
            raise InputError(f'{where}: two columns are headed "{key}". Remove one.')
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"{where} has more than the limit of {MAX_COLUMNS} headings.")
    for title in above:
        log.warning(
            "%s, row %d is above the header, and was taken for a title.", path, title.number
        )
    return row, keys


def _person(
    row: Row, keys: Mapping[int, str], reference: str, days: Callable[[str], date], today: date
) -> Listed:
    identifiers: dict[tuple[str, str], None] = {}
    received = None
    for position, cell in enumerate(row.cells):
        key = keys.get(position)
        if not cell:
            continue
        if key is None:
            raise ValueError(
                f"cell {position + 1} has no heading. Quote any cell with a delimiter."
            )
        if key == "reference":
            reference = " ".join(purge.clean_id(cell).split())
        elif key == "received":
            received = days(cell)
        elif text := _identifier(cell):
            identifiers[key, text] = None
    if not identifiers:
        raise ValueError("it has no identifier. Empty cells and placeholders such as N/A are none.")
    # A day's grace, for a sender in another time zone.
    if received and received > today + timedelta(days=1):
        raise ValueError(f'"received" is {received}, which is in the future.')
    if fault := reference_fault(reference):
        raise ValueError(fault)
    shown = folded(reference)
    if any(len(text) >= _TELLTALE_CHARACTERS and folded(text) in shown for _, text in identifiers):
        raise ValueError(
            "the reference holds an identifier, and is stored and shown. Use a ticket."
        )
    return Listed(row.number, tuple(identifiers), reference, received)


def _identifier(cell: str) -> str | None:
    text = purge.clean_id(cell)
    if _PLACEHOLDER.match(folded(text)) and not text.startswith("#"):  # `#REF!` is a lost value
        return None
    if fault := purge.id_fault(text):
        raise ValueError(fault)
    if _SEVERAL.search(text):
        raise ValueError("a cell holds more than a plain address. Give each its own column.")
    return text


def _with_numbers(
    people: list[Listed], path: Path, types_of: Callable[[], Mapping[str, set[str]]]
) -> list[Listed]:
    """A hash of `007` would never match a column of numbers, and the person would seem erased."""
    odd: dict[str, dict[str, int]] = {}
    for person in people:
        for kind, text in person.identifiers:
            if _NUMBER.fullmatch(text) and not _PLAIN_NUMBER.fullmatch(text):
                odd.setdefault(kind, {}).setdefault(text, person.row)
    types = types_of() if odd else {}
    spelled = {}
    for kind, rows in odd.items():
        own = types.get(kind, set())
        if all(text.endswith(".0") for text in rows) and (len(rows) > 1 or own - {"STRING"}):
            raise InputError(
                f'{path}, row {min(rows.values())}: {kind} ends in ".0", as a whole number does '
                "that was saved as floating point. Export the column as text."
            )
        for text, row in rows.items() if own - {"STRING"} else ():
            [spelled[kind, text]] = purge.as_numbers({text: row}, path, also_text="STRING" in own)
    return (
        [
            replace(
                each, identifiers=tuple((k, spelled.get((k, t), t)) for k, t in each.identifiers)
            )
            for each in people
        ]
        if spelled
        else people
    )
