"""Purges that need two people, among the other steps of a history.

Their commands have a configuration of their own, with approvers. The other steps' has none, so
those act on these requests as an operator does in an emergency.
"""

import re

import yaml

from bq_steward.purge._worker import FUNCTION
from tests.histories.oracle import Request
from tests.histories.site import FAMILY, PAGES, SOURCE
from tests.histories.steps import Step, _read_receipts, _requests

ANN, BEN, CAT = PEOPLE = [f"{name}@example.com" for name in ("ann", "ben", "cat")]
APPROVERS = [ANN, BEN]
#: The notes with which the command's own restore exits 0: another request's rows, a dropped column.
_ROWS_ARE_BACK = re.compile("stay erased|It no longer has")


def _run(site, person, *arguments):
    config = yaml.safe_load((site.steward.folder / "steward.yaml").read_text())
    config["purge"]["approvers"] = APPROVERS
    file = site.steward.folder / "approvals.yaml"
    file.write_text(yaml.safe_dump(config))
    site.sandbox.grant(person, "*", "*")
    return site.run("purge", *arguments, "--config", file, "--impersonate", person)


def purge_with_two_people(site, oracle, planner):
    """Each of three people tries to approve it, and after each somebody tries to apply it."""
    page = site.random.choice(PAGES)
    plan = _run(site, planner, "plan", "--tables", FAMILY, "--where", f"page = '{page}'")
    assert plan.exit_code == 0
    request = Request(plan.json["id"], FAMILY, {"page": page})
    oracle.requests.append(request)
    for person in site.random.sample(PEOPLE, 3):
        counts = person in APPROVERS and person != planner
        assert _run(site, person, "approve", request.id).exit_code == (0 if counts else 2)
        applied = _run(site, site.random.choice(PEOPLE), "apply", request.id, "--yes")
        if counts:
            assert (applied.json["planned_by"], applied.json["approved_by"]) == (planner, [person])
            oracle.applied(request, applied.json)
            return
        assert applied.exit_code == 2, "It was applied without a second person."
        oracle.figures["Applies refused for want of an approval"] += 1
        oracle.check()


def restore_through_the_worker(site, oracle, request):
    site.tick(FUNCTION)  # which makes the topic
    oracle.check()
    began = site.run("purge", "restore", request.id, "--remote", "--yes").exit_code == 0
    if began:
        site.tick(FUNCTION)
    receipt = site.run("purge", "status", request.id).json
    # A request that was restored before stays so, whatever becomes of this try.
    whole = all(_ROWS_ARE_BACK.search(note["reason"]) for note in receipt["restore_notes"])
    succeeded = began and receipt["state"] == "restored" and whole
    oracle.restoring(request, began=began, succeeded=succeeded)
    if forced := request.deleted & site.forced_back:
        oracle.released(forced)
        _read_receipts(site, oracle)


def _planners(site, _):
    return PEOPLE if any(".events_" in name for name in site.names(SOURCE)) else []


APPROVAL_STEPS = [
    Step(purge_with_two_people, 2, _planners),
    Step(restore_through_the_worker, 1.5, _requests(lambda each: each.deleted)),
]
