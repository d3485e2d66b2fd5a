"""Report contents made up from findings alone."""

from collections import Counter
from datetime import UTC, datetime

from bq_steward.report.contents import Contents
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.names import DatasetName
from bq_steward.unused._model.findings import Feed, Finding, Scan, Summary, ranked

NOW = datetime(2026, 1, 1, tzinfo=UTC)
table = DatasetName("acme", "marts").table


def contents_of(findings, edges=(), notes=()):
    verdicts = Counter({"likely_unused": 0, "unknown": 0})
    verdicts.update(finding.verdict for finding in findings)
    cost = sum(finding.monthly_cost or 0 for finding in findings if finding.is_candidate)
    summary = Summary(NOW, 100, "USD", dict(verdicts), 0, cost, (), True)
    feeds = tuple(Feed(source, target, "job") for source, target in edges)
    scan = Scan(summary, tuple(ranked(findings)), feeds)
    return Contents(Config(project="acme"), NOW, "me", scan, None, None, None, list(notes), {})


def forest(count):
    """A ternary tree of dead tables, `t<n>` costing n a month."""
    waves = [1] * count
    for n in range(count - 1, 0, -1):
        waves[(n - 1) // 3] = max(waves[(n - 1) // 3], waves[n] + 1)
    findings = [
        Finding(table(f"t{n}"), "unused", waves[n], "Nobody.", size_bytes=count - n, monthly_cost=n)
        for n in range(count)
    ]
    return contents_of(
        findings, [(table(f"t{(n - 1) // 3}"), table(f"t{n}")) for n in range(1, count)]
    )
