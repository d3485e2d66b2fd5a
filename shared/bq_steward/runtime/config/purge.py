"""The `purge` section."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from bq_steward.runtime.config.section import Section, people
from bq_steward.runtime.names import DatasetName


class PurgeConfig(Section):
    datasets: tuple[DatasetName, ...] = Field(min_length=1)
    """Nothing outside these datasets can be touched."""
    backup_dataset: DatasetName
    """Holds the backups and the identifiers. It has no default partition expiration."""
    backup_days: int = Field(14, ge=1, le=365)
    """How long a purge can be restored. A plan keeps the value that it was made with."""
    max_percent: float = Field(10, gt=0, le=100)
    """The share of the counted rows above which `apply` needs a higher `--max-percent`."""
    max_cost: float | None = Field(None, gt=0)
    """The estimated cost above which `apply` needs a higher `--max-cost`."""
    concurrency: int = Field(20, ge=1, le=100)
    """A purge's shards in work at once. BigQuery runs at most 100 snapshot jobs at a time."""
    approvers: tuple[str, ...] = ()
    """If there are any, one who did not make a plan must approve it. Addresses, not groups."""

    @field_validator("approvers")
    @classmethod
    def _people(cls, approvers: tuple[str, ...]) -> tuple[str, ...]:
        return people(approvers, "BigQuery records no group as a caller.")

    @model_validator(mode="after")
    def _backups_apart(self) -> Self:
        if self.backup_dataset in self.datasets:
            raise ValueError(
                f"{self.backup_dataset} is in `datasets`, whose readers would see the erased rows "
                "and the identifiers. Give the backups a dataset of their own."
            )
        return self
