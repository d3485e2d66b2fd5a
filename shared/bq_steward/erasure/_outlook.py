"""What `status` says of erasures: returns, requests that wait, and uncovered tables."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

from bq_steward.erasure._model.records import JOB, Batch, Inspection
from bq_steward.erasure._model.standing import is_pressing, people_of, requests_of
from bq_steward.erasure._register.state import STANDING, records_in
from bq_steward.erasure._report.phrases import people
from bq_steward.ledger._outcomes import WITNESSES
from bq_steward.ledger._outlooks import Look, Outlook, Rhythm, Standing, Waiting
from bq_steward.ledger._runs import Run
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.state import Stored
from bq_steward.runtime.wording import counted, some

_PLAN = "bq-steward erasure plan"


def _judge(config: Config, stored: Stored, _runs: Sequence[Run], now: datetime) -> Standing:
    section, today = required(config.erasure, "erasure"), now.astimezone(config.zone).date()
    records = records_in(stored)
    requests = requests_of(people_of(records, section, today).values())
    waiting, failures = [], []
    if back := [each for each in requests if "returned" in each.states]:
        count = sum(each.states["returned"] for each in back)
        what = f"Rows of {people(count)} have returned: {some([e.reference for e in back], 3)}."
        waiting.append(Waiting(JOB, "returned", what, _PLAN, count))
        failures.append(what)
    unfinished = [each for each in requests if each.states.keys() & {"open", "overdue"}]
    for kind, own in {
        "overdue": [each for each in unfinished if each.due < today],
        "due": [each for each in unfinished if each.due >= today and is_pressing(each, today)],
        "open": [each for each in unfinished if not is_pressing(each, today)],
    }.items():
        if own:
            due = min(each.due for each in own)
            when = "overdue since" if kind == "overdue" else "due on"
            what = f"To erase, the first {when} {due}: {some([e.reference for e in own], 3)}."
            until = datetime.combine(due + timedelta(days=1), time(), config.zone)
            waiting.append(Waiting(JOB, kind, what, _PLAN, len(own), until))
            failures += [what] * (kind == "overdue")
    looks: list[Batch | Inspection] = [*records.batches[-1:], *filter(None, [records.inspection])]
    notes = max(looks, key=lambda each: each.at).uncovered if looks else ()
    if gaps := [note.table for note in notes if not section.exemption(note.table)]:
        what = f"Erasures do not cover {counted(len(gaps), 'table')}: {some(gaps, 3)}."
        waiting.append(Waiting(JOB, "uncovered", what, "bq-steward erasure map", len(gaps)))
    return Standing(waiting, failures)


OUTLOOK = Outlook(
    "bq-steward erasure check",
    [Rhythm(["shard-purge-worker erasure-check"], timedelta(days=1))],
    _judge,
    [Look(table) for table in STANDING],
    optional=[Look(table) for table in WITNESSES],
)
