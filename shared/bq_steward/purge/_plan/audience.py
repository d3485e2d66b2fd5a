"""Who reads the tables of a plan, and what may hold copies of their rows."""

from collections.abc import Sequence
from datetime import datetime

from bq_steward.purge._model.records import Audience, Reader
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import both
from bq_steward.warehouse._dependents import downstream_of, recent_readers

_READER_DAYS = 30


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
