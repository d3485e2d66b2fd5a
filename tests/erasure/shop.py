"""A small company's warehouse, and its privacy officer's commands."""

import json
from datetime import timedelta

from bq_sandbox.schemas import fields_of, repeated

USERS, EVENTS, ORDERS = "acme.crm.users", "acme.web.events_*", "acme.web.orders"
CARTS, MART, INVOICES = "acme.web.carts", "acme.marts.spend", "acme.finance.invoices"
HOLD = "acme.legal.disputes"
DATASETS = [f"acme.{name}" for name in ("crm", "web", "marts", "finance", "legal")]
SECTION = {
    "projects": ["acme"],
    "identifiers": {
        "user_id": {"columns": ["user_id", "customer_id"]},
        "email": {"columns": ["email", "*_email"], "ignore_case": True},
        "device": {"columns": ["user_pseudo_id"]},
    },
    "directories": [USERS],
    "redact": {INVOICES: ["name", "address"]},
    "exempt": {"acme.legal.*": "Legal hold"},
}
IDS = {"ann": 710001, "bob": 710002, "cyd": 710003, "dee": 710004, "eli": 710005}
#: Ann and Dee share it.
TABLET = "tablet-7f3"
THREE = "email,user_id\nANN@example.com,\n,710002\ncyd@example.com,710003\n"
EVENT = {"who": "STRING", "user_id": "STRING", "user_pseudo_id": "STRING"}


def email(name):
    return f"{name}@example.com"


def phone(name):
    return f"phone-of-{name}"


class Shop:
    """Each row says in `who` whose it is, which no configuration knows."""

    def __init__(self, steward):
        self.steward, self.sandbox = steward, steward.sandbox
        self.base = SECTION
        self.configure()

    def configure(self, *, purge=None, sections=None, **keys):
        purge = {"datasets": DATASETS, "backup_dataset": "acme.backup", "max_percent": 100} | (
            purge or {}
        )
        self.steward.configure(purge=purge, erasure=self.base | keys, **sections or {})

    def seed(self, *, small=False):
        """`small` is the directory, the shards and the orders, without job history: for speed."""
        table, names = self.sandbox.table, list(IDS)
        for dataset in DATASETS:
            self.sandbox.dataset(dataset)
        devices = [(name, phone(name)) for name in names] + [("ann", TABLET), ("dee", TABLET)]
        devices += [("bob", "(not set)"), ("cyd", ""), ("eli", None)]
        table(
            USERS,
            EVENT | {"email": "STRING"},
            [
                {"who": n, "user_id": str(IDS[n]), "email": email(n), "user_pseudo_id": d}
                for n, d in devices
            ],
        )
        for age in (21, 20):
            table(self.shard(age), EVENT, self.events(*names))
        table(
            ORDERS,
            {"who": "STRING", "day": "DATE", "customer_id": "INT64"},
            [self.order(name, age) for name in names for age in (30, 29)],
            timePartitioning={"type": "DAY", "field": "day"},
            requirePartitionFilter=True,
        )
        if small:
            self.base = SECTION | {"redact": {}}
            self.configure()
            self.sandbox.fault(
                body='"bq-steward": "job-history"', status=400, reason="invalid", times=None
            )
            return
        gifts = repeated("gifts", fields_of(to=fields_of(contact_email="STRING")))
        table(
            CARTS,
            [*fields_of(who="STRING", has_email="BOOL"), gifts],
            [
                {"who": n, "gifts": [{"to": {"contact_email": f" {email(n).title()}"}}] * 2}
                for n in names
            ],
        )
        table(
            INVOICES,
            {
                "who": "STRING",
                "customer_id": "INT64",
                "name": "STRING",
                "address": "STRING",
                "total": "INT64",
            },
            [
                {"who": n, "customer_id": IDS[n], "name": n, "address": "1 Road", "total": 9}
                for n in names
            ],
        )
        table(HOLD, {"who": "STRING", "email": "STRING"}, [{"who": "ann", "email": email("ann")}])
        build = self.sandbox.client("acme").query_and_wait
        build(
            f"CREATE TABLE `{MART}` AS SELECT who, customer_id, COUNT(*) AS orders "
            f"FROM `{ORDERS}` WHERE day > '2000-01-01' GROUP BY 1, 2"
        )
        build(f"CREATE TABLE `acme.marts.totals` AS SELECT SUM(orders) AS n FROM `{MART}`")

    def shard(self, age):
        return f"{EVENTS[:-1]}{self.sandbox.now() - timedelta(days=age):%Y%m%d}"

    def events(self, *names):
        """Signed in, and not; and rows that are not theirs alone."""
        rows = [{"who": n, "user_id": str(IDS[n]), "user_pseudo_id": phone(n)} for n in names]
        rows += [{"who": n, "user_pseudo_id": phone(n)} for n in names]
        return rows + [{"who": "other", "user_pseudo_id": d} for d in (TABLET, "(not set)", "")]

    def order(self, name, age):
        day = self.sandbox.now() - timedelta(days=age)
        return {"who": name, "day": f"{day:%F}", "customer_id": IDS[name]}

    def run(self, *arguments, exits=0):
        outcome = self.steward.run(*arguments, "--json")
        assert outcome.exit_code == exits, outcome.stdout + outcome.stderr
        return outcome.json

    def file(self, text):
        path = self.steward.folder / "people.csv"
        path.write_text(text, encoding="utf-8")
        return path

    def add(self, text=THREE, reference="DSR-1"):
        return self.run("erasure", "add", self.file(text), "--reference", reference)

    def erase(self):
        plan = self.run("erasure", "plan")
        assert self.run("purge", "apply", plan["id"], "--yes")["state"] == "done"
        return plan

    def states(self):
        return {r["reference"]: r["state"] for r in self.run("erasure", "status")["requests"]}

    def returned(self):
        outcome = self.steward.run("erasure", "check", "--json")
        found = {each["table"]: each["rows"] for each in outcome.json["returned"]}
        assert outcome.exit_code == bool(found), outcome.stdout
        return found

    def statuses(self, exits=0):
        return {t["table"]: t["status"] for t in self.run("erasure", "map", exits=exits)["tables"]}

    def rows(self):
        """Every row of the warehouse that has an owner, as (table, who, the row as text)."""
        found = []
        for dataset in DATASETS:
            for item in self.sandbox.admin.list_tables(dataset):
                rows = map(dict, self.sandbox.admin.list_rows(item))
                name = f"{dataset}.{item.table_id}"
                found += [(name, r["who"], json.dumps(r, default=str)) for r in rows if "who" in r]
        return sorted(found)

    def hashes(self):
        return self.sandbox.rows("SELECT * FROM `acme-ops.bq_steward_erasure_register.hashes`")
