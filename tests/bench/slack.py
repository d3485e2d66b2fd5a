"""slack-actions under a burst of clicks, with a delay on each of its calls."""

import argparse
import math
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from bq_sandbox.remote import Remote
from bq_steward.demo.deployment import serve_functions
from bq_steward.ledger._clicks import CLICKS
from tests.harness.processes import sandbox_process
from tests.harness.steward import Steward
from tests.slack.people import BEN, SECRET, SETTINGS, People, member
from tests.unused.history import Past

PER_OWNER = 10
MOST_SECONDS, MOST_MB = 1, 256


def seed(steward, count):
    """Tables under notice, ten to a message, and the function's table and topic."""
    names = [f"marts.t{number:04}" for number in range(count)]
    past = Past(steward)
    for number, name in enumerate(names):
        past.tables(name, labels={"owner": f"team{number // PER_OWNER}"})
    past.settle()
    config = steward.cloud().config.model_dump(mode="json", exclude_defaults=True)
    steward.configure(**config | {"slack": SETTINGS})
    succeed(steward, "notice", "--all", "--yes")
    CLICKS.create(steward.cloud())
    topic = steward.topic("usage-report")
    steward.sandbox.call("PUT", f"/v1/{topic}", {})
    return names


def succeed(steward, *arguments):
    outcome = steward.run("unused", *arguments, "--json")
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    return outcome.json


def resident_mb(pid):
    """Of gunicorn's master and its worker together, which counts what they share twice."""
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [list(map(int, line.split())) for line in listed.splitlines()]
    return sum(kib for *family, kib in rows if pid in family) * 1024 / 1e6


def burst(sandbox, folder, names, at_once):
    """Each answer, the seconds from the process's start to the first, and its memory."""

    def click(name):
        return Remote(sandbox.url).click(member(BEN), "Keep", name, as_posted=True)

    began = time.monotonic()
    with serve_functions(folder / "logs", ["slack-actions"]) as [function]:
        People(sandbox, function.url)
        function.wait()
        first = click(names[0])
        cold = time.monotonic() - began
        with ThreadPoolExecutor(at_once) as pool:
            answers = list(pool.map(click, names[1:]))
        return [first, *answers], cold, resident_mb(function.process.pid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clicks", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=10)
    parser.add_argument("--latency-ms", type=float, default=100)
    options = parser.parse_args()
    with sandbox_process() as sandbox, tempfile.TemporaryDirectory() as name, chdir(name):
        steward = Steward(sandbox, Path(name))
        names = seed(steward, options.clicks)
        config = str(steward.folder / "steward.yaml")
        os.environ.update(SLACK_SIGNING_SECRET=SECRET, THREADS="16", BQ_STEWARD_CONFIG=config)
        sandbox.settings(latency_ms=options.latency_ms)
        sandbox.clear_requests()
        answers, cold, memory = burst(sandbox, steward.folder, names, options.at_once)
        calls = sandbox.requests()
        sandbox.settings(latency_ms=0)
        succeed(steward, "daily")
        stages = succeed(steward, "status", "--stored")["tables"]
        kept = sum(each["reason"].startswith(f"Kept by {BEN}") for each in stages)
        shown = sandbox.slack_text().count("It is kept until")
    seconds = sorted(each["seconds"] if each["status"] == 200 else math.inf for each in answers)
    median, p99 = (seconds[math.ceil(share * len(seconds)) - 1] for share in (0.5, 0.99))
    woken = sum(each["path"].endswith(":publish") and each["status"] == 200 for each in calls)
    lost = len(names) - min(kept, shown, woken)
    print(
        f"\n{len(names)} clicks on Keep, {options.at_once} at a time, with "
        f"{options.latency_ms:g} ms on each of their {len(calls):,} calls.\n"
    )
    print("| Median | Slowest | From the process's start to the first answer |\n|--:|--:|--:|")
    print(f"| {median:.2f} s | {seconds[-1]:.2f} s | {cold:.1f} s |")
    print("\n| Target | Measured | |\n|---|--:|---|")
    for target, measured, met in (
        (f"99% answered within {MOST_SECONDS} s", f"{p99:.2f} s", p99 <= MOST_SECONDS),
        ("none lost: each wakes its job, keeps its table and shows", f"{lost} lost", not lost),
        (f"under {MOST_MB} MB", f"{memory:.0f} MB", memory < MOST_MB),
    ):
        print(f"| {target} | {measured} | {'met' if met else 'MISSED'} |")
    print(f"\n{os.cpu_count()} cores; load average {os.getloadavg()[2]:.1f} over 15 minutes.")


if __name__ == "__main__":
    main()
