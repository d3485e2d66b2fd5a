"""What can happen in a history. To add a kind of step, write a function under `@step`.

A step acts through `site`, draws only from `site.random`, and tells `oracle` what the user heard.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tests.histories.oracle import Request
from tests.histories.site import (
    COLUMNS,
    FAMILY,
    ORDERS,
    PAGES,
    SCRATCH,
    SOURCE,
    USERS,
    Row,
)
from tests.purge.batches import ask_for, part, planned


@dataclass(frozen=True)
class Step:
    act: Any
    weight: float
    #: Gives what it can be done to now. The history draws one, and passes it to `act`.
    targets: Any


STEPS = []


def step(weight, targets=lambda site, oracle: [None]):
    def register(act):
        STEPS.append(Step(act, weight, targets))
        return act

    return register


def _shard(site, days_ago):
    return f"{FAMILY[:-1]}{site.now() - timedelta(days=days_ago):%Y%m%d}"


def _tables(site, _):
    return site.names(SOURCE)


def _requests(test):
    return lambda _, oracle: list(filter(test, oracle.requests))


def _retired(site, oracle):
    return [name for name in site.retired if name not in oracle.held]


def begin(site, oracle):
    for table in (_shard(site, 30), _shard(site, 1), ORDERS):
        load(site, oracle, table)
    oracle.look()


def end(site, oracle):
    """Drop the copies that a receipt says it waits for, and wait for the last date."""
    waited_for = {name for receipt in _read_receipts(site, oracle) for name in receipt["kept_by"]}
    for name in sorted(waited_for):
        drop_by_hand(site, oracle, name)
    if waited_for:
        _read_receipts(site, oracle)
    if dates := [promise.date for promise in oracle.promises if promise.date > site.now()]:
        _wait(site, oracle, max(dates) - site.now() + timedelta(seconds=1))


@step(3, lambda site, oracle: list(dict.fromkeys([*oracle.home.values(), _shard(site, 0)])))
def load(site, oracle, table):
    """Into a table that is gone too, which makes it anew."""
    choose = site.random.choice
    rows = [Row(next(site.numbers), choose(USERS), choose(PAGES)) for _ in range(5)]
    site.log.append(f"load {table}: {', '.join(f'{r.n} {r.user_id} {r.page}' for r in rows)}")
    if table in oracle.held:
        site.sandbox.load(table, list(map(vars, rows)))
    else:
        site.sandbox.table(table, COLUMNS, list(map(vars, rows)))
    oracle.wrote(table, rows)


@step(4, _tables)
def purge(site, oracle, table):
    """Plan it, and mostly apply it at once."""
    random = site.random
    tables = FAMILY if table != ORDERS and random.random() < 0.8 else table
    if random.random() < 0.5:
        wanted, ids = {"user_id": random.choice(USERS)}, site.steward.folder / "ids.csv"
        ids.write_text(wanted["user_id"])
        rows = ("--ids", ids, "--column", "user_id")
    else:
        wanted = {"page": random.choice(PAGES)}
        rows = ("--where", f"page = '{wanted['page']}'")
    with _without_readers(site):
        plan = site.run("purge", "plan", "--tables", tables, *rows)
    assert plan.exit_code == 0
    site.log.append(f"  {plan.json['id']} is for {wanted}")
    oracle.requests.append(Request(plan.json["id"], tables, wanted))
    if random.random() < 0.85:
        apply(site, oracle, oracle.requests[-1])


@step(2.5, lambda site, oracle: USERS * (ORDERS in oracle.held and len(site.names(SOURCE)) > 1))
def batch(site, oracle, user):
    """One plan that deletes a person from the shards, and then redacts the orders."""
    parts = part(FAMILY, user_id="user"), part(ORDERS, ("page",), stage=1, user_id="user")
    register, keyed = f"acme-ops.people.ids_{next(site.numbers)}", site.random.random() < 0.7
    ask = ask_for(site.sandbox, register, [("user", user)], *parts, keyed=keyed)
    with _without_readers(site):
        request = planned(site.steward.cloud(), ask)
    site.log.append(f"batch {request.id} is for {user}")
    oracle.requests.append(Request(request.id, f"{SOURCE}.*", {"user_id": user}, redacts=ORDERS))
    if site.random.random() < 0.85:
        apply(site, oracle, oracle.requests[-1])


@step(1, _requests(lambda each: not each.stopped))
def apply(site, oracle, request):
    """For the first time, or again."""
    outcome = site.run("purge", "apply", request.id, "--yes")
    if "state" in outcome.json:
        oracle.applied(request, outcome.json)


@step(1.5, _requests(lambda each: not each.stopped))
def cancel(site, oracle, request):
    outcome = site.run("purge", "cancel", request.id)
    assert outcome.exit_code == 0
    oracle.stopped(request)
    oracle.heard(request, outcome.json)


@step(3, _requests(lambda each: each.deleted))
def restore_purge(site, oracle, request):
    outcome = site.run("purge", "restore", request.id, "--yes")
    oracle.restoring(request, began="state" in outcome.json, succeeded=outcome.exit_code == 0)
    if forced := request.deleted & site.forced_back:
        oracle.released(forced)
        _read_receipts(site, oracle)


@step(1, _requests(lambda each: each.erased))
def read_receipt(site, oracle, request):
    oracle.heard(request, site.run("purge", "status", request.id).json)


@step(2, _tables)
def retire(site, oracle, table):
    assert site.run("unused", "retire", table, "--yes", "--force").exit_code == 0
    site.retired[table] = oracle.held[table].rows


@step(2, _retired)
def restore_retired(site, _, table):
    site.run("unused", "restore", table, "--yes")


@step(2, _retired)
def restore_retired_by_force(site, oracle, table):
    if site.run("unused", "restore", table, "--yes", "--force").exit_code == 0:
        site.forced_back.update(site.retired[table])
        oracle.released(site.retired[table])
        _read_receipts(site, oracle)


@step(1.5, lambda _, oracle: [name for name, held in oracle.held.items() if held.rows])
def copy_by_hand(site, oracle, table):
    """Of a table, or of a copy, which may be a backup."""
    is_table = oracle.held[table].kind == "TABLE"
    operation = site.random.choice(["SNAPSHOT", "CLONE"] if is_table else ["CLONE"])
    name, days = f"{SCRATCH}.copy_{next(site.numbers)}", site.random.choice([None, 10, 60, 200])
    site.log.append(f"{operation} {table} as {name}, for {days} days")
    if site.copy(table, name, operation, days) and table not in site.names(SOURCE):
        if table in site.names(SCRATCH):
            oracle.second_hand[name] = table
        oracle.released(oracle.held[table].rows)
        _read_receipts(site, oracle)


@step(1, lambda site, _: site.names(SCRATCH) * 3 + site.names(SOURCE))
def drop_by_hand(site, _, table):
    site.log.append(f"drop {table}")
    site.sandbox.admin.delete_table(table)


@step(1, _tables)
def change_schema(site, oracle, table):
    column = site.random.choice(["email", "phone", "note"])
    has_it = column in oracle.held[table].columns
    change = f"DROP COLUMN {column}" if has_it else f"ADD COLUMN {column} STRING"
    site.log.append(f"{table}: {change}")
    site.sandbox.rows(f"ALTER TABLE `{table}` {change}")


@step(1, _tables)
def change_rule(site, oracle, table):
    """Add, turn or remove one."""
    column = site.random.choice(oracle.held[table].columns[1:])
    rule = "orders" if table == ORDERS else "events", column
    if rule in site.rules and site.random.random() < 0.5:
        del site.rules[rule]
    else:
        site.rules[rule] = not site.rules.get(rule, site.random.random() < 0.3)
    site.log.append(f"rules: {site.rules}")
    site.write_rules()


@step(0.5)
def change_retention(site, *_):
    site.configure()


@step(2)
def sync_views(site, oracle, _):
    adopt = site.random.random() < (0.2 if oracle.cleared else 0.9)
    if "changes" in site.run("views", "apply", "--yes", *["--adopt"] * adopt).json:
        oracle.synced(adopt=adopt)


@step(3)
def pass_days(site, oracle, _):
    """With the sweep that the Scheduler starts."""
    _wait(site, oracle, timedelta(days=site.random.choice([1, 1, 3, 6, 6, 15, 45]), hours=1))
    site.tick("shard-purge-worker")


@contextmanager
def _without_readers(site):
    """The search for them is much of a plan's time, and promises nothing that is checked here."""
    site.sandbox.fault(body='"bq-steward": "job-history"', status=400, reason="invalid", times=None)
    yield
    site.sandbox.clear_faults()


def _wait(site, oracle, time):
    site.log.append(f"wait until {site.now() + time:%Y-%m-%d %H:%M}")
    site.sandbox.advance(time)
    oracle.look(waited=True)


def _read_receipts(site, oracle):
    erasing = [request for request in oracle.requests if request.erased]
    receipts = [site.run("purge", "status", request.id).json for request in erasing]
    for request, receipt in zip(erasing, receipts, strict=True):
        oracle.heard(request, receipt)
    return receipts
