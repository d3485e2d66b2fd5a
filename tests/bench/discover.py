"""`views discover`: its errors on the seeded corpus, and its jobs and memory on many tables."""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.bench.views import COLUMNS, FULL, RESTRICTED, SOURCE, TYPES
from tests.harness.processes import run_measured, sandbox_process
from tests.views import corpus

ROWS = 20


def discover():
    """What the command reports, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pii.csv").write_text("table,column\n*,email\n")
        Path(folder, "steward.yaml").write_text(
            f"project: acme-ops\nviews: [{{source: {SOURCE}, full: {FULL}, "
            f"restricted: {RESTRICTED}, rules: pii.csv}}]"
        )
        config = str(Path(folder, "steward.yaml"))
        printed, peak = run_measured("views", "discover", "--json", "--config", config)
    document = json.loads(printed)
    assert not document["unread"], document["unread"][0]
    found = [(each["table"], each["column"], each["kind"]) for each in document["columns"]]
    return found, peak


def at_scale(tables):
    """Tables of distinct schemas. One in ten has addresses in a text column."""
    dice, planted = corpus.Dice(0), set()
    with sandbox_process() as sandbox:
        for number in range(tables):
            schema = {f"c{n}_{number}": dice.choice(TYPES) for n in range(COLUMNS - 1)}
            texts = [name for name, kind in schema.items() if kind == "STRING"]
            rows = [{name: dice.digits("XX-####") for name in texts} for _ in range(ROWS)]
            if number % 10 == 0:
                rows[0]["note"] = f"Write to {dice.email()}."
                planted.add((f"{SOURCE}.t{number}", "note", "email"))
            sandbox.table(f"{SOURCE}.t{number}", schema | {"note": "STRING"}, rows)
        sandbox.clear_requests()
        started = time.perf_counter()
        found, peak = discover()
        seconds = time.perf_counter() - started
        assert set(found) == planted
        paths = [r["path"].partition("?")[0] for r in sandbox.requests() if r["method"] == "POST"]
        return sum(path.endswith(("/jobs", "/queries")) for path in paths), peak, seconds


def accuracy(seeds):
    totals, missed, alarms = Counter(), Counter(), Counter()
    for seed in seeds:
        columns = list(corpus.columns(seed))
        with sandbox_process() as sandbox:
            corpus.load(sandbox, SOURCE, columns)
            misses, false = corpus.errors(columns, discover()[0])
        totals.update(bool(column.kind) for column in columns)
        missed.update(f"{c.kind} {c.family} in {c.table}" for c in misses)
        alarms.update(f"{c.family} in {c.table}" for c in false)
    for title, errors, of in (("Missed", missed, True), ("False alarms", alarms, False)):
        print(f"{title}: {errors.total()} of {totals[of]:,}. {dict(errors)}")
    return 1 - missed.total() / totals[True], alarms.total() / totals[False]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000, help="0 leaves that part out")
    parser.add_argument("--seeds", type=int, nargs="*", default=[101, 102, 103])
    arguments = parser.parse_args()
    targets = []
    if arguments.tables:
        jobs, peak, seconds = at_scale(arguments.tables)
        print(f"{arguments.tables:,} tables of {COLUMNS} columns and {ROWS} rows: {seconds:.0f} s.")
        targets += [
            ("At most 60 jobs, dry runs included", jobs, jobs <= 60),
            ("Within 300 MB", f"{peak:.0f} MB", peak <= 300),
        ]
    if arguments.seeds:
        recall, alarms = accuracy(arguments.seeds)
        targets += [
            ("At least 98% of personal columns found", f"{recall:.1%}", recall >= 0.98),
            ("At most 2% of look-alikes reported", f"{alarms:.1%}", alarms <= 0.02),
        ]
    print("\n| Target | Measured | Met |\n|---|--:|---|")
    for target, measured, met in targets:
        print(f"| {target} | {measured} | {'yes' if met else 'NO'} |")


if __name__ == "__main__":
    main()
