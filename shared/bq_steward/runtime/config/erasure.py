"""The `erasure` section."""

import re
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from bq_steward.runtime.config.section import ProjectId, Section
from bq_steward.runtime.names import TableName

Text = Annotated[str, StringConstraints(min_length=1)]

#: The headings of a file of people that are no kinds.
OTHER_HEADINGS = ("reference", "received")

_KIND = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_USUALLY_SHARED = re.compile(r"(?i)device|cookie|browser|pseudo|anonymous|household|(^|_)ip($|_)")


class IdentifierKind(Section):
    columns: tuple[Text, ...] = Field(min_length=1)
    """The columns that hold it: names, dotted paths or P.D.T.COLUMN. Globs are allowed."""
    ignore_case: bool = False
    """Whether it matches whatever its letter case, outer space or character width."""
    shareable: bool | None = None
    """Whether several people may use one, as a tablet. By default the kind's name tells."""


class ErasureConfig(Section):
    projects: tuple[ProjectId, ...] = ()
    """Where to look. By default, the projects of `purge.datasets`, which alone can be changed."""
    identifiers: dict[str, IdentifierKind]
    """The kinds of identifier, such as user_id and email."""
    directories: tuple[TableName, ...] = ()
    """Tables that tie a person's identifiers together."""
    redact: dict[TableName, tuple[Text, ...]] = Field(default_factory=dict)
    """Tables whose rows stay, each with the columns that become NULL beside its identifiers."""
    exempt: dict[str, Text] = Field(default_factory=dict)
    """Tables that are left alone, as P.D.T or P.D, each with the reason. Globs are allowed."""
    due_days: int = Field(30, ge=1, le=365)
    """How long after it was received a request is due. It keeps the date that it was added with."""
    watch_days: int = Field(400, ge=1, le=3650)
    """How long after their erasure people are looked for, and their keyed hashes kept."""

    @field_validator("identifiers")
    @classmethod
    def _usable_as_headings(cls, kinds: dict[str, IdentifierKind]) -> dict[str, IdentifierKind]:
        if not kinds:
            raise ValueError("name a kind, as in {email: {columns: [email]}}.")
        taken = set(OTHER_HEADINGS)
        for name in kinds:
            if not _KIND.fullmatch(name):
                raise ValueError(f'"{name[:80]}" is no kind. Use letters, digits and underscores.')
            if (heading := name.replace("_", "").lower()) in taken:
                raise ValueError(f'"{name}" would be the same heading as another. Rename it.')
            taken.add(heading)
        return kinds

    @field_validator("directories")
    @classmethod
    def _single_tables(cls, tables: tuple[TableName, ...]) -> tuple[TableName, ...]:
        for table in tables:
            if table.is_wildcard:
                raise ValueError(f"{table} is a family. Name one table, or a view on the family.")
        return tuple(dict.fromkeys(tables))

    @field_validator("exempt")
    @classmethod
    def _full_names(cls, reasons: dict[str, str]) -> dict[str, str]:
        # A glob that could never match would let a plan delete what is under a legal hold.
        named = {re.sub(r"^([^.:]+):", r"\1.", g.replace("`", "")): r for g, r in reasons.items()}
        for name in named:
            if "." not in name and "*" not in name:
                raise ValueError(f'"{name[:200]}" is no full name. Write PROJECT.DATASET.TABLE.')
        return named

    @property
    def shareable_kinds(self) -> list[str]:
        return [
            name
            for name, kind in self.identifiers.items()
            if (_USUALLY_SHARED.search(name) if kind.shareable is None else kind.shareable)
        ]

    @property
    def caseless_kinds(self) -> list[str]:
        return [name for name, kind in self.identifiers.items() if kind.ignore_case]

    def exemption(self, table: TableName) -> str | None:
        """The glob of `exempt` that names the table or its dataset."""
        names = str(table), str(table.parent)
        return next((g for g in self.exempt if any(fnmatchcase(n, g) for n in names)), None)
