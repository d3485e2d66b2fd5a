"""The purge's fault campaign, for each kind of purge."""

import sys

from tests.faults.purge import main

RUNS = (
    ("--schedules", "300"),
    ("--schedules", "100", "--first", "1000", "--batches"),
    ("--schedules", "100", "--first", "1000", "--approvals"),
)

if __name__ == "__main__":
    broken = False
    for arguments in RUNS:
        print("\n", *arguments, "\n", flush=True)
        broken |= main(arguments)
    sys.exit(broken)
