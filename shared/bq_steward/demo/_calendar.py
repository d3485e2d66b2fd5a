"""Letting days pass, on which the demo company's pipelines run and its readers read."""

import random
from collections.abc import Mapping
from datetime import datetime, timedelta

from bq_sandbox.remote import Remote
from bq_steward.demo.history import service_jobs, traces
from bq_steward.demo.pipelines import TABLES
from bq_steward.demo.seeding import AUDIT_LOG
from bq_steward.pricing import Route
from bq_steward.runtime.names import TableName


def pass_days(
    sandbox: Remote, began: datetime, days: int, routes: Mapping[TableName, Route]
) -> None:
    """The builds follow `routes`, and those of retired tables have been switched off."""
    listing = "SELECT table_schema, table_name FROM acme.`region-us`.INFORMATION_SCHEMA.TABLES"
    existing = {".".join(row.values()) for row in sandbox.rows(listing)}
    models = {f"{table.dataset}.{table.table}": each.route for table, each in routes.items()}
    built = {t.name: models.get(t.name, "enterprise") for t in TABLES if t.name in existing}
    sandbox.advance(timedelta(days=days))
    now = sandbox.now()
    jobs, entries = traces(began, now, range(1, days + 1), built, random.Random((now - began).days))
    sandbox.import_jobs([*jobs, *service_jobs(now, days)])
    sandbox.import_audit(entries, AUDIT_LOG)
    emptied = {"project_id": "acme", "deleted": True, "total_logical_bytes": 0}
    gone = (table.name.split(".") for table in TABLES if table.name not in existing)
    sandbox.import_storage(emptied | {"table_schema": d, "table_name": t} for d, t in gone)
