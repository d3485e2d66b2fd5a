"""`unused scan` beside the published method: API calls, time, memory and wrong candidates."""

import argparse
import json
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from bq_steward.runtime.clients import Clients
from tests.bench.unused_baseline import unused_leaves
from tests.bench.unused_workload import LOG, LOOKBACK, ROOT, SCANNER, Workload
from tests.harness.processes import run_measured, sandbox_process


@dataclass
class Run:
    calls: int
    seconds: float
    megabytes: float | None
    false: int
    missed: int


def measure(sandbox, dead, method):
    sandbox.clear_requests()
    began = time.monotonic()
    found, megabytes = method()
    seconds = time.monotonic() - began
    return Run(len(sandbox.requests()), seconds, megabytes, len(found - dead), len(dead - found))


def baseline():
    return unused_leaves(Clients("acme-ops", "US"), ROOT, LOG, SCANNER), None


def command(prefix, roots, *arguments):
    """The whole command in a process of its own: its JSON and its peak megabytes."""
    unused = {"projects": ["acme"], "roots": roots, "lookback_days": LOOKBACK}
    config = {
        "project": "acme-ops",
        "state_prefix": prefix,
        "audit_log": LOG,
        "unused": unused | {"ignore_principals": [SCANNER]},
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "steward.yaml"
        file.write_text(yaml.safe_dump(config))
        printed, megabytes = run_measured("unused", *arguments, "--json", "--config", file)
    return json.loads(printed), megabytes


def ours(roots, prefix=None):
    """A scan, by default with no state from an earlier one."""
    found, megabytes = command(prefix or f"bench{len(roots)}", roots, "scan")
    return {each["table"] for each in found["tables"] if each["verdict"] == "unused"}, megabytes


def billed(sandbox):
    sql = "SELECT SUM(total_bytes_billed) AS n FROM `acme-ops.region-us`.INFORMATION_SCHEMA.JOBS"
    [row] = sandbox.rows(f"{sql} WHERE EXISTS (SELECT 1 FROM UNNEST(labels))")
    return row["n"] or 0


def day_after_day(tables, entries, gib_a_day):
    """A first scan, and after a day with its own entries `explain` and another scan."""
    workload = Workload(tables)
    dead = workload.dead()
    steps = {
        "First scan": lambda: ours([], "daily"),
        "explain, a day later": lambda: (dead, command("daily", [], "explain", min(dead))[1]),
        "Scan, a day later": lambda: ours([], "daily"),
    }
    bills, runs = [], []
    with sandbox_process() as sandbox:
        workload.seed(sandbox, entries)
        size = workload.state_size(sandbox, gib_a_day) / 2**30
        print(f"\n{tables:,} tables, and a log of {size:,.2f} GiB.\n")
        print("| Command | API calls | MiB billed | Share | Peak MB | False candidates | Missed |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for name, step in steps.items():
            if len(runs) == 1:
                workload.pass_a_day(sandbox)
                workload.state_size(sandbox, gib_a_day, days_passed=1)
            before = billed(sandbox)
            runs.append(run := measure(sandbox, dead, step))
            bills.append(bill := billed(sandbox) - before)
            wrong = "|" if "explain" in name else f"{run.false:,} | {run.missed:,}"
            figures = f"{bill / 2**20:,.0f} | {bill / bills[0]:.1%} | {run.megabytes:,.0f}"
            print(f"| {name} | {run.calls:,} | {figures} | {wrong} |", flush=True)
        rollup = sandbox.admin.get_table("acme-ops.daily_unused.rollup")
        print(f"\nThe rollup holds {rollup.num_bytes / 2**20:,.1f} MiB.")
    for name, bill, run, most in list(zip(steps, bills, runs, (1, 0.02, 0.05), strict=True))[1:]:
        share, name = bill / bills[0], f"{name}, log of {size:,.1f} GiB"
        yield name, f"at most {most:.0%} of the first scan's bytes", f"{share:.1%}", share <= most
        yield name, "under 300 MB", f"{run.megabytes:.0f}", run.megabytes < 300


def run_all(tables, entries, *, with_baseline):
    workload = Workload(tables)
    dead = workload.dead()
    methods = {"ours, one root": lambda: ours([ROOT]), "ours, no root": lambda: ours([])}
    runs = {}
    with sandbox_process() as sandbox:
        logged = workload.seed(sandbox, entries)
        print(
            f"\n{tables:,} tables, of which {len(dead):,} are dead; {len(workload.links):,} "
            f"lineage links; {logged:,} log entries; {len(workload.jobs):,} rows of job history.\n"
        )
        print("| Method | API calls | Seconds | Peak MB | False candidates | Missed |")
        print("|---|--:|--:|--:|--:|--:|")
        sandbox.settings(latency_ms=20)
        for name, method in (methods | ({"baseline": baseline} if with_baseline else {})).items():
            run = runs[name] = measure(sandbox, dead, method)
            memory = f"{run.megabytes:,.0f}" if run.megabytes else ""
            figures = (
                f"{run.calls:,} | {run.seconds:,.1f} | {memory} | {run.false:,} | {run.missed:,}"
            )
            print(f"| {name} | {figures} |", flush=True)
    return runs


def targets(runs, larger):
    published = runs["baseline"]
    for name in ("ours, one root", "ours, no root"):
        run = runs[name]
        fewer, faster = published.calls / run.calls, published.seconds / run.seconds
        yield name, "20 times fewer API calls", f"{fewer:.1f}", fewer >= 20
        yield name, "10 times less time", f"{faster:.1f}", faster >= 10
        yield name, "under 300 MB", f"{run.megabytes:.0f}", run.megabytes < 300
        if larger:
            for what in ("seconds", "megabytes"):
                growth = getattr(larger[name], what) / getattr(run, what)
                target = f"{what} grow at most twelvefold at ten times the tables"
                yield name, target, f"{growth:.1f}", growth <= 12


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 10,000 tables.")
    parser.add_argument("--no-tenfold", action="store_true", help="Skip ten times the tables.")
    parser.add_argument("--only", choices=["first", "daily"], help="One of the two parts.")
    parser.add_argument(
        "--gib-a-day",
        type=float,
        nargs="+",
        default=[0, 1],
        help="For the daily part, the sizes that the log is said to have. 0 is its own.",
    )
    options = parser.parse_args()
    tables, entries = int(10_000 * options.scale), int(1_000_000 * options.scale)
    results = []
    if options.only != "daily":
        runs = run_all(tables, entries, with_baseline=True)
        larger = None if options.no_tenfold else run_all(10 * tables, entries, with_baseline=False)
        results += targets(runs, larger)
    for gib_a_day in options.gib_a_day if options.only != "first" else ():
        results += day_after_day(tables, entries, gib_a_day)
    print("\n| Method | Target | Measured | |\n|---|---|--:|---|")
    for name, target, measured, met in results:
        print(f"| {name} | {target} | {measured} | {'met' if met else 'MISSED'} |")
    print(f"\n{os.cpu_count()} cores; load average {os.getloadavg()[2]:.1f} over 15 minutes.")


if __name__ == "__main__":
    main()
