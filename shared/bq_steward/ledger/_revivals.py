"""What `unused` copies, where BigQuery keeps no tie between the copy and its table."""

from datetime import datetime

from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import Event, StateTable


class Saved(Event):
    """A retired table's backup."""

    table: TableName
    snapshot: TableName
    taken: datetime
    expires: datetime


class Revival(Saved):
    """A table that `unused restore` made from its backup."""

    at: datetime


# Not beside the backups: the purge reads these, and must not be able to read those.
PLAIN_COPIES = StateTable("unused", "plain_copies", Saved, key=lambda each: each.snapshot)
REVIVALS = StateTable("unused", "revivals", Revival, key=lambda each: each.snapshot)
