"""Retiring tables: save each, record it, and only then drop it. No function calls this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._revivals import PLAIN_COPIES, Saved, saved_name
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.creation import create_dataset
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import first
from bq_steward.unused._lifecycle.batches import Failed, for_each
from bq_steward.unused._lifecycle.retire_plans import Retiree, RetirePlan
from bq_steward.unused._lifecycle.second_look import new_objections
from bq_steward.unused._model.retirements import RETIREMENTS, Retirement
from bq_steward.warehouse.snapshots import take_snapshot

_REFUSALS_SHOWN = 20


@dataclass(frozen=True)
class Retired:
    table: TableName
    #: None where the definition is what is kept.
    snapshot: TableName | None
    restorable_until: datetime


@dataclass(frozen=True)
class RetireOutcome:
    retired: tuple[Retired, ...]
    #: After a failure, the later turns are left alone, and are listed here too.
    failed: tuple[Failed, ...]


def refuse_doubtful(plan: RetirePlan) -> None:
    objections = {r.finding.table: " ".join(r.objections) for r in plan.tables if r.objections}
    _refuse(objections, "Nothing was retired. --force overrides this.")


def _refuse(objections: Mapping[TableName, str], ending: str) -> None:
    refusals = [f"{table}: {objection}" for table, objection in objections.items()]
    if refusals:
        raise InputError("\n".join([*first(refusals, _REFUSALS_SHOWN), ending]))


def retire(cloud: Cloud, plan: RetirePlan, *, force: bool = False) -> RetireOutcome:
    if not force:
        refuse_doubtful(plan)
    if not plan.tables:
        return RetireOutcome((), ())
    ending = "Nothing was retired, since that is newer than the plan. Run the command again."
    _refuse(new_objections(cloud, plan, force), ending)
    home = cloud.config.state_dataset(RETIREMENTS.job)
    try:
        cloud.bigquery.get_dataset(str(home), **cloud.limits)
    except NotFound:
        create_dataset(cloud, home, "backup")
    by = current_user(cloud)
    retired: list[Retired] = []
    failed: list[Failed] = []
    for _, turn in groupby(plan.tables, key=lambda retiree: retiree.turn):
        owners = {member: retiree for retiree in turn for member in retiree.members}
        if failed:
            failed += [
                Failed(table, "Left alone, since an earlier table failed.") for table in owners
            ]
            continue
        done, failed = _retire_together(cloud, owners, by, force)
        retired += done
    return RetireOutcome(tuple(retired), tuple(failed))


def _retire_together(
    cloud: Cloud, owners: dict[TableName, Retiree], by: str, force: bool
) -> tuple[list[Retired], list[Failed]]:
    saved, unsaved = for_each(
        cloud, "Saving", list(owners), lambda table: _save(cloud, table, owners[table], by, force)
    )
    # No shard is dropped before all of its family are known to be saved as they are.
    shards = [table for table in saved if len(owners[table].members) > 1]
    _, changed = for_each(cloud, "Checking", shards, lambda t: _check_unchanged(cloud, saved[t]))
    unsaved += changed
    failing = {each.table for each in unsaved}
    stay = {owners[table].finding.table for table in failing}
    going = [table for table in saved if owners[table].finding.table not in stay]
    unsaved += [
        Failed(table, "Left alone, since another shard of its family failed.")
        for table in saved
        if owners[table].finding.table in stay and table not in failing
    ]
    RETIREMENTS.load(cloud, (saved[table] for table in going))
    dropped, undropped = for_each(cloud, "Dropping", going, lambda t: _drop(cloud, saved[t]))
    return list(dropped.values()), unsaved + undropped


def _save(cloud: Cloud, name: TableName, retiree: Retiree, by: str, force: bool) -> Retirement:
    table = cloud.bigquery.get_table(str(name), **cloud.limits)
    if table.streaming_buffer and not force:
        raise StewardError(
            "Rows are being streamed into it, and a snapshot would miss the latest. Stop the "
            "writer and wait 90 minutes, or lose those rows with --force."
        )
    policy = cloud.bigquery.get_iam_policy(table, **cloud.limits)
    now = cloud.now()
    expires = now + timedelta(days=required(cloud.config.unused, "unused").retire_days)
    snapshot = None
    if table.table_type == "TABLE":
        snapshot = cloud.config.state_dataset(RETIREMENTS.job).table(saved_name(name, now))
        job = take_snapshot(cloud, name, snapshot, expires=expires, step="unused-retire")
        if job.configuration.operation_type != "SNAPSHOT":
            saved = Saved(table=name, snapshot=snapshot, taken=now, expires=expires)
            PLAIN_COPIES.stream(cloud, [saved])
    return Retirement(
        table=name,
        retired_at=now,
        by=by,
        snapshot=snapshot,
        expires=expires,
        resource=table.to_api_repr(),
        bindings=policy.to_api_repr().get("bindings", []),
        authorized_on=list(_authorizing(cloud, name, retiree.source_datasets)),
    )


def _authorizing(
    cloud: Cloud, view: TableName, datasets: Sequence[DatasetName]
) -> Iterator[DatasetName]:
    for name in datasets:
        try:
            dataset = cloud.bigquery.get_dataset(str(name), **cloud.limits)
        except (Forbidden, NotFound):
            continue
        if any(e.get("view") == view.reference for e in dataset.to_api_repr().get("access", ())):
            yield name


def _check_unchanged(cloud: Cloud, saved: Retirement) -> None:
    now = cloud.bigquery.get_table(str(saved.table), **cloud.limits).to_api_repr()
    if _version(now) != _version(saved.resource):
        raise StewardError("It changed while it was being saved, so it was not dropped.")


def _drop(cloud: Cloud, saved: Retirement) -> Retired:
    # tables.delete takes no ETag, so this look is the nearest that we can get to one.
    _check_unchanged(cloud, saved)
    cloud.bigquery.delete_table(str(saved.table), not_found_ok=True, **cloud.limits)
    return Retired(saved.table, saved.snapshot, saved.expires)


def _version(resource: Mapping[str, object]) -> tuple[object, ...]:
    return resource.get("lastModifiedTime"), resource.get("numRows"), "streamingBuffer" in resource
