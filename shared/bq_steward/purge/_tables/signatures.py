"""Signatures. Each is a BigQuery job that does nothing, and whose text is a plan's fingerprint.

Whoever may write a row may put any name in it. A job's caller is filled in by BigQuery, its text
cannot be changed, and its id cannot be used again. The ids are numbered, so finding them takes no
query. BigQuery keeps a job for six months, which is twice as long as a plan can be applied.

A click in Slack is a row that only slack-actions can write, and that function can run no job. So an
approval by click takes both: the row, and the job `seconded<click>` of whoever applies the plan.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile
from typing import Literal

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.ledger._clicks import CLICKS, Click
from bq_steward.purge._model.records import JOB, Plan, Signature
from bq_steward.purge._model.signatures import Signed, fingerprint, is_among
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.jobs import run_statement
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.templates import Sql

Role = Literal["planned", "adopted", "approved", "stopped", "seconded", "undone"]
#: Begins the `job` of a signature that is a click, whose id follows.
CLICKED = "slack:"

_STEP = "purge-sign"
_TEXT = re.compile("SELECT '([0-9a-f]{64})'")


def approvers(cloud: Cloud) -> tuple[str, ...]:
    return required(cloud.config.purge, "purge").approvers


def sign(cloud: Cloud, plan: Plan, role: Role, number: int | str = 0) -> None:
    """If the place is taken, it stays the first signer's."""
    text = Sql(f"SELECT '{fingerprint(plan)}'")
    run_statement(cloud, text, step=_STEP, job_id=_job_id(plan, role, number))


def sign_approval(cloud: Cloud, plan: Plan) -> Signature:
    """Take the first free place, unless the caller has one already."""
    caller, exact = current_user(cloud), fingerprint(plan)
    for number in count():
        if not (found := _find(cloud, plan, "approved", number)):
            sign(cloud, plan, "approved", number)
            found = _find(cloud, plan, "approved", number)
            # Unless another approver was quicker, the next place would go the same way.
            if not (found and is_among(found.by, [caller, *approvers(cloud)])):
                break
        if is_among(found.by, [caller]) and found.fingerprint == exact:
            return found
    raise StewardError(f"BigQuery does not show the approval under the name {caller}. Try again.")


def read_signed(cloud: Cloud, plan: Plan) -> Signed:
    planner = _find(cloud, plan, "planned")
    signed = Signed(
        plan,
        approvals=tuple(_approvals(cloud, plan)),
        planner=planner,
        adopter=None if planner else _find(cloud, plan, "adopted"),
        stopper=_find(cloud, plan, "stopped"),
    )
    return _with_clicks(cloud, signed) if cloud.config.has_buttons and approvers(cloud) else signed


def clicks_on(cloud: Cloud, plan: Plan) -> list[Click]:
    """Those about this very plan."""
    about = (JOB, plan.id, fingerprint(plan))
    found = CLICKS.read(cloud, scopes=[JOB])
    return [each for each in found if (each.job, each.subject, each.shown) == about]


def is_undone(cloud: Cloud, plan: Plan, click: Click) -> bool:
    """Anybody may take an approval back, and only one who could approve a rejection."""
    if not (undone := _find(cloud, plan, "undone", click.id)):
        return False
    planner = _find(cloud, plan, "planned") or _find(cloud, plan, "adopted")
    eligible = Signed(plan, planner=planner).eligible(approvers(cloud))
    return click.choice == "approve" or is_among(undone.by, eligible)


def _with_clicks(cloud: Cloud, signed: Signed) -> Signed:
    plan, eligible = signed.plan, signed.eligible(approvers(cloud))
    given: dict[str, Signature] = {}
    unseconded, stopper = [], signed.stopper
    for click in clicks_on(cloud, plan):
        if not is_among(click.by, eligible) or is_undone(cloud, plan, click):
            continue
        job = CLICKED + click.id
        said = Signature(
            request=plan.id, fingerprint=click.shown, by=click.by, at=click.at, job=job
        )
        if click.choice == "reject":
            stopper = stopper or said
        elif _find(cloud, plan, "seconded", click.id):
            given[click.by] = said
        elif given.setdefault(click.by, said) is said:
            unseconded.append(said)
    approvals = (*signed.approvals, *given.values())
    return replace(signed, approvals=approvals, stopper=stopper, unseconded=tuple(unseconded))


def _approvals(cloud: Cloud, plan: Plan) -> Iterator[Signature]:
    places = (_find(cloud, plan, "approved", number) for number in count())
    return filter(None, takewhile(bool, places))


def _find(cloud: Cloud, plan: Plan, role: Role, number: int | str = 0) -> Signature | None:
    """The first attempt alone counts, failed or not: anybody could start a later one."""
    try:
        job = cloud.bigquery.get_job(f"{_job_id(plan, role, number)}_0", **cloud.limits)
    except NotFound:
        return None
    text = _TEXT.fullmatch(job.query) if isinstance(job, bigquery.QueryJob) else None
    return Signature(
        request=plan.id,
        fingerprint=text[1] if text else "",
        by=job.user_email or "",
        at=job.created,
        job=job.job_id,
    )


def _job_id(plan: Plan, role: Role, number: int | str) -> str:
    return f"bq_steward_purge_{plan.id}_{role}{number}"
