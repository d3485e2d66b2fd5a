"""A shop's warehouse: rows arrive, dbt builds, an analyst reads, and the clock moves on."""

import re
from collections import defaultdict
from datetime import timedelta

from google.cloud.bigquery import LoadJobConfig, SchemaField

from tests.dbt.tool import Dbt

BUILDER = "dbt@acme.iam.gserviceaccount.com"
LOADER = "loader@acme.iam.gserviceaccount.com"
ANALYST = "ana@acme.example"
AUDIT_LOG = "acme-ops.audit.cloudaudit_googleapis_com_data_access"
RESERVATIONS = {
    edition: f"projects/acme-admin/locations/US/reservations/{edition}"
    for edition in ("standard", "enterprise")
}
HABITS = (
    "SELECT * FROM acme.marts.monthly_revenue",
    "SELECT country, COUNT(*) AS customers FROM acme.marts.customers GROUP BY country",
)
_RAW = {
    "customers": "id INT64, email STRING, country_code STRING, plan STRING, updated_at TIMESTAMP",
    "orders": "id INT64, customer_id INT64, cents INT64, ordered_at TIMESTAMP",
    "page_views": "page STRING, viewed_at TIMESTAMP",
}


class Shop:
    """It opens at 02:00 UTC of the next day, so that no day's work crosses midnight."""

    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        self.dbt = Dbt(sandbox.url, folder)
        #: How many days have been played.
        self.days = 0
        #: The queries that the analyst runs each day.
        self.habits = list(HABITS)
        self._sleep()
        sandbox.dataset(AUDIT_LOG.rpartition(".")[0])
        editions = {path: edition.upper() for edition, path in RESERVATIONS.items()}
        sandbox.settings(audit_log=AUDIT_LOG, reservations=editions)
        sandbox.grant(BUILDER, "acme", "bigquery.*")
        sandbox.grant(LOADER, "acme.raw", "bigquery.tables.*")
        sandbox.grant(ANALYST, "acme.marts", "bigquery.tables.getData")
        sandbox.dataset("acme.raw")
        for name, columns in _RAW.items():
            sandbox.table(f"acme.raw.{name}", dict(map(str.split, columns.split(", "))))

    def play(self, days=1, *arguments):
        """Play whole days, with further `arguments` for `dbt build`. Returns its last results."""
        for _ in range(days):
            self.days += 1
            self._deliver()
            self.dbt.run("source", "freshness")
            results = self.dbt.run("build", *arguments)
            self.rest()
        return results

    def rest(self):
        """The analyst's part of a day, and the night."""
        self.sandbox.advance(timedelta(hours=8))
        for sql in self.habits:
            self.ask(sql)
        self._sleep()

    def ask(self, sql, principal=ANALYST):
        rows = self.sandbox.client("acme", principal).query_and_wait(sql)
        return [tuple(row.values()) for row in rows]

    def jobs(self, since):
        """dbt's queries in INFORMATION_SCHEMA.JOBS, by its node. A script gives its children."""
        rows = self.sandbox.rows(
            "SELECT * FROM acme.`region-us`.INFORMATION_SCHEMA.JOBS WHERE job_type = 'QUERY' "
            f"AND user_email = '{BUILDER}' AND creation_time >= '{since.isoformat()}'"
        )
        texts = {row["job_id"]: row["query"] for row in rows}
        by_node = defaultdict(list)
        for row in rows:
            node = re.search(r'"node_id": "(.+?)"', texts[row["parent_job_id"] or row["job_id"]])
            if node and row["statement_type"] != "SCRIPT":
                by_node[node[1]].append(row)
        return dict(by_node)

    def _deliver(self):
        """Day n brings customer n, the upgrade of customer n - 1, and an order of $10 by each."""
        now, day = self.sandbox.now().isoformat(), self.days
        plans = {day: "free", day - 1: "pro"} if day > 1 else {day: "free"}
        rows = {
            "customers": [
                (n, f"Person{n}@example.com", ("DE", "JP", "KR")[n % 3], plan, now)
                for n, plan in plans.items()
            ],
            "orders": [(day * 1000 + n, n, 1000, now) for n in plans],
            "page_views": [(page, now) for page in ("/", "/", "/pricing")],
        }
        loader = self.sandbox.client("acme", LOADER)
        for name, values in rows.items():
            schema = [SchemaField(*column.split()) for column in _RAW[name].split(", ")]
            records = [dict(zip((f.name for f in schema), row, strict=True)) for row in values]
            config = LoadJobConfig(schema=schema)  # with which it makes a missing table anew
            loader.load_table_from_json(records, f"acme.raw.{name}", job_config=config).result()

    def _sleep(self):
        now = self.sandbox.now()
        self.sandbox.advance(now.replace(hour=2, minute=0) + timedelta(days=1) - now)
