"""A source dataset with its view datasets and readers, as the tests of this job need one."""

import time

import pytest
from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery

from bq_steward.views.sync import apply_plan, plan_views

ANALYST = "analyst@example.com"
OFFICER = "privacy-officer@example.com"
USERS = {"id": "INT64", "email": "STRING", "plan": "STRING"}
USER = {"id": 1, "email": "user@example.com", "plan": "pro"}
KEY = "acme-ops.bq_steward_views_key.hash_key"
TAG = {"names": ["projects/acme/locations/us/taxonomies/1/policyTags/2"]}


def field(name, kind="STRING", **more):
    return {"name": name, "type": kind, **more}


def struct(name, *fields, mode="NULLABLE", **more):
    return field(name, "RECORD", mode=mode, fields=list(fields), **more)


class Crm:
    def __init__(self, steward):
        self.steward = steward
        self.sandbox = steward.sandbox
        self.admin = steward.sandbox.admin
        self.sandbox.dataset("acme.crm")
        for name, reader in (("crm_full", OFFICER), ("crm_safe", ANALYST)):
            self.sandbox.dataset(f"acme.{name}", access=[{"role": "READER", "userByEmail": reader}])
        self.configure()
        self.rules("users,email")

    def configure(self, *others, **settings):
        names = {"source": "acme.crm", "full": "acme.crm_full", "restricted": "acme.crm_safe"}
        entry = {**names, "rules": "pii.csv"}
        self.steward.configure(views=[entry | settings, *(entry | other for other in others)])

    def rules(self, *rows, header="table,column,pii"):
        text = "\n".join([header, *rows]) + "\n"
        (self.steward.folder / "pii.csv").write_text(text, encoding="utf-8")

    def table(self, name="users", schema=USERS, rows=None, **resource):
        """Create the table, or replace it as a reload does."""
        self.drop(name)
        rows = [USER] if rows is None and schema is USERS else rows or ()
        self.sandbox.table(f"acme.crm.{name}", schema, rows, **resource)

    def drop(self, name):
        self.admin.delete_table(f"acme.crm.{name}", not_found_ok=True)

    def plan(self, *, adopt=False, cloud=None):
        cloud = cloud or self.steward.cloud()
        return plan_views(cloud.config.views[0], cloud, adopt=adopt)

    def sync(self, *, adopt=False, problems=0):
        outcome = apply_plan(self.plan(adopt=adopt), self.steward.cloud())
        assert len(outcome.problems) == problems, outcome.problems
        return outcome

    def apply(self, *arguments):
        return self.steward.run("views", "apply", "--yes", "--json", *arguments)

    def safe(self, view="users"):
        """The rows that an analyst sees."""
        return self.sandbox.rows(f"SELECT * FROM `acme.crm_safe.{view}`", ANALYST)

    def full(self, view="users"):
        return self.sandbox.rows(f"SELECT * FROM `acme.crm_full.{view}`", OFFICER)

    def key(self):
        """The key of the hashes, as an administrator can work it out."""
        [row] = self.sandbox.rows(f"SELECT inner_pad FROM `{KEY}`")
        return bytes(byte ^ 0x36 for byte in row["inner_pad"])

    def columns(self, view="users"):
        """The restricted view's columns, or None if there is no such view."""
        try:
            return [each.name for each in self.admin.get_table(f"acme.crm_safe.{view}").schema]
        except NotFound:
            return None

    def views(self, dataset="crm_safe"):
        return sorted(each.table_id for each in self.admin.list_tables(f"acme.{dataset}"))

    def refuses_analyst(self, table):
        with pytest.raises(Forbidden):
            self.sandbox.rows(f"SELECT * FROM `acme.{table}`", ANALYST)

    def access(self):
        return self.sandbox.call("GET", _SOURCE)["access"]

    def set_access(self, entries):
        self.sandbox.call("PATCH", _SOURCE, {"access": entries})

    def authorized(self):
        return sorted(
            "{datasetId}.{tableId}".format(**entry["view"])
            if "view" in entry
            else entry["dataset"]["dataset"]["datasetId"]
            for entry in self.access()
            if "role" not in entry
        )

    def edit_view(self, name, **properties):
        view = bigquery.Table(f"acme.{name}")
        for key, value in properties.items():
            setattr(view, key, value)
        self.admin.update_table(view, list(properties))

    def writes(self, within="/projects/acme/"):
        """The requests that changed a dataset or a table since `clear_requests`."""
        return [
            (each["method"], each["path"].partition("/datasets/")[2].partition("?")[0])
            for each in self.sandbox.requests()
            if each["method"] != "GET" and within in each["path"] and each["status"] < 300
            if not each["path"].endswith(":testIamPermissions")
        ]

    def await_request(self, method, path, running):
        """Wait until the future `running` has had a request to `path` answered."""
        while not any(
            each["method"] == method and each["path"].partition("?")[0].endswith(path)
            for each in self.sandbox.requests()
        ):
            assert not running.done(), running.result()
            time.sleep(0.01)


def reasons(outcome):
    return {str(each.target).removeprefix("acme."): each.reason for each in outcome.changes}


def held(outcome):
    return [f"{each.table.table}.{each.column}" for each in outcome.held]


_SOURCE = "/bigquery/v2/projects/acme/datasets/crm?accessPolicyVersion=3"
