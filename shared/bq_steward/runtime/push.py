"""The HTTP adapter of the five functions: decode a push, run the step, publish, pick a status."""

import base64
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from flask import Request
from google.auth.exceptions import GoogleAuthError

from bq_steward.runtime._clock import Clock
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.errors import (
    EXPECTED,
    InputError,
    PassingFault,
    UnknownName,
    describe,
    is_passing,
)
from bq_steward.runtime.faults import Fault, report_fault
from bq_steward.runtime.logs import log_as_json, log_fields
from bq_steward.runtime.messages import Message, Step, decode, publish

log = logging.getLogger(__name__)

#: Pub/Sub waits 600 s for the answer. The rest is for saving a place and publishing.
STEP_SECONDS = 480

Reply = tuple[dict[str, Any], int]
#: Encloses the work on a message, given the function's name and when the message was sent. It is
#: told of the messages that follow before they are published.
Witness = Callable[
    [str, Message, Cloud, datetime | None],
    AbstractContextManager[Callable[[Sequence[Message]], None]],
]


@dataclass(frozen=True)
class Handler:
    function: str
    #: Whose state dataset records this function's faults.
    job: str
    step: Step
    #: What it takes besides `{}`, which arrives as a `Tick`.
    messages: tuple[type[Message], ...] = ()
    #: GET routes, by path. Each takes the query string's arguments.
    routes: Mapping[str, Callable[[Mapping[str, str], Cloud], dict[str, Any]]] = field(
        default_factory=dict
    )
    witness: Witness = lambda *_: nullcontext(lambda _following: None)


def serve(handler: Handler) -> Callable[[Request], Reply]:
    """The function's `main`."""
    log_as_json()
    connect = cache(lambda: Cloud.connect(load_config()))

    def main(request: Request) -> Reply:
        with log_fields({"function": handler.function}):
            try:
                return answer(handler, request, connect())
            except EXPECTED as error:  # the configuration: keep the message until it is mended
                log.error(describe(error))
                return {"error": describe(error)}, 500
            except Exception:
                log.exception("Unexpected error")
                return {"error": "Unexpected error. The function's log has the cause."}, 500

    return main


def answer(handler: Handler, request: Request, cloud: Cloud) -> Reply:
    trace = request.headers.get("X-Cloud-Trace-Context", "").partition("/")[0]
    traced = {"logging.googleapis.com/trace": f"projects/{cloud.config.project}/traces/{trace}"}
    with log_fields(traced if trace else {}):
        if request.method == "POST" and request.path == "/":  # where the subscriptions push
            # An instance may live for days, so each step learns the time anew.
            step_cloud = replace(cloud, clock=Clock(), held={}).within(STEP_SECONDS)
            return _push(handler, request.get_data(), step_cloud)
        if request.method == "GET" and request.path in handler.routes:
            return _get(handler, request, cloud)
        return {"error": f"{handler.function} has no such route."}, 404


def _get(handler: Handler, request: Request, cloud: Cloud) -> Reply:
    try:
        return handler.routes[request.path](request.args, cloud), 200
    except InputError as error:
        return {"error": str(error)}, 400
    except EXPECTED as error:
        log.error(describe(error))
        return {"error": describe(error)}, 503 if is_passing(error) else 500


def _push(handler: Handler, body: bytes, cloud: Cloud) -> Reply:
    try:
        envelope = json.loads(body)
        pushed = envelope["message"]
        message_id = str(pushed.get("messageId") or pushed["message_id"])[:100]
        data = base64.b64decode(pushed.get("data", ""), validate=True)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        # Only a subscription without the wrapper sends this, and it would send it again.
        cause = "The request is not a Pub/Sub push with a message and its id."
        log.error(cause, extra={"fields": {"outcome": "failed"}})
        return {"outcome": "failed", "error": cause}, 200
    with log_fields({"message_id": message_id, "attempt": envelope.get("deliveryAttempt")}):
        try:
            message = decode(data, message_id, handler.messages)
            with handler.witness(handler.function, message, cloud, _sent(pushed)) as hand_on:
                following = handler.step(message, cloud)
                hand_on(following)
                _publish(cloud, following)
        except EXPECTED as error:
            # Without credentials the fault could not be recorded, so the message is kept.
            if is_passing(error) or isinstance(error, GoogleAuthError):
                return _retry(error)
            cause = told = describe(error)
            if isinstance(error, UnknownName):
                log.warning(cause)
                told = "A message names something that is not configured. The log says what."
            fault = Fault(function=handler.function, message_id=message_id, cause=told)
            report_fault(cloud, handler.job, fault)
            return {"outcome": "failed", "error": cause}, 200
        done = {"outcome": "done", "kind": message.kind, "published": len(following)}
        log.info("%s is done", message.kind, extra={"fields": done})
        return done, 200


def _sent(pushed: Mapping[str, Any]) -> datetime | None:
    with suppress(KeyError, TypeError, ValueError):
        return datetime.fromisoformat(pushed["publishTime"]).astimezone(UTC)
    return None


def _publish(cloud: Cloud, messages: Sequence[Message]) -> None:
    try:
        publish(cloud, messages)
    except EXPECTED as error:  # whatever the cause, acknowledging would lose the work
        raise PassingFault(describe(error)) from error


def _retry(error: Exception) -> Reply:
    log.warning(describe(error), extra={"fields": {"outcome": "retry"}})
    return {"outcome": "retry", "error": describe(error)}, 503
