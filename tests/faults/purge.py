"""The purge's fault campaign: python -m tests.faults.purge [--schedules 1000] [--first 0]

The first schedules kill the worker at each point of an undisturbed purge in turn: before and after
every call. The others draw their faults from their seed, and `--first N --schedules 1` repeats one.
With `--batches` each purge is a keyed batch of two stages, which also redacts a partitioned table.
With `--approvals` each is first handed over without its second person, and the worker restores it.
"""

import argparse
import io
import logging
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from bq_sandbox.remote import Remote
from bq_sandbox.server import Sandbox
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.logs import log_to
from tests.faults.process import Process
from tests.faults.schedule import Schedule
from tests.faults.site import SECRET
from tests.faults.two_people import APPROVER, TwoPeople
from tests.harness.figures import print_figures
from tests.purge.warehouse import CONFIG, FUNCTION, WORKER, grant_worker

_SCHEDULES_PER_SANDBOX = 20


class Stage:
    """A sandbox, an operator, and two workers with the worker's own permissions."""

    def __init__(self, sandbox, folder, batches, approvals):
        self.sandbox, self.batches = sandbox, batches
        datasets = [f"acme.site_{number}" for number in range(_SCHEDULES_PER_SANDBOX)]
        self._datasets = iter(datasets)
        purge = CONFIG | {"datasets": datasets, "approvers": [APPROVER] if approvals else []}
        config = Config(project="acme-ops", slack={"channel": "C1"}, purge=purge)
        self.kind = TwoPeople if approvals else Schedule
        sandbox.grant(APPROVER, "*", "bigquery.*")
        self.approver = Process(config, APPROVER, sandbox.now)
        grant_worker(sandbox, *datasets)
        sandbox.call("PUT", f"/v1/{config.topic(FUNCTION)}", {})
        self.operator = Process(config, None, sandbox.now)
        self.workers = [Process(config, WORKER, sandbox.now) for _ in range(2)]
        self.ids_file = Path(folder) / "ids.csv"
        self.ids_file.write_text(f"user_id\n{SECRET}\n")
        self.logs = io.StringIO()
        log_to(logging.StreamHandler(self.logs), logging.DEBUG)

    def set_concurrency(self, lanes):
        for worker in self.workers:
            config = worker.cloud.config
            purge = config.purge.model_copy(update={"concurrency": lanes})
            worker.cloud = replace(worker.cloud, config=config.model_copy(update={"purge": purge}))

    def new_dataset(self):
        return next(self._datasets)


@contextmanager
def new_stage(batches=False, approvals=False):
    with (
        Sandbox() as server,
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, BQ_STEWARD_SANDBOX=server.url, NO_GCE_CHECK="true"),
    ):
        yield Stage(Remote(server.url), folder, batches, approvals)


def kill_points(stage):
    """Each point of an undisturbed purge, once the state tables exist."""
    for _ in range(2):
        schedule = stage.kind(stage, 0, calm=True)
        schedule.run()
    return sorted(each for each in schedule.trace if isinstance(each[0], int))


def run_schedule(stage, seed, points):
    if seed >= len(points):
        return stage.kind(stage, seed).run()
    events = stage.kind(stage, seed, calm=True, kill_at=points[seed]).run()
    assert events["kills"] == 1, f"the worker never came to {points[seed]}"
    return events


def run_some(seeds, points, batches, approvals):
    """The events of these schedules, and how many broke an invariant."""
    totals, broken = Counter(), 0
    with new_stage(batches, approvals) as stage:
        stage.kind(stage, 0, calm=True).run()  # creates the state tables
        for seed in seeds:
            try:
                totals += run_schedule(stage, seed, points)
            except Exception:  # a crash counts as much as a broken invariant
                broken += 1
                print(f"Schedule {seed}: {traceback.format_exc()}", file=sys.stderr)
    print(f"Ran {seeds[0]} to {seeds[-1]}.", file=sys.stderr)
    return totals, broken


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--batches", action="store_true")
    parser.add_argument("--approvals", action="store_true")
    arguments = parser.parse_args(words)
    began = time.monotonic()
    kinds = {"batches": arguments.batches, "approvals": arguments.approvals}
    with new_stage(**kinds) as stage:
        points = kill_points(stage)
    seeds = range(arguments.first, arguments.first + arguments.schedules)
    size = _SCHEDULES_PER_SANDBOX - 1
    shares = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        results = list(pool.map(partial(run_some, points=points, **kinds), shares))
    broken = sum(count for _, count in results)
    events = sum((totals for totals, _ in results), Counter())
    figures = {
        "schedules": len(seeds),
        "points of an undisturbed purge": len(points),
        **dict(sorted(events.items())),
        "schedules that broke an invariant": broken,
    }
    print_figures(figures, began)
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
