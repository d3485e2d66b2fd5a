"""Amounts in whole cents that add up to their total, as a reader with a calculator expects."""

from collections.abc import Sequence
from dataclasses import replace

from bq_steward.unused import Finding, Scan


def shares(amounts: Sequence[float], total: float | None = None) -> list[float]:
    """The cents that rounding loses or gains go to the amounts that it moved most. Zero stays."""
    cents = [round(amount * 100) for amount in amounts]
    missing = round(round(sum(amounts) if total is None else total, 2) * 100) - sum(cents)
    step = 1 if missing > 0 else -1
    movable = [index for index, amount in enumerate(amounts) if amount]
    movable.sort(key=lambda index: (cents[index] - amounts[index] * 100) * step)
    for index in movable[: abs(missing)]:
        cents[index] += step
    return [each / 100 for each in cents]


def in_cents(scan: Scan) -> Scan:
    """The candidates add up to the summary, and each one's storage and compute to its cost."""

    def rounded(finding: Finding, cost: float) -> Finding:
        if finding.monthly_cost is None:
            return finding
        was = finding.storage_cost, finding.compute_cost
        storage, compute = shares([each or 0 for each in was], cost)
        return replace(
            finding,
            monthly_cost=cost,
            storage_cost=was[0] and storage,
            compute_cost=was[1] and compute,
        )

    candidates = scan.candidates
    costs = shares([finding.monthly_cost or 0 for finding in candidates])
    others = (finding for finding in scan.tables if not finding.is_candidate)
    return replace(scan, tables=(*map(rounded, candidates, costs), *others))
