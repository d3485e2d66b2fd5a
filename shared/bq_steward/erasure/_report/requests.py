"""The requests as they stand now, and the evidence behind each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bq_steward import purge
from bq_steward.erasure._map.drawing import find_identifiers
from bq_steward.erasure._model.places import Status
from bq_steward.erasure._model.records import Coverage, Inspection, Note, Share
from bq_steward.erasure._model.standing import Request, requests_of, under_reference
from bq_steward.erasure._register.state import COVERAGE, SHARES, read_people
from bq_steward.runtime.cloud import Cloud


@dataclass(frozen=True)
class Register:
    #: The worst first.
    requests: Sequence[Request]
    last_check: Inspection | None
    #: How many lines of today's map have each status, and those that are uncovered. Nothing is
    #: `downstream` here, since that takes the job history.
    coverage: Mapping[Status, int] = field(default_factory=dict)
    uncovered: Sequence[Note] = ()


@dataclass(frozen=True)
class Evidence:
    """Of one purge, for one request."""

    receipt: "purge.Receipt"
    share: Share
    coverage: Coverage


def read_requests(cloud: Cloud, reference: str | None = None) -> Register:
    """It draws the map anew, so that a table which has become uncovered counts at once."""
    current = find_identifiers(cloud)
    everybody, records = read_people(cloud, current)
    people = list(everybody.values())
    chosen = people if reference is None else under_reference(people, reference)
    coverage = dict(Counter(area.status for area in current.areas))
    return Register(requests_of(chosen), records.inspection, coverage, current.notes("uncovered"))


def read_evidence(cloud: Cloud, requests: Sequence[Request]) -> dict[str, list[Evidence]]:
    """By reference, oldest first."""
    ids = sorted({plan for request in requests for plan in request.plans})
    if not ids:
        return {request.reference: [] for request in requests}
    receipts = {receipt.id: receipt for receipt in purge.read_receipts(cloud, ids)}
    coverage = {each.of: each for each in COVERAGE.read(cloud, scopes=ids)}
    stored = SHARES.read(cloud, scopes=ids, keys=[request.reference for request in requests])
    shares = {(share.request, share.reference): share for share in stored}
    return {
        request.reference: [
            Evidence(receipts[plan], shares[plan, request.reference], coverage[plan])
            for plan in request.plans
        ]
        for request in requests
    }
