"""Column names against the fields that the authors of ethyca/fides labelled.

A field is personal if it has a data category under `user`. A third of the names, chosen by a hash
of the field's own name, is held out: `--misses` never prints those.
"""

import argparse
import zlib
from pathlib import Path

import yaml

from bq_steward.views import looks_like_pii


def labelled(checkout):
    """The path of each labelled field of the example and connector datasets, and its label."""
    for file in (
        f for name in ("dataset", "saas/dataset") for f in (checkout / "data" / name).glob("*.yml")
    ):
        document = yaml.safe_load(file.read_text(encoding="utf-8"))
        for dataset in document.get("dataset") or ():
            for table in dataset.get("collections") or ():
                yield from _leaves(table.get("fields"), "")


def _leaves(fields, parent):
    for field in fields or ():
        path = f"{parent}{field['name']}"
        if field.get("fields"):
            yield from _leaves(field["fields"], f"{path}.")
        elif categories := field.get("data_categories"):
            yield path, any(each.startswith("user") for each in categories)


def is_held_out(path):
    return zlib.crc32(path.rpartition(".")[2].lower().replace("_", "").encode()) % 3 == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a clone of github.com/ethyca/fides")
    parser.add_argument(
        "--misses", action="store_true", help="list the errors that are not held out"
    )
    arguments = parser.parse_args()
    fields = list(labelled(arguments.checkout))
    tuning = [each for each in fields if not is_held_out(each[0])]
    held_out = [each for each in fields if is_held_out(each[0])]
    print("| Fields | Personal | Flagged | Others | Flagged |\n|---|--:|--:|--:|--:|")
    for title, part in (("All", fields), ("Tuned on", tuning), ("Held out", held_out)):
        groups = [[p for p, personal in part if personal == wanted] for wanted in (True, False)]
        cells = (f"{len(paths):,} | {sum(map(looks_like_pii, paths))}" for paths in groups)
        print(f"| {title} | {' | '.join(cells)} |")
    for wanted, title in ((True, "Missed"), (False, "False alarms")) if arguments.misses else ():
        wrong = [p for p, personal in tuning if personal == wanted != looks_like_pii(p)]
        print(f"\n{title}: {' '.join(sorted(wrong))}")


if __name__ == "__main__":
    main()
