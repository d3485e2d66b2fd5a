"""tabledata.*"""

from collections.abc import Mapping, Sequence
from typing import Any

from bq_sandbox.catalog import Json
from bq_sandbox.errors import invalid
from bq_sandbox.schemas import quoted
from bq_sandbox.services import audit_log
from bq_sandbox.sql.sources import need_every_row
from bq_sandbox.values import row_reader, row_writer
from bq_sandbox.world import Call, page, present

MAX_REQUEST_BYTES = 10 * 2**20
_MAX_PAGE_ROWS = 20_000


def insert_all(call: Call) -> Json:
    table = call.world.catalog.table(call.ref)
    rows = call.body.get("rows", [])
    if table.kind != "TABLE" or not table.fields:
        raise invalid(f"Cannot add rows to {table.ref}: it is no table with a schema.")
    if not 0 < len(rows) <= 50_000 or len(call.data) > MAX_REQUEST_BYTES:
        raise invalid("A request holds from 1 to 50,000 rows, and at most 10 MB.")
    ignore_unknown = bool(call.body.get("ignoreUnknownValues"))
    read = row_reader(table.fields, ignore_unknown=ignore_unknown, json_as_text=True)
    good, errors = {}, {}
    for index, row in enumerate(rows):
        try:
            good[index] = read(row["json"])
        except ValueError as error:
            errors[index] = {"reason": "invalid", "message": str(error)}
    if errors and not call.body.get("skipInvalidRows"):
        errors |= {index: {"reason": "stopped", "message": ""} for index in good}
        good = {}
    fresh = []
    for index, row in good.items():
        insert_id = rows[index].get("insertId")
        if not insert_id or insert_id not in table.insert_ids:
            table.insert_ids.add(insert_id)
            fresh.append(row)
    if fresh:
        call.world.catalog.stream(table, fresh)
    refused = [{"index": index, "errors": [error]} for index, error in errors.items()]
    return present(kind="bigquery#tableDataInsertAllResponse", insertErrors=refused)


def list_(call: Call) -> Json:
    table = call.world.catalog.table(call.ref)
    if table.kind not in ("TABLE", "SNAPSHOT"):
        raise invalid(f"Cannot list a table of type {table.kind}.")
    need_every_row(call, table)
    selected = set(filter(None, call.args.get("selectedFields", "").split(",")))
    fields = [field for field in table.fields if not selected or field["name"] in selected]
    columns = ", ".join(quoted(field["name"]) for field in fields)
    source = call.world.catalog.all_rows(table)
    rows = call.world.storage.run(f"SELECT {columns} FROM {source}") if fields else []
    audit_log.rows_listed(call, (field["name"] for field in fields))
    return {
        "kind": "bigquery#tableDataList",
        **rows_page(list(map(row_writer(fields), rows)), call.args),
    }


def rows_page(rows: Sequence[Json], request: Mapping[str, Any]) -> Json:
    """The page of `rows` that a request's `pageToken`, `startIndex` and `maxResults` ask for."""
    size = min(int(request.get("maxResults", _MAX_PAGE_ROWS)), _MAX_PAGE_ROWS)
    items, token = page(rows, request.get("pageToken") or request.get("startIndex"), size)
    return present(totalRows=str(len(rows)), rows=items, pageToken=token if size else None)
