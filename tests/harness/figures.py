"""A campaign's counts, as the docs give them."""

import os
import time


def print_figures(figures, began):
    """`began` is a `time.monotonic()`."""
    print("| What | Count |\n|---|---:|")
    for name, number in figures.items():
        print(f"| {name.capitalize()} | {number:,} |")
    print(f"\n{time.monotonic() - began:.0f} s, load average {os.getloadavg()[2]:.1f}")
