"""The two-person rule: whether those who signed a plan are enough to let it run."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, replace

from bq_steward.purge._model.records import Plan, Signature
from bq_steward.runtime.wording import some


def fingerprint(plan: Plan) -> str:
    """Of all that the plan says. Defaults are left out, so that a later release gets the same."""
    fields = plan.model_dump(mode="json", exclude_defaults=True)
    fields["selection"]["skipped"] = sorted(map(str, plan.selection.skipped))  # a set
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def is_among(account: str, accounts: Collection[str]) -> bool:
    return account.lower() in {each.lower() for each in accounts}


@dataclass(frozen=True)
class Signed:
    """A plan, and the signatures under its id."""

    plan: Plan
    approvals: tuple[Signature, ...] = ()
    #: None if it was planned without `purge.approvers`.
    planner: Signature | None = None
    #: Nobody vouches for the name in such a plan, so the first to apply it answers for it.
    adopter: Signature | None = None
    stopper: Signature | None = None
    #: Those of `approvals` that are clicks in Slack, and that no `apply` has signed for yet.
    unseconded: tuple[Signature, ...] = ()

    @property
    def sponsor(self) -> Signature | None:
        return self.planner or self.adopter

    @property
    def planned_by(self) -> str:
        return self.planner.by if self.planner else self.plan.planned_by

    @property
    def was_changed(self) -> bool:
        return self.sponsor is not None and self.sponsor.fingerprint != fingerprint(self.plan)

    def eligible(self, approvers: Collection[str]) -> list[str]:
        barred = [self.plan.planned_by, *([self.sponsor.by] if self.sponsor else [])]
        return [each for each in approvers if not is_among(each, barred)]

    def counting(self, approvers: Collection[str]) -> list[Signature]:
        """The approvals of this very plan, by those who may give one."""
        eligible, exact = self.eligible(approvers), fingerprint(self.plan)
        return [a for a in self.approvals if a.fingerprint == exact and is_among(a.by, eligible)]

    def seconded(self) -> "Signed":
        """Without the approvals that rest on slack-actions' word alone."""
        given = tuple(each for each in self.approvals if each not in self.unseconded)
        return replace(self, approvals=given, unseconded=())

    def objection(self, approvers: Collection[str]) -> str | None:
        """Why the plan lacks its two people, if it does."""
        name = self.plan.id
        if self.was_changed:
            return f"The plan {name} was changed after it was made. Make a new one."
        if not (eligible := self.eligible(approvers)):
            return (
                f"The plan {name} needs a second person, and `purge.approvers` names nobody else. "
                "Add an approver, or have somebody else make the plan."
            )
        if not self.counting(approvers):
            return (
                f"The plan {name} needs the approval of a second person. Ask "
                f"{'one of ' * (len(eligible) > 1)}{some(eligible)} to run "
                f"`bq-steward purge approve {name}`."
            )
        if not self.sponsor:
            return (
                f"BigQuery has no record of who made the plan {name}. Somebody other than its "
                f"approver must run `bq-steward purge apply {name}`, with `purge.approvers` set."
            )
        return None
