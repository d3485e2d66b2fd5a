"""The recount of every shard that ends a request, and the sweep's look at the recent ones."""

import secrets
from collections.abc import Collection, Iterator
from datetime import datetime

from bq_steward.ledger._erasures import record_erasure
from bq_steward.purge._erase.erasing import VANISHED, finding
from bq_steward.purge._erase.versions import COUNTED, changed, read_versions, record_versions
from bq_steward.purge._model.records import FINDINGS, RECOUNTS, Recount, Verdict
from bq_steward.purge._model.requests import Request
from bq_steward.purge._tables.counting import Tally, count
from bq_steward.purge._tables.id_table import check_ids
from bq_steward.purge._tables.statements import must_wait
from bq_steward.purge._tables.tables import covered, list_datasets_of, schemas_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, describe, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted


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
        request=request.id,
        run=run,
        approvals=len(request.approvals),
        at=began,
        state="matching" if verdicts else "clean",
        shards=len(schemas),
        jobs=tuple(job.job_id for job in tally.jobs),
    )
    for shard in request.plan.shards:
        if shard.table not in schemas:
            verdicts[shard.table] = "vanished", VANISHED
    again = _record(cloud, request, run, verdicts, began)
    RECOUNTS.stream(cloud, [recount])
    if recount.state == "clean":
        record_erasure(cloud, request.id, selection, "erased", began)
    record_versions(cloud, request.id, versions)
    return again


def record_incomplete(cloud: Cloud, request: Request, error: Exception) -> None:
    recount = Recount(
        request=request.id,
        run=new_run(),
        approvals=len(request.approvals),
        at=cloud.now(),
        state="waiting" if must_wait(error) or is_passing(error) else "failed",
        reason=describe(error),
    )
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
        again = _record(cloud, request, new_run(), dict(_verdicts(tally, "matching")), cloud.now())
    record_versions(cloud, request.id, versions)
    return again


def _verdicts(tally: Tally, state: Verdict) -> Iterator[tuple[TableName, tuple[Verdict, str]]]:
    for table, found in tally.counts.items():
        if found.matching:
            yield table, (state, f"A recount found {counted(found.matching, 'matching row')}.")
    for table, problem in tally.problems.items():
        yield table, ("failed", problem)


def _record(
    cloud: Cloud,
    request: Request,
    run: str,
    verdicts: dict[TableName, tuple[Verdict, str]],
    at: datetime,
) -> list[TableName]:
    findings = [
        finding(cloud, request, table, run, verdict).model_copy(update={"at": at})
        for table, verdict in verdicts.items()
    ]
    if any(each.state != "vanished" for each in findings):
        record_erasure(cloud, request.id, request.plan.selection, "open", at)
    FINDINGS.stream(cloud, findings)
    return [each.table for each in findings if each.state == "matching"]
