"""Posting to Slack."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException

from slack_sdk.errors import SlackApiError, SlackRequestError

from bq_steward.runtime._questions import Block
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, PassingFault, StewardError, describe
from bq_steward.runtime.slack_text import Post, layout
from bq_steward.runtime.state import Event, StateTable

log = logging.getLogger(__name__)

_PASSING = {
    "fatal_error",
    "internal_error",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
}
_ADVICE = {
    "channel_not_found": "Set {} to the channel's id, and invite the app to it.",
    "not_in_channel": "Invite the app to the channel.",
    "invalid_auth": "Check SLACK_BOT_TOKEN.",
    "missing_scope": "Give the app the scopes chat:write and files:write.",
}


class Posted(Event):
    """A Slack post that was made, and is not to be repeated."""

    post: str


class Asked(Event):
    """A message with buttons, as it was posted. Its job rewrites it as the answers come."""

    channel: str
    ts: str
    text: str
    blocks: list[Block]


def questions_of(job: str) -> StateTable[Asked]:
    return StateTable(job, "questions", Asked, key=lambda each: f"{each.channel} {each.ts}")


def post(cloud: Cloud, content: Post) -> None:
    """Post to the configured channel, if there is one."""
    if cloud.config.slack is None:
        return
    channel = content.channel or cloud.config.slack.channel
    thread = None
    with slack_errors("the contact" if content.channel else "slack.channel"):
        for message in layout(content):
            reply = cloud.clients.slack.chat_postMessage(
                channel=channel, thread_ts=thread, unfurl_links=False, **message
            )
            thread = thread or reply["ts"]
            channel = reply["channel"]  # an upload needs the id, where a name was configured
            if any(block["type"] == "actions" for block in message["blocks"]):
                _remember(cloud, content.asker, Asked(channel=channel, ts=reply["ts"], **message))
        if content.attachment:
            cloud.clients.slack.files_upload_v2(
                channel=channel,
                thread_ts=thread,
                filename=content.attachment.name,
                content=content.attachment.content,
            )


def _remember(cloud: Cloud, job: str, message: Asked) -> None:
    try:
        questions_of(job).stream(cloud, [message])
    except EXPECTED as error:  # the buttons work without it
        log.warning("The job will not be able to update its message: %s", describe(error))


def posted(cloud: Cloud, job: str, keys: Sequence[str] = ()) -> list[str]:
    """Which of `keys` the job has posted, oldest first. Without keys, all that it has."""
    return [each.post for each in _posts(job).read(cloud, keys=keys)]


def post_and_record(cloud: Cloud, job: str, keys: Collection[str], content: Post) -> None:
    """The record follows the post: a crash between the two repeats a post, and never loses one."""
    post(cloud, content)
    record_posts(cloud, job, keys)


def record_posts(cloud: Cloud, job: str, keys: Collection[str]) -> None:
    cloud.clients.posted.update(keys)
    _posts(job).stream(cloud, [Posted(post=key) for key in keys])


def post_once(cloud: Cloud, job: str, key: str, content: Post, *, urgent: bool = False) -> bool:
    """Post unless `job` has posted `key` before, and say whether this call did.

    What is `urgent` is posted also while the record cannot be read, once by each process.
    """
    if cloud.config.slack is None:
        return False
    try:
        if posted(cloud, job, [key]):
            return False
    except EXPECTED:
        if not urgent:
            raise
        if key in cloud.clients.posted:
            return False
    post_and_record(cloud, job, [key], content)
    return True


def _posts(job: str) -> StateTable[Posted]:
    return StateTable(job, "posts", Posted, key=lambda each: each.post)


@contextmanager
def slack_errors(setting: str = "slack.channel") -> Iterator[None]:
    """Turn slack_sdk's failures into ours."""
    try:
        yield
    except SlackApiError as error:
        # For a body that is not JSON, slack_sdk hands over its raw reply instead.
        status = getattr(error.response, "status_code", 503)
        cause = error.response.get("error") or f"HTTP {status}"
        if status == 429 or status >= 500 or cause in _PASSING:
            raise PassingFault(f"Slack is unavailable: {str(cause)[:100]}.") from error
        advice = _ADVICE.get(cause, "").format(setting)
        raise StewardError(f"Slack refused: {cause}. {advice}".strip()) from error
    except (SlackRequestError, OSError, HTTPException) as error:
        raise PassingFault(f"Slack did not answer ({type(error).__name__}).") from error
