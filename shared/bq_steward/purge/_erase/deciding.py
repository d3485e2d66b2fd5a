"""Ruling on the clicks on a plan. A ruling tells people and `status`; it authorizes nothing."""

from functools import cache

from bq_steward.ledger._answers import answer
from bq_steward.ledger._clicks import Click, Clicked
from bq_steward.ledger._rulings import Bench, Outdated, Ruling, read_docket, store
from bq_steward.purge._erase.two_people import check_open_to_approval, seal_stop
from bq_steward.purge._model.records import JOB
from bq_steward.purge._model.signatures import Signed, fingerprint, is_among
from bq_steward.purge._tables.signatures import approvers, clicks_on, is_undone, read_signed, sign
from bq_steward.purge._tables.state import Request, load_with, read_progress
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, StewardError, is_passing
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import counted, some


def settle_clicks(cloud: Cloud, wake: Clicked | None = None) -> None:
    @cache
    def look(request_id: str) -> tuple[Request, Signed]:
        return (request := _load(cloud, request_id)), read_signed(cloud, request.plan)

    if (docket := read_docket(cloud, JOB)).pending:
        bench = Bench(
            lambda click: _judge(cloud, click, *look(click.subject)),
            party=lambda click: look(click.subject)[1].planned_by,
        )
        docket = docket.weighed(cloud.config, bench, cloud.now())
        for each in docket.news:
            # Once it has been applied, its stop must not rest on a row of slack-actions'.
            if (each.choice, each.state) == ("reject", "accepted"):
                request, _ = look(each.subject)
                if request.approvals:
                    seal_stop(cloud, request)
        store(cloud, JOB, docket.news)
    answer(cloud, JOB, docket, wake)


def take_back(cloud: Cloud, undone: Ruling) -> str:
    """Remove the effect of a decision, and say what follows."""
    request = _load(cloud, undone.subject)
    plan = request.plan
    if request.approvals or request.refreshed(cloud).stopped:
        raise InputError(
            f"Request {plan.id} has been applied or cancelled, so its decisions stand. "
            "`bq-steward purge cancel` stops a request, and a stopped one needs a new plan."
        )
    clicks = clicks_on(cloud, plan)
    if undone.choice == "approve":
        for each in clicks:
            if (each.choice, each.by) == ("approve", undone.by):
                sign(cloud, plan, "undone", each.id)
        return "The approval no longer counts."
    eligible = read_signed(cloud, plan).eligible(approvers(cloud))
    if not is_among(current_user(cloud), eligible):
        raise InputError(f"Only an approver may undo a rejection: {some(eligible)}.")
    # The approvals that it beat go first, so that none is ever left standing alone.
    for each in sorted(clicks, key=lambda each: each.choice == "reject"):
        sign(cloud, plan, "undone", each.id)
    if not all(is_undone(cloud, plan, each) for each in clicks):
        raise InputError("Somebody who is no approver has signed in your place. Make a new plan.")
    return "The plan awaits an approval again."


def _load(cloud: Cloud, request_id: str) -> Request:
    """Never a worker's remembered copy: the question is whether the stored plan has changed."""
    return load_with(cloud, [request_id], [])[0][0]


def _judge(cloud: Cloud, click: Click, request: Request, signed: Signed) -> str:
    plan = request.plan
    if click.shown != fingerprint(plan) or signed.was_changed:
        raise Outdated(
            f"The plan {plan.id} is no longer the one that was shown. Ask for a new one."
        )
    if request.stopped:
        raise Outdated(f"Request {plan.id} had been stopped already, which is final.")
    if click.choice == "approve":
        try:
            check_open_to_approval(cloud, request)
        except StewardError as error:
            if is_passing(error):
                raise
            raise Outdated(str(error)) from error
        # In the worker's words, whoever wrote the message above them.
        what = f"{counted(plan.rows, 'row')} of {some(plan.selection.targets)}"
        return f"That is {what}. Nothing is erased until `bq-steward purge apply {plan.id}`."
    if not request.approvals:
        return "It cannot be applied."
    restore = f"`bq-steward purge restore {plan.id}` puts back what it erased."
    if read_progress(cloud, request).state == "done":
        return f"It had finished, and now erases no late rows. {restore}"
    return f"It had begun, and stops within five minutes. {restore}"
