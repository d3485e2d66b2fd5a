"""Telling Slack which columns were exposed, and which wait for review."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from bq_steward.ledger._answers import answer
from bq_steward.ledger._clicks import Clicked
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.slack import post_and_record, post_once, posted
from bq_steward.runtime.slack_text import Attachment, Mrkdwn, Post, code, line
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.wording import counted, first, some
from bq_steward.views._deciding import questions
from bq_steward.views._decisions import docket_if_readable
from bq_steward.views.memory import EXPOSURES, JOB, Exposure
from bq_steward.views.plan import Held, Outcome

#: How long an exposure that could not be posted is tried again. Its record stays for good.
_PATIENCE = timedelta(days=30)
_LINES = 30
_COLUMNS_PER_LINE = 15
_BUTTONS = "Each stays hidden until a reviewer decides here, or a row of the rules does."


def announce(outcome: Outcome, cloud: Cloud, wake: Clicked | None = None) -> None:
    """Post every exposure not yet posted, and the waiting list once a day or when it changes.

    After a click, the `wake`, the list is not posted again: its reviewer is still working on it.
    """
    if cloud.config.slack is None:
        return
    source = outcome.source
    answer(cloud, JOB, docket_if_readable(source, cloud, adopt=False)[0], wake)
    recent = EXPOSURES.read(cloud, scopes=[str(source)], since=cloud.now() - _PATIENCE)
    syncs = defaultdict(list)
    for each in recent:
        if not each.posted:
            syncs[f"exposed {source} {each.exposed_at.isoformat()}"].append(each)
    for key in posted(cloud, JOB, list(syncs)) if syncs else ():
        del syncs[key]
    if syncs:
        post_and_record(cloud, JOB, syncs, exposed_post(source, list(chain(*syncs.values()))))
    if (outcome.held or outcome.warnings) and not wake:
        content = review_post(outcome)
        if cloud.config.has_buttons and cloud.config.slack.reviewers and outcome.held:
            content = _with_buttons(content, outcome)
        said = repr(content) + "".join(each.text + each.topic.value for each in content.questions)
        digest = hashlib.sha256(said.encode()).hexdigest()[:16]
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
    warnings = _warnings(outcome)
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


def _with_buttons(content: Post, outcome: Outcome) -> Post:
    asked = questions(outcome.held)
    if all(len(each.buttons) > 1 for each in asked) and len(asked) == len(outcome.held):
        content = replace(content, lines=[_BUTTONS, *_warnings(outcome)])  # a line for each follows
    return replace(content, questions=asked, asker=JOB)


def _warnings(outcome: Outcome) -> list[str]:
    return first([line(":warning: {}", each) for each in outcome.warnings], _LINES, "line")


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
