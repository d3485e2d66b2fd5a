"""The small warehouse of one history, and the ways to act on it and to look into it."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

from google.api_core.exceptions import BadRequest, NotFound

from bq_sandbox.remote import Remote
from tests.harness.copies import copy_table
from tests.harness.steward import Steward

SOURCE, FULL, RESTRICTED, SCRATCH = (f"acme.{name}" for name in ("shop", "full", "safe", "scratch"))
FAMILY, ORDERS = f"{SOURCE}.events_*", f"{SOURCE}.orders"
USERS, PAGES = ("ann", "bob", "cy"), ("home", "bot")
COLUMNS = {"n": "INT64", "user_id": "STRING", "page": "STRING", "email": "STRING"}


@dataclass(frozen=True)
class Row:
    """`n` is never used again, so a row is known wherever it turns up."""

    n: int
    user_id: str
    page: str


@dataclass(frozen=True)
class Held:
    """A table, snapshot, clone or view, as the sandbox holds it."""

    kind: str
    version: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    expires: datetime | None
    #: The `n` of each row that has lost its other values, and so is not among `rows`.
    redacted: tuple[int, ...]


class Site:
    def __init__(self, server, folder, random):
        self.random = random
        self.sandbox = Remote(server.url)
        self.steward = Steward(self.sandbox, folder)
        self.now = server.world.now
        #: What was done, for the report of a failure.
        self.log = []
        #: For each (table or family, column), whether its rule says PII.
        self.rules = {("*", "email"): True}
        #: The rows that each table had when it was last retired.
        self.retired = {}
        #: The rows that `unused restore --force` brought back.
        self.forced_back = set()
        self.numbers = count(1)
        self._world = server.world
        self._held = {}
        self._subscribed = set()
        self.sandbox.dataset(SCRATCH)
        self.write_rules()
        self.configure()

    def configure(self):
        days = {"backup": self.random.choice([7, 14, 40]), "retire": self.random.choice([20, 90])}
        self.log.append(f"configure days: {days}")
        purge = {"datasets": [SOURCE], "backup_dataset": "acme-ops.backup", "max_percent": 100}
        self.steward.configure(
            slack=None,
            unused={"projects": ["acme"], "retire_days": days["retire"]},
            views=[{"source": SOURCE, "full": FULL, "restricted": RESTRICTED, "rules": "pii.csv"}],
            purge=purge | {"backup_days": days["backup"], "concurrency": 1},
        )

    def write_rules(self):
        lines = [f"{t},{c},{'yes' if pii else 'no'}" for (t, c), pii in self.rules.items()]
        (self.steward.folder / "pii.csv").write_text("\n".join(["table,column,pii", *lines]))

    def run(self, *arguments):
        outcome = self.steward.run(*arguments, "--json")
        said = outcome.stderr.strip()[-300:] if outcome.exit_code else ""
        self.log.append(f"{' '.join(map(str, arguments))} -> {outcome.exit_code} {said}")
        assert outcome.stdout, "The command was not understood."
        return outcome

    def copy(self, table, name, operation, days):
        """False if the chain of copies is as long as BigQuery lets it be."""
        try:
            copy_table(self.sandbox, table, name, operation, days=days)
        except BadRequest as error:
            if "chain" not in str(error).lower():
                raise
            return False
        return True

    def tick(self, function):
        """The Scheduler's message and all that follow, one at a time so that a seed repeats."""
        topic = self.steward.topic(function)
        subscription = f"/v1/{topic.replace('/topics/', '/subscriptions/')}"
        if function not in self._subscribed:
            self._subscribed.add(function)
            self.sandbox.call("PUT", f"/v1/{topic}", {})
            self.sandbox.call("PUT", subscription, {"topic": topic})
        self.sandbox.tick(topic)
        asked = {"maxMessages": 1, "returnImmediately": True}
        while pulled := self.sandbox.call("POST", f"{subscription}:pull", asked):
            if not pulled.get("receivedMessages"):
                break
            [received] = pulled["receivedMessages"]
            data = base64.b64decode(received["message"]["data"])
            reply = self.steward.push(function, data)
            self.log.append(f"  {function} {data[:110].decode()} -> {reply.json['outcome']}")
            assert reply.json["outcome"] == "done", reply.json
            ack = {"ackIds": [received["ackId"]]}
            self.sandbox.call("POST", f"{subscription}:acknowledge", ack)

    def look(self):
        """All that can hold rows, oldest first. It reads the sandbox's storage, for speed."""
        catalog = self._world.catalog
        with self._world.lock:
            datasets = [each for project in catalog.projects.values() for each in project.values()]
            tables = [table for dataset in datasets for table in catalog.tables(dataset)]
            self._held = {
                ".".join(table.ref): self._read(table)
                for table in sorted(tables, key=lambda table: table.serial)
                if not table.ref.dataset.startswith("_")
                and (table.kind == "VIEW" or "user_id" in {f["name"] for f in table.fields})
            }
        return self._held

    def names(self, *datasets):
        """Those of the last look, in these datasets."""
        return [name for name in self._held if name.rpartition(".")[0] in datasets]

    def through(self, view):
        """The columns and rows that a reader of `view` gets. A broken view gives none."""
        with suppress(BadRequest, NotFound):
            found = self.sandbox.admin.query_and_wait(f"SELECT * FROM `{view}`")
            return [field.name for field in found.schema], list(map(dict, found))
        return [], []

    def _read(self, table):
        version, known = table.json["etag"], self._held.get(".".join(table.ref))
        if known and known.version == version:
            return known
        rows = []
        if table.kind != "VIEW":
            stored = self._world.catalog.all_rows(table)
            rows = self._world.storage.run(f"SELECT n, user_id, page FROM {stored} ORDER BY n")
        expires = table.json.get("expirationTime")
        return Held(
            table.kind,
            version,
            tuple(field["name"] for field in table.fields),
            tuple(Row(*row) for row in rows if any(row[1:])),
            expires and datetime.fromtimestamp(int(expires) / 1000, UTC),
            tuple(row[0] for row in rows if not any(row[1:])),
        )
