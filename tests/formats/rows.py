"""Rows as another release would store them."""

import json

COLUMNS = {
    "format_version": "INT64",
    "scope": "STRING",
    "key": "STRING",
    "recorded_at": "TIMESTAMP",
    "body": "STRING",
}


def store(steward, table, body, version=1, *, scope="", key=""):
    sandbox, name = steward.sandbox, table.table(steward.cloud())
    sandbox.dataset(str(name.parent))
    if name.table not in [each.table_id for each in sandbox.admin.list_tables(str(name.parent))]:
        sandbox.table(str(name), COLUMNS)
    values = (version, scope, key, sandbox.now().isoformat(), json.dumps(body))
    sandbox.load(str(name), [dict(zip(COLUMNS, values, strict=True))])
