"""A quarter of retirements on the warehouse that dbt builds, with few commands a month."""

from collections import Counter
from datetime import timedelta

import pytest
from google.api_core.exceptions import NotFound

from tests.dbt.shop import ANALYST, AUDIT_LOG, LOADER

pytestmark = [pytest.mark.xdist_group("dbt"), pytest.mark.unjudged]

#: Far above the list, since the tables are tiny.
PRICES = {"enterprise": 1e8, "active_logical": 1e8, "long_term_logical": 1e8}
UNUSED = {
    "projects": ["acme"],
    "lookback_days": 3,
    "retire_days": 30,
    "ignore_principals": ["admin@*"],
    "owners": {"acme.raw": "platform", "acme.marts.customer_history": "crm"},
    "contacts": {"crm": "C0CRM", "growth": "C0GROWTH"},
}
CHURN = """{{ config(materialized="table", schema="marts", labels={"owner": "growth"}) }}
SELECT customer_id FROM {{ ref("customers") }}
"""
NOTICE_DAY, RETIRE_DAY, REBUILD_DAY, RESTORE_DAY, LAST_DAY = 20, 35, 37, 40, 89


class Quarter:
    """Day 0 is the shop's first. dbt and the daily run work on the days that the story visits."""

    def __init__(self, shop, steward):
        self.shop, self.steward, self.sandbox = shop, steward, shop.sandbox
        self.opened = self.sandbox.now()
        self.commands = Counter()

    def moment(self, day):
        return self.opened + timedelta(days=day)

    def visit(self, day, *, build=False):
        """It ends at 02:00 on `day`, after a window of days and the daily run."""
        for before in range(day - UNUSED["lookback_days"], day):
            if (ahead := self.moment(before) - self.sandbox.now()) > timedelta(hours=-1):
                self.sandbox.advance(max(ahead, timedelta()))
                self.shop.play() if build and before == day - 1 else self.shop.rest()
        reply = self.steward.push("usage-report", {"kind": "daily", "version": 1})
        assert reply.json["outcome"] == "done", reply.json

    def run(self, *arguments):
        self.commands[(self.sandbox.now().date() - self.opened.date()).days // 30] += 1
        outcome = self.steward.run("unused", *arguments)
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
        return outcome

    def building(self, model, day):
        """What the slots of dbt's jobs for `model` cost in the 30 days before `day`."""
        jobs = self.shop.jobs(since=self.moment(day - 30))[f"model.shop.{model}"]
        # A statement that only drops a staging table or changes metadata builds nothing.
        jobs = [j for j in jobs if not j["statement_type"].startswith(("DROP", "ALTER", "GRANT"))]
        return sum(job["total_slot_ms"] or 0 for job in jobs) / 3_600_000 * PRICES["enterprise"]

    def storing(self, model):
        size = self.sandbox.admin.get_table(f"acme.marts.{model}").num_bytes
        return size / 2**30 * PRICES["active_logical"]


def test_a_quarter_from_the_findings_to_the_money_saved(shop, steward, sandbox):
    (shop.dbt.folder / "models/marts/churn.sql").write_text(CHURN)
    steward.configure(audit_log=AUDIT_LOG, prices=PRICES, unused=UNUSED)
    quarter = Quarter(shop, steward)
    shop.play()

    quarter.visit(NOTICE_DAY, build=True)
    quarter.run("scan", "--slack")
    assert len(quarter.run("notice", "--all", "--yes", "--json").json["tables"]) == 6
    models = ("top_pages", "daily_traffic", "churn")
    at_notice = {model: quarter.building(model, NOTICE_DAY) for model in models}
    quarter.run("keep", "acme.marts.customer_history", "--reason", "The auditors ask for it")
    shop.ask("SELECT * FROM acme.marts.plan_mix")
    quarter.visit(NOTICE_DAY + 11)
    assert "Reminder: 1 unused table" in sandbox.slack_text()

    quarter.visit(RETIRE_DAY, build=True)
    assert "bq-steward-retire" in sandbox.admin.get_table("acme.marts.churn").labels
    compute = {m: max(at_notice[m], quarter.building(m, RETIRE_DAY)) for m in models}
    storage = quarter.storing("top_pages") + quarter.storing("daily_traffic")
    exported = quarter.run("export", "--format", "dbt", "--manifest", shop.dbt.manifest).stdout
    shop.dbt.merge_settings(exported)
    assert f"# Switch off {LOADER}: writes acme.raw.page_views" in exported  # which nobody does
    assert len(quarter.run("retire", "--due", "--yes", "--json").json["retired"]) == 4

    quarter.visit(REBUILD_DAY + 1, build=True)
    assert f"Switch off {LOADER}" in sandbox.slack_text()
    with pytest.raises(NotFound):
        shop.ask("SELECT * FROM acme.marts.churn")
    quarter.visit(RESTORE_DAY)
    assert f"of {ANALYST} failed for want of it" in sandbox.slack_text()
    assert "bq-steward unused restore acme.marts.churn" in sandbox.slack_text()
    quarter.run("restore", "acme.marts.churn", "--yes")
    assert len(shop.ask("SELECT * FROM acme.marts.churn")) == 3
    assert sandbox.admin.get_table("acme.marts.churn").labels == {"owner": "growth"}

    quarter.visit(LAST_DAY, build=True)
    status = quarter.run("status", "--json").json
    assert {e["table"].split(".")[2]: (e["stage"], e["owner"]) for e in status["tables"]} == {
        "customer_history": ("objected", "crm"),
        "plan_mix": ("objected", None),
        "churn": ("restored", "growth"),
        "page_views": ("rebuilt", "platform"),
        "top_pages": ("gone", None),
        "daily_traffic": ("gone", None),
    }
    stopped, expired = RETIRE_DAY - 1, RETIRE_DAY + UNUSED["retire_days"]
    for_good = compute["top_pages"] + compute["daily_traffic"]
    to_date = (
        for_good * (LAST_DAY - stopped)
        + compute["churn"] * (RESTORE_DAY - stopped)
        + storage * (LAST_DAY - expired)
    ) / 30
    assert min(storage, *compute.values()) > 1
    assert status["saving"]["monthly"] == pytest.approx(for_good + storage), (compute, status)
    assert status["saving"]["to_date"] == pytest.approx(to_date)
    assert quarter.commands == {0: 3, 1: 3, 2: 1}
