"""Slack's Web API: messages and dialogs within the block limits, members, and uploads."""

import json
import time
from typing import Any
from urllib.parse import parse_qsl

from bq_sandbox.catalog import Json
from bq_sandbox.errors import unimplemented
from bq_sandbox.world import Call

_TEXT_LIMITS = {"section": 3000, "header": 150}
_TRIGGER_SECONDS = 3
TEAM = "T0000000000"


class Workspace:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.files: dict[str, Json] = {}
        self.users: dict[str, Json] = {}
        #: Each message as it was first posted, by its `ts`.
        self.originals: dict[str, Json] = {}
        self.dialogs: list[Json] = []
        #: Who clicked and when, by the `trigger_id` that lets the app open one dialog.
        self.triggers: dict[str, tuple[str, float]] = {}
        self.app: Json = {}


def api(call: Call) -> Json:
    is_json = "json" in call.headers.get("content-type", "")
    arguments = {**call.args, **(call.body if is_json else dict(parse_qsl(call.data.decode())))}
    workspace = call.world.service(Workspace)
    if not call.principal:
        return _refused("not_authed")
    match call.named["method"]:
        case "auth.test":
            team = {"team": "Sandbox", "team_id": TEAM}
            return {"ok": True, **team, "user": "bq-steward", "bot_id": "B0000000000"}
        case "users.info":
            user = workspace.users.get(arguments["user"])
            return {"ok": True, "user": user} if user else _refused("user_not_found")
        case "users.lookupByEmail":
            address = arguments["email"].lower()
            found = (u for u in workspace.users.values() if _address(u).lower() == address)
            user = next(found, None)
            return {"ok": True, "user": user} if user else _refused("users_not_found")
        case "chat.update":
            return _update(workspace, arguments)
        case "chat.postEphemeral":
            if arguments.get("user") not in workspace.users:
                return _refused("user_not_in_channel")
            return _post(call, {**arguments, "ephemeral": True})
        case "views.open":
            return _open(workspace, arguments)
        case "conversations.info":
            return {"ok": True, "channel": {"id": arguments["channel"], "is_member": True}}
        case "chat.postMessage":
            return _post(call, arguments)
        case "files.getUploadURLExternal":
            file_id = f"F{len(workspace.files):010d}"
            workspace.files[file_id] = {"name": arguments["filename"]}
            url = f"http://{call.headers['host']}/slack/upload/{file_id}"
            return {"ok": True, "file_id": file_id, "upload_url": url}
        case "files.completeUploadExternal":
            listed = json.loads(arguments["files"])
            files = [workspace.files[each["id"]] for each in listed]
            shared = {
                "channel": arguments.get("channel_id"),
                "thread_ts": arguments.get("thread_ts"),
            }
            workspace.messages.append({**shared, "text": "", "files": files})
            return {"ok": True, "files": listed}
    raise unimplemented(f"Slack's {call.named['method']}")


def upload(call: Call) -> Json:
    file = call.world.service(Workspace).files[call.named["file"]]
    file["content"] = call.data.decode(errors="replace")
    return {}


def posted(call: Call) -> list[Json]:
    return call.world.service(Workspace).messages


def dialogs(call: Call) -> list[Json]:
    return call.world.service(Workspace).dialogs


def put_user(call: Call) -> Json:
    """Any field beside `email` is one of Slack's own, such as `is_restricted` or `team_id`."""
    fields = dict(call.body)
    profile = {"email": fields.pop("email")} if "email" in fields else {}
    user = {"id": call.named["user"], "team_id": TEAM, "profile": profile, **fields}
    call.world.service(Workspace).users[user["id"]] = user
    return user


def _address(user: Json) -> str:
    return str(user["profile"].get("email") or "")


def _post(call: Call, message: Json) -> Json:
    blocks = message.get("blocks") or []
    if not message.get("channel"):
        return _refused("channel_not_found")
    if not blocks and not message.get("text"):
        return _refused("no_text")
    if not _all_fit(blocks, 50):
        return _refused("invalid_blocks")
    if not message.get("ephemeral"):
        call.world.limit_rate("messages", message["channel"], 1, 1, 429)
    stamp = f"{call.world.now().timestamp():.6f}"
    workspace = call.world.service(Workspace)
    workspace.originals[stamp] = {**message, "ts": stamp}
    workspace.messages.append({**message, "ts": stamp})
    return {"ok": True, "channel": message["channel"], "ts": stamp}


def _update(workspace: Workspace, change: Json) -> Json:
    place = {"channel": change.get("channel"), "ts": change.get("ts")}
    for message in workspace.messages:
        if place.items() <= message.items() and not message.get("ephemeral"):
            if not _all_fit(change.get("blocks") or [], 50):
                return _refused("invalid_blocks")
            message.update(text=change.get("text", ""), blocks=change.get("blocks", []))
            return {"ok": True, **place}
    return _refused("message_not_found")


def _open(workspace: Workspace, arguments: Json) -> Json:
    view = arguments["view"]
    if arguments.get("trigger_id") not in workspace.triggers:
        return _refused("invalid_trigger_id")
    user, since = workspace.triggers.pop(arguments["trigger_id"])
    if time.monotonic() - since > _TRIGGER_SECONDS:
        return _refused("expired_trigger_id")
    has_input = any(block["type"] == "input" for block in view["blocks"])
    fits = len(view["title"]["text"]) <= 24 and len(view.get("private_metadata", "")) <= 3000
    if not (fits and _all_fit(view["blocks"], 100)) or (has_input and "submit" not in view):
        return _refused("invalid_arguments")
    workspace.dialogs.append({**view, "id": f"V{len(workspace.dialogs):010d}", "user": user})
    return {"ok": True, "view": workspace.dialogs[-1]}


def _all_fit(blocks: list[Json], most: int) -> bool:
    named = [block["block_id"] for block in blocks if "block_id" in block]
    return len(blocks) <= most and len(named) == len(set(named)) and all(map(_fits, blocks))


def _buttons_fit(buttons: list[Any]) -> bool:
    return len({each["action_id"] for each in buttons}) == len(buttons) in range(1, 26) and all(
        len(each["text"]["text"]) <= 75 and len(each.get("value", "")) <= 2000 for each in buttons
    )


def _fits(block: Json) -> bool:
    if block["type"] == "actions":
        return _buttons_fit(block["elements"])
    limit = _TEXT_LIMITS.get(block["type"])
    text_fits = not limit or "text" not in block or 0 < len(block["text"]["text"]) <= limit
    return text_fits and len(block.get("fields", ())) <= 10


def _refused(error: str) -> Json:
    return {"ok": False, "error": error}
