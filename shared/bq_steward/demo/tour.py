"""The demo's steps. Each sets functions going as production would, and reads back what they did."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import requests
from google.api_core.exceptions import Forbidden

from bq_sandbox.remote import Remote, RemoteError
from bq_sandbox.server import Sandbox
from bq_steward.demo._calendar import pass_days
from bq_steward.demo.deployment import FUNCTIONS, Function, serve_functions, subscribe
from bq_steward.demo.pipelines import ANALYST, APPROVER, OFFICER, OWNER
from bq_steward.demo.seeding import reserve, seed
from bq_steward.ledger._clicks import CLICKS
from bq_steward.pricing import (
    Advice,
    PricingAdvice,
    Route,
    SavingsLedger,
    advise_pricing,
    read_ledger,
    read_routes,
    refresh_routes,
)
from bq_steward.purge import (
    Ask,
    Receipt,
    apply_request,
    approve_request,
    load_request,
    plan_purge,
    read_receipt,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import FILE_NAME, load_config
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import TableName
from bq_steward.unused import FollowUp, Scan, notice, plan_notice, read_scan
from bq_steward.views import Discovery, discover_pii

_SHARDS = TableName("acme", "analytics", "events_*")
_MEMBERS = {OWNER: "UOWNER", OFFICER: "UOFFICER", APPROVER: "UCOUNSEL"}
_SLOTS = ("baseline_slots", "max_slots")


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
    #: When the warehouse was seeded, from which its readers' habits count.
    began: datetime = field(default_factory=lambda: datetime.now(UTC))

    def find_unused(self) -> Scan:
        self.schedule("lineage-scan")
        found = read_scan(self.cloud)
        assert found
        return found

    def give_notice(self) -> FollowUp:
        return notice(self.cloud, plan_notice(self.cloud))

    def sync_views(self) -> list[Sight]:
        self.schedule("view-sync")
        return self.look_at_customers()

    def look_at_customers(self) -> list[Sight]:
        [entry] = self.cloud.config.views
        datasets = (entry.source, entry.full, entry.restricted)
        return [self._look(dataset.table("customers")) for dataset in datasets]

    def click(self, person: str, button: str, about: str) -> None:
        """In Slack, and wait for the job that it wakes."""
        answer = self.sandbox.click(_MEMBERS[person], button, about)
        self._settle()
        if answer["status"] != 200:
            raise StewardError(f"slack-actions did not take the click on “{button}”: {answer}")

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
        ask = Ask([_SHARDS], ids=[(ids, "user_id")], reference="DSR-1042")
        return self.approve_and_apply(plan_purge(self.acting_as(OFFICER), ask).id)

    def route_marts(self) -> list[Route]:
        self.schedule("pricing-router")
        return list(read_routes(self.cloud).values())

    def ask_route(self, mart: TableName) -> dict[str, Any]:
        url = f"{self.functions['pricing-router'].url}/route"
        reply = requests.get(url, {"table": str(mart)}, timeout=60)
        return dict(reply.json())

    @contextmanager
    def advising(self) -> Iterator[Future[PricingAdvice]]:
        """The search takes seconds of CPU, so it has its own process while the tour goes on."""
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield pool.submit(_advise)

    def ledger(self) -> SavingsLedger:
        return read_ledger(self.cloud)

    def follow(self, advice: Iterable[Advice]) -> None:
        """What each one's statement would do, which the sandbox does not run."""
        for each in advice:
            if each.kind == "capacity":
                baseline, ceiling = (int(each.settings[key]) for key in _SLOTS)
                reserve(self.sandbox, baseline, ceiling)
                path = self.cloud.config.path(FILE_NAME)
                setting = f"baseline_slots: {baseline}, max_slots: {ceiling}"
                path.write_text(re.sub("baseline_slots: [^}]*", setting, path.read_text()))
            else:
                dataset = self.sandbox.admin.get_dataset(each.target)
                dataset.storage_billing_model = each.action.upper()
                self.sandbox.admin.update_dataset(dataset, ["storage_billing_model"])

    def later(self, days: int) -> "Tour":
        """The tour after the pipelines and their readers have run for that long."""
        pass_days(self.sandbox, self.began, days, read_routes(self.cloud))
        return replace(self, cloud=self.acting_as(None))

    def catch_up(self, days: int) -> None:
        """One refresh stands in for the daily ones that the story skips. It moves no mart."""
        config = self.cloud.config
        pins = {table: each.route for table, each in read_routes(self.cloud).items()}
        longer = {"window_days": days, "pins": pins}
        pricing = required(config.pricing, "pricing").model_copy(update=longer)
        cloud = replace(self.cloud, config=config.model_copy(update={"pricing": pricing}))
        refresh_routes(cloud, "demo-catch-up")

    def acting_as(self, person: str | None) -> Cloud:
        """With today's configuration and time. None is the sandbox's administrator."""
        return Cloud.connect(load_config(self.cloud.config.path(FILE_NAME)), impersonate=person)

    def approve_and_apply(self, purge_id: str) -> Receipt:
        approver, officer = self.acting_as(APPROVER), self.acting_as(OFFICER)
        approve_request(approver, load_request(approver, purge_id))
        apply_request(officer, load_request(officer, purge_id), remote=True)
        self._settle()
        return read_receipt(officer, purge_id)

    def schedule(self, *functions: str) -> None:
        """Start them as Cloud Scheduler does, and wait for all that follows."""
        for function in functions:
            self.sandbox.tick(self.cloud.config.topic(function))
        self._settle()

    def _look(self, table: TableName) -> Sight:
        try:
            return Sight(table, self.sandbox.rows(f"SELECT * FROM {table.sql} LIMIT 1", ANALYST)[0])
        except Forbidden:
            return Sight(table, None)

    def _settle(self) -> None:
        try:
            self.sandbox.settle()
        except RemoteError as error:
            raise StewardError(str(error)) from error
        for function in self.functions.values():
            if failure := function.failure():
                raise StewardError(f"{function.name} failed: {failure}")


def _advise() -> PricingAdvice:
    return advise_pricing(Cloud.connect(load_config()))


@contextmanager
def start_tour(folder: Path, days_ago: int = 0) -> Iterator[Tour]:
    """A seeded sandbox and the functions, with the configuration and logs in `folder`."""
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
        os.environ["SLACK_SIGNING_SECRET"] = secret = secrets.token_hex(16)
        with serve_functions(folder / "logs", (*FUNCTIONS, "slack-actions")) as functions:
            *jobs, actions = functions
            sandbox = Remote(server.url)
            sandbox.advance(timedelta(days=-days_ago))
            began = sandbox.now()
            seed(sandbox)
            subscribe(sandbox, config, jobs)
            cloud = Cloud.connect(config)
            CLICKS.create(cloud)  # as Terraform does
            actions.wait()
            sandbox.slack_app(actions.url, secret)
            for address, member in _MEMBERS.items():
                sandbox.slack_user(member, address)
            by_name = {function.name: function for function in functions}
            yield Tour(sandbox, cloud, by_name, environment, began)
