"""What a view should be: its SQL and its descriptions. Pure."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.views._forms import HASH, Forms, expression, formed
from bq_steward.views.leaves import key_of, type_of
from bq_steward.views.subjects import Subject
from bq_steward.warehouse.columns import Column, FieldPath, Schema

_FROM = re.compile(r"^FROM `[^`]*\.([^`.]+)` AS src$", re.MULTILINE)
_FORMS = re.compile(r"^  -- Shown as (\{.*\})$", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    sql: Sql
    description: str
    #: The columns of the source that it shows.
    columns: tuple[Column, ...]
    #: The columns that stand for pseudo-columns.
    extras: tuple[Column, ...]

    @property
    def forms(self) -> Forms:
        return forms_of(self.sql)

    @property
    def descriptions(self) -> Mapping[str, str]:
        """Of each column and field, by key."""
        described = Schema(self.columns + self.extras).walk()
        return {key_of(path): column.description for path, column in described}


def full_view(subject: Subject, schema: Schema, description: str) -> Definition:
    # With a star, a column that is dropped between two runs does not break the view.
    return _define(subject, schema, schema.columns, [Sql("src.*")], description)


def restricted_view(
    subject: Subject,
    schema: Schema,
    shown: tuple[Column, ...],
    description: str,
    forms: Forms | None = None,
    key_table: TableName | None = None,
) -> Definition:
    """Of the leaves `shown`, those in `forms` appear in that form."""
    forms = forms or {}
    names = {column.name.lower() for _, column in schema.walk()} if forms else ()
    select = _Select(forms, Sql(_free("_key", names)))
    items = [select.named(column, "src", ()) for column in shown]
    joined = key_table if HASH in forms.values() else None
    columns = formed(shown, forms) if forms else shown
    return _define(subject, schema, columns, items, description, select, joined)


def forms_of(sql: str) -> Forms:
    """The leaves that a view of ours shows in a form, which its schema cannot tell."""
    match = _FORMS.search(sql)
    try:
        return {key: str(form) for key, form in json.loads(match[1]).items()} if match else {}
    except ValueError:  # edited by hand
        return {}


def subject_of(sql: str) -> str | None:
    """The id of the table or family that a view of ours reads, unless somebody rewrote it."""
    match = _FROM.search(sql)
    return re.sub(r"[0-9]+\*$", "*", match[1]) if match else None


def _define(
    subject: Subject,
    schema: Schema,
    columns: tuple[Column, ...],
    items: Sequence[Sql],
    description: str,
    select: "_Select | None" = None,
    key_table: TableName | None = None,
) -> Definition:
    extras = dict(_extras(subject, schema))
    # BigQuery refreshes a view's stored schema only when its SQL changes.
    shape = [(path, type_of(column)) for path, column in Schema(columns).walk()]
    sql = render(
        "bq_steward.views",
        "view",
        fingerprint=Sql(hashlib.sha256(ascii(shape).encode()).hexdigest()[:12]),
        items=[*items, *(Sql(f"{value} AS {extra.name}") for extra, value in extras.items())],
        target=subject.target,
        # JSON has no line break, so no name can end the comment.
        forms=select and select.forms and Sql(json.dumps(select.forms, sort_keys=True)),
        key=select and select.key,
        key_table=key_table,
        suffix=_suffix(subject) if subject.name.is_wildcard else None,
    )
    return Definition(sql, description, columns, tuple(extras))


def _extras(subject: Subject, schema: Schema) -> Iterator[tuple[Column, Sql]]:
    """A view has no pseudo-columns, so readers need these to prune with."""
    taken = {column.name.lower() for column in schema.columns}
    if "_PARTITIONTIME" in schema.pseudo_columns:
        about = "The source's _PARTITIONTIME. Filter on it to read fewer partitions."
        column = Column(_free("partition_time", taken), "TIMESTAMP", description=about)
        yield column, Sql("_PARTITIONTIME")
    if subject.name.is_wildcard:
        about = "The shard's date as YYYYMMDD. Filter on it to read fewer shards."
        yield Column(_free("table_suffix", taken), "STRING", description=about), _suffix(subject)


def _suffix(subject: Subject) -> Sql:
    century = subject.century
    return Sql(f"CONCAT('{century}', _TABLE_SUFFIX)" if century else "_TABLE_SUFFIX")


@dataclass(frozen=True)
class _Select:
    """Writes the select list of a restricted view."""

    forms: Forms
    #: The alias of the key's row.
    key: Sql

    def named(self, column: Column, source: str, parent: FieldPath) -> Sql:
        name = identifier(column.name)
        return Sql(f"{self._value(column, f'{source}.{name}', (*parent, column.name))} AS {name}")

    def _value(self, column: Column, source: str, path: FieldPath) -> str:
        """Every struct is rebuilt, even with nothing to hide: a whole one would show new fields."""
        form = self.forms.get(key_of(path))
        if column.type != "STRUCT" and not form:
            return source
        if not column.repeated:
            one = self._one(column, source, path)
            return one if form else f"IF({source} IS NULL, NULL, {one})"
        taken = {field.name.lower() for field in column.fields}
        item, offset = _free(f"_item{len(path)}", taken), _free(f"_offset{len(path)}", taken)
        one = self._one(column, item, path)
        # BigQuery cannot return an array that holds a NULL.
        where = f" WHERE {one} IS NOT NULL" if form == "domain" else ""
        return (
            f"ARRAY(SELECT {one} "
            f"FROM UNNEST({source}) AS {item} WITH OFFSET AS {offset}{where} ORDER BY {offset})"
        )

    def _one(self, column: Column, source: str, path: FieldPath) -> str:
        if column.type != "STRUCT":
            return expression(self.forms[key_of(path)], column.type, source, self.key)
        indent = "\n" + "  " * len(path)
        fields = ",".join(f"{indent}  {self.named(each, source, path)}" for each in column.fields)
        return f"STRUCT({fields}{indent})"


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
