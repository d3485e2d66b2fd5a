"""Making a plan. It changes no user data."""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Self

from bq_steward.purge._model.dml import delete_sql, why_unrestorable
from bq_steward.purge._model.matching import id_path
from bq_steward.purge._model.records import Audience, Plan, Reader, Selection, TableNote
from bq_steward.purge._model.requests import History, Round
from bq_steward.purge._plan.conditions import check_condition
from bq_steward.purge._plan.figures import Measures, measure
from bq_steward.purge._plan.identifiers import as_numbers, read_ids
from bq_steward.purge._plan.scope import find_tables
from bq_steward.purge._tables.backups import drop_ids, prepare_backup_dataset
from bq_steward.purge._tables.copies import Erased, holders, survey_copies
from bq_steward.purge._tables.counts import find_misfits, name_problems
from bq_steward.purge._tables.shards import schemas_of
from bq_steward.purge._tables.signatures import sign
from bq_steward.purge._tables.state import PLANS, check_allowed
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import both
from bq_steward.runtime.queries import current_user
from bq_steward.warehouse._dependents import downstream_of, recent_readers
from bq_steward.warehouse.columns import Schema
from bq_steward.warehouse.prices import prices_for

MAX_ID_LISTS = 10
MAX_REFERENCE_CHARACTERS = 200

# How long a streamed row can be without its ingestion time.
_BUFFERED_FOR = timedelta(minutes=90)

_READER_DAYS = 30


@dataclass(frozen=True)
class Ask:
    """What the operator asks for."""

    tables: Sequence[TableName]
    where: str | None = None
    #: Pairs of a file of identifiers and the column that they are looked for in.
    ids: Sequence[tuple[Path, str]] = ()
    first_day: date | None = None
    last_day: date | None = None
    reference: str = ""
    skip_incompatible: bool = False
    #: Take in the near misses.
    ignore_case: bool = False


@dataclass(frozen=True)
class Draft:
    """What is settled before the rows are counted."""

    id: str
    at: datetime
    reference: str
    id_table: TableName

    @classmethod
    def begin(cls, cloud: Cloud, reference: str) -> Self:
        backups = required(cloud.config.purge, "purge").backup_dataset
        if len(reference) > MAX_REFERENCE_CHARACTERS:
            raise InputError(f"--reference is longer than {MAX_REFERENCE_CHARACTERS} characters.")
        now = cloud.now()
        request_id = f"{now:%Y%m%d}_{secrets.token_hex(4)}"
        return cls(request_id, now, reference, backups.table(f"purge_{request_id}_ids"))


def plan_purge(cloud: Cloud, ask: Ask) -> Plan:
    """Count what `ask` would erase, and store the plan."""
    draft = Draft.begin(cloud, ask.reference)
    selection = _selection(ask, draft.id_table, draft.at)
    check_allowed(cloud, selection)
    lists = [read_ids(path, column) for path, column in ask.ids]
    tables, left_out = find_tables(cloud, selection)
    schemas = schemas_of(cloud, tables)
    skipped = _skipped(find_misfits(cloud, selection, schemas), schemas, ask)
    selection, schemas = leaving_out(skipped, selection, schemas)
    lists = [_spelled(ids, *pair, schemas) for ids, pair in zip(lists, ask.ids, strict=True)]

    def observe() -> tuple[Measures, Audience]:
        return both(
            lambda: measure(cloud, selection, schemas, lists, skip=ask.skip_incompatible),
            lambda: find_audience(cloud, list(schemas)),
        )

    return store_plan(cloud, draft, selection, schemas, observe, skipped=skipped, left_out=left_out)


def leaving_out(
    skipped: Collection[TableName], selection: Selection, schemas: Mapping[TableName, Schema]
) -> tuple[Selection, dict[TableName, Schema]]:
    kept = {table: schema for table, schema in schemas.items() if table not in skipped}
    return selection.model_copy(update={"skipped": frozenset(skipped)}), kept


def store_plan(
    cloud: Cloud,
    draft: Draft,
    selection: Selection,
    schemas: Mapping[TableName, Schema],
    observe: Callable[[], tuple[Measures, Audience]],
    *,
    skipped: Mapping[TableName, str],
    left_out: Sequence[TableNote] = (),
) -> Plan:
    """`observe` stores the identifiers, which go again if no plan comes of them."""
    config, prices = required(cloud.config.purge, "purge"), prices_for(cloud.config)
    prepare_backup_dataset(cloud, config.backup_dataset)
    with ExitStack() as on_failure:
        if selection.id_table:
            on_failure.callback(_discard, cloud, selection.id_table)
        observed, survey = both(observe, lambda: survey_copies(cloud, [selection], draft.at))
        found, audience = observed
        skipped = {**skipped, **found.skipped}
        selection, schemas = leaving_out(skipped, selection, schemas)
        plan = Plan(
            id=draft.id,
            planned_by=current_user(cloud),
            planned_at=draft.at,
            reference=draft.reference,
            selection=selection,
            backup_dataset=config.backup_dataset,
            backup_days=config.backup_days,
            ids_created=found.ids_created,
            id_lists=found.id_lists,
            shards=found.shards,
            shards_counted=len(schemas),
            total_rows=found.total_rows,
            skipped=tuple(TableNote(table=t, reason=why) for t, why in sorted(skipped.items())),
            left_out=tuple(left_out),
            sql="",
            estimated_bytes=found.estimated_bytes,
            estimated_cost=prices.query_cost(found.estimated_bytes),
            currency=prices.currency,
            audience=audience,
            copies=holders(survey, Erased(selection, survey.at, survey.at)),
            unseen=survey.unseen,
            near_misses=None if selection.batch else found.near_misses,
        )
        shown = [shard.table for shard in plan.shards] or (
            [] if selection.batch else [min(schemas)]
        )
        sql = shown and delete_sql(History(plan, ()), Round(plan, shown[0], 0), schemas[shown[0]])
        plan = plan.model_copy(
            update={"sql": str(sql or ""), "unrestorable": _unrestorable(plan, schemas)}
        )
        if config.approvers:  # before anybody else can learn its id
            sign(cloud, plan, "planned")
        PLANS.load(cloud, [plan])
        on_failure.pop_all()
    return plan


def find_audience(cloud: Cloud, tables: Sequence[TableName]) -> Audience:
    """It informs the decision and guards nothing, so what cannot be read is only a gap."""
    try:
        read, built = both(
            lambda: recent_readers(cloud, tables, days=_READER_DAYS),
            lambda: downstream_of(cloud, tables),
        )
    except EXPECTED as error:
        return Audience(gaps=(f"Readers and downstream tables are unknown: {describe(error)}",))
    latest: dict[str, datetime] = {}
    for reader in read.readers:
        latest.setdefault(reader.principal or "(not logged)", reader.last_read)
    return Audience(
        readers=tuple(Reader(principal=name, last_read=at) for name, at in latest.items()),
        # A view holds no rows of its own.
        downstream=tuple(each.name for each in built.consumers if not each.is_view),
        gaps=tuple(dict.fromkeys((*read.gaps, *built.gaps))),
    )


def _selection(ask: Ask, id_table: TableName, now: datetime) -> Selection:
    if ask.where is None and not ask.ids:
        raise InputError("Say which rows to erase, with --where, or with --ids and --column.")
    if ask.ignore_case and not ask.ids:
        raise InputError("--ignore-case applies only to --ids. In --where, use LOWER and TRIM.")
    if ask.first_day and ask.last_day and ask.first_day > ask.last_day:
        raise InputError("--from is later than --to.")
    if len(ask.ids) > MAX_ID_LISTS:
        raise InputError(f"A request takes at most {MAX_ID_LISTS} files of identifiers.")
    return Selection(
        targets=tuple(dict.fromkeys(ask.tables)),
        first_day=ask.first_day,
        last_day=None if ask.last_day == date.max else ask.last_day,
        still_arriving=(ask.last_day or date.max) >= (now - _BUFFERED_FOR).date(),
        where=None if ask.where is None else check_condition(ask.where),
        id_columns=tuple(column for _, column in ask.ids),
        id_table=id_table if ask.ids else None,
        ignore_case=ask.ignore_case,
    )


def _skipped(
    misfits: dict[TableName, str], schemas: Mapping[TableName, Schema], ask: Ask
) -> dict[TableName, str]:
    if len(misfits) == len(schemas):
        raise InputError(f"The condition fits none of the tables.\n{name_problems(misfits)}")
    if misfits and not ask.skip_incompatible:
        raise InputError(
            f"The condition does not fit every shard.\n{name_problems(misfits)}\n"
            "Add --skip-incompatible to leave those as they are."
        )
    return misfits


def _unrestorable(plan: Plan, schemas: Mapping[TableName, Schema]) -> tuple[TableNote, ...]:
    # By identity: alike shards share one schema, and hashing a wide one for each is slow.
    kinds = {
        s.table: (id(schemas[s.table]), plan.selection.emptied_in(s.table)) for s in plan.shards
    }
    samples = {kind: table for table, kind in kinds.items()}
    causes = {k: why_unrestorable(Round(plan, t, 0), schemas[t]) for k, t in samples.items()}
    return tuple(TableNote(table=t, reason=why) for t, k in kinds.items() if (why := causes[k]))


def _spelled(
    ids: dict[str, int], path: Path, column: str, schemas: Mapping[TableName, Schema]
) -> dict[str, int]:
    types = {id_path(column, schema)[-1].type for schema in schemas.values()}
    return ids if types == {"STRING"} else as_numbers(ids, path, also_text="STRING" in types)


def _discard(cloud: Cloud, id_table: TableName) -> None:
    with suppress(*EXPECTED):  # it expires anyway, and the first error is the one to report
        drop_ids(cloud, id_table)
