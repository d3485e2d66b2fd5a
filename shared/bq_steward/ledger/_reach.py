"""Which tables a purge covers, and what can be decided about it. No client is imported."""

from datetime import date
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.shards import as_shard

#: What an operator can decide about a request.
Action = Literal["applied", "cancelled", "restoring", "restored"]


class Reach(BaseModel):
    """The tables that a purge is about."""

    model_config = ConfigDict(frozen=True)

    #: Shard families, as `P.D.events_*`, and single tables.
    targets: tuple[TableName, ...]
    first_day: date | None = None
    last_day: date | None = None
    #: Shards that the condition does not fit, and that the operator agreed to leave alone.
    skipped: frozenset[TableName] = frozenset()

    @cached_property
    def datasets(self) -> list[DatasetName]:
        return sorted({target.parent for target in self.targets})

    @cached_property
    def _named(self) -> frozenset[TableName]:
        return frozenset(self.targets)

    def covers(self, table: TableName) -> bool:
        """By name alone, so that a shard which appears later is covered too."""
        if table.is_wildcard or table in self.skipped:
            return False
        return table in self._named or self.covers_as_shard(table)

    def covers_as_shard(self, table: TableName) -> bool:
        shard = as_shard(table)
        return shard is not None and shard.family in self._named and self.spans(shard.day)

    def spans(self, day: date) -> bool:
        return (self.first_day or date.min) <= day <= (self.last_day or date.max)
