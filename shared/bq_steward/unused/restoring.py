"""Bringing a retired table back, with its metadata and grants."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from typing import Any

from google.api_core.exceptions import NotFound
from google.api_core.iam import Policy
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import some
from bq_steward.unused.batches import Failed, for_each
from bq_steward.unused.keeping import today
from bq_steward.unused.retirements import RETIREMENTS, Retirement
from bq_steward.unused.state import KEEPS, KeepMark
from bq_steward.warehouse.catalog import find_table, list_tables
from bq_steward.warehouse.shards import family_of
from bq_steward.warehouse.snapshots import restore_snapshot

#: What a snapshot does not, or may not, carry back.
_METADATA = (
    *("description", "friendlyName", "labels", "schema", "timePartitioning"),
    *("requirePartitionFilter", "tableConstraints", "resourceTags", "maxStaleness"),
)
_DEFINITION = (
    *("tableReference", "view", "materializedView", "externalDataConfiguration"),
    *("rangePartitioning", "clustering", "encryptionConfiguration", "defaultCollation"),
)


@dataclass(frozen=True)
class RestorePlan:
    retirements: tuple[Retirement, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class RestoreOutcome:
    restored: tuple[TableName, ...]
    failed: tuple[Failed, ...]
    warnings: tuple[str, ...]


def plan_restore(cloud: Cloud, name: TableName) -> RestorePlan:
    """The retired table `name`, or the retired shards of that family. Nothing is changed."""
    required(cloud.config.unused, "unused")
    known = RETIREMENTS.read(cloud, scopes=[str(name.parent)])
    found = [each for each in known if name in (each.table, family_of(each.table))]
    if not found:
        near = suggestion(name.table, (family_of(each.table).table for each in known))
        raise InputError(f"{name} was never retired with `unused retire`.{near}")
    try:
        existing = {table.name for table in list_tables(cloud, name.parent)}
    except NotFound:
        raise InputError(f"The dataset {name.parent} is gone. Create it again first.") from None
    # A table that a restore which died had already created is ours to finish.
    due = [
        each
        for each in found
        if each.state == "restoring" or (each.state == "retired" and each.table not in existing)
    ]
    if not due:
        cause = "exists, and is never overwritten. Rename or drop it first"
        if all(each.state == "restored" for each in found):
            cause = "has already been restored"
        raise InputError(f"{name} {cause}.")
    alive = [each for each in due if each.snapshot is None or each.expires > cloud.now()]
    if not alive:
        raise InputError(f"The snapshot of {name} expired on {due[-1].expires:%Y-%m-%d}.")
    left = sorted({e.table for e in found if e.state != "restored"} - {e.table for e in alive})
    return RestorePlan(tuple(alive), tuple(_warnings(alive, left)))


def restore(cloud: Cloud, plan: RestorePlan) -> RestoreOutcome:
    records = {each.table: each for each in plan.retirements}
    RETIREMENTS.load(cloud, (r.model_copy(update={"state": "restoring"}) for r in records.values()))
    done, failed = for_each(
        cloud, "Restoring", list(records), lambda t: _restore(cloud, records[t])
    )
    if done:
        _protect(cloud, family_of(next(iter(done))))
    RETIREMENTS.load(cloud, (records[t].model_copy(update={"state": "restored"}) for t in done))
    if failed:
        _release(cloud, [records[each.table] for each in failed])
    return RestoreOutcome(tuple(done), tuple(failed), plan.warnings)


def _warnings(retirements: Sequence[Retirement], left: Sequence[TableName]) -> Iterator[str]:
    if taken := [each.retired_at for each in retirements if each.snapshot]:
        yield (
            f"The snapshot is of {min(taken):%Y-%m-%d} and has missed every purge since, so erased "
            "rows may be back. See `bq-steward purge list`, and plan those purges again."
        )
    if datasets := sorted({name for each in retirements for name in each.authorized_on}):
        yield f"To BigQuery this is a new view: authorize it again on {some(datasets, 10)}."
    if left:
        yield f"Left out, since they exist or their snapshots expired: {some(left, 5)}."


def _restore(cloud: Cloud, record: Retirement) -> None:
    resource = record.resource
    metadata: dict[str, Any] = {key: resource[key] for key in _METADATA if key in resource}
    # Null lifts an expiry that came from the snapshot or the dataset; one that has passed goes too.
    expiry = resource.get("expirationTime")
    metadata["expirationTime"] = (
        expiry if int(expiry or 0) > cloud.now().timestamp() * 1000 else None
    )
    if record.snapshot:
        _copy_back(cloud, record.snapshot, record.table)
    else:
        _define(cloud, record)
        if "materializedView" in resource:
            metadata.pop("schema", None)
    table = bigquery.Table.from_api_repr({"tableReference": record.table.reference, **metadata})
    cloud.bigquery.update_table(table, list(metadata), **cloud.limits)
    if record.bindings:
        current = cloud.bigquery.get_iam_policy(table, **cloud.limits).to_api_repr()
        granted = current.get("bindings", [])
        bindings = [*granted, *(each for each in record.bindings if each not in granted)]
        policy = Policy.from_api_repr({**current, "bindings": bindings})
        cloud.bigquery.set_iam_policy(table, policy, **cloud.limits)


def _copy_back(cloud: Cloud, snapshot: TableName, name: TableName) -> None:
    """A finished job stands only for the table that it made. If that is gone, a new one runs."""
    digest = hashlib.sha256(str(snapshot).encode()).hexdigest()[:32]
    for again in count():
        job_id = f"bq_steward_unused_restore_{digest}" + (f"_again{again}" if again else "")
        job = restore_snapshot(cloud, snapshot, name, step="unused-restore", job_id=job_id)
        table = find_table(cloud, name)
        if table and table.created <= job.ended:
            return


def _define(cloud: Cloud, record: Retirement) -> None:
    keys = [*_DEFINITION, "timePartitioning"]
    if "externalDataConfiguration" in record.resource:  # a view's schema comes from its query
        keys.append("schema")
    definition = {key: record.resource[key] for key in keys if key in record.resource}
    table = bigquery.Table.from_api_repr(definition)
    cloud.bigquery.create_table(table, exists_ok=True, **cloud.limits)


def _release(cloud: Cloud, records: Sequence[Retirement]) -> None:
    """Give up the names that a failed restore left free: a table that takes one is not ours."""
    existing = {table.name for table in list_tables(cloud, records[0].table.parent)}
    free = (each for each in records if each.table not in existing)
    RETIREMENTS.load(cloud, (each.model_copy(update={"state": "retired"}) for each in free))


def _protect(cloud: Cloud, table: TableName) -> None:
    """Somebody wants it after all: it gets a whole window in which to be read."""
    until = today(cloud) + timedelta(days=required(cloud.config.unused, "unused").lookback_days)
    marks = KEEPS.read(cloud, keys=[str(table)])
    if not any(mark.kept and (mark.until or until) >= until for mark in marks):
        mark = KeepMark(table=table, reason="It was restored.", until=until, by=current_user(cloud))
        KEEPS.stream(cloud, [mark])
