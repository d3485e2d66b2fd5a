"""Questions that a Slack message asks with buttons. A button's value names what was shown."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from bq_steward.runtime._events import Event

Choice = Literal["keep", "retire_early", "personal", "safe", "approve", "reject", "pin"]
Block = dict[str, Any]

#: The button that decides nothing, and opens a dialog.
DIALOG = "review"
LABELS: Mapping[str, str] = {
    "keep": "Keep",
    "retire_early": "Retire early",
    "personal": "Personal",
    "safe": "Safe to show",
    "approve": "Approve",
    "reject": "Reject",
    "pin": "Keep the old route",
    DIALOG: "Review…",
}
#: So many fit under a post's own text. More go to its thread.
INLINE = 10
VALUE_LIMIT = 2000
#: Of the 100 blocks that a dialog may have.
DIALOG_ITEMS = 50


class Topic(Event):
    """What a question is about."""

    #: A table, a mart or a purge request.
    subject: str = Field(min_length=1)
    #: Each column, or "" for the whole subject, with the state in which it was shown.
    items: tuple[tuple[str, str], ...] = Field(min_length=1, max_length=DIALOG_ITEMS)
    #: The table's owner, or the purge's planner.
    party: str = ""

    @property
    def value(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @property
    def fits(self) -> bool:
        return len(self.value.encode()) <= VALUE_LIMIT


@dataclass(frozen=True)
class Question:
    #: Plain text is escaped, as a post's lines are.
    text: str
    topic: Topic
    #: The keys of `LABELS`.
    buttons: Sequence[str]


def buttons_block(topic: Topic, buttons: Sequence[str], block_id: str = "") -> Block:
    elements = [
        {
            "type": "button",
            "action_id": each,
            "text": {"type": "plain_text", "text": LABELS[each]},
            "value": topic.value,
        }
        for each in buttons
    ]
    block_id = block_id or hashlib.sha256(topic.value.encode()).hexdigest()[:12]
    return {"type": "actions", "block_id": block_id, "elements": elements}
