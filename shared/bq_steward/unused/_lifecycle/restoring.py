"""Bringing a retired table back, with its metadata and grants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import compress
from typing import Any

from google.api_core.exceptions import NotFound
from google.api_core.iam import Policy
from google.cloud import bigquery

from bq_steward.runtime import parallel
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.wording import some
from bq_steward.unused._lifecycle.authorizing import authorize_again
from bq_steward.unused._lifecycle.batches import Failed, for_each
from bq_steward.unused._lifecycle.claims import CLAIM_LABEL, TAKEN, is_ours, recreate
from bq_steward.unused._lifecycle.missed_purges import (
    MissedPurges,
    find_missed_purges,
    record_revivals,
)
from bq_steward.unused._model.retirements import RETIREMENTS, Retirement
from bq_steward.unused._model.state import KEEPS, KeepMark
from bq_steward.warehouse.catalog import find_table, list_tables
from bq_steward.warehouse.shards import family_of

#: What a snapshot does not, or may not, carry back.
_METADATA = (
    *("description", "friendlyName", "labels", "schema", "timePartitioning"),
    *("requirePartitionFilter", "tableConstraints", "resourceTags", "maxStaleness"),
)


@dataclass(frozen=True)
class RestorePlan:
    retirements: tuple[Retirement, ...]
    warnings: tuple[str, ...]
    missed: MissedPurges = field(default_factory=MissedPurges)


@dataclass(frozen=True)
class RestoreOutcome:
    restored: tuple[TableName, ...]
    failed: tuple[Failed, ...]
    warnings: tuple[str, ...]
    #: Their rows may be back.
    missed_purges: tuple[str, ...] = ()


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
    begun = [each for each in found if each.state == "restoring" and each.table in existing]

    def is_half_restored(record: Retirement) -> bool:
        table = find_table(cloud, record.table)
        return table is not None and is_ours(cloud, record, table)

    ours = compress(begun, parallel.each(cloud, "Looking at tables", is_half_restored, begun))
    taken = existing.difference(each.table for each in ours)
    due = [each for each in found if each.state != "restored" and each.table not in taken]
    if not due:
        cause = TAKEN
        if all(each.state == "restored" for each in found):
            cause = "has already been restored"
        raise InputError(f"{name} {cause}.")
    alive = [e for e in due if not e.snapshot or e.table in existing or e.expires > cloud.now()]
    if not alive:
        raise InputError(f"The snapshot of {name} expired on {due[-1].expires:%Y-%m-%d}.")
    left = sorted({e.table for e in found if e.state != "restored"} - {e.table for e in alive})
    missed = find_missed_purges(cloud, alive)
    return RestorePlan(tuple(alive), tuple(_warnings(alive, left, missed)), missed)


def restore(cloud: Cloud, plan: RestorePlan, *, force: bool = False) -> RestoreOutcome:
    """Only `force` brings back rows that a purge covers, be it one applied since the plan."""
    missed = find_missed_purges(cloud, plan.retirements)
    if not force:
        missed.refuse()
    # Before, in case this dies; and after, since a recount in between did not see the table.
    record_revivals(cloud, plan.retirements)
    records = {each.table: each for each in plan.retirements}

    def note(tables: Iterable[TableName], **changes: object) -> None:
        records.update({t: records[t].model_copy(update=changes) for t in tables})

    note([t for t in records if records[t].state == "retired"], state="restoring", labelled=True)
    RETIREMENTS.load(cloud, records.values())
    made, failed = for_each(cloud, "Creating", list(records), lambda t: recreate(cloud, records[t]))
    record_revivals(cloud, [records[table] for table in made])
    for table, created in made.items():
        note([table], labelled=True, recreated_at=created)
    RETIREMENTS.load(cloud, (records[table] for table in made))
    done, unfinished = for_each(
        cloud, "Restoring", list(made), lambda t: _finish(cloud, records[t])
    )
    failed += unfinished
    if done:
        _protect(cloud, family_of(next(iter(done))))
    RETIREMENTS.load(cloud, (records[t].model_copy(update={"state": "restored"}) for t in done))
    if failed:
        _release(cloud, [records[each.table] for each in failed])
    return RestoreOutcome(tuple(done), tuple(failed), plan.warnings, missed.requests)


def _warnings(
    retirements: Sequence[Retirement], left: Sequence[TableName], missed: MissedPurges
) -> Iterator[str]:
    if taken := [each.retired_at for each in retirements if each.snapshot]:
        yield (
            f"The snapshot is of {min(taken):%Y-%m-%d} and has missed every purge since. "
            + (missed.objection or "None on record covers it.")
        )
    if datasets := sorted({name for each in retirements for name in each.authorized_on}):
        yield f"As a new view, it will be authorized again on {some(datasets, 10)}."
    if left:
        yield f"Left out, since they exist or their snapshots expired: {some(left, 5)}."


def _finish(cloud: Cloud, record: Retirement) -> None:
    resource = record.resource
    metadata: dict[str, Any] = {key: resource[key] for key in _METADATA if key in resource}
    # Null lifts an expiry that came from the snapshot or the dataset; one that has passed goes too.
    expiry = resource.get("expirationTime")
    metadata["expirationTime"] = (
        expiry if int(expiry or 0) > cloud.now().timestamp() * 1000 else None
    )
    if not record.snapshot:
        metadata["labels"] = {CLAIM_LABEL: None, **resource.get("labels", {})}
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
    for source in record.authorized_on:
        authorize_again(cloud, record.table, source)


def _release(cloud: Cloud, records: Sequence[Retirement]) -> None:
    """Give up the names that a failed restore left free: a table that takes one is not ours."""
    existing = {table.name for table in list_tables(cloud, records[0].table.parent)}
    free = (each for each in records if each.table not in existing)
    RETIREMENTS.load(cloud, (each.model_copy(update={"state": "retired"}) for each in free))


def _protect(cloud: Cloud, table: TableName) -> None:
    """Somebody wants it after all: it gets a whole window in which to be read."""
    until = cloud.today() + timedelta(days=required(cloud.config.unused, "unused").lookback_days)
    marks = KEEPS.read(cloud, keys=[str(table)])
    if not any(mark.kept and (mark.until or until) >= until for mark in marks):
        mark = KeepMark(table=table, reason="It was restored.", until=until, by=current_user(cloud))
        KEEPS.stream(cloud, [mark])
