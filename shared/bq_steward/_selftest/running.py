"""A run: make the datasets, try the checks side by side, and remove the datasets come what may."""

import secrets
import tempfile
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bq_steward._selftest import api_assumptions, rehearsals, sql_assumptions
from bq_steward._selftest.checks import Check, Result, explain
from bq_steward._selftest.scratch import Datasets, Scratch
from bq_steward.runtime.clients import Clients
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import STATE_DATASETS, Config
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.queries import current_user

if TYPE_CHECKING:
    from google.cloud.bigquery import Client

T = TypeVar("T")

#: The longest come first.
CHECKS = [
    each
    for module in (rehearsals, api_assumptions, sql_assumptions)
    for each in vars(module).values()
    if isinstance(each, Check)
]
#: For the checks. The rest of ten minutes is for removing the datasets.
SECONDS = 480
_WORKERS = 12
_MAX_BYTES_BILLED = 2 * 2**30


class _Revocable(Clients):
    """A thread cannot be stopped. But one that gets no client cannot make a dataset anew."""

    revoked = False

    @property
    def bigquery(self) -> "Client":
        if self.revoked:
            raise StewardError("The self-test has ended.")
        return super().bigquery


def scratch_config(project: str, location: str) -> Config:
    """Every dataset of the run is named as a state dataset is: `<state_prefix>_<word>`."""
    return Config(
        project=project,
        location=location,
        state_prefix=f"bq_steward_selftest_{secrets.token_hex(6)}",
        max_bytes_billed=_MAX_BYTES_BILLED,
    )


def run_selftest(
    config: Config,
    impersonate: str | None,
    hear: Callable[[Result], None],
    stopped: Callable[[], bool],
) -> None:
    """Tell `hear` each result as it comes. Once `stopped`, go straight to the removal."""
    own = Cloud.connect(config, impersonate=impersonate)
    clients = _Revocable(config.project, config.location, impersonate)
    cloud = replace(own, clients=clients).within(SECONDS)
    pool = ThreadPoolExecutor(_WORKERS)

    def finished(futures: Collection[Future[T]]) -> Iterator[Future[T]]:
        waiting = set(futures)
        while waiting and not stopped() and cloud.seconds_left() > 0:
            done, waiting = wait(waiting, timeout=0.1)
            yield from done

    def tell(result: Result) -> None:
        # The report is for pasting.
        account = own.clients.account
        hear(
            replace(result, detail=result.detail.replace(account, "ACCOUNT")) if account else result
        )

    def step(name: str, claim: str, futures: Collection[Future[T]]) -> bool:
        errors = [future.exception() for future in finished(futures)]
        failure = next((explain(error) for error in errors if error), None)
        result = Result(name, not failure, failure or claim)
        if not failure and len(errors) < len(futures):
            result = _unfinished(name)
        if not stopped():
            tell(result)
        return result.ok

    datasets = None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            if not step(
                "account", "This account can run queries.", [pool.submit(current_user, own)]
            ):
                return
            words = {*STATE_DATASETS, *rehearsals.DATASETS, *(each.dataset for each in CHECKS)}
            datasets = Datasets(own, [config.state_dataset(word) for word in sorted(words)])
            if not step("datasets", "It can create datasets.", datasets.created.values()):
                return
            working = replace(cloud, config=config.located_in(Path(folder)))
            running = {pool.submit(each.run, _share(working, each)): each for each in CHECKS}
            for future in finished(list(running)):
                del running[future]
                tell(future.result())
            for each in () if stopped() else running.values():
                tell(_unfinished(each.name))
        finally:
            clients.revoked = True
            pool.shutdown(wait=False, cancel_futures=True)
            if datasets:
                tell(_remove(datasets))


def _share(cloud: Cloud, check: Check) -> Scratch:
    shared = sum(each.dataset == check.dataset for each in CHECKS) > 1
    prefix = f"{check.name}__" if shared else ""
    return Scratch(cloud, cloud.config.state_dataset(check.dataset), prefix)


def _unfinished(name: str) -> Result:
    return Result(name, False, f"It had not finished after {SECONDS} seconds.")


def _remove(datasets: Datasets) -> Result:
    if not (left := datasets.remove()):
        return Result("cleanup", True, "No scratch dataset is left.")
    commands = "; ".join(f"bq rm -r -f -d {name.project}:{name.dataset}" for name in left)
    cause = explain(next(iter(left.values())))
    return Result("cleanup", False, f"{cause} Remove what is left with: {commands}")
