"""Each job, run as its command runs it, on tables of a few rows."""

from collections import deque
from dataclasses import replace
from datetime import timedelta
from typing import Any

from google.cloud.bigquery import SchemaField, TimePartitioning

from bq_steward import purge
from bq_steward._selftest.checks import check, eventually, expect, expect_none
from bq_steward._selftest.scratch import ID, STEP, Scratch
from bq_steward.pricing import report_pricing
from bq_steward.purge import Ask, apply_request, load_request, plan_purge, restore_request
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.jobs import run_statement
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.queries import current_user
from bq_steward.unused import plan_restore, plan_retirement, restore, retire
from bq_steward.views import apply_plan, plan_views
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.lineage import Search, search_lineage
from bq_steward.warehouse.nodes import entity_of

#: The datasets that the jobs need, beside their state and each check's own.
DATASETS = ("full", "restricted", "backups")

_EMAIL = SchemaField("email", "STRING")


@check("A view sync makes a full and a PII-free view, authorizes them, and then rests.", "crm")
def view_sync(s: Scratch) -> None:
    home = SchemaField("home", "RECORD", fields=[SchemaField(n, "STRING") for n in ("city", "zip")])
    person = {"id": 1, "email": "a@example.com", "home": {"city": "Oslo", "zip": "0150"}}
    s.table("users", [ID, _EMAIL, home], [person])
    rules = s.cloud.config.path("pii.csv")
    rules.write_text("table,column\nusers,email\nusers,home.zip\n", encoding="utf-8")
    full, restricted = _dataset(s, "full"), _dataset(s, "restricted")
    entry = {"source": s.dataset, "full": full, "restricted": restricted, "rules": str(rules)}
    cloud = _with(s, views=[entry])
    [source] = cloud.config.views
    plan = plan_views(source, cloud, adopt=True)
    expect_none(map(str, apply_plan(plan, cloud).problems))
    expect("The full view", s.rows(f"SELECT * FROM `{full}.users`"), [tuple(person.values())])
    hidden = s.rows(f"SELECT * FROM `{restricted}.users`")
    expect("The PII-free view", hidden, [(1, {"city": "Oslo"})])
    entries = s.get_dataset().to_api_repr()["access"]
    authorized = {each["dataset"]["dataset"]["datasetId"] for each in entries if "dataset" in each}
    expect("The authorized datasets", authorized, {full.dataset, restricted.dataset})
    expect("The changes of a second sync", plan_views(source, cloud).changes, [])


@check("A purge erases one person from two shards, and its restore brings the rows back.", "events")
def purge_and_restore(s: Scratch) -> None:
    people = [(number, f"{name}@example.com") for number, name in enumerate("abc")]
    rows = [{"id": number, "email": email} for number, email in people]
    for day in ("20240101", "20240102"):
        s.table(f"events_{day}", [ID, _EMAIL], rows)
    ids = s.cloud.config.path("ids.txt")
    ids.write_text("a@example.com\n", encoding="utf-8")
    cloud = _purging(s)
    plan = plan_purge(cloud, Ask([s.name("events_*")], ids=[(ids, "email")]))
    everyone = "SELECT id, email FROM `$.events_*` ORDER BY _TABLE_SUFFIX, id"
    _apply_and_restore(s, cloud, plan.id, everyone, people[1:] * 2)


@check("A batch redacts a partitioned table by a keyed hash, and its restore undoes that.", "bills")
def redact_and_restore(s: Scratch) -> None:
    rows = [{"id": n, "email": email, "day": f"2024-01-0{n}"} for n, email in enumerate("ab", 1)]
    by_day = TimePartitioning(field="day")
    schema = [ID, _EMAIL, SchemaField("day", "DATE")]
    s.table("bills", schema, rows * 2, time_partitioning=by_day, require_partition_filter=True)
    s.table("key", [SchemaField("secret", "STRING")], [{"secret": "made up"}])
    digest = purge.keyed("'a'", "secret")
    ids = s.sql(f"SELECT 'email' AS kind, {digest} AS id FROM `$.key`")
    columns = (purge.IdColumn(path="email", kind="email"),)
    part = purge.Part(target=s.name("bills"), columns=columns, redact=())
    cloud = _purging(s)
    ask = purge.BatchAsk([purge.Kind(name="email")], [part], ids, s.name("key"))
    everyone = "SELECT id, email FROM `$.bills` WHERE day > '2000-01-01' ORDER BY id"
    redacted = [(1, None), (1, None), (2, "b"), (2, "b")]
    _apply_and_restore(s, cloud, purge.plan_batch(cloud, ask).id, everyone, redacted)


def _purging(s: Scratch) -> Cloud:
    datasets = {"datasets": [s.dataset], "backup_dataset": _dataset(s, "backups")}
    return _with(s, purge={**datasets, "backup_days": 1, "max_percent": 50})


def _apply_and_restore(s: Scratch, cloud: Cloud, plan: str, everyone: str, left: object) -> None:
    before = s.rows(everyone)
    receipt = apply_request(cloud, load_request(cloud, plan))
    if receipt.state != "done":
        reasons = dict.fromkeys([receipt.reason, *(shard.reason for shard in receipt.shards)])
        raise StewardError(" ".join([f"The purge is {receipt.state}.", *filter(None, reasons)]))
    expect("The rows after the purge", s.rows(everyone), left)
    restoration = restore_request(cloud, load_request(cloud, plan))
    expect_none(
        each.reason or each.state for each in restoration.shards if each.state != "restored"
    )
    expect("The rows after the restore", s.rows(everyone), before)


@check("The scan spares a new table. Retired by force, it comes back with its metadata.", "marts")
def retire_and_restore(s: Scratch) -> None:
    s.table("old", rows=[{"id": 1}], description="To be retired")
    name = s.name("old")
    cloud = _with(s, unused={"projects": [name.project], "lookback_days": 1, "retire_days": 1})
    cloud = replace(cloud, only_dataset=s.dataset)
    plan = plan_retirement(cloud, [name])
    expect("Whether it is called unused", [r.finding.is_candidate for r in plan.tables], [False])
    expect_none(each.cause for each in retire(cloud, plan, force=True).failed)
    expect("The retired table", find_table(cloud, name), None)
    expect_none(each.cause for each in restore(cloud, plan_restore(cloud, name)).failed)
    expect("The restored rows", s.rows("SELECT id FROM `$.old`"), [(1,)])
    expect("The restored description", s.get("old").description, "To be retired")


@check("A pricing report finds a mart in the job history, and prices it.", "priced")
def pricing_report(s: Scratch) -> None:
    s.table("source", rows=[{"id": 1}])
    build = s.sql("CREATE TABLE `$.mart` AS SELECT id FROM `$.source`")
    job = run_statement(s.cloud, build, step=STEP)
    pricing = {"principals": [current_user(s.cloud)], "job_projects": [job.project]}
    prices = {"on_demand": 1, "standard": 1, "enterprise": 1}  # most locations have no list price
    cloud = _with(s, pricing={**pricing, "window_days": 1}, prices=prices)
    # A report covers whole days, so this one is made as of tomorrow.
    cloud = replace(cloud, now=lambda: job.created + timedelta(days=1))
    [mart] = eventually(
        s,
        "The mart",
        lambda: [each for each in report_pricing(cloud).marts if each.table == s.name("mart")],
    )
    expect(
        "Its jobs, and whether it has a cost", (mart.jobs, any(mart.daily_cost.values())), (1, True)
    )


@check("Data Lineage can be searched.")
def lineage(s: Scratch) -> str | None:
    # A link takes up to a day to appear, so the search can only be shown to work.
    search = Search(deque([entity_of(s.name("t"))]))
    search_lineage(s.cloud, search)
    if search.gap and not search.is_off:
        raise StewardError(search.gap)
    return search.gap


def _with(s: Scratch, **sections: Any) -> Cloud:
    config = s.cloud.config
    return replace(s.cloud, config=Config(**config.model_dump(exclude_unset=True), **sections))


def _dataset(s: Scratch, word: str) -> DatasetName:
    return s.cloud.config.state_dataset(word)
