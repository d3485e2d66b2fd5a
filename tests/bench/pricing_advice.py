"""Advice benchmark: what it adds to the routes, the gap to the optimum, and its time and memory.

python -m tests.bench.pricing_advice [--scale 0.1] [--only shapes|optimum|speed]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from bq_steward.pricing import advise_pricing
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from tests.bench.pricing import Score, Warehouse, print_targets
from tests.bench.pricing_optimum import advised_bill, optimum
from tests.bench.pricing_workloads import CAPACITY_SHAPES, SHAPES, large, workload
from tests.harness.processes import sandbox_process
from tests.pricing.stored import appended, rewritten

ROOT = Path(__file__).parents[2]
EARLIER = "1dd0ac2"
# On Linux, the ru_maxrss of a child counts its parent's memory too.
_COMMAND = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
runpy.run_module("bq_steward", run_name="__main__")
"""


def advised(warehouse, load):
    """The advice, and its bill per day by the naive biller: without commitments, and with."""
    result = advise_pricing(Cloud.connect(Config(**warehouse.configuration(load))))
    plan = [result.routes[f"acme.marts.{mart.name}"] for mart in load.marts]
    capacity = [each for each in result.advice if each.kind == "capacity"]
    both = capacity + [each for each in result.advice if each.kind == "commitment"]
    return both, advised_bill(load, plan, capacity), advised_bill(load, plan, both)


def shapes(warehouse, scale):
    print("| Workload | Published rule | Our routes | With advice | Advice saves | Advice |")
    print("|---|--:|--:|--:|--:|---|")
    for shape in (*SHAPES, *CAPACITY_SHAPES):
        days = 28 if shape == "steady load" else 7
        load = workload(shape, max(round(60 * scale), 10), seed=0, days=days)
        score = Score(load, warehouse.plan(load))
        advice, _, bill = advised(warehouse, load)
        actions = "; ".join(f"{each.target}: {each.action}" for each in advice) or "adds nothing"
        bills = " | ".join(f"${each:,.2f}" for each in (score.rule, score.ours, bill))
        print(f"| {shape} | {bills} | {1 - bill / score.ours:.1%} | {actions} |", flush=True)
    return []


def gaps(warehouse, scale):
    found = []
    for shape in (*SHAPES, *CAPACITY_SHAPES):
        for seed in range(max(round(5 * scale), 1)):
            # The naive biller walks every busy second, for each choice of marts and each ceiling.
            marts = {"steady load": 3, "many short jobs": 4}.get(shape, 6 - seed % 2)
            load = workload(shape, marts, seed, days=1)
            found.append(advised(warehouse, load)[1] / optimum(load) - 1)
    measured = f"at worst {max(found):.2%}, in {len(found)} workloads"
    return [("Settings and routes within 1% of the optimum", measured, max(found) <= 0.01)]


def run(source, config, command):
    """The seconds, the peak memory and the result of a command, in a process of its own."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _COMMAND, "pricing", command, "--json"],
        env=os.environ | {"BQ_STEWARD_CONFIG": str(config), "PYTHONPATH": str(source / "shared")},
        capture_output=True,
        text=True,
        check=True,
    )
    seconds = time.perf_counter() - started
    return seconds, int(done.stderr.split("VmHWM:")[1].split()[0]) * 1024, json.loads(done.stdout)


def speed(warehouse, scale):
    marts = max(round(5000 * scale), 10)
    for number in range(marts):
        warehouse.sandbox.table(f"acme.raw{number % 50}.t{number}", {"id": "INT64"})
    tables = [(f"raw{n % 50}", f"t{n}") for n in range(marts)]
    tables += [("marts", f"m{n}") for n in range(marts)]
    warehouse.sandbox.import_storage(
        (rewritten if dataset == "marts" else appended)(f"{dataset}.{table}")
        for dataset, table in tables
    )
    configuration = warehouse.configuration(large(marts, marts * 40))
    configuration["pricing"]["job_projects"] = ["acme"]
    # The sandbox takes imported jobs in at their first query, which is no command's work.
    warehouse.sandbox.rows("SELECT COUNT(*) FROM acme.`region-us`.INFORMATION_SCHEMA.JOBS")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = folder / "steward.yaml"
        config.write_text(yaml.safe_dump(configuration))
        archive = subprocess.check_output(["git", "archive", EARLIER, "shared"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        before, _, old = run(folder, config, "report")
        report, _, new = run(ROOT, config, "report")
        advice, peak, result = run(ROOT, config, "advise")
    print(
        f"\n{marts:,} marts, {marts * 40:,} jobs and {marts * 2:,} tables, a day: "
        f"${old['estimate']['routed']:,.2f} on the routes of {EARLIER}, "
        f"${new['estimate']['routed']:,.2f} on ours, "
        f"${result['bill']['advised'] / 30:,.2f} with advice."
    )
    physical = {each["target"] for each in result["advice"] if each["action"] == "physical"}
    return [
        (
            "Physical billing for each raw dataset, and not for the marts",
            f"{len(physical)} datasets",
            physical == {f"acme.{dataset}" for dataset, _ in tables[:marts]},
        ),
        (
            f"The report in a third of the time of {EARLIER}",
            f"{report:.1f} s against {before:.1f} s",
            report <= before / 3,
        ),
        ("Advice in twice the time of the report", f"{advice:.1f} s", advice <= 2 * report),
        ("Advice within 600 MB", f"{peak / 1e6:,.0f} MB", peak <= 600e6),
    ]


PARTS = {"shapes": shapes, "optimum": gaps, "speed": speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    print("Advice. The workloads are synthetic; bills are per day, by the naive biller.\n")
    targets = []
    for part in [arguments.only] if arguments.only else PARTS:
        with sandbox_process() as sandbox:
            targets += PARTS[part](Warehouse(sandbox), arguments.scale)
    print()
    print_targets(targets)
