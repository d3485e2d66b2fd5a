"""Retiring tables: save each, record it, and only then drop it. No function calls this."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._revivals import PLAIN_COPIES, Saved, saved_name
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.creation import create_dataset
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import current_user
from bq_steward.unused._evidence.inventory import kept_tables
from bq_steward.unused._evidence.observation import scan_history
from bq_steward.unused._lifecycle.batches import Failed, for_each, refuse
from bq_steward.unused._lifecycle.deciding import settle_clicks
from bq_steward.unused._lifecycle.retire_plans import Retiree, RetirePlan, Skipped
from bq_steward.unused._lifecycle.tracking import cases_if_readable, record_if_allowed, share_of
from bq_steward.unused._model.findings import Finding
from bq_steward.unused._model.stages import Cases, Happening
from bq_steward.unused._store import RETIREMENTS, Retirement, read_marks
from bq_steward.warehouse._datasets import get_dataset
from bq_steward.warehouse._usage import read_by
from bq_steward.warehouse.activity import Question, read_activity
from bq_steward.warehouse.nodes import Resolver
from bq_steward.warehouse.prices import prices_for
from bq_steward.warehouse.shards import family_of
from bq_steward.warehouse.snapshots import take_snapshot

#: An entry may reach the log well after the read that it tells of.
_LATE = timedelta(days=1)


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
    skipped: tuple[Skipped, ...] = ()


def refuse_doubtful(plan: RetirePlan) -> None:
    refuse(plan.objections, "Nothing was retired. --force overrides this.")


def retire(cloud: Cloud, plan: RetirePlan, *, force: bool = False) -> RetireOutcome:
    if not force:
        refuse_doubtful(plan)
    if plan.tables:
        # --force overrides what the plan showed, and nobody has seen these.
        newer = dict([*_new_reads(cloud, plan, force), *_new_marks(cloud, plan, force)])
        if plan.skips:
            plan = plan.without(newer)
        else:
            refuse(
                newer,
                "Nothing was retired, since that is newer than the plan. Run the command again.",
            )
    with suppress(Forbidden):  # an agreement that the plan rests on must not be found too late
        settle_clicks(cloud)
    cases = cases_if_readable(cloud) if plan.tables or plan.news else Cases()
    record_if_allowed(cloud, cases, plan.news)
    if not plan.tables:
        return RetireOutcome((), (), plan.skipped)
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
            failed += [Failed(t, "Left alone, since an earlier table failed.") for t in owners]
            continue
        done, failed = _retire_together(cloud, cases, owners, by, force)
        retired += done
    return RetireOutcome(tuple(retired), tuple(failed), plan.skipped)


def _retire_together(
    cloud: Cloud, cases: Cases, owners: dict[TableName, Retiree], by: str, force: bool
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
    units = _units({table: owners[table] for table in going})
    currency = prices_for(cloud.config).currency
    intents = (
        Happening(
            table=unit,
            kind="retiring",
            at=cloud.now(),
            by=by,
            finding=finding,
            currency=currency,
            moment=min(saved[member].expires for member in members),
        )
        for unit, (finding, members) in units.items()
    )
    record_if_allowed(cloud, cases, intents)
    dropped, undropped = for_each(cloud, "Dropping", going, lambda t: _drop(cloud, saved[t]))
    gone = [unit for unit, (_, members) in units.items() if dropped.keys() >= set(members)]
    record_if_allowed(
        cloud, cases, [Happening(table=t, kind="dropped", at=cloud.now()) for t in gone]
    )
    return list(dropped.values()), unsaved + undropped


def _units(
    owners: Mapping[TableName, Retiree],
) -> dict[TableName, tuple[Finding, Sequence[TableName]]]:
    """What gets a stage, with its tables: a table, a whole family, or a shard that goes alone."""
    units: dict[TableName, tuple[Finding, Sequence[TableName]]] = {}
    for table, retiree in owners.items():
        finding = retiree.finding
        if len(retiree.members) == (finding.shards or 1):
            units[finding.table] = finding, retiree.members
        else:
            units[table] = share_of(finding), [table]
    return units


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
        with suppress(Forbidden, NotFound):
            if any(e.get("view") == view.reference for e in get_dataset(cloud, name).access or ()):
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


def _new_marks(cloud: Cloud, plan: RetirePlan, force: bool) -> Iterator[tuple[TableName, str]]:
    with suppress(Forbidden) if force else nullcontext():
        kept = kept_tables(cloud, (), read_marks(cloud), None)
        for finding in (each.finding for each in plan.tables):
            if finding.table in kept and finding.verdict != "kept":
                yield finding.table, kept[finding.table]


def _new_reads(cloud: Cloud, plan: RetirePlan, force: bool) -> Iterator[tuple[TableName, str]]:
    going = {each.finding.table for each in plan.tables}
    idle = [each for each in plan.tables if each.finding.verdict not in ("active", "kept")]
    if not idle:
        return
    watched = {each.finding.table for each in idle}
    views = [member for each in idle if "VIEW" in each.finding.kind for member in each.members]
    history = scan_history(cloud)
    if history.refused and not force:
        yield from ((table, history.gaps[0]) for table in watched)
    settings, since = required(cloud.config.unused, "unused"), plan.judged_at or cloud.now()
    question = Question(settings.projects, since, since - _LATE, views, settings.ignore_principals)
    resolver = Resolver(going)
    for reading in read_activity(cloud, history, question).readings:
        target = reading.destination
        if target is None:
            counts = not reading.ignored and reading.how != "refresh"
        else:
            # The plan has weighed the builds before it, and a dead pipeline may well run on.
            counts = bool(reading.recent) and reading.ignored not in ("own_job", "own_output")
            counts = counts and family_of(target) not in going
        if counts:
            said = f"It now feeds {target}." if target else f"It was {read_by(reading)}."
            yield from ((t, said) for t in resolver.table(reading.table) if t in watched)
