"""What Slack hears: the announcement, and each outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bq_steward.purge._model.records import JOB, Plan
from bq_steward.purge._model.requests import PLAN_LIFE
from bq_steward.purge._model.signatures import fingerprint
from bq_steward.purge._report import phrases
from bq_steward.purge._report.receipts import Receipt, read_receipt
from bq_steward.purge._tables.signatures import approvers, read_signed
from bq_steward.runtime._questions import Question, Topic
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.slack import post_once, record_posts
from bq_steward.runtime.slack_text import Mrkdwn, Post, code, line
from bq_steward.runtime.wording import counted, first, some

_LISTED = 20


def announce(cloud: Cloud, plan: Plan, *, begun: bool = False) -> bool:
    """Post the plan unless it has been posted, and say whether this call did."""
    content = Post(f"Purge {plan.id}: rows are to be erased", list(_announcement(plan, begun)))
    key = f"announcement {plan.id}"
    if not begun and (question := _question(cloud, plan)):
        # Also if it was announced before it needed an approval, or could get one here.
        asking = replace(content, questions=[question], asker=JOB)
        if asked := post_once(cloud, JOB, f"question {plan.id}", asking):
            record_posts(cloud, JOB, [key])
        return asked
    return post_once(cloud, JOB, key, content)


def _question(cloud: Cloud, plan: Plan) -> Question | None:
    if not (cloud.config.has_buttons and (listed := approvers(cloud))):
        return None
    signed = read_signed(cloud, plan)
    awaited = signed.eligible(listed)
    if signed.counting(listed) or signed.stopper or signed.was_changed or not awaited:
        return None
    topic = Topic(subject=plan.id, items=(("", fingerprint(plan)),), party=signed.planned_by)
    text = line("*It awaits the approval of {}{}.*", "one of " * (len(awaited) > 1), some(awaited))
    return Question(text, topic, ("approve", "reject"))


def report_outcome(cloud: Cloud, request_id: str) -> Receipt:
    """The receipt, which is posted unless the request was never applied."""
    receipt = read_receipt(cloud, request_id)
    if receipt.decisions and receipt.decisions[0].action == "applied":
        post_outcome(cloud, receipt)
    return receipt


def post_outcome(cloud: Cloud, receipt: Receipt) -> None:
    """Post it if it is news. An hourly sweep that finds a shard still waiting is not."""
    if receipt.state in ("planned", "running"):
        return
    actions = [decision.action for decision in receipt.decisions]
    phase = "restore" if "restoring" in actions else actions.count("applied")
    key = f"outcome {receipt.id} {phase} {receipt.state} {receipt.rows_deleted}"
    post_once(
        cloud, JOB, key, Post(f"Purge {receipt.id}: {receipt.state}", list(_outcome(receipt)))
    )


def _announcement(plan: Plan, begun: bool) -> Iterator[Mrkdwn]:
    """For the tables' readers: what, where, when, and whom to ask."""
    batch, audience = plan.selection.batch, plan.audience
    yield line("*{}*", phrases.extent(plan))
    if batch:
        whose = {0: "people", 1: "1 person"}.get(batch.people, f"{batch.people:,} people")
        yield line("What: the personal data of {} is to be erased.", whose)
    latest = (plan.planned_at + PLAN_LIFE).date()
    when = "now" if begun else f"once it is confirmed, by {latest} at the latest"
    yield line("When: {}. It can be undone for {}.", when, counted(plan.backup_days, "day"))
    yield line("Questions: ask {}. Reference: {}", plan.planned_by, plan.reference or "none")
    yield from _bullets("Where", [line("{}: {}", *change) for change in phrases.changes(plan)])
    for title, notes in phrases.notes(plan).items():
        yield from _bullets(title, notes)
    yield from _bullets("Recent readers", phrases.readers(plan))
    yield from _bullets(phrases.DOWNSTREAM, [code(table) for table in audience.downstream])
    yield from (line("{}", gap) for gap in audience.gaps)
    yield from _copies(plan)
    if not batch:
        yield from _condition(plan)


def _condition(plan: Plan) -> Iterator[Mrkdwn]:
    """An operator wrote it, and nothing else says which rows it means."""
    selection = plan.selection
    yield line("*Which rows*")
    dates = phrases.dates(selection.first_day, selection.last_day)
    yield line("Tables: {}, {}", _names(selection.targets), dates)
    if selection.where:
        yield line("Condition: {}", code(selection.where))
    yield from (line("{}", phrases.id_list(ids)) for ids in plan.id_lists)
    if said := phrases.near_misses(plan):
        yield line("{}", said)
    yield line("Cost: {}. The first shard's delete:", phrases.cost(plan))
    yield code(" ".join(map(str.strip, plan.sql.splitlines())))


def _outcome(receipt: Receipt) -> Iterator[Mrkdwn]:
    changed = sum(1 for shard in receipt.shards if shard.rows_deleted)
    yield line("{}", receipt.reason)
    yield line(
        "Before the restore: {} from {} of {}."
        if receipt.state == "restored"
        else "{} from {} of {}.",
        phrases.erased(receipt),
        counted(changed, "table"),
        _names(receipt.tables),
    )
    if said := phrases.near_misses(receipt):
        yield line("{}", said)
    if receipt.reference:
        yield line("Reference: {}", receipt.reference)
    if receipt.approved_by:
        yield line("Planned by {}, approved by {}.", receipt.planned_by, some(receipt.approved_by))
    yield from _bullets("Restore", [f"{n.table}: {n.reason}" for n in receipt.restore_notes])
    noted = [shard for shard in receipt.shards if shard.state not in ("clean", "pending")]
    yield from _bullets("Shards", [f"{s.table} {s.state}: {s.reason}" for s in noted])
    if receipt.skipped:
        yield line("{} skipped, as planned.", counted(len(receipt.skipped), "shard"))
    yield from _copies(receipt)
    if said := phrases.recovery_sentence(receipt):
        until = receipt.restorable_until
        yield line("{}{}", f"Restorable until {phrases.moment(until)}. " if until else "", said)
    yield line("Receipt: {}", code(f"bq-steward purge status {receipt.id}"))


def _copies(source: Plan | Receipt) -> Iterator[Mrkdwn]:
    yield from _bullets(phrases.COPIES, list(map(phrases.copy, source.copies)))
    yield from (line("{}", gap) for gap in source.unseen)


def _names(tables: Sequence[object]) -> Mrkdwn:
    return Mrkdwn(some([code(table) for table in tables], _LISTED))


def _bullets(title: str, items: Sequence[str]) -> Iterator[Mrkdwn]:
    if items:
        yield line("*{}*", title)
    yield from map(Mrkdwn, first([line("• {}", item) for item in items], _LISTED))
