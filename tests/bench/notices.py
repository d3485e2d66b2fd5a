"""`unused notice --all` and the daily run: Slack messages, jobs and API calls."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.harness.processes import sandbox_process
from tests.harness.steward import Steward
from tests.unused.history import Past

MOST_MESSAGES = 25


def seed(sandbox, folder, tables, owners):
    """A few owners have most of the tables. Half have a channel of their own."""
    past, draw = Past(Steward(sandbox, folder)), random.Random(1)
    teams = [f"team{number}" for number in range(owners)]
    weights = [1 / rank for rank in range(1, owners + 1)]
    for number, team in enumerate([*teams, *draw.choices(teams, weights, k=tables - owners)]):
        past.tables(f"marts_{number // 200}.weekly_summary_{number}", labels={"owner": team})
    past.settle(contacts={team: f"C{team.upper()}" for team in teams[::2]})


def measure(sandbox, folder, *arguments):
    sandbox.clear_requests()
    before, began = len(sandbox.slack()), time.monotonic()
    command = [sys.executable, "-m", "bq_steward", "unused", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr + done.stdout[-2000:])
    seconds, messages = time.monotonic() - began, len(sandbox.slack()) - before
    calls = len(sandbox.requests())
    print(f"| `{' '.join(arguments)}` | {messages} | {calls:,} | {seconds:.1f} |", flush=True)
    return messages, json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--owners", type=int, default=20)
    options = parser.parse_args()
    with sandbox_process() as sandbox, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seed(sandbox, folder, options.tables, options.owners)
        print(f"\n{options.tables:,} unused tables of {options.owners} owners.\n")
        print("| Command | Slack messages | API calls | Seconds |\n|---|--:|--:|--:|")
        messages, done = measure(sandbox, folder, "notice", "--all", "--yes")
        measure(sandbox, folder, "daily")
        files = "".join(f["content"] for m in sandbox.slack() for f in m.get("files", ()))
        said = sandbox.slack_text().replace("`", ",") + files
        named = sum(f"{each['table']}," in said for each in done["tables"] if each["due"])
    print("\n| Target | Measured | |\n|---|--:|---|")
    for target, measured, met in (
        (f"at most {MOST_MESSAGES} messages, files included", messages, messages <= MOST_MESSAGES),
        ("every table has a date, and is named in Slack", named, named == options.tables),
    ):
        print(f"| {target} | {measured:,} | {'met' if met else 'MISSED'} |")
    print(f"\n{os.cpu_count()} cores; load average {os.getloadavg()[2]:.1f} over 15 minutes.")


if __name__ == "__main__":
    main()
