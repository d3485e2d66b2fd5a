"""What a check is, and how its failure is put into words."""

import re
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from google.api_core.exceptions import GoogleAPICallError

from bq_steward._selftest.scratch import Scratch
from bq_steward.runtime.errors import EXPECTED, StewardError, cause_of, is_denied

T = TypeVar("T")

#: The least role for a permission that a refusal names. The first match counts.
_ROLES = {
    r"bigquery\.jobs\.create": "bigquery.jobUser",
    r"bigquery\.datasets\.create": "bigquery.user",
    r"bigquery\.jobs\.|INFORMATION_SCHEMA\.JOBS|job history": "bigquery.resourceViewer",
    r"datalineage\.|Data Lineage": "datalineage.viewer",
    r"serviceusage\.": "serviceusage.serviceUsageConsumer",
    r"INFORMATION_SCHEMA": "bigquery.metadataViewer",
    r"bigquery\.(tables|datasets|rowAccessPolicies)\.": "bigquery.dataOwner",
    r"": "bigquery.admin",
}
_REFUSAL = re.compile(r"denied|does not have|lacks", re.IGNORECASE)
#: The jobs' advice that presumes a configuration file, and ours in its place.
_ADVICE = {
    " `bq-steward doctor` lists what to grant.": "",
    "Raise `max_bytes_billed` in the configuration to allow it.": "Try a project with fewer jobs.",
}


@dataclass(frozen=True)
class Result:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Check:
    name: str
    #: What holds if it passes.
    claim: str
    #: Raises if the claim is false. What it returns qualifies the claim.
    attempt: Callable[[Scratch], str | None]
    #: The last word of its dataset's name.
    dataset: str

    def run(self, scratch: Scratch) -> Result:
        try:
            return Result(self.name, True, self.attempt(scratch) or self.claim)
        except Exception as error:  # a bug that only a real project shows is a finding too
            return Result(self.name, False, f"{explain(error)} Expected: {self.claim}")


def check(
    claim: str, dataset: str = "tables"
) -> Callable[[Callable[[Scratch], str | None]], Check]:
    return lambda attempt: Check(attempt.__name__, claim, attempt, dataset)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise StewardError(f"{what}: found {found!r}, not {wanted!r}.")


def expect_none(failures: Iterable[str]) -> None:
    if causes := " ".join(dict.fromkeys(failures)):
        raise StewardError(causes)


@contextmanager
def refused(what: str, kind: type[GoogleAPICallError], words: str = "") -> Iterator[None]:
    """Any other failure is passed on, so that its own cause is reported."""
    try:
        yield
    except kind as error:
        if words not in cause_of(error):
            raise
    else:
        raise StewardError(f"{what} was not refused.")


def explain(error: BaseException) -> str:
    if not isinstance(error, EXPECTED):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"A bug at {Path(frame.filename).name}:{frame.lineno}: {error!r}."
    said = cause_of(error)
    for theirs, ours in _ADVICE.items():
        said = said.replace(theirs, ours)
    if (is_denied(error) or _REFUSAL.search(said)) and "roles/" not in said:
        role = next(role for pattern, role in _ROLES.items() if re.search(pattern, said))
        said += f" Grant this account roles/{role} on the project."
    return said


def eventually(scratch: Scratch, what: str, look: Callable[[], T | None]) -> T:
    """For what BigQuery shows only after a while, such as a job in its history."""
    cloud = scratch.cloud
    deadline = time.monotonic() + cloud.retry_seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise StewardError(f"{what} did not appear within {cloud.retry_seconds:g} seconds.")
        time.sleep(10 * cloud.pause_seconds)
    return found
