"""The whole of `steward.yaml`."""

import re
from pathlib import Path
from typing import Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, PrivateAttr, field_validator, model_validator

from bq_steward.runtime.config.erasure import ErasureConfig
from bq_steward.runtime.config.prices import PricesConfig
from bq_steward.runtime.config.pricing import PricingConfig
from bq_steward.runtime.config.purge import PurgeConfig
from bq_steward.runtime.config.section import ProjectId, Section, people
from bq_steward.runtime.config.unused import UnusedConfig
from bq_steward.runtime.config.views import Patterns, ViewSource
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import DatasetName, TableName

T = TypeVar("T")

STATE_DATASETS = (
    "unused",
    "retired",
    "views",
    "views_key",
    "purge",
    "purge_requests",
    "pricing",
    "erasure",
    "erasure_register",
    "slack",
)
_LOCATION = "^([Uu][Ss]|[Ee][Uu]|[A-Za-z]+(-[A-Za-z0-9]+)+)$"
_NO_GROUPS = "Slack knows a member by their own."


class SlackConfig(Section):
    channel: str = Field(min_length=1)
    """The channel's id, such as C0123456789. The token comes from SLACK_BOT_TOKEN."""
    actions: bool = False
    """Put buttons on the messages that ask for a decision, and deploy slack-actions."""
    reviewers: tuple[str, ...] = ()
    """Who may decide on held columns and keep a mart's old route, by their address in Slack."""
    teams: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For an owner of tables that is a team: the addresses of those who may agree to retire."""

    @field_validator("reviewers")
    @classmethod
    def _people(cls, reviewers: tuple[str, ...]) -> tuple[str, ...]:
        return people(reviewers, _NO_GROUPS)

    @field_validator("teams")
    @classmethod
    def _members(cls, teams: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        return {team.casefold(): people(members, _NO_GROUPS) for team, members in teams.items()}


class Config(Section):
    project: ProjectId
    """Runs our jobs and holds our state."""
    location: str = Field("US", json_schema_extra={"pattern": _LOCATION})
    """The one BigQuery location that this file covers: US, EU or a region such as us-east1."""
    time_zone: str = "UTC"
    """The IANA time zone of schedules and of whole days, such as Asia/Tokyo."""
    state_prefix: str = Field("bq_steward", pattern=r"^[A-Za-z][A-Za-z0-9_]{0,99}$")
    """Begins the names of the state datasets and of the topics."""
    audit_log: TableName | None = None
    """A log sink's table, the stem of its daily tables, or a linked bucket's `_AllLogs`."""
    max_bytes_billed: int = Field(2 * 2**40, ge=10 * 2**20)
    """The most bytes that one of our analysis queries may bill on demand: 2 TiB by default."""
    slack: SlackConfig | None = None
    """Where reports go."""
    prices: PricesConfig = PricesConfig()
    """Prices that differ from the location's list prices."""
    unused: UnusedConfig | None = None
    """Finding unused tables."""
    views: tuple[ViewSource, ...] = ()
    """Full and restricted views, an entry for each source dataset."""
    patterns: Patterns = Field(default_factory=dict)
    """Further kinds of personal data to look for: a name and an RE2 expression for each."""
    purge: PurgeConfig | None = None
    """Erasing rows."""
    pricing: PricingConfig | None = None
    """Routing marts to pricing models."""
    erasure: ErasureConfig | None = None
    """Erasing people everywhere, and keeping them erased. It needs `purge`."""

    _folder: Path = PrivateAttr(default_factory=Path)

    @field_validator("location")
    @classmethod
    def _named_by_its_id(cls, name: str) -> str:
        if not re.fullmatch(_LOCATION, name):
            raise ValueError(
                f'"{name[:80]}" is no location. Write US, EU or a region such as asia-northeast1.'
            )
        return name

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'"{name}" is no IANA time zone, such as Asia/Tokyo.') from None
        return name

    @field_validator("views")
    @classmethod
    def _separate_datasets(cls, sources: tuple[ViewSource, ...]) -> tuple[ViewSource, ...]:
        roles: dict[DatasetName, str] = {}
        for entry in sources:
            for role in ("source", "full", "restricted"):
                dataset = getattr(entry, role)
                # Sources may share view datasets, but each dataset keeps to one audience.
                if dataset in roles and (roles[dataset] != role or role == "source"):
                    raise ValueError(f"{dataset} is named as {roles[dataset]} and again as {role}.")
                roles[dataset] = role
        return sources

    @model_validator(mode="after")
    def _nothing_private_is_published(self) -> Self:
        uses = {self.state_dataset(job): "a state dataset" for job in STATE_DATASETS}
        for dataset in self.purge.datasets if self.purge else ():
            if dataset in uses:
                raise ValueError(
                    f"purge.datasets: {dataset} is a state dataset, so a purge could change its "
                    "own plans and approvals. Take it off the list."
                )
        named = [(self.purge.backup_dataset, "purge.backup_dataset")] if self.purge else []
        for number, entry in enumerate(self.views):
            roles = ("source", "full", "restricted")
            named += [(getattr(entry, role), f"views[{number}].{role}") for role in roles]
        for dataset, key in named:
            if dataset in uses:
                raise ValueError(
                    f"{key}: {dataset} is also {uses[dataset]}, so erased rows, identifiers or "
                    "plans could reach the wrong readers. Give each a dataset of its own."
                )
            if key.startswith("purge"):
                uses[dataset] = key
        return self

    @model_validator(mode="after")
    def _erasure_can_purge(self) -> Self:
        if self.erasure and not self.purge:
            raise ValueError("erasure: it erases by purges, so add a `purge` section.")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @property
    def has_buttons(self) -> bool:
        return self.slack is not None and self.slack.actions

    def covers(self, location: str | None) -> bool:
        return (location or "").casefold() == self.location.casefold()

    def check_location(self, dataset: DatasetName, location: str | None, advice: str = "") -> None:
        if not self.covers(location):
            raise InputError(
                f"{dataset} is in {location}, and is not covered: this configuration is for "
                f"{self.location}. {advice}".rstrip()
            )

    def state_dataset(self, job: str) -> DatasetName:
        return DatasetName(self.project, f"{self.state_prefix}_{job}")

    def topic(self, function: str) -> str:
        """The topic that feeds `function`. Terraform derives the same name."""
        return f"projects/{self.project}/topics/{self.state_prefix.replace('_', '-')}-{function}"

    def path(self, written: str) -> Path:
        """A path of the configuration, which is relative to the file's own folder."""
        return self._folder / Path(written).expanduser()

    def located_in(self, folder: Path) -> Self:
        located = self.model_copy()
        located._folder = folder
        return located


def required(section: T | None, name: str) -> T:
    """A job's section, or the error that says that the job is off."""
    if not section:
        raise InputError(f"This job is off: the configuration has no `{name}` section. Add one.")
    return section
