"""What became of each purge, as a pure fold, for a job that builds on purges."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from bq_steward.ledger._erasures import _DECISIONS, _RECOUNTS, ERASURES, STAGES
from bq_steward.runtime.state import Stored

#: They make up for a record that a step died before writing.
WITNESSES = (_DECISIONS, _RECOUNTS)


@dataclass(frozen=True)
class Outcome:
    """Of a purge that was applied or stopped."""

    applied: bool
    #: The start of the recount that found nothing, unless there has been work since.
    erased: datetime | None
    cancelled: bool
    #: When its rows began to come back.
    restored: datetime | None


def outcomes(stored: Stored) -> dict[str, Outcome]:
    """From `ERASURES` and the `WITNESSES`."""
    times: dict[str, dict[str, datetime]] = defaultdict(dict)
    events: list[tuple[datetime, str, str]] = [
        (e.at, e.request, e.stage) for e in stored.of(ERASURES)
    ]
    for step in (each for table in WITNESSES for each in stored.of(table)):
        word = "restored" if step.action == "restoring" else step.action or step.state or ""
        events.append((step.at, step.request, STAGES.get(word, "")))
    for at, request, stage in sorted(events):
        times[request][stage] = at
    return {request: _outcome(last) for request, last in times.items()}


def _outcome(last: dict[str, datetime]) -> Outcome:
    opened, clean = last.get("open"), last.get("erased")
    erased = clean if clean and clean >= (opened or clean) else None
    return Outcome(bool(opened or clean), erased, "cancelled" in last, last.get("restored"))
