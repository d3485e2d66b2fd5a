"""Filling an empty sandbox with the demo company's warehouse."""

import random
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from bq_sandbox.remote import Remote
from bq_sandbox.schemas import fields_of, repeated
from bq_steward.demo.history import history, service_jobs
from bq_steward.demo.pipelines import ANALYST, APPROVER, OFFICER, TABLES, VIEWS

AUDIT_LOG = "acme.audit.cloudaudit_googleapis_com_data_access"

_SEED = 20_240_229
_GIB = 2**30
_SHARDS = 10
_CITIES = (("Osaka", "JP"), ("Lyon", "FR"), ("Austin", "US"), ("Leeds", "GB"))
_POLICY_TAG = "projects/acme/locations/us/taxonomies/1/policyTags/2"


def seed(sandbox: Remote) -> None:
    rng = random.Random(_SEED)
    _crm(sandbox, rng)
    _analytics(sandbox, rng)
    _shop(sandbox)
    for person in (OFFICER, APPROVER):
        sandbox.grant(person, "*", "*")
    columns = {"day": "DATE", "key": "STRING", "value": "FLOAT64"}
    for table in TABLES:
        size = str(int(table.gib * _GIB))
        # CREATE OR REPLACE renews the creation time of whatever is built each night.
        age_days = 0.5 if table.build else table.age_days
        sandbox.table(f"acme.{table.name}", columns, age_days=age_days, numBytes=size)
    for view, base in VIEWS.items():
        sandbox.view(f"acme.{view}", f"SELECT day, key, value FROM `acme.{base}`", age_days=700)
    edges = [(source, table.name) for table in TABLES for source in table.sources]
    edges.append(("shop.orders", "shop.spend"))
    sandbox.import_lineage([f"bigquery:acme.{end}" for end in edge] for edge in edges)
    jobs, entries = history(sandbox.now(), rng)
    sandbox.import_jobs([*jobs, *service_jobs(sandbox.now())])
    reserve(sandbox, 200, 2000)
    _compress(sandbox)
    sandbox.import_audit(entries, AUDIT_LOG)


def reserve(sandbox: Remote, baseline: int, ceiling: int) -> None:
    reservation = {"project_id": "acme", "reservation_name": "enterprise", "edition": "ENTERPRISE"}
    setting = {"slot_capacity": baseline, "autoscale": {"max_slots": ceiling - baseline}}
    sandbox.import_reservations([reservation | setting])


def _compress(sandbox: Remote) -> None:
    """Logs and events shrink to a sixth."""
    columns = ", ".join(
        f"{age}_logical_bytes, DIV({age}_logical_bytes, 6) AS {age}_physical_bytes"
        for age in ("total", "active", "long_term")
    )
    sandbox.import_storage(
        sandbox.rows(
            f"SELECT project_id, table_schema, table_name, {columns} "
            "FROM acme.`region-us`.INFORMATION_SCHEMA.TABLE_STORAGE "
            "WHERE table_schema IN ('raw', 'analytics')"
        )
    )


def _crm(sandbox: Remote, rng: random.Random) -> None:
    customers = [
        *fields_of(customer_id="STRING", full_name="STRING", email="STRING", plan="STRING"),
        *fields_of(address=fields_of(street="STRING", city="STRING", country="STRING")),
        repeated("contacts", fields_of(channel="STRING", value="STRING")),
        {"name": "tax_id", "type": "STRING", "policyTags": {"names": [_POLICY_TAG]}},
        *fields_of(date_of_birth="DATE", signup_channel="STRING"),
    ]
    rows = [_customer(number, rng) for number in range(1, 41)]
    sandbox.table("acme.crm.customers", customers, rows, age_days=900)
    people = [{"customer_id": row["customer_id"], "email": row["email"]} for row in rows]
    person = {"customer_id": "STRING", "email": "STRING"}
    sandbox.table(
        "acme.crm.subscriptions",
        {**person, "monthly_fee": "NUMERIC", "card_last4": "STRING"},
        [{**each, "monthly_fee": 29, "card_last4": "4242"} for each in people],
        age_days=900,
    )
    sandbox.table(
        "acme.crm.tickets",
        {**person, "topic": "STRING", "body": "STRING"},
        [
            {**row, "topic": "billing", "body": body}
            for row in people[::8]
            for body in ("Call me back.", f"Please send invoice 4021 to {row['email']} instead.")
        ],
        age_days=900,
    )
    sandbox.dataset("acme.crm_full")
    readers = [{"role": "OWNER", "specialGroup": "projectOwners"}]
    sandbox.dataset("acme.crm_safe", access=[*readers, {"role": "READER", "userByEmail": ANALYST}])


def _customer(number: int, rng: random.Random) -> dict[str, Any]:
    city, country = rng.choice(_CITIES)
    return {
        "customer_id": f"u{number:04}",
        "full_name": f"Customer {number}",
        "email": f"customer{number}@example.com",
        "plan": rng.choice(["free", "plus", "team"]),
        "address": {"street": f"{number} Example Street", "city": city, "country": country},
        "contacts": [{"channel": "phone", "value": f"555-01{number:02}"}],
        "tax_id": f"000-00-{number:04}",
        "date_of_birth": f"{1960 + number}-01-01",
        "signup_channel": ("web", "store", "partner")[number % 3],
    }


def _shop(sandbox: Remote) -> None:
    """What an erasure meets: a directory, nested identifiers, invoices to keep, and a mart."""

    def table(name: str, schema: Any, row: Callable[[int, str], Any], **layout: Any) -> None:
        rows = [row(user, f"u{user:04}") for user in range(1, 151)]
        sandbox.table(f"acme.shop.{name}", schema, rows, age_days=900, **layout)

    table(
        "accounts",
        [
            *fields_of(customer_id="STRING", email="STRING"),
            repeated("devices", fields_of(user_pseudo_id="STRING")),
        ],
        lambda user, customer: {
            "customer_id": customer,
            "email": f"customer{user}@example.com",
            "devices": [
                {"user_pseudo_id": each} for each in [_device(user), *["tablet"] * (user in (7, 8))]
            ],
        },
    )
    table(
        "orders",
        fields_of(day="DATE", buyer=fields_of(customer_id="STRING")),
        lambda user, customer: {
            "day": f"2025-01-{user % 28 + 1:02}",
            "buyer": {"customer_id": customer},
        },
        timePartitioning={"type": "DAY", "field": "day"},
    )
    table(
        "invoices",
        fields_of(customer_id="STRING", name="STRING", total="NUMERIC"),
        lambda user, customer: {"customer_id": customer, "name": f"Customer {user}", "total": 29},
    )
    table(
        "spend",
        fields_of(customer_id="STRING", orders="INT64"),
        lambda _, customer: {"customer_id": customer, "orders": 1},
    )


def _device(user: int) -> str:
    return f"{user * 7919}.{user}"


def _analytics(sandbox: Remote, rng: random.Random) -> None:
    """Each of 150 users is active on a day or two."""
    for age in range(1, _SHARDS + 1):
        add_shard(sandbox, age, rng.sample(range(1, 151), 25), rng)


def add_shard(sandbox: Remote, age: int, users: Iterable[int], rng: random.Random) -> None:
    """A day in the shape of a GA4 export."""
    value = fields_of(string_value="STRING", int_value="INT64")
    schema = [
        *fields_of(event_date="STRING", event_timestamp="INT64", event_name="STRING"),
        repeated("event_params", fields_of(key="STRING", value=value)),
        *fields_of(user_id="STRING", user_pseudo_id="STRING"),
        *fields_of(geo=fields_of(city="STRING", country="STRING")),
    ]
    day = sandbox.now() - timedelta(days=age)
    rows = [
        {
            "event_date": f"{day:%Y%m%d}",
            "event_timestamp": int(day.timestamp() * 1e6) + step,
            "event_name": event,
            "event_params": [{"key": "page", "value": {"string_value": f"/item/{step}"}}],
            "user_id": f"u{user:04}",
            "user_pseudo_id": _device(user),
            "geo": dict(zip(("city", "country"), _CITIES[user % len(_CITIES)], strict=True)),
        }
        for user in users
        for step, event in enumerate(
            ["session_start", "page_view", "purchase"][: rng.randint(2, 3)]
        )
    ]
    size = str(int(rng.uniform(8, 12) * _GIB))
    # An older day is a backfill, which is written today.
    age_days = age if age <= _SHARDS else 0
    name = f"acme.analytics.events_{day:%Y%m%d}"
    sandbox.table(name, schema, rows, age_days=age_days, numBytes=size)
