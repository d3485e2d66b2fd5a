"""Reading the past in as many pieces as BigQuery's limits ask for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import TypeVar

from bq_steward.runtime.errors import EXPECTED, reason_of

T = TypeVar("T")

#: Parting the projects reads the log once for each part, so a longer piece is cut by day first.
_SHORT = timedelta(days=31)


@dataclass(frozen=True)
class Piece:
    """The jobs that began from `start` and before `end`. Every cut is at midnight, UTC."""

    start: datetime
    #: None for the piece that reaches the present.
    end: datetime | None = None
    #: The projects whose job history it reads.
    projects: tuple[str, ...] = ()
    #: Whether the logged jobs of projects without a job history are its own.
    has_rest: bool = True


def in_pieces(whole: Piece, now: datetime, read: Callable[[Piece], T]) -> Iterator[T]:
    """`read` of the whole, or else of its halves. BigQuery bills nothing for either refusal."""
    try:
        found = read(whole)
    except EXPECTED as error:
        reason = reason_of(error.__cause__ or error) or reason_of(error)
        if not (halves := _halves(whole, now, reason)):
            raise
    else:
        yield found
        return
    for half in halves:
        yield from in_pieces(half, now, read)


def _halves(piece: Piece, now: datetime, reason: str | None) -> tuple[Piece, ...]:
    if reason not in ("bytesBilledLimitExceeded", "resourcesExceeded"):
        return ()
    length, middle = (piece.end or now) - piece.start, len(piece.projects) // 2
    if reason == "resourcesExceeded" and middle and length <= _SHORT:
        first = replace(piece, projects=piece.projects[:middle], has_rest=False)
        return first, replace(piece, projects=piece.projects[middle:])
    cut = datetime.combine((piece.start + length / 2).astimezone(UTC).date(), time(), UTC)
    return (replace(piece, start=cut), replace(piece, end=cut)) if cut > piece.start else ()
