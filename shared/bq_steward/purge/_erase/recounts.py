"""The recount of every shard that ends a request, and the sweep's look at the recent ones.

Whether one of those has changed since its last count, its metadata tells, and asking is no job.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, datetime

from bq_steward.ledger._erasures import record_erasure
from bq_steward.purge._model.records import CountedShard, Finding, Recount, Verdict
from bq_steward.purge._model.requests import REWRITTEN_FOR
from bq_steward.purge._tables.backups import check_ids
from bq_steward.purge._tables.counts import Tally, count
from bq_steward.purge._tables.jobs import must_wait
from bq_steward.purge._tables.shards import VANISHED, covered, list_datasets_of, schemas_of
from bq_steward.purge._tables.state import COUNTED, FINDINGS, RECOUNTS, Request
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, describe, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.shards import as_shard

#: None stands for a table whose metadata cannot vouch for its rows.
Versions = Mapping[TableName, str | None]


def new_run() -> str:
    return secrets.token_hex(8)


def recount_all(
    cloud: Cloud, request: Request, run: str, *, resumed: bool, last_chance: bool
) -> list[TableName]:
    """Count every shard that the request covers now, and return those to erase again.

    `run` names the jobs, so it is new unless this call resumes one that met the deadline.
    """
    selection = request.plan.selection
    began = cloud.now()
    stem = f"bq_steward_purge_{request.id}_recount_{len(request.approvals)}_{run}"
    try:
        check_ids(cloud, request.plan)
        tables = covered(selection, list_datasets_of(cloud, selection))
        versions = {} if resumed else read_versions(cloud, tables)  # its jobs began before now
        schemas = schemas_of(cloud, tables)
        tally = count(cloud, selection, schemas, job_stem=stem)
    except EXPECTED as error:
        if is_passing(error):
            raise
        record_incomplete(cloud, request, error)
        return []
    if resumed:
        began = min([began, *(job.created for job in tally.jobs)])
    verdicts = dict(_verdicts(tally, "waiting" if last_chance else "matching"))
    recount = Recount(
        **request.stamp(run, began),
        state="matching" if verdicts else "clean",
        shards=len(schemas),
        jobs=tuple(job.job_id for job in tally.jobs),
    )
    for shard in request.plan.shards:
        if shard.table not in schemas:
            verdicts[shard.table] = "vanished", VANISHED
    again = _record_findings(cloud, request, run, verdicts, began)
    RECOUNTS.stream(cloud, [recount])
    if recount.state == "clean":
        record_erasure(cloud, request.id, selection, "erased", began)
    record_versions(cloud, request.id, versions)
    return again


def record_incomplete(cloud: Cloud, request: Request, error: Exception) -> None:
    waits = must_wait(error) or is_passing(error)
    stamp = request.stamp(new_run(), cloud.now())
    recount = Recount(**stamp, state="waiting" if waits else "failed", reason=describe(error))
    RECOUNTS.stream(cloud, [recount])


def recount_recent(cloud: Cloud, request: Request, known: Collection[TableName]) -> list[TableName]:
    """The shards, other than `known`, that GA4 may still rewrite and that have matches again."""
    selection = request.plan.selection
    versions = read_versions(cloud, covered(selection, list_datasets_of(cloud, selection)))
    if versions:
        versions = changed(versions, COUNTED.read(cloud, scopes=[request.id]))
    again = []
    if due := [table for table in versions if table not in known]:
        check_ids(cloud, request.plan)
        tally = count(cloud, selection, schemas_of(cloud, due))
        again = _record_findings(
            cloud, request, new_run(), dict(_verdicts(tally, "matching")), cloud.now()
        )
    record_versions(cloud, request.id, versions)
    return again


def recent(tables: Iterable[TableName], today: date) -> list[TableName]:
    shards = filter(None, map(as_shard, tables))
    return [shard.table for shard in shards if shard.day >= today - REWRITTEN_FOR]


def version_of(cloud: Cloud, name: TableName) -> str | None:
    table = find_table(cloud, name)
    # Streamed rows move neither the time nor the number of rows until they leave the buffer.
    if table is None or table.streaming_buffer:
        return None
    return f"{table.modified.isoformat()} {table.num_rows}"


def read_versions(cloud: Cloud, tables: Iterable[TableName]) -> Versions:
    """Of the recent ones. Read them before the count, so that a write during it shows later."""
    return {table: version_of(cloud, table) for table in recent(tables, cloud.today())}


def changed(versions: Versions, counted: Iterable[CountedShard]) -> Versions:
    known = {(each.table, each.version) for each in counted}
    return {table: now for table, now in versions.items() if (table, now) not in known}


def record_versions(cloud: Cloud, request_id: str, versions: Versions) -> None:
    """Only after the count's findings are recorded, which carry on what it found."""
    counted = (
        CountedShard(request=request_id, table=table, version=version)
        for table, version in versions.items()
        if version
    )
    COUNTED.stream(cloud, counted)


def _verdicts(tally: Tally, state: Verdict) -> Iterator[tuple[TableName, tuple[Verdict, str]]]:
    for table, found in tally.counts.items():
        if found.matching:
            yield table, (state, f"A recount found {counted(found.matching, 'matching row')}.")
    for table, problem in tally.problems.items():
        yield table, ("failed", problem)


def _record_findings(
    cloud: Cloud,
    request: Request,
    run: str,
    verdicts: dict[TableName, tuple[Verdict, str]],
    at: datetime,
) -> list[TableName]:
    findings = [
        Finding(**request.stamp(run, at), table=table, state=state, reason=reason)
        for table, (state, reason) in verdicts.items()
    ]
    if any(each.state != "vanished" for each in findings):
        record_erasure(cloud, request.id, request.plan.selection, "open", at)
    FINDINGS.stream(cloud, findings)
    return [each.table for each in findings if each.state == "matching"]
