"""Phrases that the verdicts, the report and the command share."""

from bq_steward.runtime.wording import counted, money, size
from bq_steward.unused._model.findings import Finding, Summary
from bq_steward.warehouse.activity import Reading

_HOW = {
    "query": "queried",
    "copy": "copied",
    "extract": "exported",
    "storage_api": "read through the Storage Read API",
    "tabledata_list": "read with tabledata.list",
}


def reader_name(principal: str | None) -> str:
    return principal or "a reader whose name is withheld"


def read_by(reading: Reading) -> str:
    """`queried by analyst@example.com on 2026-03-01`"""
    who = reader_name(reading.principal)
    return f"{_HOW.get(reading.how, 'read')} by {who} on {reading.last:%Y-%m-%d}"


def totals(summary: Summary) -> str:
    counts = summary.verdicts
    judged = counted(sum(counts.values()), "table")
    if not (candidates := counts["unused"] + counts["likely_unused"]):
        return f"No candidate among {judged}."
    said = (
        f"{counted(candidates, 'candidate')} among {judged}: {counts['unused']:,} unused and "
        f"{counts['likely_unused']:,} likely unused, holding {size(summary.size_bytes)}"
    )
    if summary.monthly_cost is None:
        return f"{said}."
    return f"{said} and costing about {money(summary.monthly_cost, summary.currency)} a month."


def the_others(summary: Summary) -> str:
    counts = summary.verdicts
    return (
        f"The others: {counts['active']:,} active, {counts['kept']:,} kept, "
        f"{counts['too_new']:,} too new and {counts['unknown']:,} unknown."
    )


def size_and_cost(finding: Finding, currency: str) -> tuple[str, str]:
    """Each is empty where it is unknown."""
    return (
        "" if finding.size_bytes is None else size(finding.size_bytes),
        "" if finding.monthly_cost is None else money(finding.monthly_cost, currency),
    )
