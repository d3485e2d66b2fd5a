"""The `unused` section."""

import re
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from bq_steward.runtime.config.section import ProjectId, Section
from bq_steward.runtime.names import TableName

MAX_NOTICE_DAYS = 365

_Name = Annotated[str, StringConstraints(min_length=1, max_length=254)]


class UnusedConfig(Section):
    projects: tuple[ProjectId, ...] = Field(min_length=1)
    """Where the tables are."""
    job_projects: tuple[ProjectId, ...] = ()
    """Other projects whose job history counts."""
    roots: tuple[TableName, ...] = ()
    """If set, judge only what descends from these tables."""
    lookback_days: int = Field(100, ge=1, le=3650)
    """The window: how long a table must have gone unread."""
    ignore_principals: tuple[str, ...] = ()
    """Accounts whose reads are no use, such as scanners. Globs are allowed."""
    keep: tuple[str, ...] = ()
    """Tables or datasets that are never candidates, as P.D.T or P.D. Globs are allowed."""
    retire_days: int = Field(90, ge=1, le=3650)
    """How long a retired table can be restored."""
    notice_days: int = Field(14, ge=1, le=MAX_NOTICE_DAYS)
    """How long an owner has to object."""
    owners: dict[str, _Name] = Field(default_factory=dict)
    """The owner of the tables that a glob of P.D.T or P.D matches. The longest glob wins."""
    owner_label: str = Field("owner", min_length=1, max_length=63)
    """The label that names the owner of a table or a dataset."""
    contacts: dict[str, _Name] = Field(default_factory=dict)
    """The id of each owner's Slack channel or member. The others are told in slack.channel."""

    @field_validator("ignore_principals")
    @classmethod
    def _addresses(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        addresses = tuple(re.sub("^(serviceAccount|user):", "", glob) for glob in globs)
        for address in addresses:
            if not address.strip("*?@."):
                raise ValueError(f'"{address}" would ignore every reader. Name the accounts.')
            if address.startswith(("group:", "domain:")):
                raise ValueError(f'"{address[:200]}": the log names accounts, not their groups.')
        return addresses

    @field_validator("keep")
    @classmethod
    def _full_names(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_full_name, globs))

    @field_validator("owners")
    @classmethod
    def _full_keys(cls, owners: dict[str, str]) -> dict[str, str]:
        return {_full_name(glob): owner for glob, owner in owners.items()}


def _full_name(glob: str) -> str:
    # A glob that could never match would do nothing, and nobody would notice.
    name = re.sub(r"^([^.:]+):", r"\1.", glob.replace("`", ""))
    if "." not in name and "*" not in name:
        raise ValueError(f'"{name[:200]}" is no full name. Write PROJECT.DATASET.TABLE.')
    return name
