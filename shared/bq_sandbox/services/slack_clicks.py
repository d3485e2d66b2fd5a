"""A member at Slack's screen: a click or a filled-in dialog goes to the app, signed by Slack."""

import hashlib
import hmac
import json
import threading
import time
import uuid
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import urlencode, urlsplit

import requests

from bq_sandbox.catalog import Json
from bq_sandbox.errors import invalid, not_found
from bq_sandbox.services.slack import TEAM, Workspace
from bq_sandbox.world import Call

#: After this Slack shows the member an error, and never sends the request again.
_PATIENCE_SECONDS = 3


def install(call: Call) -> Json:
    if urlsplit(call.body.get("request_url", "")).hostname not in ("127.0.0.1", "localhost"):
        raise invalid("The app needs a request_url, and the sandbox calls loopback only.")
    if not call.body.get("signing_secret"):
        raise invalid("The app needs a signing_secret.")
    call.world.service(Workspace).app = call.body
    return {}


def click(call: Call) -> Json:
    workspace, wanted = call.world.service(Workspace), call.body
    messages = workspace.originals.values() if wanted.get("as_posted") else workspace.messages
    found = (
        (message, block, button)
        for message in reversed(list(messages))
        if wanted.get("ts") in (None, message.get("ts"))
        for above, block, button in _buttons(message)
        if button["text"]["text"] == wanted.get("button")
        if wanted.get("about", "") in above + button.get("value", "")
    )
    if not (first := next(found, None)):
        raise not_found(f'A button "{wanted.get("button")}"')
    message, block, button = first
    trigger, channel = uuid.uuid4().hex, message["channel"]
    workspace.triggers[trigger] = wanted.get("user", ""), time.monotonic()
    moment = f"{call.world.now().timestamp():.6f}"
    action = {**button, "block_id": block.get("block_id", ""), "action_ts": moment}
    payload = {
        "type": "block_actions",
        "trigger_id": trigger,
        "container": {"type": "message", "message_ts": message["ts"], "channel_id": channel},
        "channel": {"id": channel},
        "message": {"type": "message", **{k: message.get(k) for k in ("ts", "text", "blocks")}},
        "actions": [action],
    }
    return _send(call, payload)


def submit(call: Call) -> Json:
    theirs = [
        d for d in call.world.service(Workspace).dialogs if d["user"] == call.body.get("user")
    ]
    if not theirs:
        raise not_found("A dialog of that member's")
    view = {key: value for key, value in theirs[-1].items() if key != "user"}
    answers, values = dict(call.body.get("answers", {})), {}
    for block in (each for each in view["blocks"] if each["type"] == "input"):
        label = next((each for each in answers if block["label"]["text"].startswith(each)), None)
        element = block["element"]
        values[block["block_id"]] = {
            element["action_id"]: _state(element, answers.pop(label, None))
        }
    if answers:
        raise invalid(f"The dialog has no field {', '.join(answers)}.")
    return _send(call, {"type": "view_submission", "view": {**view, "state": {"values": values}}})


def _buttons(message: Json) -> Iterator[tuple[str, Json, Json]]:
    """Each with the text above it, and its block."""
    blocks: list[Json] = [{}, *message.get("blocks", ())]
    for above, block in pairwise(blocks):
        for button in block["elements"] if block["type"] == "actions" else ():
            yield above.get("text", {}).get("text", ""), block, button


def _state(element: Json, answer: str | None) -> Json:
    if "options" not in element:
        return {"type": element["type"], "value": answer}
    option = next((each for each in element["options"] if each["text"]["text"] == answer), None)
    if answer and not option:
        raise invalid(f'The field has no option "{answer}".')
    return {"type": element["type"], "selected_option": option}


def _send(call: Call, payload: Json) -> Json:
    """The app's `status`, which is null if it was too late, its `body`, and the `seconds`."""
    workspace = call.world.service(Workspace)
    if not (app := workspace.app):
        raise invalid("There is no app to send it to. PUT /sandbox/slack/app first.")
    if not (user := workspace.users.get(call.body.get("user", ""))):
        raise not_found("That member")
    sender = {"user": {"id": user["id"], "team_id": user["team_id"]}, "team": {"id": TEAM}}
    body = urlencode({"payload": json.dumps(payload | sender)})
    # The machine's time, which the app checks it by, and not the sandbox's.
    stamp = str(int(time.time()))
    signed = hmac.new(app["signing_secret"].encode(), f"v0:{stamp}:{body}".encode(), hashlib.sha256)
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": stamp,
        "X-Slack-Signature": f"v0={signed.hexdigest()}",
    }
    result: Json = {}

    def deliver() -> None:
        began, answer = time.monotonic(), _post(app["request_url"], body, headers)
        seconds = time.monotonic() - began
        with call.world.lock:
            result.update(answer, seconds=seconds)
            call.world.lock.notify_all()

    # The app calls the sandbox before it answers, so the lock is given up meanwhile.
    threading.Thread(target=deliver, daemon=True).start()
    call.world.lock.wait_for(lambda: result or call.world.closed)
    return result


def _post(url: str, body: str, headers: dict[str, str]) -> Json:
    with requests.Session() as session:
        session.trust_env = False
        try:
            reply = session.post(
                url, body, headers=headers, timeout=_PATIENCE_SECONDS, allow_redirects=False
            )
        except requests.RequestException:
            return {"status": None, "body": ""}
    return {"status": reply.status_code, "body": reply.text}
