"""A workspace's members, and what they see and do in the sandbox's Slack."""

import hashlib
import hmac
import json
import time

SECRET = "slack-signing-secret"
ANA, BEN, RITA, ROY, DPO, COUNSEL, DESK = (
    f"{name}@example.com"
    for name in ("ana", "ben", "rita", "roy", "dpo", "counsel", "privacy-desk")
)
SETTINGS = {"channel": "C0123456789", "actions": True, "reviewers": [RITA, ROY]}
#: Each has a reviewer's address, and is refused all the same.
OUTSIDERS = {
    "UGUEST": ({"is_restricted": True}, "A guest cannot decide"),
    "UBOT": ({"is_bot": True}, "A bot cannot decide"),
    "UOTHER": ({"team_id": "TOTHER"}, "Only a member of this workspace"),
    "ULEFT": ({"deleted": True}, "Only a member of this workspace"),
}


def member(address):
    return "U" + address.partition("@")[0].upper().replace("-", "")


def signed(body, *, secret=SECRET, age=0):
    stamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{stamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={digest}"}


class People:
    def __init__(self, sandbox, url):
        self.sandbox = sandbox
        sandbox.slack_app(url, SECRET)
        for address in (ANA, BEN, RITA, ROY, DPO, COUNSEL, DESK):
            sandbox.slack_user(member(address), address.title())
        for name, (fields, _) in OUTSIDERS.items():
            sandbox.slack_user(name, RITA, **fields)

    def click(self, who, button, about="", *, status=200, **options):
        """Click, and wait for the job that it wakes."""
        answer = self.sandbox.click(member(who) if "@" in who else who, button, about, **options)
        assert answer["status"] == status, answer
        self.sandbox.settle()
        return answer

    def submit(self, who, answers, *, status=200):
        answer = self.sandbox.submit(member(who), answers)
        assert answer["status"] == status, answer
        self.sandbox.settle()
        return answer

    def told(self, who):
        """What only they were last shown."""
        theirs = member(who) if "@" in who else who
        said = [m["text"] for m in self.sandbox.slack() if m.get("user") == theirs]
        return said[-1] if said else ""

    def question(self, about):
        """The text under the newest question that holds `about`, and the labels of its buttons."""
        for message in reversed(self.sandbox.slack()):
            blocks = message.get("blocks", [])
            for at, block in reversed(list(enumerate(blocks))):
                if about in block.get("text", {}).get("text", "") and (
                    rest := _under(blocks[at + 1 :])
                ):
                    return rest
        raise AssertionError(
            f"Nothing was asked about {about}:\n{json.dumps(self.sandbox.slack())}"
        )

    def dialog(self):
        return self.sandbox.call("GET", "/sandbox/slack/dialogs")[-1]


def _under(blocks):
    said = ""
    if blocks and "<!date^" in blocks[0].get("text", {}).get("text", ""):
        said, blocks = blocks[0]["text"]["text"], blocks[1:]
    buttons = [each["text"]["text"] for block in blocks[:1] for each in block.get("elements", ())]
    return (said, buttons) if said or buttons else None
