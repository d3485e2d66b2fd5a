"""Rows of a CSV, TSV or xlsx file as people save it, and CSV that a spreadsheet can safely open."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.text_files import open_text, read_bytes

#: A header is looked for in this many rows that are not blank.
HEADER_ROWS = 50

_DELIMITERS = ",\t;|"
_SAMPLE_CHARACTERS = 2**16
_MAX_ROW_CHARACTERS = 2**22
# As many columns as Excel has, and twice its rows: `\r\r\n` doubles them.
_MAX_CELLS_IN_A_ROW = 2**14
_MAX_EMPTY_ROWS = 2**21
_SPACE_AFTER_QUOTE = re.compile('"[ \xa0\u3000]')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?(?=[\r\n])', re.IGNORECASE)
_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u200e\u200f\u2060\ufeff"
_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


class Row(NamedTuple):
    #: As a spreadsheet numbers it: from 1, blank rows included.
    number: int
    #: Without the spaces around them, and without the empty cells at the row's end.
    cells: tuple[str, ...]


class Record(NamedTuple):
    number: int
    #: A cell for each key of the `Headings`, empty where the row or the header lacks it.
    values: Mapping[str, str]
    #: If the row is wider than the header, its other cells: an unquoted delimiter may have
    #: pushed them out of a wanted one.
    overflow: tuple[str, ...]


@dataclass(frozen=True)
class Headings:
    """The columns wanted: each key with its other spellings, and the keys that a header needs."""

    spellings: Mapping[str, Collection[str]]
    required: Collection[str]

    def locate(self, cells: Sequence[str]) -> dict[str, list[int]] | None:
        """The positions of each key, or None if `cells` is not the header."""
        keys = {_bare(word): key for key, words in self.spellings.items() for word in (key, *words)}
        found: dict[str, list[int]] = {}
        for position, cell in enumerate(cells):
            if key := keys.get(_bare(cell)):
                found.setdefault(key, []).append(position)
        return found if all(key in found for key in self.required) else None

    def heads(self, rows: Iterable[Row]) -> bool:
        return any(self.locate(row.cells) is not None for row in islice(rows, HEADER_ROWS))


def read_rows(path: Path, *, max_bytes: int, headings: Headings | None = None) -> Iterator[Row]:
    """The rows that are not blank, a header and titles included. The content decides the format.

    `headings` settles which delimiter, or which sheet of a workbook, is meant. Faults further down
    the file are raised as the rows are read, so read them all before acting on any.
    """
    data = read_bytes(path, max_bytes=max_bytes)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        from bq_steward.runtime.workbooks import open_sheets

        sheets = open_sheets(data, str(path), max_bytes=max_bytes)
        return choose_sheet(sheets, headings, str(path))[1]
    text = open_text(data, str(path))
    start = text.tell()
    sample = text.read(_SAMPLE_CHARACTERS)
    text.seek(start)
    if hint := _EXCEL_HINT.match(sample):
        text.read(hint.end())
    return _parse(text, hint[1] if hint else _delimiter(sample, headings, path.suffix), str(path))


def records(rows: Iterable[Row], headings: Headings, source: str) -> Iterator[Record]:
    """The rows below the header, by key. Titles above it and repeats of it are skipped."""
    rows = iter(rows)
    first = None
    for header in islice(rows, HEADER_ROWS):
        first = first or header
        if (found := headings.locate(header.cells)) is not None:
            break
    else:
        wanted = " and ".join(f'"{key}"' for key in headings.required)
        if first is None:
            raise InputError(f"{source} is empty. It needs a header with {wanted}, and rows.")
        raise InputError(
            f"{source} has no header: add a row with {wanted} above the others. "
            f'Row {first.number} reads "{", ".join(first.cells)[:80]}".'
        )
    for key, positions in found.items():
        if len(positions) > 1:
            names = " and ".join(f'"{header.cells[position]}"' for position in positions[:2])
            raise InputError(
                f'{source}, row {header.number}: {names} both mean "{key}". Rename one of them.'
            )
    width = len(header.cells)
    absent = dict.fromkeys(headings.spellings, "")
    taken = {at for [at] in found.values()}
    for number, cells in rows:
        if cells != header.cells:
            present = {key: cells[at] for key, [at] in found.items() if at < len(cells)}
            others = (cell for at, cell in enumerate(cells) if cell and at not in taken)
            yield Record(number, absent | present, tuple(others) if len(cells) > width else ())


def choose_sheet(
    sheets: Mapping[str, Callable[[], Iterable[Iterable[str]]]],
    headings: Headings | None,
    source: str,
) -> tuple[str, Iterator[Row]]:
    """The title and rows of the one sheet with the header, or else of the one with any rows."""
    tops = {title: list(islice(_rows(read()), HEADER_ROWS)) for title, read in sheets.items()}
    filled = [title for title, top in tops.items() if top]
    titles = [title for title in filled if headings and headings.heads(tops[title])] or filled
    if len(titles) > 1:
        raise InputError(
            f'{source} has rows on the sheets "{titles[0]}" and "{titles[1]}", and only one sheet '
            "is read. Put them on one, under a header."
        )
    return (titles[0], _rows(sheets[titles[0]]())) if titles else ("", iter(()))


def fold(text: str) -> str:
    """`text` for comparing: letter case and the width of characters make no difference."""
    return unicodedata.normalize("NFKC", text).casefold().strip(_BLANKS)


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which no text is a formula. For Excel, write it as `utf-8-sig` with `newline=""`."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(_inert, header))
    writer.writerows(map(partial(map, _inert), rows))
    return out.getvalue()


def _inert(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if _FORMULA_START.match(text) else text


def _bare(heading: str) -> str:
    """`Table name`, `table_name` and `TableName (required)` are one heading."""
    return re.sub(r"(?<=.)\([^()]*\)\W*$|[\W_]", "", fold(heading[:200]))


def _rows(lines: Iterable[Iterable[str]]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if cells := _trimmed(line):
            yield Row(number, cells)


def _trimmed(line: Iterable[str]) -> tuple[str, ...]:
    cells = [cell.strip(_BLANKS) for cell in line]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _parse(text: TextIO, delimiter: str, source: str) -> Iterator[Row]:
    # Strict parsing, which keeps a stray quote from swallowing rows, refuses `"a" ,b`.
    cell_start = rf"(?<![^{re.escape(delimiter)}]) *+"
    padded = re.compile(cell_start + r'((?:"[^"]*+")++)[ \xa0\u3000]*')
    number = filled = length = 0

    def lines() -> Iterator[str]:
        nonlocal length
        while line := text.readline(_MAX_ROW_CHARACTERS + 1):
            # The reader asks for a row's second line only inside a quoted cell.
            quote = '"' if length else ""
            length += len(line)
            if length > _MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{source}, row {number + 1} is longer than the limit of "
                    f"{_MAX_ROW_CHARACTERS:,} characters. Give each entry a row of its own."
                )
            if '"' in line and _SPACE_AFTER_QUOTE.search(line):
                line = padded.sub(itemgetter(1), quote + line)[len(quote) :]
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for number, line in enumerate(reader, 1):
            length = 0
            if "".join(line).strip(_BLANKS):
                filled += 1
                cells = _trimmed(line)
                if len(cells) > _MAX_CELLS_IN_A_ROW:
                    raise InputError(
                        f"{source}, row {number} has more than the limit of "
                        f"{_MAX_CELLS_IN_A_ROW:,} cells. Give each entry a row of its own."
                    )
                yield Row(number, cells)
            elif number - 2 * filled > _MAX_EMPTY_ROWS:
                raise InputError(
                    f"{source} has more than the limit of {_MAX_EMPTY_ROWS:,} empty rows. "
                    "Remove them."
                )
    except csv.Error as error:
        cause = "a quotation mark is not closed where its cell ends"
        if "limit" in str(error):
            cause += f", or a cell is longer than {csv.field_size_limit():,} characters"
        raise InputError(f"{source}, row {number + 1}: {cause}.") from error


def _delimiter(sample: str, headings: Headings | None, suffix: str) -> str:
    """The delimiter under which there is a header, and the most rows have the same width."""

    def merit(delimiter: str) -> tuple[bool, int]:
        lines = io.StringIO(sample, newline="")
        parsed = list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 200))
        widths = Counter(len(line) for line in parsed if len(line) > 1)
        return bool(headings and headings.heads(_rows(parsed))), max(widths.values(), default=0)

    # A bar is common inside ids (`auth0|123`), so it counts only where it splits a header.
    usual = "\t" if suffix.lower() == ".tsv" else ","
    merits = {delimiter: merit(delimiter) for delimiter in (usual, *_DELIMITERS)}
    if not merits["|"][0] or merits[usual][0]:
        del merits["|"]
    return max(merits, key=merits.__getitem__)
