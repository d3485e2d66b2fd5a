"""Notices among the other steps of a history, and what they promise.

Their commands have a configuration of their own, with Slack, an audit log and a window of a day.
"""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from weakref import WeakKeyDictionary

import yaml

from tests.histories.site import FAMILY, FULL, ORDERS, RESTRICTED, SOURCE
from tests.histories.steps import Step, _wait
from tests.unused.history import ANALYST, LOG, Past

LABEL = "bq-steward-retire"
NOTICE_STEPS = []


@dataclass
class Told:
    #: The date that Slack gave for each table or family, and those that somebody wanted since.
    notices: dict = field(default_factory=dict)
    wanted: set = field(default_factory=set)


_told = WeakKeyDictionary()


def told(oracle):
    return _told.setdefault(oracle, Told())


def step(weight, targets):
    return lambda act: NOTICE_STEPS.append(Step(act, weight, targets)) or act


def _subjects(site, _):
    return sorted({_subject(table) for table in site.names(SOURCE)})


def _subject(table):
    return ORDERS if table == ORDERS else FAMILY


def _noticed(_, oracle):
    return list(told(oracle).notices)


def _run(site, *arguments):
    past = Past(site.steward)
    for ago in (0, 1):
        past.list_rows("ops.heartbeat", ago=ago)
    site.sandbox.import_audit(past.entries, LOG)
    config = yaml.safe_load((site.steward.folder / "steward.yaml").read_text())
    config["unused"] |= {"lookback_days": 1, "ignore_principals": ["admin@*"]}
    config |= {"audit_log": LOG, "slack": {"channel": "C0NOTICES"}}
    file = site.steward.folder / "notices.yaml"
    file.write_text(yaml.safe_dump(config))
    return site.run("unused", *arguments, "--config", file)


@step(3, _subjects)
def give_notice(site, oracle, table):
    """After days in which the table, which may be new, has become unused."""
    _wait(site, oracle, timedelta(days=2, hours=1))
    heard = len(site.sandbox.slack())
    _run(site, "notice", table, "--days", site.random.choice([1, 2, 5]), "--yes")
    dates = re.findall(r"`(\S+)`: from ([\d-]{10})", str(site.sandbox.slack()[heard:]))
    for name, day in dates:
        told(oracle).notices[name] = date.fromisoformat(day)
        told(oracle).wanted.discard(name)


@step(1.5, lambda site, oracle: sorted(set(_subjects(site, oracle)) & set(told(oracle).notices)))
def object_to_notice(site, oracle, table):
    """By a query, or by a mark that is lifted at once."""
    if site.random.random() < 0.5:
        site.log.append(f"{ANALYST} reads {table}")
        site.sandbox.grant(ANALYST, SOURCE, "bigquery.*")
        reader = site.sandbox.client("acme", ANALYST)  # a project whose jobs the scan sees
        reader.query_and_wait(f"SELECT n, {next(site.numbers)} AS fresh FROM `{table}`")
    else:
        assert _run(site, "keep", table, "--reason", "Mine").exit_code == 0
        assert _run(site, "keep", table, "--remove").exit_code == 0
    told(oracle).wanted.add(table)


@step(2, _noticed)
def daily_run(site, oracle, _):
    """It drops nothing, and leaves a label on just the tables whose notice is open."""
    before = site.names(SOURCE)
    assert _run(site, "daily").exit_code == 0
    oracle.look()
    assert site.names(SOURCE) == before
    stages = {e["table"]: e["stage"] for e in _run(site, "status", "--stored").json["tables"]}
    running = {table for table, stage in stages.items() if stage in ("noticed", "due")}
    assert not running & told(oracle).wanted, (
        f"The notice of {running & told(oracle).wanted} goes on"
    )
    for name in site.names(SOURCE, FULL, RESTRICTED):
        table = site.sandbox.admin.get_table(name)
        bears = name in before and _subject(name) in running
        signs = LABEL in table.labels, "retired" in (table.description or "")
        assert signs == (bears, bears), f"{name} has the signs {signs}, at {stages}"
        oracle.figures["Tables checked for a notice's label"] += 1


@step(3, _noticed)
def retire_what_is_due(site, oracle, _):
    """Only what Slack announced for today or earlier, and nobody wanted since."""
    _wait(site, oracle, timedelta(days=site.random.choice([0, 2, 5]), hours=1))
    before = dict(oracle.held)
    assert _run(site, "retire", "--due", "--yes").exit_code == 0
    oracle.look()
    for name in before:
        if name.startswith(f"{SOURCE}.") and name not in oracle.held:
            table = _subject(name)
            assert table not in told(oracle).wanted, f"{name} was retired over an objection"
            assert told(oracle).notices.get(table, date.max) <= site.now().date(), (
                f"{name} went early"
            )
            site.retired[name] = before[name].rows
            oracle.figures["Tables retired after their notice"] += 1
    oracle.figures["Objections that retire --due had to respect"] += len(told(oracle).wanted)
