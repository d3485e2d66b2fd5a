"""The page of `report` with many candidates: its size, and how soon a filter answers."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from bq_steward.report.page import write_page
from tests.report.browser import launched
from tests.report.contents import estate

MOST_BYTES = 3_000_000
MOST_MS = 200
SEARCHES = ("analytics_17", "orders team-3", "no such table")

#: From the event to the first task after the frame that shows its result.
_ANSWER = """async ([id, value]) => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await painted();
  const control = document.getElementById(id), began = performance.now();
  control.value = value;
  control.dispatchEvent(new Event("input"));
  await painted();
  return [performance.now() - began, document.getElementById("count").textContent];
}"""


def changes(candidates):
    """Each search a letter at a time, and some datasets and owners, with how many tables match."""
    texts = [f"{each.table} {each.owner}" for each in candidates]
    for search in SEARCHES:
        for end in (*range(1, len(search) + 1), 0):
            words = search[:end].split()
            shown = (f"{text} unused not seen" for text in texts)
            yield "filter", search[:end], sum(all(w in text for w in words) for text in shown)
    for name, values in (
        ("dataset", [str(each.table.parent) for each in candidates]),
        ("owner", [each.owner for each in candidates]),
    ):
        yield from ((name, value, values.count(value)) for value in values[:5])
        yield name, "", len(values)


def measure(browser, path, width, candidates):
    page = browser.new_page(viewport={"width": width, "height": 800})
    began = time.monotonic()
    page.goto(path.as_uri())
    opened = time.monotonic() - began
    page.locator("#list").scroll_into_view_if_needed()
    times = []
    for name, value, matching in changes(candidates):
        milliseconds, count = page.evaluate(_ANSWER, [name, value])
        assert count.startswith(f"{matching:,} of"), (name, value, count)
        times.append(milliseconds)
    page.close()
    median = statistics.median(times)
    print(f"| {width:,} px | {opened:.1f} | {len(times)} | {median:.0f} | {max(times):.0f} |")
    return max(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10_000)
    contents = estate(parser.parse_args().tables)
    candidates = contents.scan.candidates
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        path, began = Path(folder, "page.html"), time.monotonic()
        write_page(contents, path)
        seconds, size = time.monotonic() - began, path.stat().st_size
        print(f"\n{len(candidates):,} candidates, written in {seconds:.1f} s.")
        print(f"Chromium {browser.version}.\n")
        print("| Width | Seconds to open | Filters | Median ms | Slowest ms |")
        print("|---|--:|--:|--:|--:|")
        slowest = max(measure(browser, path, width, candidates) for width in (375, 1280))
    print("\n| Target | Measured | |\n|---|--:|---|")
    for target, measured, met in (
        (f"a page under {MOST_BYTES / 1e6:.0f} MB", f"{size / 1e6:.2f} MB", size < MOST_BYTES),
        (f"each filter answers within {MOST_MS} ms", f"{slowest:.0f} ms", slowest <= MOST_MS),
    ):
        print(f"| {target} | {measured} | {'met' if met else 'MISSED'} |")
    print(f"\n{os.cpu_count()} cores; load average {os.getloadavg()[2]:.1f} over 15 minutes.")


if __name__ == "__main__":
    main()
