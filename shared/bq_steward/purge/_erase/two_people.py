"""`purge.approvers`: giving an approval, and the one check that the command and the worker make."""

from dataclasses import dataclass, replace
from datetime import datetime

from google.api_core.exceptions import Forbidden

from bq_steward.purge._model.records import Signature
from bq_steward.purge._model.requests import OPEN_FOR, PLAN_LIFE, RENEWABLE_FOR
from bq_steward.purge._model.signatures import Signed, fingerprint, is_among
from bq_steward.purge._tables.backups import check_ids
from bq_steward.purge._tables.signatures import CLICKED, approvers, read_signed, sign, sign_approval
from bq_steward.purge._tables.state import (
    APPROVALS,
    CHECKED_APPROVALS,
    Request,
    check_allowed,
    lately,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, StewardError, describe, is_passing
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import some


@dataclass(frozen=True)
class Approval:
    id: str
    approved_by: str
    approved_at: datetime
    planned_by: str
    rows: int
    fingerprint: str
    #: BigQuery's record of it.
    job: str


def check_approvable(cloud: Cloud, request: Request) -> str:
    """Return who planned it, if the caller may approve it now. It changes nothing."""
    plan, caller = request.plan, current_user(cloud)
    if not (listed := approvers(cloud)):
        raise InputError("No approval is needed: the configuration has no `purge.approvers`.")
    if not is_among(caller, listed):
        raise InputError(
            f"{caller} is not in `purge.approvers`, which names {some(listed)}. An approver runs "
            "this under their own name, without --impersonate."
        )
    check_open_to_approval(cloud, request)
    signed = read_signed(cloud, plan)
    if signed.stopper and signed.stopper.job.startswith(CLICKED) and not request.approvals:
        raise InputError(f"{signed.stopper.by} rejected request {plan.id} in Slack.")
    if signed.was_changed:
        raise InputError(str(signed.objection(listed)))
    if not is_among(caller, signed.eligible(listed)):
        more = signed.objection(listed) or "It has its approval."
        raise InputError(f"{caller} asked for this purge, and so cannot approve it. {more}")
    return signed.planned_by


def check_open_to_approval(cloud: Cloud, request: Request) -> None:
    plan = request.plan
    # One that erased rows may still need an approval, for the worker to restore it.
    if not request.approvals:
        if request.stopped:
            raise InputError(f"Request {plan.id} was cancelled, which is final. Make a new plan.")
        if cloud.now() - plan.planned_at > PLAN_LIFE:
            raise InputError(
                f"The plan {plan.id} is more than {PLAN_LIFE.days} days old. Make a new one."
            )
        check_ids(cloud, plan)
    check_allowed(cloud, plan.selection)


def approve_request(cloud: Cloud, request: Request) -> Approval:
    """Approve the plan exactly as `request` holds it. A second call changes nothing."""
    planned_by = check_approvable(cloud, request)
    given = sign_approval(cloud, request.plan)
    APPROVALS.load(cloud, [given])
    return Approval(
        request.id, given.by, given.at, planned_by, request.plan.rows, given.fingerprint, given.job
    )


def check_two_people(cloud: Cloud, request: Request, *, adopt: bool = False) -> None:
    """For the caller, who is about to hand the plan over. With `adopt`, they sign if they must."""
    if not approvers(cloud):
        return
    plan = request.plan
    signed = read_signed(cloud, plan)
    if signed.stopper and not request.stopped:
        raise InputError(f"{signed.stopper.by} stopped request {plan.id}, which is final.")
    if signed.sponsor:
        _require(cloud, signed)
        if adopt:
            _second(cloud, signed)
        return
    caller = Signature(
        request=plan.id, fingerprint=fingerprint(plan), by=current_user(cloud), at=cloud.now()
    )
    _require(cloud, replace(signed, adopter=caller))
    if adopt:
        sign(cloud, plan, "adopted")
        _require(cloud, signed := read_signed(cloud, plan))
        _second(cloud, signed)


def _second(cloud: Cloud, signed: Signed) -> None:
    """So that a click sets nothing going: it counts from the `apply` that follows it."""
    for each in signed.unseconded:
        sign(cloud, signed.plan, "seconded", each.job.removeprefix(CLICKED))


def verify(cloud: Cloud, request: Request) -> Signed:
    """For whoever changes rows. It runs no job, and asks BigQuery again every few minutes."""

    def look() -> Signed:
        found = read_signed(cloud, request.plan)
        signed = found.seconded()
        if found.counting(approvers(cloud)) and not signed.counting(approvers(cloud)):
            raise InputError(
                f"The plan {request.id} was approved in Slack, which starts nothing. Somebody must "
                f"now run `bq-steward purge apply {request.id}`."
            )
        try:
            CHECKED_APPROVALS.stream(cloud, _require(cloud, signed))
        except Forbidden as error:
            if is_passing(error):
                raise
            raise StewardError(f"{describe(error)} A requester must add --remote.") from error
        return signed

    return lately(cloud, request.plan, look)


def has_lapsed(cloud: Cloud, request: Request) -> bool:
    """Requesters can rewrite the decisions, so an approval has ends that do not rest on those."""
    if not approvers(cloud):
        return False
    too_old = cloud.now() - request.plan.planned_at > RENEWABLE_FOR + OPEN_FOR
    return too_old or verify(cloud, request).stopper is not None


def seal_stop(cloud: Cloud, request: Request) -> None:
    """End its approvals, whatever becomes of the row that says it was stopped."""
    if approvers(cloud):
        sign(cloud, request.plan, "stopped")


def _require(cloud: Cloud, signed: Signed) -> list[Signature]:
    if objection := signed.objection(approvers(cloud)):
        raise InputError(objection)
    return signed.counting(approvers(cloud))
