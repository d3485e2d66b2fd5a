"""The label and the line of description that a table bears while its retirement notice runs."""

import re
from datetime import date

#: Its value is the date.
NOTICE_LABEL = "bq-steward-retire"

_LINE = re.compile(r"^\[bq-steward\] Unused, and due to be retired .*(\r?\n){0,2}", re.MULTILINE)


def with_notice(description: str | None, keep_command: str, day: date) -> str:
    """The line comes first, where the console shows it without scrolling."""
    line = f"[bq-steward] Unused, and due to be retired from {day}. To keep it: {keep_command}"
    return "\n\n".join(filter(None, [line, without_notice(description)]))


def without_notice(description: str | None) -> str:
    return _LINE.sub("", description or "")
