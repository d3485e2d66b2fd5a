"""Run records: how each job's work began and ended. They are streamed, and so cost no job."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from google.api_core.exceptions import Forbidden

from bq_steward.runtime._events import Event
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import (
    EXPECTED,
    StewardError,
    UnknownName,
    describe,
    is_passing,
    reason_of,
)
from bq_steward.runtime.jobs import StillRunning
from bq_steward.runtime.messages import Message, Tick
from bq_steward.runtime.state import StateTable

log = logging.getLogger(__name__)

JOBS = ("unused", "views", "purge", "erasure", "pricing")

#: `handed_on` ends one part of a run that goes on elsewhere.
Outcome = Literal["started", "handed_on", "done", "failed"]

#: How long a run may be overdue, or silent. Pub/Sub retries a message for three hours.
PATIENCE = timedelta(hours=6)
WITHHELD = "The cause ({}) may quote personal data, so it is left to the log or the terminal."

_RETRY_SECONDS = 5
_QUIET_SECONDS = 600
#: Told by its words, since those are all that a row of `faults` has.
_JUNK = re.compile(
    r"(The|A) (\S+ )?message |This release reads \S+ messages |This job is off"
    r"|There is no purge request |Request \S+ has not been applied"
)


class Run(Event):
    """A run of a function or a command began, or ended."""

    #: The function, or the command as `bq-steward views apply`.
    by: str
    #: The source dataset or the purge request, where the work is about one.
    subject: str = ""
    outcome: Outcome
    at: datetime
    #: Whether a schedule's message led to it.
    scheduled: bool = False
    cause: str = ""
    #: How many columns a sync left waiting for review.
    held: int | None = None

    @property
    def is_command(self) -> bool:
        return self.by.startswith("bq-steward ")


#: Only the last of each kind counts, so a reader's rows do not grow with the number of runs.
RUNS = {
    job: StateTable(
        job,
        "runs",
        Run,
        key=lambda run: f"{run.by} {run.outcome}{' scheduled' if run.scheduled else ''}",
        scope=lambda run: run.subject,
    )
    for job in JOBS
}


def record(cloud: Cloud, job: str, runs: Sequence[Run]) -> None:
    """One write. The work neither fails nor waits long for a record that cannot be written."""
    if not (runs and getattr(cloud.config, job)):
        return
    seconds = min(cloud.retry_seconds, _RETRY_SECONDS)
    try:
        RUNS[job].stream(replace(cloud, now=lambda: runs[0].at, retry_seconds=seconds), runs)
    except EXPECTED as error:
        is_reader = isinstance(error, Forbidden) and runs[0].is_command
        level = logging.INFO if is_reader else logging.WARNING
        log.log(level, "The run was not recorded: %s", describe(error))


def is_junk(cause: str) -> bool:
    """Whether a message failed for what it is, which says nothing about the job."""
    return bool(_JUNK.match(cause))


def cause_to_keep(job: str, error: BaseException) -> str:
    """A bug's words, and those of a purge's failure, may quote an identifier or a condition."""
    if not isinstance(error, EXPECTED):
        return f"A bug in bq-steward ({type(error).__name__}). The log or terminal has its trace."
    is_of_service = isinstance(error, Forbidden) or is_passing(error)
    if job == "purge" and (isinstance(error, StewardError) or not is_of_service):
        return WITHHELD.format(reason_of(error) or type(error).__name__)
    return describe(error)


@dataclass(frozen=True)
class Recorder:
    """A `Handler`'s witness, which records the runs of its function."""

    job: str
    #: The field that names a message's subject.
    subject: str = ""
    #: Messages that come by the thousand. Only their lasting failures are recorded, and sparingly.
    bulk: tuple[type[Message], ...] = ()
    #: Messages that a further schedule sends. Their records are by `<function> <kind>`.
    timed: tuple[type[Message], ...] = ()
    #: Messages whose work is no run of the job, and so must not pass for one.
    unrecorded: tuple[type[Message], ...] = ()
    _quiet_until: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def __call__(
        self, function: str, message: Message, cloud: Cloud, sent: datetime | None
    ) -> Iterator[Callable[[Sequence[Message]], None]]:
        if isinstance(message, self.unrecorded):
            yield lambda _following: None
            return
        subject = self._subject_of(message)
        scheduled = isinstance(message, (Tick, *self.timed))
        is_bulk = isinstance(message, self.bulk)
        if isinstance(message, self.timed):
            function = f"{function} {message.kind}"
        last = sent

        def write(outcome: Outcome, cause: str = "", begun: Sequence[tuple[str, str]] = ()) -> None:
            nonlocal last
            # Asking for the time would be a job, and a step that ran none has only the machine's.
            now = cloud.rough_now()
            at = last = max(now, last + timedelta(microseconds=1)) if last else now
            run = Run(by=function, subject=subject, outcome=outcome, at=at, scheduled=scheduled)
            told = run.model_copy(update={"cause": cause, "held": cloud.held.get(subject)})
            starts = (Run(by=by, subject=it, outcome="started", at=at) for by, it in begun)
            record(cloud, self.job, [told, *starts])

        def hand_on(following: Sequence[Message]) -> None:
            if not is_bulk:
                parts = {(each.function, self._subject_of(each)) for each in following}
                write("handed_on" if parts else "done", begun=sorted(parts))

        if scheduled:
            write("started")
        try:
            yield hand_on
        except StillRunning:
            raise
        except Exception as error:
            if self._counts(error, subject, is_bulk):
                write("failed", cause_to_keep(self.job, error))
            raise

    def _subject_of(self, message: Message) -> str:
        return str(getattr(message, self.subject, ""))

    def _counts(self, error: Exception, subject: str, is_bulk: bool) -> bool:
        if isinstance(error, UnknownName) or is_junk(describe(error)):
            return False
        if not is_bulk:
            return True
        if is_passing(error) or time.monotonic() < self._quiet_until.get(subject, 0):
            return False
        self._quiet_until[subject] = time.monotonic() + _QUIET_SECONDS
        return True
