"""The requests as they stand now, and the evidence behind each."""

from collections.abc import Sequence
from dataclasses import dataclass

from bq_steward import purge
from bq_steward.erasure._map.drawing import find_identifiers
from bq_steward.erasure._model.records import Coverage, Inspection, Share
from bq_steward.erasure._model.standing import Request, requests_of, under_reference
from bq_steward.erasure._register.state import COVERAGE, SHARES, read_people
from bq_steward.runtime.cloud import Cloud


@dataclass(frozen=True)
class Register:
    #: The worst first.
    requests: Sequence[Request]
    last_check: Inspection | None


@dataclass(frozen=True)
class Evidence:
    """Of one purge, for one request."""

    receipt: "purge.Receipt"
    share: Share
    coverage: Coverage


def read_requests(cloud: Cloud, reference: str | None = None) -> Register:
    """It draws the map anew, so that a table which has become uncovered counts at once."""
    everybody, records = read_people(cloud, find_identifiers(cloud))
    people = list(everybody.values())
    chosen = people if reference is None else under_reference(people, reference)
    return Register(requests_of(chosen), records.inspection)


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
