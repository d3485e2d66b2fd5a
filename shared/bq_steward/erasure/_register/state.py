"""The erasure's state tables, and the people in them."""

from operator import attrgetter
from typing import Any

from bq_steward.erasure._model.places import Map
from bq_steward.erasure._model.records import (
    JOB,
    Batch,
    Coverage,
    Entry,
    Inspection,
    Release,
    Share,
    Sweep,
)
from bq_steward.erasure._model.standing import Person, Records, people_of
from bq_steward.ledger._erasures import ERASURES
from bq_steward.ledger._outcomes import WITNESSES, outcomes
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.state import StateTable, Stored, read_together

_ID, _REQUEST = attrgetter("id"), attrgetter("request")

ENTRIES = StateTable(JOB, "entries", Entry, _ID, first_wins=True)
BATCHES = StateTable(JOB, "batches", Batch, _REQUEST, first_wins=True)
RELEASES = StateTable(JOB, "releases", Release, _ID, first_wins=True)
INSPECTIONS = StateTable(JOB, "checks", Inspection, lambda _: "last")
COVERAGE = StateTable(JOB, "coverage", Coverage, lambda c: c.of, lambda c: c.of)
SHARES = StateTable(JOB, "shares", Share, lambda s: s.reference, _REQUEST)
SWEEPS = StateTable(JOB, "sweeps", Sweep, lambda s: s.day)

#: What tells how people stand, with the ledger's `WITNESSES`.
STANDING: tuple[StateTable[Any], ...] = (ENTRIES, BATCHES, RELEASES, INSPECTIONS, ERASURES)


def records_in(stored: Stored) -> Records:
    last = next(iter(stored.of(INSPECTIONS)), None)
    return Records(
        stored.of(ENTRIES), stored.of(BATCHES), stored.of(RELEASES), last, outcomes(stored)
    )


def read_people(cloud: Cloud, current: Map | None = None) -> tuple[dict[str, Person], Records]:
    """Everybody who was ever registered, in one job."""
    section = required(cloud.config.erasure, "erasure")
    records = records_in(read_together(cloud, [*STANDING, *WITNESSES]))
    return people_of(records, section, cloud.today(), current), records
