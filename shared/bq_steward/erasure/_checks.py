"""What `doctor` checks for erasures. How the requests stand is its line "Runs"."""

from collections.abc import Iterator

from bq_steward.erasure._map.drawing import find_identifiers
from bq_steward.erasure._model.places import CHANGED
from bq_steward.erasure._register.key import key_table, read_key
from bq_steward.erasure._register.state import ENTRIES, read_people
from bq_steward.erasure._report.phrases import people
from bq_steward.runtime.checks import Check, probe
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.wording import counted, first


def checks(cloud: Cloud) -> Iterator[Check]:
    found = find_identifiers(cloud)
    covered = found.having(*CHANGED)
    problems = list(found.mistakes) if covered else ["No table is covered.", *found.mistakes]
    if problems:
        yield Check("Erasure settings", "failed", " ".join(problems), "Mend the `erasure` section.")
    kinds = {holder.kind for area in found.areas for holder in area.holders}
    if absent := sorted(required(cloud.config.erasure, "erasure").identifiers.keys() - kinds):
        detail = f"No table has a column for {', '.join(absent)}."
        yield Check("Kinds of identifier", "warning", detail, "Mend `erasure.identifiers`.")
    if gaps := [f"{note.table}: {note.reason}" for note in found.notes("uncovered")]:
        fix = "Cover or exempt each. `bq-steward erasure map` lists them."
        yield Check("Erasure map", "warning", " ".join(["Uncovered:", *first(gaps, 3)]), fix)
    else:
        yield Check(
            "Erasure map", "ok", f"{counted(len(covered), 'table')} covered, none uncovered."
        )
    homes = f"{ENTRIES.table(cloud).parent} and {key_table(cloud).parent}"
    fix = f"Add --impersonate with the purge account, or get roles/bigquery.dataEditor on {homes}."
    # Few should be able to read it, so being refused is no fault of the setup.
    yield probe("Erasure register", lambda: _register(cloud), fix, optional=True)


def _register(cloud: Cloud) -> str:
    everybody, _ = read_people(cloud)
    read_key(cloud, everybody.values())
    return f"It has the hashes of {people(sum(not each.release for each in everybody.values()))}."
