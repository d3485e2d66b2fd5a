"""shard-purge-worker's steps: the purge's own, and the daily check that the sweep starts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from pydantic import AwareDatetime

from bq_steward import purge
from bq_steward.erasure._model.records import JOB, Sweep
from bq_steward.erasure._register.state import SWEEPS
from bq_steward.erasure._report.posts import tell_slack
from bq_steward.erasure._steps.watching import check_erased
from bq_steward.ledger._runs import Recorder
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.jobs import StillRunning
from bq_steward.runtime.messages import Message, Tick


class Watch(Message):
    """Make today's check, unless it has been made. It erases nothing."""

    function = purge.HANDLER.function
    kind = "erasure-check"

    #: A check that met the deadline, to go on with.
    began: AwareDatetime | None = None


def step(message: Message, cloud: Cloud) -> Sequence[Message]:
    if isinstance(message, Watch):
        return _watch(message, cloud)
    following = purge.HANDLER.step(message, cloud)
    # A message of its own, so that neither's failure holds up the other.
    return (
        [*following, Watch()] if isinstance(message, Tick) and cloud.config.erasure else following
    )


def _watch(message: Watch, cloud: Cloud) -> Sequence[Message]:
    required(cloud.config.erasure, "erasure")
    today = cloud.today()
    if SWEEPS.read(cloud, keys=[str(today)]):
        return []
    # A time to come would have the next check skip what is written until then.
    began = min(message.began or cloud.now(), cloud.now())
    try:
        checked = check_erased(cloud, began)
    except StillRunning:
        return [Watch(began=began)]
    tell_slack(cloud, checked.inspection, checked.requests)
    SWEEPS.stream(cloud, [Sweep(day=today)])
    return []


_RUNS = Recorder(JOB, timed=(Watch,))


@contextmanager
def _witness(
    function: str, message: Message, cloud: Cloud, sent: datetime | None
) -> Iterator[Callable[[Sequence[Message]], None]]:
    """A check is a run of this job, and no part of the purge's run that started it."""
    recorder = _RUNS if isinstance(message, Watch) else purge.HANDLER.witness
    with recorder(function, message, cloud, sent) as hand_on:
        yield lambda following: hand_on([each for each in following if not isinstance(each, Watch)])


HANDLER = replace(
    purge.HANDLER, step=step, messages=(*purge.HANDLER.messages, Watch), witness=_witness
)
