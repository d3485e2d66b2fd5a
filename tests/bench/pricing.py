"""Pricing benchmark: the bills of three plans, the gap to the optimum, and the function's scale.

python -m tests.bench.pricing [--scale 0.1]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from bq_steward.pricing.refresh import report_pricing
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from tests.bench.pricing_biller import Biller
from tests.bench.pricing_workloads import DAY, MAX_SLOTS, SHAPES, baseline_rule, large, workload
from tests.harness.processes import sandbox_process
from tests.pricing.jobs import SOURCE, TAG, TAGGED, row, section

ROWS_PER_IMPORT = 20_000


class Warehouse:
    """Puts each workload into target projects of its own, in one sandbox."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.workloads = 0
        self.tables = set()
        sandbox.table(SOURCE, {"id": "INT64"})
        sandbox.table(TAGGED, [{"name": "email", "type": "STRING", "policyTags": TAG}])

    def configuration(self, load):
        self.workloads += 1
        models = ("on_demand", *MAX_SLOTS)
        targets = {m: {"project": f"w{self.workloads}-{m.replace('_', '-')}"} for m in models}
        for model, max_slots in MAX_SLOTS.items():
            targets[model]["max_slots"] = max_slots
        targets["enterprise"]["baseline_slots"] = load.baseline_slots
        for name in {mart.name for mart in load.marts} - self.tables:
            self.sandbox.table(f"acme.marts.{name}", {"id": "INT64"})
            self.tables.add(name)
        runs = [
            (mart.name, run, {"reads": [TAGGED if mart.reads_tagged else SOURCE]})
            for mart in load.marts
            for run in mart.runs
        ] + [(None, run, {"user_email": "analyst@example.com"}) for run in load.fixed]
        for first in range(0, len(runs), ROWS_PER_IMPORT):
            self.sandbox.import_jobs(
                row(
                    name,
                    at=run.start - (load.days - 1) * DAY,
                    seconds=run.seconds,
                    scanned=run.scanned,
                    total_slot_ms=run.slot_ms,
                    project_id=targets["enterprise"]["project"],
                    **columns,
                )
                for name, run, columns in runs[first : first + ROWS_PER_IMPORT]
            )
        pricing = section(targets=targets, window_days=load.days, margin_percent=0)
        return {"project": "acme-ops", "pricing": pricing}

    def plan(self, load):
        report = report_pricing(Cloud.connect(Config(**self.configuration(load))))
        routes = {mart.table.table: mart.route for mart in report.marts}
        return [routes[mart.name] for mart in load.marts]


class Score:
    def __init__(self, load, plan):
        self.biller = biller = Biller(load)
        rivals = (["enterprise"] * len(plan), [baseline_rule(mart) for mart in load.marts])
        self.ours = biller.bill(plan)
        self.enterprise, self.rule = map(biller.bill, rivals)
        self.rule_runs = biller.can_run(rivals[1])
        self.ineligible = biller.ineligible(plan)
        self.dearer = any(biller.can_run(r) and self.ours > biller.bill(r) + 1e-9 for r in rivals)

    def cells(self):
        rule = f"${self.rule:,.2f}{'' if self.rule_runs else ' (cannot run)'}"
        savings = (f"{1 - self.ours / bill:.1%}" for bill in (self.enterprise, self.rule))
        return f"${self.enterprise:,.2f} | {rule} | ${self.ours:,.2f} | {' | '.join(savings)}"


def measure_function():
    """In a process of its own: push one message, and print the seconds and the peak memory."""
    started = time.perf_counter()
    import functions_framework

    source = Path(__file__).parents[2] / "functions" / "pricing-router" / "main.py"
    function = functions_framework.create_app("main", str(source), "http")
    reply = function.test_client().post("/", json={"message": {"data": "e30=", "messageId": "1"}})
    assert reply.json["outcome"] == "done", reply.json
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss would count the parent's memory too
        peak = int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([time.perf_counter() - started, time.process_time(), peak]))


def run_at_scale(warehouse, load):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "steward.yaml")
        path.write_text(yaml.safe_dump(warehouse.configuration(load)))
        measured = subprocess.run(
            [sys.executable, "-m", "tests.bench.pricing", "--function"],
            env=os.environ | {"BQ_STEWARD_CONFIG": str(path)},
            stdout=subprocess.PIPE,
            check=True,
        )
    stored = warehouse.sandbox.rows("SELECT * FROM `acme-ops.bq_steward_pricing.routes_current`")
    routes = {each["table"].rpartition(".")[2]: each["route"] for each in stored}
    return [routes[mart.name] for mart in load.marts], json.loads(measured.stdout)


def main(scale):
    print("Pricing. The workloads are synthetic; bills are per day, by the naive biller.\n")
    print("| Workload | Marts | All-Enterprise | Baseline rule | bq-steward | Saved against "
          "all-Enterprise | Saved against the rule |\n|---|--:|--:|--:|--:|--:|--:|")  # fmt: skip
    scores, gaps = [], []
    with sandbox_process() as sandbox:
        warehouse = Warehouse(sandbox)
        for shape in SHAPES:
            load = workload(shape, max(round(60 * scale), 10), seed=0)
            scores.append(Score(load, warehouse.plan(load)))
            print(f"| {shape} | {len(load.marts)} | {scores[-1].cells()} |", flush=True)
        for shape in SHAPES:
            for seed in range(max(round(10 * scale), 1)):
                load = workload(shape, 8 - seed % 4, seed, days=2)
                scores.append(Score(load, warehouse.plan(load)))
                gaps.append(scores[-1].ours / scores[-1].biller.optimum() - 1)
        marts = max(round(5000 * scale), 10)
        load = large(marts, marts * 40)
        plan, (seconds, own_seconds, peak) = run_at_scale(warehouse, load)
    scores.append(Score(load, plan))
    print(f"| busy at all hours | {marts:,} | {scores[-1].cells()} |\n")
    dearer, ineligible = sum(s.dearer for s in scores), sum(s.ineligible for s in scores)
    size = f"{marts:,} marts and {marts * 40:,} jobs"
    targets = (
        (
            "Never dearer than a plan that can run",
            f"dearer in {dearer} of {len(scores)}",
            not dearer,
        ),
        ("No ineligible route", ineligible, not ineligible),
        (
            "Within 2% of the optimum, up to 8 marts",
            f"at worst {max(gaps):.2%}, in {len(gaps)} workloads",
            max(gaps) <= 0.02,
        ),
        (
            f"{size} in under 60 s",
            f"{seconds:.1f} s ({own_seconds:.1f} s of its CPU)",
            seconds < 60,
        ),
        (f"{size} in under 1 GB", f"{peak / 1e6:,.0f} MB", peak < 1e9),
    )
    print_targets(targets)


def print_targets(targets):
    print("| Target | Measured | Result |\n|---|---|---|")
    for name, measured, met in targets:
        print(f"| {name} | {measured} | {'met' if met else 'missed'} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    parser.add_argument("--function", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    measure_function() if arguments.function else main(arguments.scale)
