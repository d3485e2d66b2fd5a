"""Reading a file of identifiers. Errors name rows by number, and never repeat what they hold."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.tabular import HEADER_ROWS, Headings, Row, fold, read_rows

log = logging.getLogger(__name__)

MAX_IDS = 1_000_000
MAX_ID_CHARACTERS = 1024
MAX_FILE_BYTES = 128 * 2**20

_ANY_HEADER = Headings({"id": ["ids", "identifier", "identifiers"]}, required=["id"])
# Narrow, since a first row that is taken for a header is not erased: `david` and `ann.id` are ids.
_OTHER_HEADER = re.compile(
    r"""(?i:(?:[a-z][a-z0-9]*[ _])*(?:id|identifier|uu?id|guid|e-?mail(?:[ _]address)?)s?
    |(?:account|client|customer|device|member|user|visitor)[ _-]?(?:id|key|name|number)s?)
    |[A-Za-z][a-z]{2,}(?:[A-Z][a-z]{2,})*I[dD]s?""",
    re.VERBOSE,
)
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]+")
_FORMATTED_NUMBER = re.compile(r"[+-]?(?:\d{1,3}(?:[,.'’\s]\d{3})+(?:[.,]0+)?|\d+[.,]0+)")
# Without a point or a sign, `12e45678` is as likely to be hexadecimal.
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d+[eE][+-]?|[eE]\+)\d{1,3}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_WRAPPED = re.compile(r"""="(.*)"|'(.*)'|“(.*)”|‘(.*)’|'(\d[\d.]*)""")
# Tables hold these where an id was missing, so they would match many people's rows.
NO_VALUE = re.compile(
    r"null|none|nan|n/a|undefined|\(not set\)|#(?:n/a|ref!|value!|name\?|num!|div/0!)", re.I
)


def read_ids(path: Path, column: str) -> dict[str, int]:
    """Each distinct identifier, with the number of the first row that has it."""
    ids: dict[str, int] = {}
    for number, cell in _cells(path, column):
        value = clean_id(cell)
        if fault := id_fault(value):
            raise InputError(f"{path}, row {number}: {fault}")
        if value and not value.startswith("```"):  # the fence of a list pasted from a ticket
            ids.setdefault(value, number)
        if len(ids) > MAX_IDS:
            raise InputError(f"{path} has more than {MAX_IDS:,} identifiers. Split the request.")
    if not ids:
        raise InputError(f"{path} holds no identifier.")
    if all(value.endswith(".0") and value[:-2].isdigit() for value in ids):
        raise InputError(
            f'{path}: every identifier ends in ".0", as whole numbers do that were saved as '
            "floating point. Export the column as text."
        )
    return ids


def as_numbers(ids: Mapping[str, int], path: Path, *, also_text: bool) -> dict[str, int]:
    """The identifiers as a column of numbers spells them, where `007` would never match.

    `also_text` says that the column is a STRING in other tables, where `007` is not `7`.
    """
    spelled: dict[str, int] = {}
    for value, number in ids.items():
        plain = str(int(value)) if _WHOLE_NUMBER.fullmatch(value) else value
        if _FORMATTED_NUMBER.fullmatch(value):
            raise InputError(
                f"{path}, row {number}: the column holds whole numbers, and this one has decimals "
                "or separators. Export it again as plain digits."
            )
        if plain != value and also_text:
            raise InputError(
                f"{path}, row {number}: the identifier has a leading zero or sign, and the column "
                "is text in some tables and a number in others. Make a request for each kind."
            )
        spelled.setdefault(plain, number)
    return spelled


def clean_id(cell: str) -> str:
    """Without the quotes that keep a spreadsheet from changing it."""
    wrapped = _WRAPPED.fullmatch(cell)
    return wrapped[wrapped.lastindex or 0] if wrapped else cell


def id_fault(value: str) -> str | None:
    if len(value) > MAX_ID_CHARACTERS:
        return f"the identifier is longer than {MAX_ID_CHARACTERS:,} characters."
    if _SCIENTIFIC.fullmatch(value):
        return (
            "a spreadsheet turned the identifier into scientific notation, and lost digits. "
            "Export it again with the column formatted as text."
        )
    if NO_VALUE.fullmatch(value if value.isascii() else fold(value)):
        return "the cell stands for a missing value, and could match many people. Remove the row."
    if _CONTROL.search(value):
        return "the cell holds several lines, or a control character. Give each identifier a row."
    return None


def _cells(path: Path, column: str) -> Iterator[tuple[int, str]]:
    headings = Headings({column: [column.rpartition(".")[2]]}, required=[column])
    rows = read_rows(path, max_bytes=MAX_FILE_BYTES, headings=headings)
    top = list(islice(rows, HEADER_ROWS))
    header, position = _header(top, headings, path)
    width = len(header.cells) if header else 1
    for number, cells in chain(top, rows):
        if header and cells == header.cells:
            continue
        # In a plain list, a word above the header may be an identifier, and is kept as one.
        if header and number < header.number and (width > 1 or cells[1:] or " " in cells[0]):
            log.warning("%s, row %d is above the header, and was taken for a title.", path, number)
        elif len(cells) > width:
            raise InputError(
                f"{path}, row {number} has more cells than the header. Quote any cell that holds "
                "a delimiter."
                if header
                else f'{path}, row {number} has several cells, and no header says "{column}". '
                "Give the identifiers that header, or a row each."
            )
        elif position < len(cells):
            yield number, cells[position]


def _header(top: Sequence[Row], headings: Headings, path: Path) -> tuple[Row | None, int]:
    for row in top:
        if found := headings.locate(row.cells):
            [positions] = found.values()
            if len(positions) > 1:
                raise InputError(f"{path}, row {row.number}: two columns have the ids' header.")
            return row, positions[0]
    # Beside other columns, a plain "id" could be anything's.
    if not top or len(top[0].cells) > 1:
        return None, 0
    first = top[0]
    if _ANY_HEADER.locate(first.cells):
        return first, 0
    if _OTHER_HEADER.fullmatch(first.cells[0][:MAX_ID_CHARACTERS]):
        log.warning(
            "%s, row %d was taken for a header, though it does not name the --column. Check that "
            "the file and the column belong together.",
            path,
            first.number,
        )
        return first, 0
    return None, 0
