"""Clicks in Slack: their record, who may make which, and the message that wakes the job.

slack-actions writes them, and nobody else may. A click is only a claim: its job rules on it.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence

from pydantic import AwareDatetime, Field

from bq_steward.runtime._events import Event
from bq_steward.runtime._questions import LABELS, Choice
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.messages import Message
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.slack_text import Mrkdwn, code, line
from bq_steward.runtime.state import StateTable
from bq_steward.runtime.wording import some

JOB_OF: Mapping[Choice, str] = {
    "keep": "unused",
    "retire_early": "unused",
    "personal": "views",
    "safe": "views",
    "approve": "purge",
    "reject": "purge",
    "pin": "pricing",
}
MAX_REASON_LENGTH = 500


class Click(Event):
    """Somebody chose an answer to a question in Slack."""

    choice: Choice
    #: A table, a mart or a purge request; a column of it, or ""; and the state that was shown.
    subject: str
    part: str = ""
    shown: str
    #: Their address, or if Slack has none, their member id.
    by: str
    at: AwareDatetime
    #: Why a table is to be kept. It may come later, in a row of its own.
    reason: str = Field("", max_length=MAX_REASON_LENGTH)
    #: Who clicked, and which buttons. A decision by the command has only a `ts`, to tell it apart.
    member: str = ""
    channel: str = ""
    ts: str
    block: str = ""

    @property
    def id(self) -> str:
        """The same for a repeated click. No row states it, so none can borrow another's."""
        what = (self.choice, self.subject, self.part, self.shown)
        where = (self.by, self.member, self.channel, self.ts, self.block)
        return hashlib.sha256(json.dumps([*what, *where]).encode()).hexdigest()[:16]

    @property
    def job(self) -> str:
        return JOB_OF[self.choice]


CLICKS = StateTable(
    "slack",
    "clicks",
    Click,
    key=lambda each: each.id + " reason" * bool(each.reason),
    scope=lambda each: each.job,
    first_wins=True,
)


class Clicked(Message):
    """Look at the clicks. It says where to look, and never what was decided."""

    #: The Slack message to bring up to date.
    ts: str = Field("", max_length=40)


class NoticeClicked(Clicked):
    """Rule on the clicks on notices."""

    function = "usage-report"
    kind = "notice-clicked"


class ColumnClicked(Clicked):
    """Sync one source, which rules on the clicks on its columns."""

    function = "view-sync"
    kind = "column-clicked"

    source: DatasetName


class PlanClicked(Clicked):
    """Rule on the clicks on plans. It erases nothing."""

    function = "shard-purge-worker"
    kind = "plan-clicked"


class RouteClicked(Clicked):
    """Rule on the clicks on routes, without a refresh."""

    function = "pricing-router"
    kind = "route-clicked"


def waking(click: Click) -> Clicked:
    if click.job == "views":
        return ColumnClicked(ts=click.ts, source=TableName.parse(click.subject).parent)
    kinds = {"unused": NoticeClicked, "purge": PlanClicked, "pricing": RouteClicked}
    return kinds[click.job](ts=click.ts)


def deciders(config: Config, choice: Choice, party: str) -> Sequence[str] | None:
    """The addresses and member ids of those who may choose so. None is anybody.

    `party` is the table's owner, or the purge's planner.
    """
    if not (config.slack and getattr(config, JOB_OF[choice])):
        return ()
    if choice == "keep":
        return None
    if choice == "retire_early" and config.unused:
        owner = party.casefold()
        contacts = (to for name, to in config.unused.contacts.items() if name.casefold() == owner)
        # A channel is no owner: whoever is in it may keep, and no more.
        members = [to for to in contacts if to.startswith(("U", "W"))]
        return [*[owner] * ("@" in owner), *config.slack.teams.get(owner, ()), *members]
    if JOB_OF[choice] == "purge" and config.purge:
        return [each for each in config.purge.approvers if each != party.lower()]
    return config.slack.reviewers


def objection(config: Config, click: Click, party: str) -> str | None:
    """Why this person may not choose so, and whom to ask."""
    allowed = deciders(config, click.choice, party)
    if allowed is None or {click.by, click.member}.intersection(allowed):
        return None
    if not getattr(config, click.job):
        cause = f"The {click.job} job is off."
    elif click.job == "unused":
        cause = f"Only the table's owner, {party or 'who is unknown'}, may agree to an early date."
    elif click.job != "purge":
        cause = "Only those in slack.reviewers may decide this."
    elif click.by == party.lower():
        cause = "You planned this purge, so a second person must decide."
    else:
        cause = "Only those in purge.approvers may decide this."
    return f"{cause} {whom_to_ask(allowed)}"


def whom_to_ask(allowed: Sequence[str] | None) -> str:
    if allowed is None:
        return "Ask a full member of the workspace."
    named = [each for each in allowed if "@" in each] or [f"the member {m}" for m in allowed]
    if not named:
        return "Ask the team that runs bq-steward."
    return f"Ask {'one of ' * (len(named) > 1)}{some(named)}."


def saying(click: Click, parts: Sequence[str] = ()) -> Mrkdwn:
    """Who decided what, and when. Slack shows the time in each reader's own zone."""
    moment = f"{int(click.at.timestamp())}^{{date_short}} {{time}}|{click.at:%F %R} UTC"
    what = Mrkdwn(f" ({some([code(part) for part in parts], 15)})" if parts else "")
    return line(
        "*{}*{}: <@{}> ({}), {}{}",
        LABELS[click.choice],
        what,
        click.member,
        click.by,
        Mrkdwn(f"<!date^{moment}>"),
        f", “{click.reason}”" if click.reason else "",
    )
