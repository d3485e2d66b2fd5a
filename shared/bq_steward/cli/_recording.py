"""The run record of a command that changes or stores something."""

from collections.abc import Mapping
from dataclasses import dataclass

from bq_steward.ledger._runs import Run, cause_to_keep, record
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError


@dataclass
class Recording:
    cloud: Cloud
    job: str
    command: str
    #: Each subject of the run, with why its work is incomplete if it is.
    causes: dict[str, str]
    explained: bool = False

    def explain(self, causes: Mapping[str, str]) -> None:
        """Say how each subject fared, where the exit status does not."""
        self.causes, self.explained = dict(causes), True

    def end(self, ok: bool) -> None:
        untold = "" if ok or self.explained else "It left work undone, and its output says which."
        self._write({subject: cause or untold for subject, cause in self.causes.items()})

    def fail(self, error: BaseException) -> None:
        """Bad input and Ctrl-C are no failure of the job."""
        if not isinstance(error, InputError | KeyboardInterrupt):
            self._write(dict.fromkeys(self.causes, cause_to_keep(self.job, error)))

    def _write(self, causes: Mapping[str, str]) -> None:
        at, held = self.cloud.rough_now(), self.cloud.held
        runs = [
            Run(
                by=self.command,
                subject=subject,
                outcome="failed" if cause else "done",
                at=at,
                cause=cause,
                held=held.get(subject),
            )
            for subject, cause in causes.items()
        ]
        record(self.cloud, self.job, runs)
