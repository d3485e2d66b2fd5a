"""Report contents made up from findings alone."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bq_steward.report.contents import Contents
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.wording import some
from bq_steward.unused._model.findings import (
    Feed,
    Finding,
    IgnoredReads,
    Scan,
    Summary,
    Writer,
    ranked,
)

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


def estate(count):
    """The forest at its wordiest: long names in 200 datasets, 50 owners, and all the evidence."""
    dice, bare = random.Random(0), forest(count).scan
    words = ("daily", "orders", "sessions", "revenue", "by_region", "funnel", "snapshot", "users")
    names = {
        each.table: DatasetName("acme-warehouse-prod", f"analytics_{dice.randrange(200)}").table(
            "_".join([*dice.sample(words, 4), each.table.table])
        )
        for each in bare.tables
    }
    edges = [(names[edge.source], names[edge.target]) for edge in bare.edges]
    consumers = defaultdict(list)
    for source, target in edges:
        consumers[source].append(target)

    def told(finding):
        name, team = names[finding.table], f"team-{dice.randrange(50)}"
        then = NOW - timedelta(days=dice.randrange(100, 180))
        storage, compute = dice.uniform(0, 200), dice.uniform(0, 200)
        fed = some(consumers[name], 3)
        rest = f" but to feed {fed}, which nobody uses" if fed else ", and it feeds nothing"
        account = f"{team}@acme-warehouse-prod.iam.gserviceaccount.com"
        return replace(
            finding,
            table=name,
            reason=f"Nobody has read it in 100 days{rest}.",
            size_bytes=dice.randrange(2**44),
            storage_cost=storage,
            compute_cost=compute,
            monthly_cost=storage + compute,
            last_read=then,
            last_reader=f"analyst{dice.randrange(300)}@example.com",
            ignored_reads=(IgnoredReads("dbt_test", dice.randrange(1, 999), then, account),),
            writer=Writer(account, f"dbt model.warehouse.{name.table}", "job", then),
            owner=team,
            owner_source="table_label",
        )

    return contents_of(list(map(told, bare.tables)), edges)
