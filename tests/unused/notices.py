"""A warehouse under notice, on the moving clock."""

from datetime import timedelta

from bq_steward.ledger._notice_signs import NOTICE_LABEL
from tests.unused.history import ANALYST, full

CONTACTS = {"growth": "C0GROWTH", "ana@example.com": "U0ANA"}


class Office:
    def __init__(self, past):
        self.past, self.steward, self.sandbox = past, past.steward, past.sandbox
        self._heard = 0
        self._settings = {}

    def open(self, **unused):
        self._settings = {"contacts": CONTACTS, **unused}
        self.past.settle(**self._settings)

    def wait(self, days):
        """The log has an entry on each of them."""
        self.sandbox.advance(timedelta(days=days))
        self.past.settle(days=days + 1, **self._settings)

    def run(self, *arguments, status=0):
        outcome = self.steward.run("unused", *arguments, "--json")
        assert outcome.exit_code == status, outcome.stdout + outcome.stderr
        return outcome.json

    def daily(self):
        return self.steward.push("usage-report", {"kind": "daily", "version": 1}).json["outcome"]

    def status(self, *arguments):
        return {short(e["table"]): e for e in self.run("status", *arguments)["tables"]}

    def stages(self, *arguments):
        return {name: each["stage"] for name, each in self.status(*arguments).items()}

    def query(self, name):
        self.sandbox.client("acme", ANALYST).query_and_wait(f"SELECT id FROM `{full(name)}`")

    def sign(self, name):
        table = self.sandbox.admin.get_table(full(name))
        return table.labels.get(NOTICE_LABEL), table.description

    def existing(self):
        return sorted(table.table_id for table in self.sandbox.admin.list_tables("acme.d"))

    def heard(self):
        """The channel and the text of each message since the last call."""
        messages = self.sandbox.slack()
        new, self._heard = messages[self._heard :], len(messages)
        texts = ("\n".join(b["text"]["text"] for b in m.get("blocks", ())) for m in new)
        return [(message["channel"], text) for message, text in zip(new, texts, strict=True)]


def short(name):
    return name.removeprefix("acme.").removeprefix("d.")
