"""The HTTP side: nothing is parsed, and no call is made, until Slack's signature has been seen."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qs

import google.pubsub_v1  # noqa: F401 (a second that the first click would otherwise wait)
from flask import Request
from slack_sdk.signature import SignatureVerifier

from bq_steward._actions.clicking import Visit
from bq_steward._actions.payloads import read_payload
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.logs import log_as_json, log_fields

log = logging.getLogger(__name__)

FUNCTION = "slack-actions"
MAX_BODY_BYTES = 2**20

Reply = tuple[dict[str, Any] | str, int]


def serve() -> Callable[[Request], Reply]:
    """The function's `main`."""
    log_as_json()
    connect = cache(_connect)

    def main(request: Request) -> Reply:
        with log_fields({"function": FUNCTION}):
            try:
                return _answer(request, connect)
            except EXPECTED as error:
                log.error(describe(error))
            except Exception:
                log.exception("Unexpected error")
            return {"error": "The function's log has the cause."}, 500

    return main


def _connect() -> Cloud:
    # Only a job tells BigQuery's time, and this account may run none.
    cloud = Cloud.connect(load_config())
    return replace(cloud, now=lambda: datetime.now(UTC), retry_seconds=1, pause_seconds=0.05)


def _answer(request: Request, connect: Callable[[], Cloud]) -> Reply:
    if request.method != "POST":
        return {"error": f"{FUNCTION} has no such route."}, 404
    if (body := _read(request)) is None:
        return {"error": f"The body is over the limit of {MAX_BODY_BYTES:,} bytes."}, 413
    if not (secret := os.environ.get("SLACK_SIGNING_SECRET", "").strip()):
        raise InputError("No request can be checked: set SLACK_SIGNING_SECRET.")
    if not _is_signed(secret, body, request):
        return {"error": "The request is not signed by Slack, or is too old."}, 401
    cloud = connect()
    if not cloud.config.has_buttons:
        raise InputError("The configuration lacks `slack: {actions: true}`, so no click counts.")
    try:
        payload = read_payload(parse_qs(body.decode())["payload"][0])
    except (KeyError, ValueError):
        log.warning("A signed request was no answer to a question of ours.")
        return {"error": "The request is no answer to a question of bq-steward's."}, 400
    return Visit(cloud, payload).answer()


def _read(request: Request) -> bytes | None:
    """The body, unless it is too long. The framework would hold whatever is left unread."""
    body = b""
    while chunk := request.stream.read(2**16):
        body += chunk if len(body) <= MAX_BODY_BYTES else b""
    return body if len(body) <= MAX_BODY_BYTES else None


def _is_signed(secret: str, body: bytes, request: Request) -> bool:
    try:
        return SignatureVerifier(secret).is_valid_request(body, dict(request.headers))
    except OverflowError:  # a timestamp too large for a float
        return False
