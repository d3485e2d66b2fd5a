"""A rollup holds days that the log has lost, so every later release must open this one."""

import json
from datetime import UTC, datetime
from pathlib import Path

from bq_steward.runtime.names import TableName
from bq_steward.unused._evidence.rollup import open_rollup
from bq_steward.warehouse._rollup_days import coverage_of
from bq_steward.warehouse._usage import Question
from bq_steward.warehouse.audit_log import AuditLog
from bq_steward.warehouse.history import History


def test_the_first_rollup_opens_whole(steward, sandbox):
    day, now = datetime(2026, 12, 26, tzinfo=UTC), datetime(2026, 12, 26, 9, tzinfo=UTC)
    log = AuditLog(TableName.parse("acme-ops.audit.log"), "partitioned")
    history = History(log, ("acme",), {}, sharing=["acme"])
    rollup = open_rollup(steward.cloud(), history, Question(["acme"], day, day, now=now))
    rollup.create()
    lines = Path(__file__).with_name("rollup_1.jsonl").read_text(encoding="utf-8").splitlines()
    sandbox.load("acme-ops.bq_steward_unused.rollup", list(map(json.loads, lines)))

    found = rollup.stored()
    [read], [write], [miss] = vars(found.activity).values()
    assert (read.table.table, read.destination, read.total) == ("log_20261225", write.table, 1)
    assert (write.job, write.pipeline) == ("acme:j1", "dbt model.shop.mart")
    assert (write.bytes_billed, write.first.minute) == (1024, 59)
    assert (miss.table.table, miss.principal, miss.total) == ("gone", "ana@example.com", 3)
    coverage = coverage_of(found.days, day.date())
    assert (coverage.days["acme"], coverage.jobs_only) == ({day.date()}, False)
