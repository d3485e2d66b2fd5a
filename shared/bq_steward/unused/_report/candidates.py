"""The report: a Slack post, and the candidates as CSV."""

from collections.abc import Collection, Iterator, Sequence

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.slack import post_once, posted
from bq_steward.runtime.slack_text import Attachment, Post, line, link
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.wording import the_rest
from bq_steward.unused._model.findings import CANDIDATES, NOBODY, Finding, Summary
from bq_steward.unused._store import JOB, VERDICTS

_TOP = 10
_KEY = "report "


def post_report(cloud: Cloud, run_id: str, summary: Summary, findings: Sequence[Finding]) -> None:
    """Post the run's report, unless that has been done."""
    if cloud.config.slack is None:
        return
    reports = [key.removeprefix(_KEY) for key in posted(cloud, JOB) if key.startswith(_KEY)]
    if run_id in reports:
        return
    before = None
    if reports:
        earlier = VERDICTS.read(cloud, scopes=reports[-1:])
        before = {each.table for each in earlier if each.verdict in CANDIDATES}
    candidates = [finding for finding in findings if finding.is_candidate]
    name = f"unused-tables-{summary.scanned_at:%Y-%m-%d}.csv"
    # The mark makes Excel read it as UTF-8.
    attachment = Attachment(name, "\ufeff" + candidates_csv(summary, candidates))
    lines = list(_lines(summary, candidates, before))
    content = Post("Unused tables", lines, attachment if candidates else None)
    post_once(cloud, JOB, _KEY + run_id, content)


def candidates_csv(summary: Summary, candidates: Sequence[Finding]) -> str:
    header = (
        *("table", "decision", "verdict", "wave", "kind", "shards", "size_bytes"),
        *("monthly_cost", "storage_cost", "compute_cost", "currency", "writer", "last_write"),
        *("last_read", "last_reader", "ignored_reads", "reason", "link", "owner", "owner_source"),
    )
    return to_csv(header, (_row(finding, summary.currency) for finding in candidates))


def _row(finding: Finding, currency: str) -> Sequence[object]:
    costs = (finding.monthly_cost, finding.storage_cost, finding.compute_cost)
    writer = finding.writer
    return (
        *(finding.table, None, finding.verdict, finding.wave, finding.kind, finding.shards),
        finding.size_bytes,
        *(cost and round(cost, 2) for cost in costs),
        currency,
        writer,
        writer and writer.last_write.date(),
        finding.last_read and finding.last_read.date(),
        finding.last_reader,
        "; ".join(map(str, finding.ignored_reads)),
        finding.reason,
        finding.table.console_url,
        finding.owner or NOBODY,
        finding.owner_source,
    )


def _lines(
    summary: Summary, candidates: Sequence[Finding], before: Collection[TableName] | None
) -> Iterator[str]:
    yield f"{summary.totals} {summary.the_others}"
    yield from _section("The top candidates", candidates, summary)
    if before is not None:
        new = [finding for finding in candidates if finding.table not in before]
        gone = len(before) - (len(candidates) - len(new))
        yield from _section("New since the last report", new, summary)
        yield f"Since the last report: {len(new):,} new, and {gone:,} no longer listed."
    branches = [finding for finding in candidates if finding.below_root]
    title = "Dead branches directly below a root: clients can stop sending what only these hold"
    yield from _section(title, branches, summary)
    for note in summary.notes:
        yield line(":warning: {}", note)
    if candidates:
        yield line(
            "The full list is in the thread. `bq-steward unused explain TABLE` shows the evidence."
        )


def _section(title: str, findings: Sequence[Finding], summary: Summary) -> Iterator[str]:
    if findings:
        yield line("*{}*", title)
    for finding in findings[:_TOP]:
        size, cost = finding.size_and_cost(summary.currency)
        facts = [finding.verdict.replace("_", " "), f"wave {finding.wave}", size]
        facts.append(cost and f"{cost} a month")
        facts.append(f"owned by {finding.owner or NOBODY}")
        facts.append(f"written by {finding.writer}" if finding.writer else "")
        name = link(finding.table.console_url, finding.table)
        yield line("• {}: {}", name, ", ".join(filter(None, facts)))
    yield from the_rest(len(findings) - _TOP)
