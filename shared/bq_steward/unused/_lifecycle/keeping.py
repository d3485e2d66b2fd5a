"""Setting and lifting the marks of `unused keep`."""

from datetime import date

from google.api_core.exceptions import NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.unused._store import KEEPS, KeepMark
from bq_steward.warehouse.catalog import list_tables
from bq_steward.warehouse.shards import family_of

_MAX_REASON_LENGTH = 1000


def keep(cloud: Cloud, table: TableName, reason: str, until: date | None = None) -> KeepMark:
    """Mark `table`, or the family of that shard, as kept through the day `until`."""
    required(cloud.config.unused, "unused")
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= _MAX_REASON_LENGTH:
        raise InputError(f"Say why with --reason, in at most {_MAX_REASON_LENGTH:,} characters.")
    if until and until < cloud.today():
        raise InputError(f"--until {until} is in the past.")
    try:
        nodes = {family_of(each.name) for each in list_tables(cloud, table.parent)}
    except NotFound:
        raise InputError(f"The dataset {table.parent} does not exist.") from None
    if family_of(table) not in nodes:
        near = suggestion(table.table, (node.table for node in nodes))
        raise InputError(f"{table} does not exist.{near}")
    mark = KeepMark(table=family_of(table), reason=reason, until=until, by=current_user(cloud))
    KEEPS.stream(cloud, [mark])
    return mark


def release(cloud: Cloud, table: TableName) -> KeepMark:
    """Lift the mark on `table`."""
    if not any(mark.kept for mark in KEEPS.read(cloud, keys=[str(family_of(table))])):
        raise InputError(f"{table} has no mark. The list `unused.keep` is in the configuration.")
    mark = KeepMark(table=family_of(table), kept=False, reason="", by=current_user(cloud))
    KEEPS.stream(cloud, [mark])
    return mark
