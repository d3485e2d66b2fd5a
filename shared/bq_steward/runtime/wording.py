"""Counts, lists, sizes and money as people read them."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else noun + 's'}"


def and_more(left_out: int, noun: str = "") -> str:
    """`and 3 more`, or `and 3 more lines`"""
    return f"and {counted(left_out, f'more {noun}')}" if noun else f"and {left_out:,} more"


def some(names: Sequence[object], most: int = 5) -> str:
    """`a, b and 3 more`"""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} {and_more(len(names) - most)}" if len(names) > most else shown


def the_rest(left_out: int, noun: str = "", see: str = "") -> list[str]:
    """The line below a list, if it was cut: `… and 3 more; --json lists all.`"""
    where = see and f"; {see} lists all"
    return [f"… {and_more(left_out, noun)}{where}."] if left_out > 0 else []


def first(lines: Sequence[object], most: int, noun: str = "", see: str = "") -> list[str]:
    """The first lines, and one that counts the rest. Slack markup stays markup."""
    shown = [each if isinstance(each, str) else str(each) for each in lines[:most]]
    return shown + the_rest(len(lines) - most, noun, see)


def size(byte_count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if byte_count < 1024:
            return f"{byte_count:,.{0 if unit == 'B' else 1}f} {unit}"
        byte_count /= 1024
    return f"{byte_count:,.1f} PiB"


def money(amount: float, currency: str, *, cents: bool = True) -> str:
    places = 2 if cents else 0
    sign, figure = "-" if round(amount, places) < 0 else "", f"{abs(amount):,.{places}f}"
    return f"{sign}${figure}" if currency == "USD" else f"{sign}{figure} {currency}"
