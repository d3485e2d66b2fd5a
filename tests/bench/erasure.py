"""Erasures: a large map, many people against few, and a check after one new day."""

import argparse
import json
import os
import random
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import yaml

from tests.harness.processes import run_measured, sandbox_process

IDENTIFIERS = {
    "user_id": {"columns": ["user_id", "customer_id"]},
    "email": {"columns": ["email", "*_email"], "ignore_case": True},
    "device": {"columns": ["user_pseudo_id"]},
}
DATASETS, COLUMNS, SHARDS = 20, 30, 365
ROWS_A_DAY = 200
#: The stated size of a day's shard, and of a day's partition.
GIB = 2**30
USERS, ORDERS = "acme.d0.users", "acme.d0.orders"


@dataclass
class Run:
    document: dict
    jobs: list
    requests: int
    seconds: float
    megabytes: float


class Site:
    def __init__(self, sandbox, folder, **section):
        self.sandbox, self.folder = sandbox, folder
        datasets = [f"acme.d{number}" for number in range(DATASETS)]
        purge = {"datasets": datasets, "backup_dataset": "acme-ops.backup", "max_percent": 100}
        erasure = {"projects": ["acme"], "identifiers": IDENTIFIERS, **section}
        config = {"project": "acme-ops", "purge": purge, "erasure": erasure}
        (folder / "steward.yaml").write_text(yaml.safe_dump(config))

    def run(self, *arguments):
        """The whole command, in a process of its own."""
        client = self.sandbox.client("acme-ops")
        earlier = {job.job_id for job in client.list_jobs(all_users=True)}
        self.sandbox.clear_requests()
        began = time.monotonic()
        printed, megabytes = run_measured(
            *arguments, "--json", "--config", self.folder / "steward.yaml"
        )
        seconds, requests = time.monotonic() - began, len(self.sandbox.requests())
        jobs = [job for job in client.list_jobs(all_users=True) if job.job_id not in earlier]
        return Run(json.loads(printed), jobs, requests, seconds, megabytes)


@contextmanager
def site(**section):
    with sandbox_process() as sandbox, tempfile.TemporaryDirectory() as folder:
        yield Site(sandbox, Path(folder), **section)


def map_tables(tables):
    """A fifth are shards. The others have schemas of their own, and every third an identifier."""
    dice, wanted = random.Random(0), set()
    with site() as at:
        for number in range(tables):
            if number < tables // 5:
                day = at.sandbox.now() - timedelta(days=number % SHARDS)
                family = f"acme.d0.events{number // SHARDS}_"
                name, schema = f"{family}{day:%Y%m%d}", {"user_pseudo_id": "STRING"}
                wanted.add(f"{family}*")
            else:
                name, schema = f"acme.d{number % DATASETS}.t{number}", {f"own{number}": "INT64"}
                if number % 3 == 0:
                    schema[dice.choice(["user_id", "customer_id", f"c{number}_email"])] = "STRING"
                    wanted.add(name)
            at.sandbox.table(
                name, schema | {f"c{n}": "STRING" for n in range(COLUMNS - len(schema))}
            )
        run = at.run("erasure", "map")
    assert {each["table"] for each in run.document["tables"]} == wanted
    return run


def erase(people, population, days):
    """Each table holds one of the first ten people, so that both sizes change the same tables."""
    with site(directories=[USERS]) as at:
        sandbox, dice = at.sandbox, random.Random(0)

        def load_day(day, users):
            rows = [{"user_pseudo_id": f"device-{user}"} for user in users]
            name = f"acme.d0.events_{day:%Y%m%d}"
            sandbox.table(name, {"user_pseudo_id": "STRING"}, rows, numBytes=str(GIB))
            sandbox.load(ORDERS, [{"day": f"{day:%F}", "customer_id": n + 1} for n in users])

        columns = {"user_id": "INT64", "email": "STRING", "user_pseudo_id": "STRING"}
        rows = [
            dict(zip(columns, (n + 1, f"user{n}@example.com", f"device-{n}"), strict=True))
            for n in range(population)
        ]
        sandbox.table(USERS, columns, rows)
        by_day = {"type": "DAY", "field": "day"}
        sandbox.table(
            ORDERS,
            {"day": "DATE", "customer_id": "INT64"},
            timePartitioning=by_day,
            numBytes=str((days + 1) * GIB),
        )
        for age in range(days):
            users = [dice.randrange(10), *dice.sample(range(population), ROWS_A_DAY - 1)]
            load_day(sandbox.now() - timedelta(days=age), users)
        file = at.folder / "people.csv"
        file.write_text("email\n" + "".join(f"User{n}@example.com\n" for n in range(people)))
        added, planned = at.run("erasure", "add", file), at.run("erasure", "plan")
        applied = at.run("purge", "apply", planned.document["id"], "--yes")
        assert (added.document["added"], applied.document["state"]) == (people, "done")
        assert sandbox.rows(f"SELECT COUNT(*) AS n FROM `{USERS}`") == [{"n": population - people}]

        sandbox.advance(timedelta(days=1))
        load_day(sandbox.now(), range(population - ROWS_A_DAY, population))
        return {
            "add": added,
            "plan": planned,
            "apply": applied,
            "check": at.run("erasure", "check"),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10_000, help="to map; 0 skips that part")
    parser.add_argument("--people", type=int, default=10_000, help="to erase; 0 skips that part")
    parser.add_argument("--days", type=int, default=30, help="of shards and partitions to erase in")
    arguments, targets = parser.parse_args(), []
    print("| Command | Jobs | Requests | Seconds | Peak MB |\n|---|--:|--:|--:|--:|")

    def row(name, run):
        figures = f"{len(run.jobs):,} | {run.requests:,} | {run.seconds:.1f} | {run.megabytes:.0f}"
        print(f"| {name} | {figures} |", flush=True)

    if tables := arguments.tables:
        row(f"`map`, {tables:,} tables", run := map_tables(tables))
        targets += [
            ("A map takes at most 20 queries", len(run.jobs), len(run.jobs) <= 20),
            ("A map takes at most 300 MB", f"{run.megabytes:.0f}", run.megabytes <= 300),
        ]
    if people := arguments.people:
        days = arguments.days
        few, many = (erase(count, 2 * people + ROWS_A_DAY, days) for count in (10, people))
        for count, runs in ((10, few), (people, many)):
            for name, run in runs.items():
                row(f"`{name}`, {count:,} people", run)
        jobs = [sum(len(run.jobs) for run in runs.values()) for runs in (many, few)]
        # The stated size is shared among the rows that are left, which adds a little to each.
        read = few["check"].document["bytes_processed"] / GIB
        targets += [
            (
                f"{people:,} people take the jobs of 10",
                f"{jobs[0]} and {jobs[1]}",
                jobs[0] == jobs[1],
            ),
            (
                f"A check reads the new day's 2 GiB, of {2 * (days + 1)}",
                f"{read:.2f}",
                round(read) == 2,
            ),
        ]
    print("\n| Target | Measured | Met |\n|---|--:|---|")
    for target, measured, met in targets:
        print(f"| {target} | {measured} | {'yes' if met else 'NO'} |")
    print(f"\nLoad average {os.getloadavg()[2]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
