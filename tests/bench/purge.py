"""The purge against the published script: python -m tests.bench.purge [--shards 1000]

Both run against one sandbox whose jobs take a simulated second. The purge runs as its two commands,
`plan` and `apply`, each in a process of its own, start-up included. Two further runs only
count: the messages of a purge through the function, and the work beside 100 open requests.
"""

import argparse
import base64
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import yaml

from bq_sandbox.remote import RemoteError
from tests.harness.processes import sandbox_process
from tests.harness.steward import Steward
from tests.purge.warehouse import FUNCTION

DATASET = "acme.analytics"
THREADS = 20
ROWS_PER_SHARD = 50
IDS = [f"{number:05}" for number in range(3)]
PURGE = {"datasets": [DATASET], "backup_dataset": "acme-ops.backups", "concurrency": THREADS}
ASKED = ("--tables", f"{DATASET}.events_*", "--ids", "ids.csv", "--column", "user_id")
SECONDS_BETWEEN_SWEEPS = 10


@dataclass(frozen=True)
class Result:
    seconds: float
    jobs: int
    backups: int
    billed: int
    peak_mib: float | None = None


def seed(sandbox, shards, every):
    """`shards` daily shards, of which one in `every` has a row for each of IDS."""
    schema = {"user_id": "STRING", "event_name": "STRING", "n": "INT64"}
    for name, users in (("clean", []), ("matching", IDS)):
        users = users + [f"user-{n}" for n in range(ROWS_PER_SHARD - len(users))]
        rows = [{"user_id": user, "event_name": "view", "n": n} for n, user in enumerate(users)]
        sandbox.table(f"acme.templates.{name}", schema, rows)
    sandbox.dataset(DATASET)
    sandbox.dataset("acme-ops.backups")
    seeder = sandbox.client("seeder")
    for number in range(shards):
        source = "clean" if number % every else "matching"
        day = date(2025, 12, 31) - timedelta(days=number)
        seeder.copy_table(f"acme.templates.{source}", f"{DATASET}.events_{day:%Y%m%d}").result()


def baseline(sandbox):
    """Per shard, in 20 threads: copy it, count the matches, and delete them if there are any."""
    client = sandbox.client("acme-ops")
    client._http.adapters["http://"].init_poolmanager(1, THREADS)
    where = f"user_id IN ({', '.join(map(repr, IDS))})"

    def handle(name):
        table = f"{DATASET}.{name}"
        client.copy_table(table, f"acme-ops.backups.{name}").result()
        [row] = client.query(f"SELECT COUNT(*) FROM `{table}` WHERE {where}").result()
        if row[0]:
            client.query(f"DELETE FROM `{table}` WHERE {where}").result()

    names = [table.table_id for table in client.list_tables(DATASET)]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(handle, names))


def steward(_sandbox):
    """Returns the peak memory of the larger of the two processes."""
    with tempfile.TemporaryDirectory() as folder:
        config = {"project": "acme-ops", "slack": {"channel": "C1"}, "purge": PURGE}
        Path(folder, "steward.yaml").write_text(yaml.safe_dump(config))
        Path(folder, "ids.csv").write_text("\n".join(IDS))
        plan, planning = _command(folder, "plan", *ASKED)
        receipt, applying = _command(folder, "apply", plan["id"], "--yes")
    assert (receipt["state"], receipt["rows_deleted"]) == ("done", plan["rows"]), receipt["reason"]
    return max(planning, applying)


def _command(folder, *arguments):
    command = [sys.executable, "-m", "bq_steward", "purge", *arguments, "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        document = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, document
    return document, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(method, shards, every):
    with sandbox_process() as sandbox:
        seed(sandbox, shards, every)
        sandbox.settings(job_seconds=1)
        began = time.monotonic()
        peak = method(sandbox)
        seconds = time.monotonic() - began
        sandbox.settings(job_seconds=0)
        jobs = list(sandbox.admin.list_jobs("acme-ops", all_users=True))
        billed = sum(getattr(job, "total_bytes_billed", 0) or 0 for job in jobs)
        backups = [table.table_id for table in sandbox.admin.list_tables("acme-ops.backups")]
        _check(sandbox, shards, every)
    snapshots = sum(not name.endswith("_ids") for name in backups)
    return Result(seconds, len(jobs), snapshots, billed, peak)


def _check(sandbox, shards, every):
    left = sandbox.rows(f"SELECT SUM(row_count) AS n FROM `{DATASET}.__TABLES__`")[0]["n"]
    assert left == shards * ROWS_PER_SHARD - len(range(0, shards, every)) * len(IDS)


def _jobs(sandbox):
    return sum(1 for _ in sandbox.admin.list_jobs("acme-ops", all_users=True))


@contextmanager
def _deployed():
    """A sandbox, and the product with its worker behind a push subscription."""
    with (
        sandbox_process() as sandbox,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        closing(Steward(sandbox, Path(folder))) as product,
    ):
        product.configure(purge=PURGE)
        product.deploy(FUNCTION)
        logging.disable(logging.INFO)  # the function's lines would fall among the figures
        yield sandbox, product


def _purge(product, *arguments):
    outcome = product.run("purge", *arguments, "--json")
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    return outcome.json


def remote(shards):
    """The most that a shard's message is sent, with every shard matching and sweeps throughout."""
    with _deployed() as (sandbox, product):
        seed(sandbox, shards, 1)
        Path("ids.csv").write_text("\n".join(IDS))
        request = _purge(product, "plan", *ASKED)["id"]
        topic, tap = product.topic(FUNCTION), "/v1/projects/acme-ops/subscriptions/tap"
        sandbox.call("PUT", tap, {"topic": topic})
        sandbox.settings(job_seconds=1)
        _purge(product, "apply", request, "--remote", "--yes")
        sweeps = 0
        while sandbox.call("GET", "/sandbox/pubsub")["pending"]:
            sandbox.tick(topic)
            sweeps += 1
            with suppress(RemoteError):
                sandbox.settle(SECONDS_BETWEEN_SWEEPS)
        sandbox.settings(job_seconds=0)
        assert _purge(product, "status", request)["state"] == "done"
        _check(sandbox, shards, 1)
        heard = sandbox.call("POST", f"{tap}:pull", {"maxMessages": 10**6})["receivedMessages"]
    messages = (json.loads(base64.b64decode(each["message"]["data"])) for each in heard)
    sent = Counter(each["table"] for each in messages if each.get("kind") == "purge-shard")
    assert len(sent) == shards
    print(
        f"Through the function: {sent.total():,} messages for {shards:,} shards, {sweeps} sweeps."
    )
    return [("No shard's message is sent twice", (most := max(sent.values())), most == 1)]


def crowded(requests):
    """An apply alone and beside `requests` open ones, and then a sweep in which nothing changed."""
    with _deployed() as (sandbox, product):
        users = [{"user_id": f"user-{number}"} for number in range(requests + 2)]
        sandbox.table(f"{DATASET}.events_20251231", {"user_id": "STRING"}, users)
        for days in range(5):
            day = sandbox.now() - timedelta(days=days)
            sandbox.table(f"{DATASET}.events_{day:%Y%m%d}", {"user_id": "STRING"}, [{}])

        def apply(user):
            Path("ids.csv").write_text(user["user_id"])
            request = _purge(product, "plan", *ASKED)["id"]
            sandbox.clear_requests()
            _purge(product, "apply", request, "--yes", "--max-percent", 100)
            return request, len(sandbox.requests())

        _purge(product, "cancel", apply(users.pop())[0])  # it creates the state tables
        alone, *_, beside = (apply(user)[1] for user in users)
        before = _jobs(sandbox)
        product.schedule(FUNCTION)
        jobs = _jobs(sandbox) - before
    print(
        f"An apply makes {alone} calls alone, and {beside} beside {requests} open requests. "
        f"An idle sweep then runs {jobs} jobs."
    )
    return [
        (
            "Beside open requests, at most 1.2 times the calls",
            beside / alone,
            beside <= 1.2 * alone,
        ),
        ("At most 5 jobs in an idle sweep", jobs, jobs <= 5),
    ]


def row(method, shards, every):
    result = measure(method, shards, every)
    peak = f"{result.peak_mib:.0f}" if result.peak_mib else ""
    name = "bq-steward" if method is steward else "baseline"
    print(
        f"| {shards:,} | {100 // every}% | {name} | {result.seconds:.1f} | {result.jobs:,} "
        f"| {result.backups:,} | {result.billed / 2**30:.1f} | {peak} |",
        flush=True,
    )
    return result


def dense(shards):
    old, new = row(baseline, shards, 1), row(steward, shards, 1)
    each, faster = new.jobs / shards, old.seconds / new.seconds
    print()
    return (
        ("All match: at most 2.2 jobs a shard", each, each <= 2.2),
        ("All match: at least 1.3 times faster", faster, faster >= 1.3),
    )


def sparse(shards):
    old, new = row(baseline, shards, 50), row(steward, shards, 50)
    large = row(steward, 10 * shards, 50)
    changed = len(range(0, shards, 50))
    return (
        ("At most 123 jobs, for 1,000 shards", new.jobs, new.jobs <= 123),
        ("At least 10 times fewer jobs", old.jobs / new.jobs, old.jobs >= 10 * new.jobs),
        ("At least 3 times less time", old.seconds / new.seconds, old.seconds >= 3 * new.seconds),
        ("One backup for each changed shard", new.backups / changed, new.backups == changed),
        (
            "Ten times the shards, at most 12 times the time",
            (t := large.seconds / new.seconds),
            t <= 12,
        ),
        (
            "Ten times the shards, at most 12 times the memory",
            (m := large.peak_mib / new.peak_mib),
            m <= 12,
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--only", choices=["sparse", "dense", "remote", "crowded"])
    asked = parser.parse_args()
    if asked.only in (None, "sparse", "dense"):
        print("| Shards | Matching | Method | Seconds | Jobs | Backups | GiB billed | Peak MiB |")
        print("|---:|---:|---|---:|---:|---:|---:|---:|")
    runs = {
        sparse: asked.shards,
        dense: asked.shards,
        remote: asked.shards,
        crowded: asked.requests,
    }
    targets = [
        target
        for run, size in runs.items()
        if asked.only in (None, run.__name__)
        for target in run(size)
    ]
    print("\n| Target | Figure | Met |\n|---|---:|---|")
    for target, figure, met in targets:
        print(f"| {target} | {figure:.2f} | {'yes' if met else 'NO'} |")
    print(f"\nLoad average {os.getloadavg()[2]:.1f} on {os.cpu_count()} cores.")
    return not all(met for _, _, met in targets)


if __name__ == "__main__":
    sys.exit(main())
