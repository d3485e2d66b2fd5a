"""The tables that came back from a snapshot, and so may hold rows that a purge had erased."""

from datetime import datetime

from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import Event, StateTable


class Revival(Event):
    """A table that `unused restore` made from a snapshot."""

    table: TableName
    at: datetime
    snapshot: TableName
    taken: datetime
    expires: datetime


# Not beside the snapshots: the purge reads this, and must not be able to read those.
REVIVALS = StateTable("unused", "revivals", Revival, key=lambda each: each.snapshot)
