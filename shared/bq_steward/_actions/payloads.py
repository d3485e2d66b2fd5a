"""What Slack sends for a click or a submitted dialog, and the two dialogs that we open."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal, cast

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter
from slack_sdk.models.blocks import (
    InputBlock,
    Option,
    PlainTextInputElement,
    RadioButtonsElement,
)
from slack_sdk.models.views import View, ViewState

from bq_steward.ledger._clicks import JOB_OF, MAX_REASON_LENGTH
from bq_steward.runtime._questions import DIALOG, LABELS, Block, Choice, Topic
from bq_steward.runtime.names import TableName
from bq_steward.runtime.slack_text import line, section_block

_REASON = "reason"
_ANSWER = "answer"
_COLUMN_CHOICES: tuple[Choice, ...] = ("personal", "safe")


class Origin(BaseModel):
    """The buttons that were clicked. A dialog carries them along, as its private metadata."""

    channel: str
    ts: str = Field(max_length=40)
    block: str
    topic: Topic


class _User(BaseModel):
    id: str = Field(min_length=1)


class _Action(BaseModel):
    action_id: str
    block_id: str = ""
    value: str
    action_ts: AwareDatetime | None = None


class _Message(BaseModel):
    ts: str = ""
    text: str = ""
    blocks: list[Block] = []


class _Container(BaseModel):
    channel_id: str = ""
    message_ts: str = ""


class _Clicked(BaseModel):
    type: Literal["block_actions"]
    user: _User
    actions: tuple[_Action]
    trigger_id: str = ""
    channel: dict[str, Any] = {}
    container: _Container = _Container()
    message: _Message = _Message()


class _View(BaseModel):
    callback_id: Literal["reason", "review"]
    private_metadata: str
    state: dict[Literal["values"], dict[str, dict[str, dict[str, Any]]]]


class _Submitted(BaseModel):
    type: Literal["view_submission"]
    user: _User
    view: _View


_SENT: TypeAdapter[_Clicked | _Submitted] = TypeAdapter(
    Annotated[_Clicked | _Submitted, Field(discriminator="type")]
)


@dataclass(frozen=True)
class Payload:
    member: str
    origin: Origin
    #: The choice by which it is known who may. All of `chosen` are for the same people.
    asks: Choice
    #: For each item that was answered. Empty for the button that opens the review.
    chosen: dict[tuple[str, str], Choice] = field(default_factory=dict)
    reason: str = ""
    #: None if it comes from a dialog.
    message: _Message | None = None
    trigger: str = ""
    #: By Slack's clock. It gives none for a dialog.
    at: datetime | None = None


def read_payload(text: str) -> Payload:
    """Raises ValueError or KeyError for what no message or dialog of ours could have led to."""
    sent = _SENT.validate_json(text)
    payload = _clicked(sent) if isinstance(sent, _Clicked) else _submitted(sent)
    if JOB_OF[payload.asks] != "purge" and not TableName.observed(payload.origin.topic.subject):
        raise ValueError("no table")
    return payload


def _clicked(sent: _Clicked) -> Payload:
    [action] = sent.actions
    origin = Origin(
        channel=sent.container.channel_id or sent.channel["id"],
        ts=sent.container.message_ts or sent.message.ts,
        block=action.block_id,
        topic=Topic.model_validate_json(action.value),
    )
    asks = "personal" if action.action_id == DIALOG else cast(Choice, action.action_id)
    chosen = {} if action.action_id == DIALOG else dict.fromkeys(origin.topic.items, asks)
    return Payload(
        sent.user.id, origin, asks, chosen, "", sent.message, sent.trigger_id, action.action_ts
    )


def _submitted(sent: _Submitted) -> Payload:
    origin = Origin.model_validate_json(sent.view.private_metadata)
    items = origin.topic.items
    values = ViewState(values=cast(Any, sent.view.state["values"])).values
    if sent.view.callback_id == _REASON:
        reason = " ".join((values[_REASON][_ANSWER].value or "").split())[:MAX_REASON_LENGTH]
        return Payload(sent.user.id, origin, "keep", {items[0]: "keep"}, reason)
    chosen = {}
    for number, item in enumerate(items):
        answer = values.get(str(number), {}).get(_ANSWER)
        if option := cast(dict[str, Any] | None, answer and answer.selected_option):
            chosen[item] = _COLUMN_CHOICES[_COLUMN_CHOICES.index(option["value"])]
    return Payload(sent.user.id, origin, "personal", chosen)


def reason_dialog(origin: Origin) -> View:
    said = line("`{}` is kept for a year, with or without a reason.", origin.topic.subject)
    text = PlainTextInputElement(action_id=_ANSWER, max_length=MAX_REASON_LENGTH)
    field = InputBlock(block_id=_REASON, label="Why is it needed?", element=text, optional=True)
    return _dialog(_REASON, "Kept", origin, [section_block(said), field])


def review_dialog(origin: Origin) -> View:
    options = [Option(value=each, text=LABELS[each]) for each in _COLUMN_CHOICES]
    fields = (
        InputBlock(
            block_id=str(number),
            label=f"{column} ({shown})",
            element=RadioButtonsElement(action_id=_ANSWER, options=options),
            optional=True,
        )
        for number, (column, shown) in enumerate(origin.topic.items)
    )
    said = line("Columns of `{}`. Those that you leave blank stay held.", origin.topic.subject)
    return _dialog(DIALOG, "Held columns", origin, [section_block(said), *fields])


def refusal_dialog(text: str) -> View:
    return View(type="modal", title="Not decided", close="Close", blocks=[section_block(text)])


def _dialog(name: str, title: str, origin: Origin, blocks: list[Any]) -> View:
    return View(
        type="modal",
        callback_id=name,
        title=title,
        submit="Save",
        close="Close",
        private_metadata=origin.model_dump_json(),
        blocks=blocks,
    )
