"""Rows, in DuckDB."""

import itertools
import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import duckdb

from bq_sandbox.errors import invalid_query
from bq_sandbox.schemas import Field, duck_type, field_from_duck, is_repeated, quoted

_ROWS_PER_INSERT = 20_000
_SETUP = r"""
SET TimeZone = 'UTC';
SET max_expression_depth = 100000;
SET enable_progress_bar = false;
CREATE MACRO farm_fingerprint(x) AS
  if(x IS NULL, NULL, (hash(x)::HUGEINT - 9223372036854775808)::BIGINT);
CREATE MACRO bq_string(x) AS if(starts_with(typeof(x), 'DECIMAL'),
  regexp_replace(x::VARCHAR, '(\.\d*[1-9])0+$|\.0+$', '\1'), x::VARCHAR);
CREATE MACRO bq_bytes(x VARCHAR) AS encode(x), (x BLOB) AS x;
CREATE MACRO bq_normalize(x, form, folds) AS
  if(strlen(x) = length(x), if(folds, lower(x), x), py_normalize(x, form, folds));
CREATE MACRO bq_json_value(j, path) AS json_extract_string(json_value(j, path), '$');
CREATE MACRO bq_json_query(j JSON, path) AS json_extract(j, path),
  (j VARCHAR, path) AS nullif(json_extract(j, path)::VARCHAR || '', 'null');
CREATE MACRO bq_json_query_array(j JSON, path) AS json_extract(j, path)::JSON[],
  (j VARCHAR, path) AS list_transform(json_extract(j, path)::JSON[], lambda e: e::VARCHAR || '');
"""


def _normalize(text: str, form: Literal["NFC", "NFKC", "NFD", "NFKD"], folds: bool) -> str:
    """DuckDB has NFC alone, and no case folding. Only text that is not ASCII comes here."""
    normal = unicodedata.normalize(form, text)
    return normal.casefold() if folds else normal


class Storage:
    def __init__(self) -> None:
        # SQL that is sent to the sandbox reaches no file and no extension download.
        self._duck = duckdb.connect(config={"enable_external_access": False, "threads": 2})
        self._duck.create_function("py_normalize", _normalize, ["TEXT", "TEXT", "BOOL"], "TEXT")
        self._duck.execute(_SETUP)
        self._numbers = itertools.count()

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        try:
            return self._duck.execute(sql, parameters).fetchall()
        except duckdb.Error as error:
            raise invalid_query(str(error).partition("\n")[0]) from error

    def query(self, sql: str) -> tuple[list[Field], list[tuple[Any, ...]]]:
        rows = self.run(sql)
        return [field_from_duck(column[0], column[1]) for column in self._duck.description], rows

    def describe(self, sql: str) -> list[Field]:
        return self.query(f"SELECT * FROM ({sql}) LIMIT 0")[0]

    def create(self, fields: Sequence[Field]) -> str:
        """A new, empty relation. Returns its name."""
        name = f"_r{next(self._numbers)}"
        columns = [
            f"{quoted(field['name'])} {duck_type(field)}"
            + (" DEFAULT []" if is_repeated(field) else "")
            + (" NOT NULL" if field.get("mode") == "REQUIRED" else "")
            for field in fields
        ]
        self.run(f"CREATE TABLE {name} ({', '.join(columns) or '_none INTEGER'})")
        return name

    def stage(self, select: str) -> str:
        """A new relation with the rows of a query. Returns its name."""
        name = f"_r{next(self._numbers)}"
        self.run(f"CREATE TABLE {name} AS {select}")
        return name

    def insert(self, relation: str, fields: Sequence[Field], rows: Iterable[object]) -> None:
        """Add rows in the form that `values.row_reader` gives."""
        rows_type = duck_type({"type": "RECORD", "mode": "REPEATED", "fields": fields})
        sql = f"INSERT INTO {relation} BY NAME SELECT _row.* FROM "
        sql += f"(SELECT unnest(?::JSON::{rows_type}) AS _row)"
        # Text at once: batches of dictionaries would have Python collect the whole catalog often.
        remaining = map(json.dumps, rows)
        while batch := list(itertools.islice(remaining, _ROWS_PER_INSERT)):
            self.run(sql, f"[{','.join(batch)}]")

    def drop(self, *relations: str | None) -> None:
        for relation in filter(None, relations):
            self.run(f"DROP TABLE {relation}")

    def close(self) -> None:
        self._duck.close()
