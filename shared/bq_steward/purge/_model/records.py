"""What a purge stores: its plan, the decisions about it, and how far the work is."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

from bq_steward.ledger._reach import Action, Reach
from bq_steward.runtime._events import Event
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.shards import family_of

JOB = "purge"
REQUEST_ID = r"^[0-9]{8}_[0-9a-f]{8}$"


class Kind(Event):
    """A kind of identifier, such as an email address."""

    name: str
    ignore_case: bool = False


class IdColumn(Event):
    #: Dotted, through structs and arrays.
    path: str
    kind: str


class Part(Event):
    """What a batch does in one table, or in each shard of a family."""

    target: TableName
    #: A row matches by any of them. A shard of a family may lack some.
    columns: tuple[IdColumn, ...]
    #: None deletes the row. Otherwise it stays, with NULL in these paths and in `columns`.
    redact: tuple[str, ...] | None = None
    #: Lower stages are erased first, so that a rebuild does not bring the rows back.
    stage: int = 0

    @property
    def emptied(self) -> tuple[str, ...]:
        """The paths that a redaction sets to NULL. A delete has none."""
        paths = (*(self.redact or ()), *(column.path for column in self.columns))
        return () if self.redact is None else tuple(dict.fromkeys(paths))


class BatchTerms(Event):
    """Takes the place of `id_columns` where each table holds its identifiers in its own way."""

    #: The identifiers of `kinds[n]` are the rows of the id table whose `list` is n.
    kinds: tuple[Kind, ...]
    parts: tuple[Part, ...]
    #: The identifiers are keyed hashes, and the id table holds the key too.
    keyed: bool
    people: int

    @cached_property
    def by_target(self) -> dict[TableName, Part]:
        return {part.target: part for part in self.parts}


class Selection(Reach):
    #: `last_day` was not over at the plan, so rows that are still being streamed may belong to it.
    still_arriving: bool = False
    where: str | None = None
    #: The identifiers for `id_columns[n]` are the rows of `id_table` whose `list` is n.
    id_columns: tuple[str, ...] = ()
    id_table: TableName | None = None
    #: An identifier also matches with another letter case, surrounding space or character width.
    ignore_case: bool = False
    batch: BatchTerms | None = None

    def part_of(self, table: TableName) -> Part | None:
        """None unless this is a batch. A table's own part outranks its family's."""
        if self.batch is None:
            return None
        return self.batch.by_target.get(table) or self.batch.by_target[family_of(table)]

    def emptied_in(self, table: TableName) -> tuple[str, ...]:
        return part.emptied if (part := self.part_of(table)) else ()

    def first_stage(self, tables: Sequence[TableName]) -> list[TableName]:
        """Those of `tables` that wait for no other of them."""
        stages = {table: part.stage if (part := self.part_of(table)) else 0 for table in tables}
        lowest = min(stages.values(), default=0)
        return [table for table in tables if stages[table] == lowest]


class PlannedShard(Event):
    table: TableName
    #: Those that match.
    rows: int
    total_rows: int


class TableNote(Event):
    table: TableName
    reason: str


class IdList(Event):
    column: str
    given: int
    unmatched: int
    #: The file's row numbers of the first few that matched nothing.
    unmatched_rows: tuple[int, ...]


class Reader(Event):
    principal: str
    last_read: datetime


class Audience(Event):
    """Who and what depends on the tables."""

    readers: tuple[Reader, ...] = ()
    downstream: tuple[str, ...] = ()
    #: Evidence that could not be had, so that an empty list is not taken for "nobody".
    gaps: tuple[str, ...] = ()


class Copy(Event):
    """A table that began as a copy of another, and so may hold its rows."""

    table: TableName
    #: A `backup` is a purge's, or a retirement's plain copy. `restored` is by `unused restore`.
    kind: Literal["snapshot", "clone", "backup", "restored"]
    base: TableName
    #: The moment that it shows, which may be before it was `created`.
    taken: datetime
    created: datetime
    expires: datetime | None = None
    #: It had expired or been dropped by then.
    gone: datetime | None = None
    #: The purge whose backup it is.
    request: str | None = None

    @property
    def ends(self) -> datetime | None:
        return self.gone or self.expires


class Plan(Event):
    """A request to erase rows, as it was counted. It never changes."""

    id: str
    planned_by: str
    planned_at: datetime
    reference: str
    selection: Selection
    backup_dataset: DatasetName
    backup_days: int
    #: The id table is read-only, so its creation time vouches for its rows.
    ids_created: datetime | None
    id_lists: tuple[IdList, ...]
    #: Only those with matching rows.
    shards: tuple[PlannedShard, ...]
    shards_counted: int
    total_rows: int
    skipped: tuple[TableNote, ...]
    #: Families and objects beside the targets that may hold the same people's rows.
    left_out: tuple[TableNote, ...]
    #: The delete of the first shard. The others differ in their table names.
    sql: str
    estimated_bytes: int
    estimated_cost: float | None
    currency: str
    audience: Audience
    copies: tuple[Copy, ...] = ()
    #: Where there may be more copies, a sentence each.
    unseen: tuple[str, ...] = ()
    #: Rows that stay, though they differ from an id only by case, space or width. None: uncounted.
    near_misses: int | None = None
    #: Tables whose rows can be erased, but not put back by a restore.
    unrestorable: tuple[TableNote, ...] = ()

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @property
    def percent(self) -> float:
        return 100 * self.rows / self.total_rows if self.total_rows else 0


class Decision(Event):
    """What an operator decided about a request."""

    request: str
    action: Action
    by: str
    at: datetime
    #: The limits that the plan was applied under.
    max_percent: float | None = None
    max_cost: float | None = None


class Signature(Event):
    """Who put their name to a plan. Only the job proves it."""

    request: str
    fingerprint: str
    by: str
    at: datetime
    job: str = ""


class Handover(Event):
    """How far the worker is with a restore that it was handed."""

    request: str
    #: The time of the `restoring` decision that it carries out.
    asked: datetime
    at: datetime
    partial: bool = False
    state: Literal["running", "restored", "failed"] = "running"
    reason: str = ""
    #: How many are behind it, in the order of their names, and each way in which one ended.
    tables: int = 0
    outcomes: tuple[str, ...] = ()
    notes: tuple[TableNote, ...] = ()


class Backup(Event):
    """A round's snapshot. It is recorded before it is taken, and again with its job."""

    request: str
    table: TableName
    round: int
    at: datetime
    expires: datetime
    job: str | None = None


class Deletion(Event):
    """How a round ended. If it erased rows, they are exactly its snapshot's matching rows."""

    request: str
    table: TableName
    round: int
    at: datetime
    rows: int
    job: str


Verdict = Literal["clean", "vanished", "matching", "waiting", "failed"]


class Step(Event):
    request: str
    #: The fan-out or the recount that it belongs to.
    run: str
    #: How often the request had been applied by then.
    approvals: int
    at: datetime


class Finding(Step):
    """What a count, or an attempt to erase, learned about one shard."""

    table: TableName
    state: Verdict
    reason: str = ""


class Recount(Step):
    """A count of every shard of a request, dated by its start."""

    #: `waiting` and `failed` say that it did not complete.
    state: Literal["clean", "matching", "waiting", "failed"]
    reason: str = ""
    shards: int = 0
    jobs: tuple[str, ...] = ()


class Sighting(Event):
    """A copy that may hold a request's rows, where it is not as the plan saw it."""

    request: str
    seen: Copy


class FanOut(Step):
    """Shards in the order of their messages. It is recorded again while a job outlasts its step."""

    tables: tuple[TableName, ...]
    #: The first so many start at once, and each is followed by the one so many places on.
    lanes: int

    @cached_property
    def following(self) -> dict[TableName, TableName]:
        return dict(zip(self.tables, self.tables[self.lanes :], strict=False))


class CountedShard(Event):
    """A recent shard as it was when a request last counted it."""

    request: str
    table: TableName
    version: str


class Rest(Event):
    """A request's outcome is reported, and nothing is left to retry until a shard changes."""

    request: str
    at: datetime
    #: Another `apply` moves it, and so ends the rest.
    open_until: datetime
    #: Which tables to watch, without the condition.
    selection: Selection
