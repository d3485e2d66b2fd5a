"""Erasures among the other steps of a history, and what they promise.

Their commands have a configuration of their own. Their plans are requests like any other, so the
other steps apply, cancel and restore them, and the oracle holds them to their dates.
"""

from fnmatch import fnmatchcase

import yaml

from tests.histories.oracle import Request
from tests.histories.site import SCRATCH, SOURCE, USERS
from tests.histories.steps import Step, apply, load

SECTION = {
    "identifiers": {"user_id": {"columns": ["user_id"]}},
    "exempt": {SCRATCH: "Made by hand"},
    "watch_days": 3650,
}


class Erasure(Request):
    """`tables` is a list, and `wanted` a set of users."""

    def matches(self, row, table):
        return row.user_id in self.wanted and any(fnmatchcase(table, t) for t in self.tables)


def _run(site, *arguments):
    config = yaml.safe_load((site.steward.folder / "steward.yaml").read_text())
    file = site.steward.folder / "erasure.yaml"
    file.write_text(yaml.safe_dump(config | {"erasure": SECTION}))
    return site.run("erasure", *arguments, "--config", file)


def _states(site):
    return {each["reference"]: each["state"] for each in _run(site, "status").json["requests"]}


def _rows_of(oracle, users):
    """In the warehouse itself, without its copies."""
    tables = oracle.site.names(SOURCE)
    return [(t, row) for t in tables for row in oracle.held[t].rows if row.user_id in users]


def _plans(oracle):
    return [each for each in oracle.requests if isinstance(each, Erasure)]


def erase_person(site, oracle, user):
    """Register one, maybe again, plan for all who need it, and mostly apply that at once."""
    file = site.steward.folder / "people.csv"
    file.write_text(f"user_id\n{user}\n")
    added = _run(site, "add", file, "--reference", user).json["added"]
    assert added == all(user not in each.wanted for each in _plans(oracle))
    wanted = {each for each, state in _states(site).items() if state != "erased"}
    site.sandbox.fault(body='"bq-steward": "job-history"', status=400, reason="invalid", times=None)
    plan = _run(site, "plan").json
    site.sandbox.clear_faults()
    assert (plan["people"], plan["rows"]) == (len(wanted), len(_rows_of(oracle, wanted)))
    if not wanted:
        return
    oracle.requests.append(Erasure(plan["id"], plan["selection"]["targets"], wanted))
    if site.random.random() < 0.85:
        apply(site, oracle, oracle.requests[-1])
        assert _rows_of(oracle, wanted) == []
        assert set(_states(site).values()) == {"erased"}


def check_for_returns(site, oracle, _):
    """However a row came back, a check finds it, and leaves nobody `erased` beside one."""
    if site.names(SOURCE) and site.random.random() < 0.5:
        load(site, oracle, site.random.choice(site.names(SOURCE)))
        oracle.look()
    outcome, states = _run(site, "check"), _states(site)
    watched = {user for user, state in states.items() if state in ("erased", "returned")}
    assert watched <= {user for each in _plans(oracle) if each.closes for user in each.wanted}
    there = _rows_of(oracle, watched)
    found = {each["table"]: each["rows"] for each in outcome.json["returned"]}
    assert found == {table: sum(table == other for other, _ in there) for table, _ in there}
    assert {u for u in watched if states[u] == "returned"} == {row.user_id for _, row in there}
    assert outcome.exit_code == bool(there)
    oracle.figures["Checks for erased people"] += bool(watched)
    oracle.figures["Returned rows that they had to find"] += len(there)


ERASURE_STEPS = [
    Step(erase_person, 2.5, lambda site, _: USERS if site.names(SOURCE) else ()),
    Step(check_for_returns, 3, lambda _, oracle: _plans(oracle)[:1]),
]
