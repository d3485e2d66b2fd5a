"""The time and memory in which `purge plan` refuses an ids file that is just within its size."""

import os
import tempfile
import time
from pathlib import Path

from tests.harness.processes import run_measured, sandbox_process
from tests.harness.small_warehouse import furnish
from tests.harness.steward import Steward

SIZE = 120 * 2**20
#: How each file begins, and the piece that fills it.
FILES = {
    "Commas": ("", ","),
    "One line": ("", "a"),
    "One line, not ASCII": ("😀", "a"),
    "One row of quoted lines": ("", '"\n\n\n' + "a" * 999 + '" ,'),
    "An open quote": ('"', "a\n"),
    "Wide rows": ("", "ab," * 10**5 + "\n"),
    "Empty rows": ("", "\n"),
    "Rows of spaces": ("", "   \r\n"),
    "Short rows of empty cells": ("", ",,,\n"),
    "Wide rows of empty cells": ("", "," * 10**4 + "\n"),
    "Wide rows of quoted empty cells": ("", '"",' * 10**4 + "\n"),
}


def main():
    print(f"\n| {SIZE // 2**20} MiB of | Seconds | Peak MB |\n|---|--:|--:|")
    with sandbox_process() as sandbox, tempfile.TemporaryDirectory() as name:
        furnish(Steward(sandbox, Path(name)))
        ids, config = Path(name, "ids.txt"), Path(name, "steward.yaml")
        plan = ("purge", "plan", "--tables", "acme.ga.events_*", "--column", "user")
        for title, (start, piece) in FILES.items():
            ids.write_bytes((start + piece * (SIZE // len(piece))).encode())
            began = time.perf_counter()
            _, peak = run_measured(*plan, "--ids", ids, "--config", config, status=2)
            print(f"| {title} | {time.perf_counter() - began:.1f} | {peak:.0f} |", flush=True)
    print(f"\nLoad average {os.getloadavg()[2]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
