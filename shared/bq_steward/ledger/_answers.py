"""Showing a job's rulings on the messages that asked, and telling those whose click failed."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from bq_steward.ledger._clicks import Clicked, saying
from bq_steward.ledger._rulings import Docket, Ruling
from bq_steward.runtime._questions import LABELS, Block, Topic, buttons_block
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, StewardError, describe, is_passing
from bq_steward.runtime.slack import posted, questions_of, record_posts, slack_errors
from bq_steward.runtime.slack_text import Mrkdwn, code, line, section_block
from bq_steward.runtime.wording import first

log = logging.getLogger(__name__)

#: For how long a ruling that Slack has missed is told again.
_FRESH = timedelta(days=7)
_FAILED = ("refused", "outdated", "overruled")
_LINES = 8


def answer(cloud: Cloud, job: str, docket: Docket, wake: Clicked | None = None) -> None:
    """Tell what has not been told. Only after a `wake`, which comes again, is a failure raised."""
    try:
        _answer(cloud, job, docket, wake.ts if wake else "")
    except EXPECTED as error:
        if wake and is_passing(error):
            raise
        log.warning("Slack does not show the decisions yet: %s", describe(error))


def _answer(cloud: Cloud, job: str, docket: Docket, clicked: str) -> None:
    messages = defaultdict(list)
    for each in sorted(docket.rulings.values(), key=lambda each: each.at):
        if each.channel:
            messages[each.channel, each.ts].append(each)
    recent = [r for rs in messages.values() for r in rs if cloud.now() - r.ruled_at < _FRESH]
    told = set(posted(cloud, job, list(map(_key, recent)))) if recent else set()
    untold = {each.id for each in recent if _key(each) not in told}
    for (channel, ts), rulings in messages.items():
        news = [each for each in rulings if each.id in untold]
        # slack-actions rewrites a message from the clicker's copy, which may have been behind.
        if news or ts == clicked:
            _show(cloud, job, channel, ts, rulings)
            _tell(cloud, channel, [each for each in news if each.state in _FAILED])
            record_posts(cloud, job, list(map(_key, news)))


def _key(ruling: Ruling) -> str:
    return f"ruling {ruling.id} {ruling.state}{' reason' * bool(ruling.reason)}"


def _show(cloud: Cloud, job: str, channel: str, ts: str, rulings: Sequence[Ruling]) -> None:
    for asked in questions_of(job).read(cloud, keys=[f"{channel} {ts}"]):
        blocks = [shown for block in asked.blocks for shown in _answered(block, rulings)]
        _call(cloud, "chat_update", channel=channel, ts=ts, text=asked.text, blocks=blocks)


def _tell(cloud: Cloud, channel: str, failed: Sequence[Ruling]) -> None:
    lines = defaultdict(list)
    for each in failed:
        what = code(f"{each.subject} {each.part}".strip())
        said = line("Your “{}” on {} does not count. {}", LABELS[each.choice], what, each.outcome)
        lines[each.member].append(said)
    for member, theirs in lines.items():
        text = "\n".join(first(theirs, _LINES))
        _call(cloud, "chat_postEphemeral", channel=channel, user=member, text=text)


def _call(cloud: Cloud, method: str, **arguments: object) -> None:
    """A message that was deleted, or a member who has left, holds up no other answer."""
    call = getattr(cloud.clients.slack, method)
    try:
        with slack_errors():
            call(**arguments)
    except StewardError as error:
        if is_passing(error):
            raise
        log.warning("A decision could not be shown: %s", error)


def _answered(block: Block, rulings: Sequence[Ruling]) -> Iterator[Block]:
    """In place of a question's buttons: its answers, and buttons for what is still open."""
    own = [each for each in rulings if each.block.partition(".")[0] == block.get("block_id")]
    if block["type"] != "actions" or not own:
        yield block
        return
    topic = Topic.model_validate_json(block["elements"][0]["value"])
    groups = defaultdict(list)
    for each in own:
        groups[each.choice, each.by, each.state, each.outcome].append(each)
    lines = [_line(group, named=len(topic.items) > 1) for group in groups.values()]
    yield section_block(Mrkdwn("\n".join(first(lines[::-1], _LINES)[::-1])))
    left = tuple(
        item for item in topic.items if _is_open({e.state for e in own if e.part == item[0]})
    )
    if left:
        # Under another id, so that the next click is not taken for a repeat of one that failed.
        again = f"{block['block_id']}.{sum(each.state in ('refused', 'undone') for each in own)}"
        buttons = [each["action_id"] for each in block["elements"]]
        yield buttons_block(topic.model_copy(update={"items": left}), buttons, again)


def _line(group: Sequence[Ruling], *, named: bool) -> Mrkdwn:
    one = group[0]
    said = saying(one, [each.part for each in group] if named else ())
    if one.state in ("accepted", "repeated"):
        return line("{}. {}", said, one.outcome)
    return line("~{}~ {}{}", said, "Does not count. " * (one.state in _FAILED), one.outcome)


def _is_open(states: set[str]) -> bool:
    if states & {"accepted", "outdated"}:
        return False
    return "undone" in states or states <= {"refused"}
