"""The story of an erasure. It takes 60 days, so it has a sandbox and a clock of its own."""

import os
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

from bq_sandbox.remote import Remote
from bq_sandbox.schemas import fields_of, repeated
from bq_sandbox.server import Sandbox
from bq_steward import erasure, purge
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import parse_config

OFFICER, APPROVER = "privacy@acme.example", "counsel@acme.example"

_CONFIG = f"""
project: acme
purge:
  datasets: [acme.shop]
  backup_dataset: acme.purge_backup
  approvers: [{APPROVER}]
erasure:
  identifiers:
    user_id: {{columns: [user_id, customer_id]}}
    email: {{columns: [email], ignore_case: true}}
    device: {{columns: [user_pseudo_id]}}
  directories: [acme.shop.users]
  redact: {{acme.shop.invoices: [name]}}
"""
_PEOPLE = "email,user_id\nCustomer7@example.com,\ncustomer23@example.com,\n,42\n"
_ERASED = (7, 23, 42)
_USERS = range(1, 61)
_EVENT = {"owner": "INT64", "user_pseudo_id": "STRING"}


@dataclass(frozen=True)
class Story:
    added: int
    first: erasure.Planned
    returned: erasure.Checked
    second: erasure.Planned
    #: The request's state after the first purge, the check and the second purge.
    states: list[str]
    #: Other people's rows, and how many of those are not as they were.
    other_rows: int
    other_rows_changed: int


def tell_story(folder: Path) -> Story:
    (folder / "people.csv").write_text(_PEOPLE, encoding="utf-8")
    with Sandbox() as server, mock.patch.dict(os.environ, BQ_STEWARD_SANDBOX=server.url):
        sandbox, config = Remote(server.url), parse_config(_CONFIG)
        _seed(sandbox)
        for person in (OFFICER, APPROVER):
            sandbox.grant(person, "acme", "*")
        cloud = Cloud.connect(config, impersonate=OFFICER)
        states: list[str] = []
        before = _others_rows(sandbox)

        def erase() -> erasure.Planned:
            planned = erasure.plan_erasure(cloud)
            assert planned.plan
            counsel = Cloud.connect(config, impersonate=APPROVER)
            purge.approve_request(counsel, purge.load_request(counsel, planned.plan.id))
            purge.apply_request(cloud, purge.load_request(cloud, planned.plan.id))
            states.append(erasure.read_requests(cloud).requests[0].state)
            return planned

        added = erasure.add_people(cloud, folder / "people.csv", "DSR-1043").added
        first = erase()
        changed = before - _others_rows(sandbox)

        sandbox.advance(timedelta(days=60))
        _shard(sandbox, age=400)
        before = _others_rows(sandbox)
        cloud = Cloud.connect(config, impersonate=OFFICER)
        returned = erasure.check_erased(cloud)
        states.append(returned.requests[0].state)
        second = erase()
        changed |= before - _others_rows(sandbox)
        return Story(added, first, returned, second, states, len(before), len(changed))


def _seed(sandbox: Remote) -> None:
    def table(name: str, schema: Any, row: Any, **layout: Any) -> None:
        rows = [{"owner": user, **row(user)} for user in _USERS]
        sandbox.table(f"acme.shop.{name}", [*fields_of(owner="INT64"), *schema], rows, **layout)

    table(
        "users",
        [
            *fields_of(user_id="INT64", email="STRING"),
            repeated("devices", fields_of(user_pseudo_id="STRING")),
        ],
        lambda user: {
            "user_id": user,
            "email": f"customer{user}@example.com",
            "devices": [
                {"user_pseudo_id": d} for d in [f"phone-{user}", *["tablet"] * (user in (7, 8))]
            ],
        },
    )
    table(
        "orders",
        fields_of(day="DATE", buyer=fields_of(customer_id="INT64")),
        lambda user: {"day": f"2025-01-{user % 28 + 1:02}", "buyer": {"customer_id": user}},
        timePartitioning={"type": "DAY", "field": "day"},
    )
    table(
        "invoices",
        fields_of(customer_id="INT64", name="STRING", total="NUMERIC"),
        lambda user: {"customer_id": user, "name": f"Customer {user}", "total": 29},
    )
    sandbox.client("acme").query_and_wait(
        "CREATE TABLE acme.shop.spend AS SELECT owner, buyer.customer_id, COUNT(*) AS orders "
        "FROM acme.shop.orders GROUP BY 1, 2"
    )
    for age in (10, 9):
        _shard(sandbox, age)


def _shard(sandbox: Remote, age: int) -> None:
    """Visits that only a device ties to a person. The tablet's is its other user's."""
    rows = [{"owner": user, "user_pseudo_id": f"phone-{user}"} for user in _USERS]
    rows.append({"owner": 8, "user_pseudo_id": "tablet"})
    sandbox.table(f"acme.shop.events_{sandbox.now() - timedelta(days=age):%Y%m%d}", _EVENT, rows)


def _others_rows(sandbox: Remote) -> set[tuple[str, str]]:
    """By the column `owner`, which the erasure knows nothing of."""
    return {
        (table.table_id, repr(row))
        for table in sandbox.admin.list_tables("acme.shop")
        for row in sandbox.admin.list_rows(table)
        if row["owner"] not in _ERASED
    }
