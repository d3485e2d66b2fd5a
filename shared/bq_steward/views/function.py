"""The view-sync function: `{}` becomes a message for each source dataset, which syncs it."""

import logging
from collections.abc import Sequence

from bq_steward.ledger._clicks import ColumnClicked
from bq_steward.ledger._runs import Recorder
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, PassingFault, StewardError, describe
from bq_steward.runtime.messages import Message
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.push import Handler
from bq_steward.runtime.wording import counted
from bq_steward.views.announce import announce
from bq_steward.views.memory import JOB
from bq_steward.views.plan import Outcome
from bq_steward.views.sync import apply_plan, plan_views, source_named

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 10


class SyncViews(Message):
    """Sync one source. The work left is found afresh, so the same message also carries it on."""

    function = "view-sync"
    kind = "sync-views"

    source: DatasetName


def step(message: Message, cloud: Cloud) -> Sequence[Message]:
    if not isinstance(message, SyncViews | ColumnClicked):
        return [SyncViews(source=entry.source) for entry in required(cloud.config.views, "views")]
    plan = plan_views(source_named(message.source, cloud), cloud)
    if plan.outdated:
        raise StewardError(
            f"The deployed {plan.outdated} No view was changed. Deploy the current file or, to go "
            "back to this one, run `bq-steward views apply` with it."
        )
    for warning in plan.warnings:
        log.warning("%s", warning)
    outcome = apply_plan(plan, cloud)
    cloud.held[str(message.source)] = len(outcome.held)
    for change in outcome.changes:
        log.info("%s %s: %s", change.action, change.target, change.reason)
    for warning in sorted(set(outcome.warnings).difference(plan.warnings)):
        log.warning("%s", warning)
    if outcome.remaining and outcome.changes:
        return [message]
    failure = _failure(outcome)
    try:
        announce(outcome, cloud, message if isinstance(message, ColumnClicked) else None)
    except EXPECTED as error:
        if failure is None:
            raise
        log.warning("Slack was not told: %s", describe(error))  # the next sync tells it
    if failure:
        raise failure
    return []


def _failure(outcome: Outcome) -> StewardError | None:
    if not (outcome.problems or outcome.remaining):
        return None
    causes = [str(problem) for problem in outcome.problems[:_PROBLEMS_SHOWN]]
    if more := len(outcome.problems) - len(causes) + outcome.remaining:
        causes.append(f"Also left undone: {counted(more, 'view')}.")
    passing = outcome.remaining or any(problem.passing for problem in outcome.problems)
    return (PassingFault if passing else StewardError)(" ".join(causes))


HANDLER = Handler(
    "view-sync", JOB, step, (SyncViews, ColumnClicked), witness=Recorder(JOB, "source")
)
