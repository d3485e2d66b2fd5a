"""Slack messages as blocks that fit its limits, with users' text kept as text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from bq_steward.runtime._questions import INLINE, Block, Question, buttons_block
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import the_rest

_HEADER_LIMIT = 150
_SECTION_LIMIT = 3000
# Far below the limit of 50 blocks: Slack also refuses blocks that are too long taken together.
_SECTIONS_PER_MESSAGE = 4
_MESSAGES_PER_POST = 10
_BLOCKS_CHARACTERS = _SECTIONS_PER_MESSAGE * _SECTION_LIMIT
# A question takes up to three blocks, once it has been answered and asked again.
_QUESTIONS_PER_MESSAGE = 15


class Mrkdwn(str):
    """Slack markup in which everything that came from outside is already escaped."""

    __slots__ = ()


@dataclass(frozen=True)
class Attachment:
    name: str
    content: str


@dataclass(frozen=True)
class Post:
    title: str
    #: Plain text is escaped; use `line`, `code` and `link` for markup.
    lines: Sequence[str]
    attachment: Attachment | None = None
    #: A channel or a member, in place of `slack.channel`.
    channel: str | None = None
    #: Asked with buttons. The repr, by which a job may know a post again, is of the words alone.
    questions: Sequence[Question] = field(default=(), repr=False)
    #: The job that asks them. It keeps the messages, to show the answers in them.
    asker: str = field(default="", repr=False)


def escape(value: object) -> Mrkdwn:
    if isinstance(value, Mrkdwn):
        return value
    if isinstance(value, TableName | DatasetName):
        return code(value)
    text = " ".join(str(value).splitlines())
    return Mrkdwn(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def line(template: str, *values: object) -> Mrkdwn:
    """Our own markup, with an escaped value in place of each `{}`."""
    return Mrkdwn(template.format(*map(escape, values)))


def code(value: object) -> Mrkdwn:
    """A name or SQL, shown as typed. Slack cannot escape a backtick: a look-alike stands in."""
    return Mrkdwn(f"`{escape(str(value).replace('`', 'ˋ'))}`")


def link(url: str, label: object) -> Mrkdwn:
    return Mrkdwn(f"<{escape(url.replace('|', '%7C'))}|{escape(str(label))}>")


def layout(post: Post) -> Iterator[dict[str, Any]]:
    """The `text` and `blocks` of each message that the post needs."""
    opening, *rest = _texts(post)
    pages = list(_pages(post.questions))
    together = [*opening["blocks"], *(block for page in pages for block in page)]
    is_short = len(post.questions) <= INLINE and _size(together) <= _BLOCKS_CHARACTERS
    if is_short or len(post.questions) <= 1:
        yield from [opening | {"blocks": together}, *rest]
        return
    pages, left_out = pages[:_MESSAGES_PER_POST], pages[_MESSAGES_PER_POST:]
    note = "The buttons are in the thread" + (", for as many as fit." if left_out else ".")
    yield from [opening | {"blocks": [*opening["blocks"], section_block(note)]}, *rest]
    yield from ({"text": opening["text"], "blocks": page} for page in pages)


def section_block(text: str) -> Block:
    # Without `verbatim`, Slack would turn a bare @here into a mention.
    fitted = _shorten(escape(text), _SECTION_LIMIT)
    return {"type": "section", "text": {"type": "mrkdwn", "text": fitted, "verbatim": True}}


def _pages(questions: Sequence[Question]) -> Iterator[list[Block]]:
    page: list[Block] = []
    for each in questions:
        row = [section_block(each.text), buttons_block(each.topic, each.buttons)]
        is_full = len(page) == len(row) * _QUESTIONS_PER_MESSAGE
        if page and (is_full or _size([*page, *row]) > _BLOCKS_CHARACTERS):
            yield page
            page = []
        page += row
    if page:
        yield page


def _size(blocks: Sequence[Block]) -> int:
    return len(json.dumps(blocks, ensure_ascii=False))


def _texts(post: Post) -> Iterator[dict[str, Any]]:
    sections = list(_sections(post.lines))
    most = _SECTIONS_PER_MESSAGE * _MESSAGES_PER_POST
    if len(sections) > most:
        left_out = sum(section.count("\n") + 1 for section in sections[most - 1 :])
        sections[most - 1 :] = the_rest(left_out, "line")
    for start in range(0, max(len(sections), 1), _SECTIONS_PER_MESSAGE):
        title = _shorten(escape(post.title + (" (continued)" if start else "")), _HEADER_LIMIT)
        header = {"type": "header", "text": {"type": "plain_text", "text": title, "emoji": False}}
        shown = sections[start : start + _SECTIONS_PER_MESSAGE]
        body = [section_block(Mrkdwn(section)) for section in shown]
        yield {"text": title, "blocks": [header, *body]}


def _sections(lines: Sequence[str]) -> Iterator[str]:
    section = ""
    for text in lines:
        fitted = _shorten(escape(text), _SECTION_LIMIT)
        if len(section) + len(fitted) + 1 > _SECTION_LIMIT and section.strip():
            yield section
            section = ""
        section = f"{section}\n{fitted}" if section.strip() else fitted
    if section.strip():
        yield section


def _shorten(markup: str, limit: int) -> str:
    if len(markup) <= limit:
        return markup
    # Never cut inside a link or an entity.
    return re.sub(r"<[^>]*$|&\w*$", "", markup[: limit - 1]) + "…"
