"""The day on which a request was received, as people and spreadsheets write it."""

import re
import unicodedata
from contextlib import suppress
from datetime import date

_MONTHS = "january february march april may june july august september october november december"
_TIME = re.compile(r"(?:t|,? +(?:at )?)\d{1,2}:\d\d.*$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b")
_PART = re.compile(r"\d+|[a-z]{3,}")
_ADVICE = "Write it as YYYY-MM-DD."


def parse_received(cell: str) -> date:
    """Raises ValueError with the cause. It does not repeat the cell, which may be misplaced."""
    text = _TIME.sub("", unicodedata.normalize("NFKC", cell[:100]).lower())
    parts = _PART.findall(_WEEKDAY.sub("", text))
    if len(parts) == 1 and len(digits := parts[0]) == 8:
        parts = [digits[:4], digits[4:6], digits[6:]]
    days = set()
    for year, month, day in _readings(parts) if len(parts) == 3 else ():
        with suppress(ValueError):
            days.add(date(int(year) + 2000 * (len(year) == 2), _month(month), int(day)))
    days = {day for day in days if day.year >= 2000}
    if len(days) > 1:
        first, second, *_ = sorted(days)
        raise ValueError(f'"received" is ambiguous: it could be {first} or {second}. {_ADVICE}')
    if not days:
        raise ValueError(f'"received" is no date. {_ADVICE}')
    return days.pop()


def _readings(parts: list[str]) -> list[tuple[str, str, str]]:
    first, second, third = parts
    year_last = [(third, second, first), (third, first, second)]
    if len(first) == 4 and first.isdigit():
        return [(first, second, third)]
    # Nobody puts a two-digit year before a month's name.
    if len(third) == 4 or not second.isdigit():
        return year_last
    return [each for each in (*year_last, (first, second, third)) if len(each[0]) == 2]


def _month(part: str) -> int:
    named = [n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(part)]
    return named[0] if named else int(part)
