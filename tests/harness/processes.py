"""A sandbox in its own process, so that its time and memory are not the product's."""

import os
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

from bq_sandbox.remote import Remote

# A child's peak memory begins at its parent's, so a small parent starts the command.
_MEASURE = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6, file=sys.stderr)
sys.exit(done.returncode)
"""


def run_measured(*arguments, status=0):
    """What the command prints in a process of its own, and its peak memory in MB."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "bq_steward", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(done.stderr)
    return done.stdout, float(done.stderr.split()[-1])


@contextmanager
def sandbox_process():
    """Start `bq-sandbox serve`, and point the product at it."""
    command = [sys.executable, "-m", "bq_sandbox", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with mock.patch.dict(os.environ, BQ_STEWARD_SANDBOX=url):
                yield Remote(url)
        finally:
            process.terminate()
