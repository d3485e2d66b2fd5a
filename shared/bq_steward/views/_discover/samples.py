"""What `scan_values` remembers of each table: counts, and never a value."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import Event, StateTable
from bq_steward.views.memory import JOB


class Sighting(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: The path in lower case.
    column: str
    #: In a key-value array.
    key: str
    kind: str
    share: float
    #: When it first appeared, in a shown column that had been sampled without it.
    turned: datetime | None


class Sample(Event):
    """What `scan_values` counted in a table, and what that billed."""

    table: TableName
    as_of: datetime
    #: Each sampled path in lower case, with the type that it had.
    columns: dict[str, str] = {}  # noqa: RUF012 (pydantic copies a default)
    found: tuple[Sighting, ...] = ()
    #: Why the last try left columns unread.
    failure: str = ""
    #: What its samples have used of `daily_scan_bytes` on the day of `as_of`.
    billed_today: int = 0


SAMPLES = StateTable(
    JOB, "samples", Sample, key=lambda each: each.table.table, scope=lambda each: each.table.parent
)
