"""What `unused` copies, where BigQuery keeps no tie between the copy and its table."""

import hashlib
import re
from datetime import datetime

from bq_steward.runtime.names import DatasetName, TableName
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


def saved_name(table: TableName, at: datetime) -> str:
    digest = hashlib.sha256(f"{table} {at}".encode()).hexdigest()[:8]
    return f"{table.dataset[:100]}__{table.table[:200]}__{at:%Y%m%d}_{digest}"


def saved_from(name: str, dataset: DatasetName) -> TableName | None:
    """The table of `dataset` that would get a backup of this name."""
    found = re.fullmatch(rf"{dataset.dataset[:100]}__(.+)__\d{{8}}_[0-9a-f]{{8}}", name)
    return dataset.table(found[1]) if found else None


# Not beside the backups: the purge reads these, and must not be able to read those.
PLAIN_COPIES = StateTable("unused", "plain_copies", Saved, key=lambda each: each.snapshot)
REVIVALS = StateTable("unused", "revivals", Revival, key=lambda each: each.snapshot)
