"""Which requests the sweep resumes: neither those at rest, nor those that are being worked on.

Its jobs do not grow with the number of requests.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, partial

from google.api_core.exceptions import NotFound

from bq_steward.purge._erase.lanes import may_start
from bq_steward.purge._erase.recounts import changed, recent, version_of
from bq_steward.purge._model.progress import fold
from bq_steward.purge._model.records import CountedShard, FanOut, Finding, Recount, Rest
from bq_steward.purge._model.requests import LOST_AFTER, OPEN_FOR
from bq_steward.purge._tables.state import (
    COUNTED,
    DECISIONS,
    FAN_OUTS,
    FINDINGS,
    PLANS,
    RECOUNTS,
    RESTS,
    Request,
    requests_in,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.state import read_together
from bq_steward.runtime.templates import render
from bq_steward.warehouse.catalog import list_tables

#: The sweep looks this much further back, to report a request whose approval ran out.
_GRACE = timedelta(days=2)


def due_requests(cloud: Cloud) -> list[str]:
    unrested = _unrested(cloud)
    if not unrested:
        return []
    tables = (PLANS, DECISIONS, FINDINGS, RECOUNTS, FAN_OUTS)
    stored = read_together(cloud, tables, scopes=unrested, set_apart=True)
    findings, recounts = stored.by_scope(FINDINGS), stored.by_scope(RECOUNTS)
    fan_outs = stored.by_scope(FAN_OUTS)
    idle = (
        each.id
        for each in requests_in(stored)
        if not _is_in_work(cloud, each, findings[each.id], recounts[each.id], fan_outs[each.id])
    )
    # The step of a request that cannot be read reports why, and the others go on.
    return sorted({*idle, *stored.refused})


def _unrested(cloud: Cloud) -> list[str]:
    """The applied requests that never came to rest, or to which something has happened since."""
    since = cloud.now() - OPEN_FOR - _GRACE
    stored = read_together(cloud, [DECISIONS, RESTS, COUNTED], since=since, set_apart=True)
    open_until = {
        request: decisions[-1].at + OPEN_FOR
        for request, decisions in stored.by_scope(DECISIONS).items()
        if all(each.action == "applied" for each in decisions)
    }
    rests = [rest for rest in stored.of(RESTS) if rest.open_until == open_until.get(rest.request)]
    news = _last_findings(cloud, since) if rests else {}
    counted, has_changed = stored.by_scope(COUNTED), _watch(cloud)
    resting = {
        rest.request
        for rest in rests
        if news.get(rest.request, rest.at) <= rest.at
        and (rest.open_until <= cloud.now() or not has_changed(rest, counted[rest.request]))
    }
    return sorted(open_until.keys() - resting | stored.refused.keys())


def _last_findings(cloud: Cloud, since: datetime) -> Mapping[str, datetime]:
    sql = render(__package__, "last_findings", findings=FINDINGS.table(cloud))
    try:
        return {row[0]: row[1] for row in query(cloud, sql, {"since": since}, step="purge-state")}
    except NotFound:  # no request has had a matching row
        return {}


def _watch(cloud: Cloud) -> Callable[[Rest, Sequence[CountedShard]], bool]:
    """Tells whether a request's recent shards changed, and looks at each once for all requests."""
    version = cache(partial(version_of, cloud))

    @cache
    def recent_in(dataset: DatasetName) -> list[TableName]:
        tables = (each.name for each in list_tables(cloud, dataset) if each.kind == "TABLE")
        return recent(tables, cloud.today())

    def has_changed(rest: Rest, counted: Sequence[CountedShard]) -> bool:
        try:
            tables = (table for name in rest.selection.datasets for table in recent_in(name))
            versions = {table: version(table) for table in filter(rest.selection.covers, tables)}
        except EXPECTED as error:
            if is_passing(error):
                raise
            return True  # its own step reports the cause, and the other requests go on
        return bool(changed(versions, counted))

    return has_changed


def _is_in_work(
    cloud: Cloud,
    request: Request,
    findings: Sequence[Finding],
    recounts: Sequence[Recount],
    fan_outs: Sequence[FanOut],
) -> bool:
    if not request.is_open(now := cloud.now()):
        return False
    moments = [each.at for events in (findings, recounts, fan_outs) for each in events]
    if not moments or max(moments) < request.approvals[-1].at:
        return not may_start(cloud, request, "sweep")
    if now - max(moments) > LOST_AFTER:
        return False
    # While shards that had to wait are tried again, the state is still `waiting`.
    unfinished = any(
        sum(finding.run == last.run for finding in findings) < len(last.tables)
        for last in fan_outs[-1:]
    )
    return unfinished or fold(request, findings, recounts, now).state == "running"
