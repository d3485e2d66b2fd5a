"""A small GA4-like warehouse, and the purge as its operator drives it."""

import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

from requests.adapters import HTTPAdapter

from bq_steward.purge._plan.planning import Ask, plan_purge
from bq_steward.purge._tables.state import load_request
from bq_steward.runtime.names import TableName

DATASET = "acme.analytics"
BACKUPS = "acme-ops.purge_backup"
FAMILY = f"{DATASET}.events_*"
OLD, MIDDLE, NEW = (f"{DATASET}.events_2024010{day}" for day in (1, 2, 3))
FUNCTION = "shard-purge-worker"
WORKER = "worker@acme-ops.iam.gserviceaccount.com"
CONFIG = {"datasets": [DATASET], "backup_dataset": BACKUPS, "max_percent": 100}
SCHEMA = {"user_id": "STRING", "n": "INT64"}
ALICE = "user_id = 'alice'"


def rows(*users):
    return [{"user_id": user, "n": n} for n, user in enumerate(users)]


def field(name, kind="STRING", *fields, mode="NULLABLE"):
    return {"name": name, "type": kind, "mode": mode, **({"fields": fields} if fields else {})}


def multiset(found):
    return Counter(json.dumps(row, sort_keys=True, default=str) for row in found)


def deepen(sandbox, table, depth=3):
    """Make `table` the last of a chain of clones, as restoring it again and again does."""
    links = [f"{table}_link{number}" for number in range(depth)]
    sandbox.admin.copy_table(table, links[0]).result()
    sandbox.admin.delete_table(table)
    for source, clone in pairwise([*links, table]):
        sandbox.rows(f"CREATE TABLE `{clone}` CLONE `{source}`")
        sandbox.admin.delete_table(source)


def grant_worker(sandbox, *datasets):
    """What docs/purge.md says that the worker needs, and no more."""

    def grant(resource, *names):
        sandbox.grant(WORKER, resource, *(f"bigquery.{name}" for name in names))

    data = ("tables.get", "tables.getData", "tables.updateData")
    grant("acme-ops", "jobs.get")
    for dataset in datasets:
        grant(dataset, *data, "datasets.get", "tables.list", "tables.createSnapshot")
    grant(BACKUPS, *data, "tables.create", "tables.deleteSnapshot", "tables.delete")
    sandbox.dataset("acme-ops.bq_steward_purge")
    grant("acme-ops.bq_steward_purge", *data, "tables.create")
    grant("acme-ops.bq_steward_purge_requests", "tables.getData")


class _Interruption(HTTPAdapter):
    def __init__(self, step, before, after=lambda: None):
        super().__init__()
        self._label, self._actions = f'"bq-steward": "{step}"', [(before, after)]

    def send(self, request, **keys):
        if not (self._actions and self._label in str(request.body)):
            return super().send(request, **keys)
        before, after = self._actions.pop()
        before()
        response = super().send(request, **keys)
        after()
        return response


class Purge:
    def __init__(self, steward):
        self.steward = steward
        self.sandbox = steward.sandbox
        self.configure(slack=True)

    def configure(self, *, slack=False, **keys):
        self.steward.configure(purge=CONFIG | keys, **({} if slack else {"slack": None}))
        self.cloud = self.steward.cloud()

    def seed(self):
        """Alice has two rows in OLD, none in MIDDLE and one in NEW."""
        self.sandbox.table(OLD, SCHEMA, rows("alice", "bob", "alice", None))
        self.sandbox.table(MIDDLE, SCHEMA, rows("bob", "carol"))
        self.sandbox.table(NEW, SCHEMA, rows("carol", "alice"))

    def run(self, *arguments):
        return self.steward.run("purge", *arguments)

    def ids(self, *values, name="ids.csv"):
        path = self.steward.folder / name
        path.write_text("\n".join(values), encoding="utf-8")
        return path

    def plan(self, *tables, **asked):
        """The request, planned through the library. By default, of Alice's rows."""
        names = [TableName.parse(table) for table in tables or [FAMILY]]
        ask = Ask(names, **asked)
        plan = plan_purge(self.cloud, ask if ask.ids or ask.where else replace(ask, where=ALICE))
        return load_request(self.cloud, plan.id)

    def before(self, step, action):
        """Do `action` once, just before this cloud sends a job of `step`."""
        self.cloud.bigquery._http.mount("http://", _Interruption(step, action))

    def slow(self, step, seconds=0.7):
        """Make the next job of `step`, and no other, take this long."""
        settings = self.sandbox.settings
        around = _Interruption(
            step, lambda: settings(job_seconds=seconds), lambda: settings(job_seconds=0)
        )
        self.cloud.bigquery._http.mount("http://", around)

    def reload(self, request):
        return load_request(self.cloud, request.id)

    def users(self, table):
        found = self.sandbox.rows(f"SELECT user_id FROM `{table}`")
        return sorted(str(row["user_id"]) for row in found)

    def contents(self, table):
        return multiset(self.sandbox.rows(f"SELECT * FROM `{table}`"))

    def snapshots(self):
        listed = self.sandbox.admin.list_tables(BACKUPS)
        return [f"{BACKUPS}.{t.table_id}" for t in listed if not t.table_id.endswith("_ids")]
