"""The record of a retired table. It lives with the snapshots, where no function can write."""

from datetime import datetime
from typing import Any, Literal

from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.state import Event, StateTable


class Retirement(Event):
    """A table that `unused retire` saved before dropping it."""

    table: TableName
    state: Literal["retired", "restoring", "restored"] = "retired"
    retired_at: datetime
    by: str
    #: None for a view or an external table, whose definition is all that there is to keep.
    snapshot: TableName | None
    expires: datetime
    #: The table's REST resource and its IAM bindings.
    resource: dict[str, Any]
    bindings: list[dict[str, Any]]
    #: The datasets that had authorized this view.
    authorized_on: list[DatasetName]
    #: While restoring: whether a view is created with a label that tells it from anybody else's,
    #: and once the table is known to be ours, when it was created.
    labelled: bool = False
    recreated_at: datetime | None = None


RETIREMENTS = StateTable(
    "retired",
    "retirements",
    Retirement,
    key=lambda each: each.table,
    scope=lambda each: each.table.parent,
)
