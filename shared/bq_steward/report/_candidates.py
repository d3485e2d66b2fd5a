"""The candidates as data for candidates.js, small enough for 10,000 of them."""

import re

from bq_steward.report._retirements import candidates
from bq_steward.report.contents import Contents

#: What lies between the names of tables is the same in most reasons.
_NAME = re.compile(r"(?<![\w-])([\w-]+\.\w+\.[\w*-]+)")


def packed(contents: Contents) -> dict[str, object]:
    """A text is stored once in `pieces`. A row has its place there, or a list of its parts'."""
    places: dict[str, int] = {}

    def text(value: object) -> int | list[int]:
        parts = [part for part in _NAME.split(str(value or "")) if part] or [""]
        found = [places.setdefault(part, len(places)) for part in parts]
        return found if found[1:] else found[0]

    def cents(amount: float | None) -> int | None:
        return None if amount is None else round(amount * 100)

    findings = contents.scan.candidates if contents.scan else []
    rows = [
        {
            "table": text(finding.table),
            "dataset": text(finding.table.parent),
            "owner": text(standing.owner),
            "owned": text(finding.owned_by.removeprefix(standing.owner)),
            "verdict": text(finding.verdict.replace("_", " ")),
            "stage": text(standing.stage),
            "read": text(finding.last_read and finding.last_read.date()),
            "reader": text(finding.last_reader),
            "writer": text(finding.writer),
            "ignored": text(", ".join(map(str, finding.ignored_reads))),
            "reason": text(finding.reason),
            "wave": finding.wave,
            "bytes": finding.size_bytes,
            "cost": cents(finding.monthly_cost),
            "storage": cents(finding.storage_cost),
            "compute": cents(finding.compute_cost),
        }
        for finding, standing in zip(findings, candidates(contents), strict=True)
    ]
    return {
        "currency": contents.config.prices.currency,
        "fields": list(rows[0]) if rows else [],
        "figures": ["wave", "bytes", "cost", "storage", "compute"],
        "pieces": list(places),
        "rows": [list(row.values()) for row in rows],
    }
