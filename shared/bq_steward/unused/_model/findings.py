"""What a scan gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, money, size
from bq_steward.warehouse._usage import Ignored, reader_name
from bq_steward.warehouse.edges import Origin

#: From the strongest to the weakest.
Verdict = Literal["kept", "active", "too_new", "unknown", "likely_unused", "unused"]
CANDIDATES: tuple[Verdict, ...] = ("likely_unused", "unused")
#: In the order in which they are asked.
OwnerSource = Literal["config", "table_label", "dataset_label", "writer", "dataset_owner"]
#: How a missing owner is shown to people.
NOBODY = "nobody"

_OWNER_BY: dict[OwnerSource, str] = {
    "config": "by unused.owners",
    "table_label": "by its label",
    "dataset_label": "by its dataset's label",
    "writer": "who last wrote it",
    "dataset_owner": "who owns its dataset",
}
_IGNORED_AS: dict[Ignored, str] = {
    "own_job": "by bq-steward",
    "own_output": "by jobs that write it",
    "dbt_test": "by dbt tests",
    "principal": "by ignored accounts",
}


@dataclass(frozen=True, slots=True)
class IgnoredReads:
    why: Ignored
    reads: int
    last: datetime
    #: Who made the last one.
    principal: str | None

    def __str__(self) -> str:
        who = f" ({self.principal})" if self.why == "principal" else ""
        return f"{self.reads:,} {_IGNORED_AS[self.why]}{who}"


@dataclass(frozen=True, slots=True)
class Writer:
    principal: str | None
    #: The dbt model, Airflow task or scheduled query, where its jobs tell.
    pipeline: str | None
    last_job: str
    last_write: datetime

    def __str__(self) -> str:
        who = self.principal or "an unnamed account"
        return f"{self.pipeline} ({who})" if self.pipeline else who


@dataclass(frozen=True, slots=True)
class Finding:
    #: A shard family is `P.D.events_*`.
    table: TableName
    verdict: Verdict
    #: Of a candidate: 1 for a leaf, and n where the earlier waves must go first.
    wave: int | None
    reason: str
    kind: str = "TABLE"
    #: How many shards a family has.
    shards: int | None = None
    size_bytes: int | None = None
    #: A month's storage, the last 30 days' compute for building it, and their sum. None is unknown.
    storage_cost: float | None = None
    compute_cost: float | None = None
    monthly_cost: float | None = None
    #: Reads in the window that are not ignored, those that build other tables included.
    reads: int = 0
    #: The last read in all the history that was a use, and by whom.
    last_read: datetime | None = None
    last_reader: str | None = None
    ignored_reads: tuple[IgnoredReads, ...] = ()
    writer: Writer | None = None
    #: The root that a candidate is built straight from.
    below_root: TableName | None = None
    #: Whom to ask about a candidate, and how we know. None is nobody.
    owner: str | None = None
    owner_source: OwnerSource | None = None

    @property
    def is_candidate(self) -> bool:
        return self.verdict in CANDIDATES

    @property
    def last_use(self) -> str | None:
        who = reader_name(self.last_reader)
        return f"{self.last_read:%Y-%m-%d} by {who}" if self.last_read else None

    @property
    def owned_by(self) -> str:
        return f"{self.owner} ({_OWNER_BY[self.owner_source]})" if self.owner_source else NOBODY

    def size_and_cost(self, currency: str) -> tuple[str, str]:
        """Each is empty where it is unknown."""
        return (
            "" if self.size_bytes is None else size(self.size_bytes),
            "" if self.monthly_cost is None else money(self.monthly_cost, currency),
        )


@dataclass(frozen=True, slots=True)
class Feed:
    """An edge between two tables that have verdicts. It may pass through tables that have none."""

    source: TableName
    target: TableName
    origin: Origin


@dataclass(frozen=True)
class Summary:
    scanned_at: datetime
    lookback_days: int
    currency: str
    #: How many tables have each verdict.
    verdicts: dict[Verdict, int]
    #: Of the candidates, as far as they are known. The cost is None where no price is.
    size_bytes: int
    monthly_cost: float | None
    #: What could not be seen, covered or remembered.
    notes: tuple[str, ...]
    #: False if a job history or a dataset that the configuration names was refused.
    complete: bool

    @property
    def totals(self) -> str:
        counts = self.verdicts
        judged = counted(sum(counts.values()), "table")
        if not (candidates := counts["unused"] + counts["likely_unused"]):
            return f"No candidate among {judged}."
        said = (
            f"{counted(candidates, 'candidate')} among {judged}: {counts['unused']:,} unused and "
            f"{counts['likely_unused']:,} likely unused, holding {size(self.size_bytes)}"
        )
        if self.monthly_cost is None:
            return f"{said}."
        return f"{said} and costing about {money(self.monthly_cost, self.currency)} a month."

    @property
    def the_others(self) -> str:
        others = "{active:,} active, {kept:,} kept, {too_new:,} too new and {unknown:,} unknown"
        return f"The others: {others.format(**self.verdicts)}."


@dataclass(frozen=True)
class Scan:
    summary: Summary
    #: The candidates first, the dearest at the top.
    tables: tuple[Finding, ...]
    edges: tuple[Feed, ...]

    @property
    def candidates(self) -> list[Finding]:
        return [finding for finding in self.tables if finding.is_candidate]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The candidates first, the dearest at the top."""

    def rank(f: Finding) -> tuple[bool, float, int, str]:
        return not f.is_candidate, -(f.monthly_cost or 0), -(f.size_bytes or 0), str(f.table)

    return sorted(findings, key=rank)
