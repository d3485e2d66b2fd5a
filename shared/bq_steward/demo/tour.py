"""The demo's steps. Each sets functions going as production would, and reads back what they did."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import requests
from google.api_core.exceptions import Forbidden

from bq_sandbox.remote import Remote, RemoteError
from bq_sandbox.server import Sandbox
from bq_steward.demo.deployment import Function, serve_functions, subscribe
from bq_steward.demo.pipelines import ANALYST
from bq_steward.demo.seeding import reserve, seed
from bq_steward.pricing import (
    PricingAdvice,
    Route,
    SavingsLedger,
    advise_pricing,
    read_ledger,
    read_routes,
    refresh_routes,
)
from bq_steward.purge import Ask, Receipt, apply_request, load_request, plan_purge, read_receipt
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import FILE_NAME, load_config
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import TableName
from bq_steward.unused import FollowUp, Scan, notice, plan_notice, read_scan
from bq_steward.views import Discovery, discover_pii

_SHARDS = TableName("acme", "analytics", "events_*")


@dataclass(frozen=True)
class Sight:
    """What the analyst gets from `SELECT *` on a table or view."""

    table: TableName
    #: None where BigQuery refuses.
    row: dict[str, Any] | None


@dataclass(frozen=True)
class Tour:
    sandbox: Remote
    cloud: Cloud
    functions: dict[str, Function]
    #: What points a command at this demo.
    environment: dict[str, str]

    def find_unused(self) -> Scan:
        self._schedule("lineage-scan")
        found = read_scan(self.cloud)
        assert found
        return found

    def give_notice(self) -> FollowUp:
        return notice(self.cloud, plan_notice(self.cloud))

    def sync_views(self) -> list[Sight]:
        self._schedule("view-sync")
        [entry] = self.cloud.config.views
        datasets = (entry.source, entry.full, entry.restricted)
        return [self._look(dataset.table("customers")) for dataset in datasets]

    def join_on_hash(self) -> dict[str, Any]:
        """The analyst's join of two restricted views, on addresses that neither shows."""
        sql = (
            "SELECT COUNT(*) AS tickets, COUNT(DISTINCT email) AS subscribers, MIN(email) AS email "
            "FROM acme.crm_safe.tickets JOIN acme.crm_safe.subscriptions USING (email)"
        )
        return self.sandbox.rows(sql, ANALYST)[0]

    def discover(self) -> Discovery:
        return discover_pii(self.cloud)

    def purge(self) -> Receipt:
        ids = self.cloud.config.path("erase.csv")
        plan = plan_purge(self.cloud, Ask([_SHARDS], ids=[(ids, "user_id")], reference="DSR-1042"))
        apply_request(self.cloud, load_request(self.cloud, plan.id), remote=True)
        self._settle()
        self._schedule("shard-purge-worker")  # the sweep
        return read_receipt(self.cloud, plan.id)

    def follow_earlier_advice(self) -> None:
        """Last week, a baseline was lowered and a dataset went over to physical billing."""
        reserve(self.sandbox, 300)
        self._refresh_without_marts(days_ago=7)
        reserve(self.sandbox, 200)
        dataset = self.sandbox.admin.get_dataset(str(_SHARDS.parent))
        dataset.storage_billing_model = "PHYSICAL"
        self.sandbox.admin.update_dataset(dataset, ["storage_billing_model"])
        self._refresh_without_marts(days_ago=6)

    def route_marts(self) -> list[Route]:
        self._schedule("pricing-router")
        return list(read_routes(self.cloud).values())

    def ask_route(self, mart: TableName) -> dict[str, Any]:
        url = f"{self.functions['pricing-router'].url}/route"
        reply = requests.get(url, {"table": str(mart)}, timeout=60)
        return dict(reply.json())

    def advise(self) -> PricingAdvice:
        return advise_pricing(self.cloud)

    def ledger(self) -> SavingsLedger:
        return read_ledger(self.cloud)

    def _refresh_without_marts(self, days_ago: int) -> None:
        """So that today's refresh is the first to route them."""
        config, then = self.cloud.config, self.cloud.now() - timedelta(days=days_ago)
        pricing = required(config.pricing, "pricing").model_copy(update={"job_projects": ()})
        earlier = config.model_copy(update={"pricing": pricing})
        refresh_routes(replace(self.cloud, config=earlier, now=lambda: then), f"demo-{days_ago}")

    def _look(self, table: TableName) -> Sight:
        try:
            return Sight(table, self.sandbox.rows(f"SELECT * FROM {table.sql} LIMIT 1", ANALYST)[0])
        except Forbidden:
            return Sight(table, None)

    def _schedule(self, function: str) -> None:
        self.sandbox.tick(self.cloud.config.topic(function))
        self._settle()

    def _settle(self) -> None:
        try:
            self.sandbox.settle()
        except RemoteError as error:
            raise StewardError(str(error)) from error
        for function in self.functions.values():
            if failure := function.failure():
                raise StewardError(f"{function.name} failed: {failure}")


@contextmanager
def start_tour(folder: Path) -> Iterator[Tour]:
    """A seeded sandbox and the five functions, with the configuration and logs in `folder`."""
    for file in (files("bq_steward.demo") / "files").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    config = load_config(folder / FILE_NAME)
    with Sandbox() as server:
        environment = {
            "BQ_STEWARD_SANDBOX": server.url,
            "BQ_STEWARD_CONFIG": str(folder / FILE_NAME),
        }
        # For this process and the functions alike: no other identity, and no proxy to loopback.
        os.environ.update(environment, BQ_STEWARD_IMPERSONATE="", no_proxy="127.0.0.1")
        with serve_functions(folder / "logs") as functions:
            sandbox = Remote(server.url)
            seed(sandbox)
            subscribe(sandbox, config, functions)
            by_name = {function.name: function for function in functions}
            yield Tour(sandbox, Cloud.connect(config), by_name, environment)
