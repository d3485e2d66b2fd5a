"""What every step is handed: the configuration, the clients, the clock and its deadline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Self, TypedDict

from google.api_core.retry import Retry

from bq_steward.runtime._clock import Clock
from bq_steward.runtime.clients import REQUEST_SECONDS, Clients
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import is_passing
from bq_steward.runtime.names import DatasetName, TableName

if TYPE_CHECKING:
    from google.cloud.bigquery import Client

#: Hears (what is being done, units done, units in all if known).
Progress = Callable[[str, int, int | None], None]


class CallLimits(TypedDict):
    retry: Retry
    timeout: float


def _bigquery_time() -> datetime:
    raise NotImplementedError("Cloud puts its own clock in this place.")


def _unheard(_task: str, _done: int, _total: int | None) -> None:
    return None


@dataclass(frozen=True)
class Cloud:
    config: Config
    clients: Clients
    #: BigQuery's time, not the machine's. Before any query has told it, it runs one, and may raise.
    now: Callable[[], datetime] = _bigquery_time
    progress: Progress = _unheard
    #: The `time.monotonic()` by which the step must have saved its place and returned.
    deadline: float = math.inf
    #: How long one request is retried, which outlasts its timeout, and the first pause.
    retry_seconds: float = REQUEST_SECONDS + 15
    pause_seconds: float = 0.5
    #: State tables seen to exist, so that a process asks once.
    known_tables: set[TableName] = field(default_factory=set, repr=False)
    clock: Clock = field(default_factory=Clock, repr=False)
    #: If set, listings of datasets show no other, which keeps a scan away from them.
    only_dataset: DatasetName | None = None
    #: The other configurations of the same report, whose datasets this one need not cover.
    beside: tuple[Config, ...] = ()
    #: How many columns of each source this run left waiting for review, for its record.
    held: dict[str, int] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        # A copy asks for the time within its own limits.
        if getattr(self.now, "__func__", self.now) in (_bigquery_time, Cloud._now):
            object.__setattr__(self, "now", self._now)

    @classmethod
    def connect(cls, config: Config, *, impersonate: str | None = None) -> Self:
        return cls(config, Clients(config.project, config.location, impersonate))

    @property
    def bigquery(self) -> "Client":
        return self.clients.bigquery

    @property
    def limits(self) -> CallLimits:
        """Pass as `**cloud.limits` to each client call: the libraries' defaults wait too long."""
        retry = Retry(
            is_passing, initial=self.pause_seconds, maximum=10, timeout=self.retry_seconds
        )
        return {"retry": retry, "timeout": REQUEST_SECONDS}

    def within(self, seconds: float) -> Self:
        return replace(self, deadline=time.monotonic() + seconds)

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def today(self) -> date:
        return self.now().astimezone(self.config.zone).date()

    def rough_now(self) -> datetime:
        """For what must work while BigQuery does not: until it has told the time, the machine's."""
        return self.now() if self.now != self._now or self.clock.read() else datetime.now(UTC)

    def _now(self) -> datetime:
        while (moment := self.clock.read()) is None:
            from bq_steward.runtime.queries import introduce  # which imports this module

            introduce(self)
        return moment
