"""Names of datasets and tables: parsing them, and the one way to quote them in SQL."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from pydantic_core import core_schema

from bq_steward.runtime.errors import InputError

PROJECT_PATTERN = r"(?:[a-z0-9-]+(?:\.[a-z0-9-]+)+:)?[A-Za-z0-9][A-Za-z0-9_-]*"
_DATASET = re.compile(rf"({PROJECT_PATTERN})[.:]([A-Za-z0-9_]{{1,1024}})")
_TABLE = re.compile(rf"{_DATASET.pattern}\.([^.]+)")
_RESOURCE = re.compile(r"(?://[^/]+/)?projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)")
_DECORATOR = re.compile(r"[$@].*", re.DOTALL)
_PLAIN_TABLE_ID = re.compile(r"[A-Za-z0-9_ -]*")
_WHOLE_OR_SEGMENTS_QUOTED = re.compile(r"(?:`[^`]+`|[^`.]+)(?:\.(?:`[^`]+`|[^`.]+))*")
_MAX_NAME_LENGTH = 2400


class BadName(InputError, ValueError):
    """Text that names no dataset or table. As a ValueError, pydantic reports it by key."""


def quote_identifier(name: str) -> str:
    """`name` as a GoogleSQL quoted identifier, whatever it holds."""
    escaped = name.replace("\\", "\\\\").replace("`", "\\`")
    return "`" + re.sub(r"[\x00-\x1f\x7f]", lambda c: f"\\x{ord(c[0]):02x}", escaped) + "`"


class _WrittenAsText:
    """Lets configuration, messages and state hold a name as its text."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        raise NotImplementedError

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        def validate(value: object) -> object:
            if isinstance(value, cls):
                return value
            if not isinstance(value, str):
                raise BadName(f"expected a name, found {type(value).__name__}.")
            return cls.parse(value)

        return core_schema.no_info_plain_validator_function(
            validate,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, str]:
        return {"type": "string", "format": "dataset" if cls is DatasetName else "table"}


@dataclass(frozen=True, order=True, slots=True)
class DatasetName(_WrittenAsText):
    project: str
    dataset: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _DATASET.fullmatch(_unquote(text))
        if not match:
            raise BadName(f'"{text[:200]}" is not a dataset name. Write PROJECT.DATASET.')
        return cls(*match.groups())

    def table(self, table: str) -> "TableName":
        return TableName(self.project, self.dataset, table)

    @property
    def sql(self) -> str:
        return f"{quote_identifier(self.project)}.{quote_identifier(self.dataset)}"

    def __str__(self) -> str:
        return f"{self.project}.{self.dataset}"


@dataclass(frozen=True, order=True, slots=True)
class TableName(_WrittenAsText):
    """A table, a view, or with a trailing `*` a wildcard. It never holds a decorator."""

    project: str
    dataset: str
    table: str

    @classmethod
    def parse(cls, text: str, *, drop_decorator: bool = False) -> Self:
        """Read `P.D.T`, `P:D.T` or a resource path, with or without backticks.

        A `$` or `@` decorator narrows a name to a part of the table, so dropping it widens what
        the user asked for. It is refused unless the caller says that this is harmless.
        """
        bare = _unquote(text)
        resource = _RESOURCE.fullmatch(bare)
        match = _TABLE.fullmatch(".".join(resource.groups()) if resource else bare)
        if not match:
            raise BadName(f'"{text[:200]}" is not a table name. Write PROJECT.DATASET.TABLE.')
        project, dataset, decorated = match.groups()
        table = _DECORATOR.sub("", decorated)
        if table != decorated and not drop_decorator:
            raise BadName(f'"{text}" has a decorator. Name the whole table, "{table}".')
        if not _is_table_id(table):
            raise BadName(
                f'"{text[:200]}" is not a table name: a table\'s id holds up to 1,024 bytes of '
                "letters, digits, underscores, dashes and spaces, and a wildcard ends in *."
            )
        return cls(project, dataset, table)

    @classmethod
    def observed(cls, text: str) -> Self | None:
        """The table behind a name in a log or a job; None for INFORMATION_SCHEMA and the like."""
        try:
            return cls.parse(text, drop_decorator=True)
        except BadName:
            return None

    @property
    def parent(self) -> DatasetName:
        return DatasetName(self.project, self.dataset)

    @property
    def is_wildcard(self) -> bool:
        return self.table.endswith("*")

    @property
    def sql(self) -> str:
        return quote_identifier(str(self))

    @property
    def reference(self) -> dict[str, str]:
        """The REST API's TableReference."""
        return {"projectId": self.project, "datasetId": self.dataset, "tableId": self.table}

    @property
    def console_url(self) -> str:
        """The table's page in the Cloud console; for a wildcard, its dataset's."""
        page = {"page": "dataset"} if self.is_wildcard else {"t": self.table, "page": "table"}
        query = urlencode({"p": self.project, "d": self.dataset, **page})
        return f"https://console.cloud.google.com/bigquery?{query}"

    def __str__(self) -> str:
        return f"{self.project}.{self.dataset}.{self.table}"


def _unquote(text: str) -> str:
    if len(text) > _MAX_NAME_LENGTH:
        return ""
    text = text.strip()
    quoted = "`" in text and _WHOLE_OR_SEGMENTS_QUOTED.fullmatch(text)
    return text.replace("`", "") if quoted else text


def _is_table_id(table: str) -> bool:
    stem = table.removesuffix("*")
    allowed = _PLAIN_TABLE_ID.fullmatch(stem) or all(
        (category := unicodedata.category(c))[0] in "LMN" or category in ("Pc", "Pd", "Zs")
        for c in stem
    )
    return bool(table and allowed) and len(stem.encode()) <= 1024
