"""What is stored beside the hashes. A person is a random name here: no record has an identifier."""

from datetime import date, datetime
from typing import Literal

from bq_steward.runtime._events import Event
from bq_steward.runtime.names import TableName

JOB = "erasure"


class Entry(Event):
    """The people that one `add` registered under one reference and day."""

    id: str
    reference: str
    received: date
    due: date
    people: tuple[str, ...]
    by: str
    at: datetime
    #: Tells whether the register's key is still the one that hashed them.
    key_check: str


class Note(Event):
    table: TableName
    reason: str


class Batch(Event):
    """The people of a purge plan."""

    request: str
    #: Their hashes for this plan are the register's rows with this `draft`.
    draft: str
    at: datetime
    people: tuple[str, ...]
    uncovered: tuple[Note, ...] = ()


class Coverage(Event):
    """The columns in which a plan, or the last check, looked."""

    #: A purge request, or `check`.
    of: str
    at: datetime
    #: For each table or family, `<kind> <path>`, and ` ~` where case was ignored.
    columns: dict[str, tuple[str, ...]]
    #: Shards of those families, and tables, that it left out.
    skipped: tuple[TableName, ...] = ()
    #: For a plan's certificate.
    exempt: tuple[Note, ...] = ()
    downstream: tuple[Note, ...] = ()
    copies: tuple[Note, ...] = ()


class Found(Event):
    table: TableName
    rows: int


class Share(Event):
    """What a plan counted of one reference's people."""

    request: str
    reference: str
    tables: tuple[Found, ...]
    #: Identifiers that were left out, since a directory ties them to somebody else too.
    shared: int
    #: People of whom no row was found.
    unmatched: int


class Inspection(Event):
    """A look for erased people. Earlier finds are looked at again, so the last one counts."""

    at: datetime
    #: The purge requests whose people were looked for.
    batches: tuple[str, ...]
    returned: tuple[Found, ...] = ()
    people: tuple[str, ...] = ()
    uncovered: tuple[Note, ...] = ()
    #: Those of `uncovered` that it should have read, and could not.
    unread: tuple[TableName, ...] = ()
    watched: int = 0
    tables_read: int = 0
    bytes_processed: int = 0


class Release(Event):
    """People whose hashes are deleted: their watch ended, or their request was withdrawn."""

    id: str
    why: Literal["lapsed", "withdrawn"]
    people: tuple[str, ...]
    by: str
    at: datetime
    #: The tables that were still uncovered.
    uncovered: tuple[Note, ...] = ()


class Sweep(Event):
    """The worker has made a day's check, and its posts."""

    day: date
