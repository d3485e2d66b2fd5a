"""Planning a batch: people, in many tables, each with identifier columns of its own.

Its identifiers never leave BigQuery, and no job depends on how many there are.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bq_steward.purge._model.matching import KEY_LIST, comparable, no_column
from bq_steward.purge._model.records import Audience, BatchTerms, Kind, Part, Plan, Selection
from bq_steward.purge._plan.figures import Measures, count_plan
from bq_steward.purge._plan.identifiers import NO_VALUE
from bq_steward.purge._plan.planning import Draft, find_audience, leaving_out, store_plan
from bq_steward.purge._plan.scope import find_tables
from bq_steward.purge._tables.backups import STEP, freeze_ids
from bq_steward.purge._tables.counts import group, name_problems
from bq_steward.purge._tables.jobs import run_on_rows
from bq_steward.purge._tables.shards import schemas_of
from bq_steward.purge._tables.state import check_allowed
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, StewardError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, render
from bq_steward.warehouse.columns import Schema


@dataclass(frozen=True)
class BatchAsk:
    kinds: Sequence[Kind]
    parts: Sequence[Part]
    #: A query with the STRING columns `kind` and `id`. Its text must hold no identifier.
    ids: Sql
    #: A table with one row, and the STRING column `secret`. With it, each id is a `keyed` hash.
    key: TableName | None = None
    #: Shards to leave as they are, and why.
    skipped: Mapping[TableName, str] = field(default_factory=dict)
    #: How many, for the announcement.
    people: int = 0
    reference: str = ""


def plan_batch(cloud: Cloud, ask: BatchAsk) -> Plan:
    """Count what `ask` would erase, and store the plan. It skips what it cannot erase."""
    _check(ask)
    draft = Draft.begin(cloud, ask.reference)
    selection = Selection(
        targets=tuple(part.target for part in ask.parts),
        skipped=frozenset(ask.skipped),
        id_table=draft.id_table,
        batch=BatchTerms(
            kinds=tuple(ask.kinds), parts=tuple(ask.parts), keyed=bool(ask.key), people=ask.people
        ),
    )
    check_allowed(cloud, selection)
    schemas = schemas_of(cloud, find_tables(cloud, selection)[0])
    skipped = {**ask.skipped, **group(selection, schemas)[1], **dict(_misnamed(selection, schemas))}
    selection, schemas = leaving_out(skipped, selection, schemas)
    if not schemas:
        raise InputError(f"None of the tables can be erased.\n{name_problems(skipped)}")

    def observe() -> tuple[Measures, Audience]:
        created = freeze_ids(cloud, draft.id_table, lambda table: _fill(cloud, table, ask))
        found = count_plan(cloud, selection, schemas, created, skip=True)
        changed = [shard.table for shard in found.shards]
        audience = find_audience(cloud, changed) if changed else Audience()
        covered = set(map(str, selection.targets))
        beyond = tuple(name for name in audience.downstream if name not in covered)
        return found, audience.model_copy(update={"downstream": beyond})

    return store_plan(cloud, draft, selection, schemas, observe, skipped=skipped)


def _check(ask: BatchAsk) -> None:
    names = [kind.name for kind in ask.kinds]
    if not ask.parts:
        raise InputError("A batch needs a table with an identifier column.")
    for name, times in Counter([*names, *(part.target for part in ask.parts)]).items():
        if times > 1:
            raise InputError(f"The batch names {name} twice.")
    for part in ask.parts:
        if not part.columns:
            raise InputError(f"The batch names no identifier column of {part.target}.")
        for kind in {column.kind for column in part.columns}.difference(names):
            raise InputError(f'The batch has no kind "{kind}".{suggestion(kind, names)}')


def _misnamed(
    selection: Selection, schemas: Mapping[TableName, Schema]
) -> Iterator[tuple[TableName, str]]:
    """A shard may lack a column. One that no shard has is a mistake, which would leave data."""
    members: dict[Part, list[TableName]] = defaultdict(list)
    for table in schemas:
        if part := selection.part_of(table):
            members[part].append(table)
    for part, tables in members.items():
        distinct = {id(schemas[table]): schemas[table] for table in tables}.values()
        for path in part.emptied or [column.path for column in part.columns]:
            if not any(schema.find(path.split(".")) for schema in distinct):
                yield from ((table, no_column(path, schemas[tables[-1]])) for table in tables)
                break


def _fill(cloud: Cloud, table: TableName, ask: BatchAsk) -> None:
    plain = comparable("_given.id", ignore_case=True)
    sql = render(__package__, "fill_ids", table=table, ask=ask, plain=plain, key_list=KEY_LIST)
    values = {"kinds": [kind.name for kind in ask.kinds], "no_value": f"^(?:{NO_VALUE.pattern})?$"}
    run_on_rows(cloud, sql, step=STEP, capped=True, parameters=values)
    if ask.key:
        # Without its key, a batch would match nothing, and be done.
        held = Sql(f"SELECT COUNT(*) FROM {table.sql} WHERE list = {KEY_LIST}")
        [row] = query(cloud, held, step=STEP)
        if (keys := row[0]) != 1:
            raise StewardError(f"{ask.key} holds {keys:,} keys, and must hold one.")
