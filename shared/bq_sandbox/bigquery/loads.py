"""Load jobs, of CSV and newline-delimited JSON."""

import csv
import io
import json
from typing import Any

from bq_sandbox.bigquery.writes import layout_of, write
from bq_sandbox.catalog import PARTITION_TIME, Json, Ref
from bq_sandbox.errors import invalid, unimplemented
from bq_sandbox.schemas import Field, normalized
from bq_sandbox.values import row_reader
from bq_sandbox.world import Call

_CSV_OPTIONS = ("nullMarker", "quote", "allowJaggedRows", "ignoreUnknownValues", "maxBadRecords")
_DETECTED = ((bool, "BOOLEAN"), (int, "INTEGER"), (float, "FLOAT"), (str, "STRING"))


def run(call: Call, config: Json, data: bytes) -> Json:
    form = config.get("sourceFormat", "CSV")
    if form not in ("CSV", "NEWLINE_DELIMITED_JSON") or config.get("sourceUris"):
        raise unimplemented("loads other than an upload of CSV or newline-delimited JSON")
    if "skipLeadingRows" in config:  # the client sends text, and the job shows a number
        config["skipLeadingRows"] = int(config["skipLeadingRows"])
    ref = Ref.of(config["destinationTable"])
    name, _, partition = ref.table.partition("$")
    ref = ref._replace(table=name)
    config = {"writeDisposition": "WRITE_APPEND", **config}
    existing = call.world.catalog.find(ref)
    if partition and not (existing and config["writeDisposition"] == "WRITE_APPEND"):
        raise unimplemented("a partition decorator, except to append to an existing table")
    try:
        known = config.get("schema", {}).get("fields") or (existing.fields if existing else [])
        if form == "CSV":
            parsed = _csv_rows(data, config, [field["name"] for field in known])
        else:
            parsed = [json.loads(line) for line in data.splitlines() if line.strip()]
        fields = normalized(known or (_detect(parsed) if config.get("autodetect") else ()))
        if not fields:
            raise invalid("No schema specified on job or table.")
        read = row_reader(fields, ignore_unknown=bool(config.get("ignoreUnknownValues")))
        rows = list(map(read, parsed))
    except (ValueError, AttributeError, csv.Error) as error:
        parser = form.rpartition("_")[2]
        raise invalid(f"Error while reading data: {parser} parsing error: {error}") from error
    storage = call.world.storage
    staged = storage.create(fields)
    try:
        storage.insert(staged, fields, rows)
        select = f"FROM {staged}"
        if partition and existing and existing.by_ingestion_time:
            day = f"strptime('{int(partition)}', '%Y%m%d')"
            select = f"SELECT *, {day} AS {PARTITION_TIME['name']} {select}"
        write(call, ref, {"schema": {"fields": fields}, **layout_of(config)}, config, select)
    finally:
        storage.drop(staged)
    return {"load": {"outputRows": str(len(rows)), "inputFileBytes": str(len(data))}}


def _csv_rows(data: bytes, config: Json, names: list[str]) -> list[Json]:
    if not names or any(map(config.get, _CSV_OPTIONS)):
        raise unimplemented(f"a CSV load without a schema, or with {', '.join(_CSV_OPTIONS)}")
    text = io.StringIO(data.decode("utf-8-sig"), newline="")
    lines = list(csv.reader(text, delimiter=config.get("fieldDelimiter") or ",", strict=True))
    rows = list(filter(None, lines[config.get("skipLeadingRows", 0) :]))
    if any(len(row) != len(names) for row in rows):
        raise ValueError(f"expected {len(names)} columns in each row")
    if not config.get("allowQuotedNewlines") and any("\n" in "".join(row) for row in rows):
        raise ValueError('Missing close quote character (")')
    return [{name: cell or None for name, cell in zip(names, row, strict=True)} for row in rows]


def _detect(rows: list[Json]) -> list[Field]:
    seen: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in row.items():
            seen.setdefault(name, []).append(value)
    fields = []
    for name, cells in seen.items():
        mode = "REPEATED" if any(isinstance(cell, list) for cell in cells) else "NULLABLE"
        values = [v for cell in cells for v in (cell if isinstance(cell, list) else [cell])]
        records = [value for value in values if isinstance(value, dict)]
        types = set(map(type, values))
        kind = next((kind for python, kind in reversed(_DETECTED) if python in types), "STRING")
        shape = {"type": "RECORD", "fields": _detect(records)} if records else {"type": kind}
        fields.append({"name": name, "mode": mode, **shape})
    return fields
