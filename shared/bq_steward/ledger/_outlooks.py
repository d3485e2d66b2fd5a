"""What a job tells `status` of itself: which of its state to read, and what that says."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from bq_steward.ledger._runs import Run
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.state import StateTable, Stored
from bq_steward.runtime.templates import Sql


@dataclass(frozen=True)
class Look:
    """The rows of a state table that matter."""

    table: StateTable[Any]
    days: int | None = None
    #: Only those of its last write.
    last_write: bool = False
    #: A condition on the `body` of the rows that count.
    where: Sql | None = None


@dataclass(frozen=True)
class Waiting:
    """Something that only a person can carry on."""

    job: str
    kind: str
    what: str
    command: str
    count: int = 1
    until: datetime | None = None


@dataclass(frozen=True)
class Standing:
    waiting: Sequence[Waiting] = ()
    #: Work that has failed although its runs ended well, a sentence each.
    failures: Sequence[str] = ()
    #: The subjects whose runs are still to end. The others' were dropped or finished otherwise.
    subjects: Collection[str] = ()


@dataclass(frozen=True)
class Rhythm:
    """A scheduled run, which is late when it stays away."""

    #: The `by` of its records.
    runners: Collection[str]
    #: The longest gap of Terraform's default, for a scheduler that left no word of itself.
    usual_gap: timedelta
    #: The empty table, in the job's dataset, whose description is the schedule.
    table: str = "schedule"


@dataclass(frozen=True)
class Outlook:
    #: The command that does by hand what the schedule does, or else shows what is wrong.
    command: str
    rhythms: Sequence[Rhythm]
    #: Pure. It is called only if each of `looks` could be read; `optional` ones may be empty.
    judge: Callable[[Config, Stored, Sequence[Run], datetime], Standing] = lambda *_: Standing()
    looks: Sequence[Look] = ()
    optional: Sequence[Look] = ()
    #: Whether `judge` tells stalled work from long work, which the run records cannot.
    times_its_work: bool = False
    #: Like `optional`, and read only with `slack.actions`.
    with_buttons: Sequence[Look] = ()
