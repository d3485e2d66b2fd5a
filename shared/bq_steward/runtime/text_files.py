"""Reading a file that a person saved, whatever its encoding."""

import codecs
import io
import re
from pathlib import Path
from typing import TextIO

from bq_steward.runtime.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Windows-1252's "é" and the letter after it often decode as one kanji. Japanese has kana,
# full-width spaces or punctuation, or kanji side by side.
# Half-width kana share their bytes with Western capitals and signs, so they count in threes.
_JAPANESE = re.compile("[\u3000-\u30ff]|[\u4e00-\u9fff]{2}|[\uff66-\uff9f]{3}")
_CHUNK = 2**16


def read_bytes(path: Path, *, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MiB.")
    return data


def decode(data: bytes, source: str) -> str:
    return open_text(data, source).read()


def open_text(data: bytes, source: str) -> TextIO:
    """UTF-8, UTF-16, UTF-32 or Shift_JIS. Anything else is refused, never guessed.

    The text is never held whole: one emoji would make it four times the file's size.
    """
    for encoding in _candidates(data):
        text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
        if _is_legible(text):
            text.seek(0)
            start = text.read(_CHUNK)
            text.seek(0)
            text.read(len(start) - len(start.lstrip("\ufeff")))  # marks that were added twice
            return text
    raise InputError(f"{source} is not UTF-8, UTF-16 or Shift_JIS text. Save it as UTF-8.")


def _candidates(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    if data.count(0) * 20 > len(data):  # fewer are stray, and would decode as random kanji
        return ("utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be",)
    return ("utf-8", "cp932")


def _is_legible(text: io.TextIOWrapper) -> bool:
    plausible, tail = text.encoding != "cp932", ""
    try:
        while chunk := text.read(_CHUNK):
            if "\0" in chunk:
                return False
            plausible = plausible or bool(_JAPANESE.search(tail + chunk))
            tail = chunk[-2:]
    except UnicodeError:
        return False
    return plausible
