"""A fan-out is dealt into lanes. Each lane has one message in flight, which sends the next.

The order is in the state and not in the messages, where thousands of names would not fit.
"""

from collections.abc import Sequence

from bq_steward.purge._erase.recounts import new_run
from bq_steward.purge._model.records import FanOut
from bq_steward.purge._model.requests import LOST_AFTER
from bq_steward.purge._tables.state import FAN_OUTS, FINDINGS, Request, recall, remember
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.jobs import run_statement
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, render


def deal(cloud: Cloud, request: Request, tables: Sequence[TableName], lanes: int) -> FanOut:
    fan_out = FanOut(**request.stamp(new_run(), cloud.now()), tables=tuple(tables), lanes=lanes)
    FAN_OUTS.stream(cloud, [fan_out])
    request.refreshed(cloud)  # once, where each of this process's lanes would begin with a job
    return remember(cloud, FAN_OUTS, fan_out)


def next_in_lane(cloud: Cloud, request: Request, run: str, table: TableName) -> TableName | None:
    """None at the lane's end, and once a later `apply` has dealt the shards again."""
    fan_out = _find(cloud, request, run)
    if fan_out is None or fan_out.approvals < len(request.approvals):
        return None
    return fan_out.following.get(table)


def has_reported(cloud: Cloud, request: Request, run: str, table: TableName) -> bool:
    return bool(FINDINGS.read(cloud, scopes=[request.id], keys=[f"{run} {table}"]))


def still_at_work(cloud: Cloud, request: Request, run: str) -> None:
    """Tell the sweep, which would take a job of hours for a lost message."""
    if fan_out := _find(cloud, request, run):
        FAN_OUTS.stream(cloud, [fan_out.model_copy(update={"at": cloud.now()})])


def is_last(cloud: Cloud, request: Request, run: str, table: TableName, shards: int) -> bool:
    """Whether all the shards have reported, and `table` is the one to say so."""
    if shards == 1:
        return True
    sql = render(__package__, "reported", findings=FINDINGS.table(cloud))
    [reported] = query(cloud, sql, {"request": request.id, "run": run}, step="purge-state")
    # Lanes that end together all see that they are last.
    return reported[0] >= shards and _wins(cloud, f"{request.id}_{run}_last", str(table))


def may_start(cloud: Cloud, request: Request, who: str) -> bool:
    """Just after an `apply` its own message and the sweep both find nothing begun. One starts."""
    if not request.approvals or cloud.now() - request.approvals[-1].at > LOST_AFTER:
        return True
    return _wins(cloud, f"{request.id}_{len(request.approvals)}_first", who)


def _wins(cloud: Cloud, contest: str, candidate: str) -> bool:
    """A job id picks one candidate, the same each time."""
    job = run_statement(
        cloud,
        Sql("SELECT @candidate"),
        {"candidate": candidate},
        step="purge-state",
        job_id=f"bq_steward_purge_{contest}",
    )
    return [each.value for each in job.query_parameters] == [candidate]


def _find(cloud: Cloud, request: Request, run: str) -> FanOut | None:
    """An earlier release sent all its messages at once, and recorded no fan-out."""
    if known := recall(cloud, FAN_OUTS, request.id, run):
        return known
    found = FAN_OUTS.read(cloud, scopes=[request.id], keys=[run])
    return remember(cloud, FAN_OUTS, found[0]) if found else None
