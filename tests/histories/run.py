"""Random histories of one warehouse: python -m tests.histories.run [--histories 300] [--first 0]

A history follows from its seed. `--replay SEED` runs one, and prints all that it does.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from random import Random
from unittest import mock

from bq_sandbox.server import Sandbox
from tests.harness.figures import print_figures
from tests.histories.approvals import APPROVAL_STEPS
from tests.histories.erasures import ERASURE_STEPS
from tests.histories.notices import NOTICE_STEPS
from tests.histories.oracle import Oracle
from tests.histories.site import Site
from tests.histories.steps import STEPS, begin, end

LENGTH = 14
ALL_STEPS = [*STEPS, *NOTICE_STEPS, *ERASURE_STEPS, *APPROVAL_STEPS]


def run_history(seed, length=LENGTH, steps=STEPS):
    """Its figures, its log, and the traceback of the check that failed, if one did."""
    with (
        Sandbox() as server,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        mock.patch.dict(os.environ, BQ_STEWARD_SANDBOX=server.url),
        redirect_stdout(StringIO()),  # the functions' logs
        redirect_stderr(StringIO()),
    ):
        for name in ("BQ_STEWARD_CONFIG", "BQ_STEWARD_IMPERSONATE"):
            os.environ.pop(name, None)
        site = Site(server, Path(folder), Random(seed))
        oracle, failure = Oracle(site), None
        try:
            _live(site, oracle, length, steps)
        except Exception:  # a crash counts as much as a broken promise
            failure = traceback.format_exc()
    return oracle.figures, "\n".join(site.log), failure


def _run_with_all_steps(seed, length):
    """What a process of the pool is given, since the steps themselves cannot be pickled."""
    return run_history(seed, length, ALL_STEPS)


def _live(site, oracle, length, steps):
    begin(site, oracle)
    # Each history favours a few kinds of step, so that long chains of those get their turn.
    weights = {step: step.weight * site.random.choice([0.2, 1, 1, 4]) for step in steps}
    for _ in range(length):
        possible = [(step, targets) for step in steps if (targets := step.targets(site, oracle))]
        [(step, targets)] = site.random.choices(possible, [weights[step] for step, _ in possible])
        oracle.figures[f"Step: {step.act.__name__.replace('_', ' ')}"] += 1
        step.act(site, oracle, site.random.choice(targets))
        oracle.check()
    end(site, oracle)
    oracle.check()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--steps", type=int, default=LENGTH, help="in each history")
    parser.add_argument("--replay", type=int, metavar="SEED")
    arguments = parser.parse_args(argv)
    if arguments.replay is not None:
        _, log, failure = _run_with_all_steps(arguments.replay, arguments.steps)
        print(log, failure or "Every check held.", sep="\n")
        return bool(failure)
    began = time.monotonic()
    seeds = range(arguments.first, arguments.first + arguments.histories)
    totals, broken = Counter(), 0
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        results = pool.map(partial(_run_with_all_steps, length=arguments.steps), seeds)
        for seed, (figures, _, failure) in zip(seeds, results, strict=True):
            totals += figures
            if failure:
                broken += 1
                print(f"Seed {seed}: {failure.strip().splitlines()[-1]}", file=sys.stderr)
    rows = {"Histories": len(seeds), **dict(sorted(totals.items())), "Failed histories": broken}
    print_figures(rows, began)
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
