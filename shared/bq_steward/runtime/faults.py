"""Permanent faults of a function: logged, recorded and posted, since no retry will mend them."""

import logging
from dataclasses import replace
from functools import cache

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, describe
from bq_steward.runtime.slack import post_once
from bq_steward.runtime.slack_text import Post
from bq_steward.runtime.state import Event, StateTable

log = logging.getLogger(__name__)


class Fault(Event):
    """A message that a function gave up on."""

    function: str
    message_id: str
    cause: str


@cache
def faults_of(job: str) -> StateTable[Fault]:
    return StateTable(job, "faults", Fault, key=lambda each: each.message_id)


def report_fault(cloud: Cloud, job: str, fault: Fault) -> None:
    """The log always gets it. State and Slack may be what is broken, so each is tried alone."""
    log.error(fault.cause, extra={"fields": {"outcome": "failed"}})
    cloud = replace(cloud, now=cloud.rough_now)  # asking for the time takes a query
    # A fan-out that fails a thousand times for one cause is one post a day.
    key = f"fault {cloud.now():%Y-%m-%d} {fault.function} {fault.cause}"
    content = Post(f"{fault.function} failed", [fault.cause])
    try:
        faults_of(job).stream(cloud, [fault])
    except EXPECTED as error:
        log.warning("The fault was not recorded: %s", describe(error))
    try:
        post_once(cloud, job, key, content, urgent=True)
    except EXPECTED as error:
        log.warning("The fault was not posted: %s", describe(error))
