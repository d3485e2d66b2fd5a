"""Telling Slack which columns were exposed, and which wait for review."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.slack import post_and_record, post_once, posted
from bq_steward.runtime.slack_text import Attachment, Mrkdwn, Post, code, line
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.wording import counted, first, some
from bq_steward.views.memory import EXPOSURES, JOB, Exposure
from bq_steward.views.plan import Held, Outcome

#: How long an exposure that could not be posted is tried again. Its record stays for good.
_PATIENCE = timedelta(days=30)
_LINES = 30
_COLUMNS_PER_LINE = 15


def announce(outcome: Outcome, cloud: Cloud) -> None:
    """Post every exposure not yet posted, and the waiting list once a day or when it changes."""
    if cloud.config.slack is None:
        return
    source = outcome.source
    recent = EXPOSURES.read(cloud, scopes=[str(source)], since=cloud.now() - _PATIENCE)
    syncs = defaultdict(list)
    for each in recent:
        if not each.posted:
            syncs[f"exposed {source} {each.exposed_at.isoformat()}"].append(each)
    for key in posted(cloud, JOB, list(syncs)) if syncs else ():
        del syncs[key]
    if syncs:
        post_and_record(cloud, JOB, syncs, exposed_post(source, list(chain(*syncs.values()))))
    if outcome.held or outcome.warnings:
        content = review_post(outcome)
        digest = hashlib.sha256(repr(content).encode()).hexdigest()[:16]
        post_once(cloud, JOB, f"review {source} {cloud.today()} {digest}", content)


def exposed_post(source: DatasetName, exposures: Sequence[Exposure]) -> Post:
    rows = [(each.table, name, each.reason) for each in exposures for name in each.columns]
    lines = [
        line("{}: {} ({})", each.table, _columns(each.columns), each.reason) for each in exposures
    ]
    complete = all(len(each.columns) <= _COLUMNS_PER_LINE for each in exposures)
    table = to_csv(("table", "column", "reason"), rows)
    return Post(
        f"{source}: {counted(len(rows), 'column')} newly shown in restricted views",
        first(lines, _LINES, "line"),
        None if complete and len(lines) <= _LINES else Attachment("exposed.csv", table),
    )


def review_post(outcome: Outcome) -> Post:
    warnings = first([line(":warning: {}", each) for each in outcome.warnings], _LINES, "line")
    if not outcome.held:
        return Post(f"{outcome.source}: views need a look", warnings)
    groups = list(_grouped(outcome.held))
    lines = [
        line("*Likely PII* in {}: {}" if likely else "{}: {}", table, _columns(names))
        for likely, table, names in groups
    ]
    advice = "To show one, add a row with pii = no to the rules. To keep it hidden, write yes."
    complete = all(len(names) <= _COLUMNS_PER_LINE for *_, names in groups)
    # In the shape of the rules, so that rows can be pasted there. An empty pii means yes.
    table = to_csv(
        ("dataset", "table", "column", "pii", "note"),
        ((h.table.dataset, h.table.table, h.column, "", _note(h)) for h in outcome.held),
    )
    return Post(
        f"{outcome.source}: {counted(len(outcome.held), 'column')} held for review",
        [*first(lines, _LINES, "line"), advice, *warnings],
        None if complete and len(lines) <= _LINES else Attachment("held.csv", table),
    )


def _grouped(held: Sequence[Held]) -> Iterator[tuple[bool, str, list[str]]]:
    groups = defaultdict(list)
    for each in held:
        groups[each.likely_pii, each.table, each.reason].append(each.column)
    for (likely, table, reason), names in groups.items():
        yield likely, line("{} ({})", table, reason), names


def _note(held: Held) -> str:
    return f"{'likely PII; ' if held.likely_pii else ''}{held.type}; {held.reason}"


def _columns(names: Sequence[str]) -> Mrkdwn:
    return Mrkdwn(some([code(name) for name in names], _COLUMNS_PER_LINE))
