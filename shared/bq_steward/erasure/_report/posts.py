"""What the daily check tells Slack, each thing once."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from bq_steward.erasure._model.records import JOB, Inspection
from bq_steward.erasure._model.standing import Request, is_pressing
from bq_steward.erasure._report.phrases import people
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.slack import post_and_record, posted
from bq_steward.runtime.slack_text import Post, code, line
from bq_steward.runtime.wording import counted, first, some
from bq_steward.warehouse.shards import family_of

_LINES = 20
_PLAN = line("Nothing is erased until a plan is applied: {}", code("bq-steward erasure plan"))


def tell_slack(cloud: Cloud, inspection: Inspection, requests: Sequence[Request]) -> None:
    if cloud.config.slack:
        told = set(posted(cloud, JOB))
        for keys, content in _news(inspection, requests, cloud.today(), told):
            post_and_record(cloud, JOB, keys, content)


def _news(
    inspection: Inspection, requests: Sequence[Request], today: date, told: set[str]
) -> Iterator[tuple[list[str], Post]]:
    rows: Counter[TableName] = Counter()
    for found in inspection.returned:
        rows[family_of(found.table)] += found.rows
    back = [request for request in requests if "returned" in request.states]
    # Another day's shard with the same people is no news. The same table after a new purge is.
    what = repr([sorted(rows), inspection.people, sorted(request.plans[-1] for request in back)])
    if back and (key := f"returned {_digest(what)}") not in told:
        count = sum(request.states["returned"] for request in back)
        head = line("{} of {}:", people(count), some([each.reference for each in back]))
        tables = [line("{}: {}", table, counted(n, "row")) for table, n in sorted(rows.items())]
        yield (
            [key],
            Post("Erased people have returned", [head, *first(tables, _LINES, "table"), _PLAN]),
        )

    due = {
        f"{'overdue' if each.due < today else 'due'} {each.due} {_digest(each.reference)}": each
        for each in requests
        if is_pressing(each, today)
    }
    if keys := [key for key in due if key not in told]:
        lines = [_due(due[key], today) for key in keys]
        yield keys, Post("Erasure requests are due", [*first(lines, _LINES, "request"), _PLAN])

    gaps = {f"uncovered {note.table}": note for note in inspection.uncovered}
    if keys := [key for key in gaps if key not in told]:
        lines = [line("{}: {}", gaps[key].table, gaps[key].reason) for key in keys]
        advice = line(
            "No erasure is complete until each is covered or exempt: {}",
            code("bq-steward erasure map"),
        )
        yield (
            keys,
            Post("Erasures do not cover some tables", [*first(lines, _LINES, "table"), advice]),
        )


def _due(request: Request, today: date) -> str:
    when = "is overdue since" if request.due < today else "is due on"
    waits = line(" The purge {} waits.", code(request.pending)) if request.pending else ""
    return line("{} {} {}.{}", code(request.reference), when, request.due, waits)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
