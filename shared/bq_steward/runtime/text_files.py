"""Reading a file that a person saved, whatever its encoding, and writing one."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from charset_normalizer import CharsetMatch, from_bytes

from bq_steward.runtime.errors import InputError

# Among all that it knows, a few short ids read as well in Big5 or Czech as in their own encoding.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp932", "cp1252", "latin_1"]
# Any even number of bytes passes for these, so they are tried only on a file that has zeros.
_WITHOUT_A_MARK = ["utf_16_le", "utf_16_be"]
_TWO_COMMON_KANJI_OR_KANA = re.compile(rb"([\x82\x83\x88-\x98][\x40-\xfc]){2}")


def read_bytes(path: Path, *, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MiB.")
    return data


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Around the writing of a file that a person named."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def decode(data: bytes, source: str) -> str:
    return open_text(data, source).read()


def open_text(data: bytes, source: str) -> TextIO:
    """A stream, since one emoji makes a whole text four times the size of its file."""
    encodings = _ENCODINGS + _WITHOUT_A_MARK if b"\0" in data else _ENCODINGS
    best = min(from_bytes(data, threshold=1, cp_isolation=encodings), key=_rank, default=None)
    if best is None or (b"\0" in data and not best.encoding.startswith(("utf_16", "utf_32"))):
        raise InputError(f"{source} is not UTF-8 or any other text. Save it as UTF-8.")
    encoding = "utf_8_sig" if best.encoding == "utf_8" else best.encoding
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")


def _rank(match: CharsetMatch) -> tuple[bool, bool, float, bool]:
    """The library's `best` misreads hashes in UTF-8, a lone `hélène`, and kanji among ASCII."""
    japanese = match.encoding == "cp932" and _TWO_COMMON_KANJI_OR_KANA.search(match.raw)
    western = "latin_1" in match.could_be_from_charset
    return match.encoding != "utf_8", not japanese, match.chaos, not western
