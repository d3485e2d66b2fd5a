"""Datasets and tables. Each is the JSON that was received, and a table's rows are in DuckDB."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from bq_sandbox.errors import duplicate, invalid, not_found
from bq_sandbox.schemas import Field, normalized, quoted
from bq_sandbox.sizes import EMPTY, Partition, Sizes, measure, partition_of
from bq_sandbox.storage import Storage
from bq_sandbox.values import millis

Json = dict[str, Any]

PARTITION_TIME: Field = {"name": "_PARTITIONTIME", "type": "TIMESTAMP"}
LAYOUT = ("timePartitioning", "rangePartitioning", "clustering", "requirePartitionFilter")
_LABEL_KEY = re.compile(r"[^\W\d_A-Z][^\WA-Z]*(-[^\WA-Z]*)*")
_LABEL_VALUE = re.compile(r"[^\WA-Z]*(-[^\WA-Z]*)*")
_serials = itertools.count(1)


class Ref(NamedTuple):
    project: str
    dataset: str
    table: str

    @classmethod
    def of(cls, reference: Json) -> "Ref":
        return cls(reference["projectId"], reference["datasetId"], reference["tableId"])

    @property
    def json(self) -> Json:
        return {"projectId": self.project, "datasetId": self.dataset, "tableId": self.table}

    @property
    def parent(self) -> "Ref":
        return self._replace(table="")

    def __str__(self) -> str:
        return f"{self.project}:{self.dataset}.{self.table}".removesuffix(".")


@dataclass
class Resource:
    ref: Ref
    json: Json
    #: Tells a recreated resource from the one that had its name.
    serial: int = field(default_factory=lambda: next(_serials))

    def touch(self, now: str) -> None:
        self.json.update(etag=f"e{next(_serials)}==", lastModifiedTime=now)


@dataclass
class Table(Resource):
    relation: str | None = None
    #: Streamed rows wait in a relation of their own, which DML and copies cannot reach.
    buffer: str | None = None
    buffered_at: datetime | None = None
    insert_ids: set[str] = field(default_factory=set)
    measured: Sizes | None = EMPTY
    policy: Json = field(default_factory=lambda: {"etag": "ACAB"})
    row_policies: list[Json] = field(default_factory=list)
    #: How many snapshots, clones and restores lie between it and a table with storage of its own.
    depth: int = 0
    #: When each partition was last written, and the relation and row id up to which that is known.
    written: dict[Partition, datetime] = field(default_factory=dict)
    dated: tuple[str | None, int] = (None, 0)

    @property
    def kind(self) -> str:
        return str(self.json["type"])

    @property
    def fields(self) -> list[Field]:
        return list(self.json.get("schema", {}).get("fields", ()))

    @property
    def by_ingestion_time(self) -> bool:
        return "timePartitioning" in self.json and not self.json["timePartitioning"].get("field")

    @property
    def stored_fields(self) -> list[Field]:
        return self.fields + [PARTITION_TIME] * self.by_ingestion_time

    @property
    def partition_column(self) -> str | None:
        spec = self.json.get("timePartitioning") or self.json.get("rangePartitioning") or {}
        return "_PARTITIONTIME" if self.by_ingestion_time else spec.get("field")


@dataclass
class Dataset(Resource):
    tables: dict[str, Table] = field(default_factory=dict)
    #: The serials of the views and datasets that its access list authorized.
    authorized: set[int] = field(default_factory=set)


def check_labels(labels: Mapping[str, str] | None) -> None:
    for key, value in (labels or {}).items():
        fits = len(key) <= 63 and len(value) <= 63
        if not (fits and _LABEL_KEY.fullmatch(key) and _LABEL_VALUE.fullmatch(value)):
            raise invalid(f'Label "{key}": "{value}" has invalid characters, or is too long.')


class Catalog:
    def __init__(self, storage: Storage, now: Callable[[], datetime]) -> None:
        self.storage = storage
        self.now = now
        self.projects: dict[str, dict[str, Dataset]] = defaultdict(dict)

    def dataset(self, ref: Ref) -> Dataset:
        if found := self.projects[ref.project].get(ref.dataset):
            return found
        raise not_found(f"Dataset {ref.parent}")

    def find(self, ref: Ref) -> Table | None:
        table = self.dataset(ref).tables.get(ref.table)
        return table if table and self._alive(table) else None

    def table(self, ref: Ref) -> Table:
        if found := self.find(ref):
            return found
        raise not_found(f"Table {ref}")

    def tables(self, dataset: Dataset, prefix: str = "") -> list[Table]:
        named = [dataset.tables[name] for name in sorted(dataset.tables) if name.startswith(prefix)]
        return list(filter(self._alive, named))

    def add_dataset(self, ref: Ref, resource: Json) -> Dataset:
        if not re.fullmatch(r"[A-Za-z0-9_]{1,1024}", ref.dataset):
            raise invalid(f'Invalid dataset ID "{ref.dataset}".')
        if ref.dataset in self.projects[ref.project]:
            raise duplicate(f"Dataset {ref}")
        check_labels(resource.get("labels"))
        location = resource.get("location") or "US"
        dataset = Dataset(ref, {"creationTime": millis(self.now()), **resource})
        dataset.json.update(
            kind="bigquery#dataset",
            id=str(ref),
            type="DEFAULT",
            datasetReference={"projectId": ref.project, "datasetId": ref.dataset},
            location=location.lower() if "-" in location else location.upper(),
        )
        dataset.touch(dataset.json["creationTime"])
        self.projects[ref.project][ref.dataset] = dataset
        return dataset

    def add_table(self, ref: Ref, resource: Json, *, replace: bool = False) -> Table:
        dataset = self.dataset(ref)
        kinds = {unicodedata.category(character) for character in ref.table} - {"Pc", "Pd", "Zs"}
        if not 0 < len(ref.table.encode()) <= 1024 or any(kind[0] not in "LMN" for kind in kinds):
            raise invalid(f'Invalid table ID "{ref.table}".')
        check_labels(resource.get("labels"))
        table = Table(ref, {"creationTime": millis(self.now()), **resource})
        table.json.update(kind="bigquery#table", id=str(ref), tableReference=ref.json)
        table.json.update(type=_kind(resource), location=dataset.json["location"])
        if "schema" in resource:
            table.json["schema"] = {"fields": normalized(table.fields)}
        if lifetime := dataset.json.get("defaultTableExpirationMs"):
            table.json.setdefault("expirationTime", str(int(millis(self.now())) + int(lifetime)))
        table.touch(resource.get("lastModifiedTime") or table.json["creationTime"])
        if existing := self.find(ref):
            if not replace:
                raise duplicate(f"Table {ref}")
            self.drop(existing)
        dataset.tables[ref.table] = table
        return table

    def drop(self, table: Table) -> None:
        self.storage.drop(table.relation, table.buffer)
        table.measured = table.measured or EMPTY
        del self.dataset(table.ref).tables[table.ref.table]

    def relation(self, table: Table) -> str:
        table.relation = table.relation or self.storage.create(table.stored_fields)
        return table.relation

    def all_rows(self, table: Table) -> str:
        """SQL for the stored and the buffered rows."""
        if table.buffer:
            return f"(FROM {self.relation(table)} UNION ALL FROM {table.buffer})"
        return self.relation(table)

    def append(self, table: Table, rows: Iterable[Json]) -> None:
        self.storage.insert(self.relation(table), table.fields, rows)
        self.changed(table)

    def stream(self, table: Table, rows: Iterable[Json]) -> None:
        table.buffer = table.buffer or self.storage.create(table.stored_fields)
        table.buffered_at = self.now()
        self.storage.insert(table.buffer, table.fields, rows)

    def flush(self, table: Table) -> None:
        if table.buffer:
            self.storage.run(f"INSERT INTO {self.relation(table)} FROM {table.buffer}")
            self.storage.drop(table.buffer)
            table.buffer = table.buffered_at = None
            self.changed(table)

    def changed(self, table: Table, updated: Iterable[Partition] = ()) -> None:
        """Note that the stored rows changed, and give new ones their ingestion time."""
        if table.by_ingestion_time:
            unit = table.json["timePartitioning"].get("type", "DAY")
            sql = f"UPDATE {self.relation(table)} SET _PARTITIONTIME = date_trunc(?, ?)"
            self.storage.run(f"{sql} WHERE _PARTITIONTIME IS NULL", unit, self.now())
        if table.partition_column:
            table.written |= dict.fromkeys([*updated, *self._appended(table)], self.now())
        table.measured = None
        table.touch(millis(self.now()))

    def set_fields(self, table: Table, fields: list[Field]) -> None:
        """Change the schema, and keep the values of the columns that stay."""
        before = {each["name"].lower() for each in table.stored_fields}
        table.json["schema"] = {"fields": fields}
        kept = [quoted(f["name"]) for f in table.stored_fields if f["name"].lower() in before]

        def rebuilt(old: str | None) -> str | None:
            new = old and self.storage.create(table.stored_fields)
            if new and kept:
                self.storage.run(f"INSERT INTO {new} BY NAME SELECT {', '.join(kept)} FROM {old}")
            self.storage.drop(old)
            return new

        table.relation, table.buffer = rebuilt(table.relation), rebuilt(table.buffer)

    def sizes(self, table: Table) -> Sizes:
        if table.measured is None:
            partition = partition_of(table.json, table.partition_column)
            table.measured = measure(self.storage, self.relation(table), table.fields, partition)
        return table.measured

    def size(self, table: Table) -> tuple[int, int]:
        """Stored rows, and their bytes, unless those were stated at creation."""
        measured = self.sizes(table)
        return measured.rows, int(table.json.get("numBytes", measured.total))

    def long_term_bytes(self, table: Table) -> int:
        is_old = int(table.json["lastModifiedTime"]) < int(millis(self.now() - timedelta(days=90)))
        return self.size(table)[1] if is_old else 0

    def _appended(self, table: Table) -> list[Partition]:
        """The partitions that have gained rows since the last call."""
        relation = self.relation(table)
        start = table.dated[1] if table.dated[0] == relation else 0
        partition = partition_of(table.json, table.partition_column)
        sql = f"SELECT {partition}, max(rowid) FROM {relation} WHERE rowid >= {start} GROUP BY 1"
        last = dict(self.storage.run(sql))
        table.dated = relation, max(last.values(), default=start - 1) + 1
        return list(last)

    def _alive(self, table: Table) -> bool:
        expires = table.json.get("expirationTime")
        if expires and int(expires) <= int(millis(self.now())):
            self.drop(table)
            return False
        if table.buffered_at and self.now() - table.buffered_at > timedelta(minutes=30):
            self.flush(table)
        return True


def _kind(resource: Json) -> str:
    kinds = {
        "view": "VIEW",
        "materializedView": "MATERIALIZED_VIEW",
        "externalDataConfiguration": "EXTERNAL",
        "snapshotDefinition": "SNAPSHOT",
    }
    return next((kind for key, kind in kinds.items() if key in resource), "TABLE")
