"""Which tables and which rows a request is about."""

from bq_steward.ledger._erasures import Reach
from bq_steward.runtime.names import DatasetName, TableName


class Selection(Reach):
    #: `last_day` was not over at the plan, so rows that are still being streamed may belong to it.
    still_arriving: bool = False
    where: str | None = None
    #: The identifiers for `id_columns[n]` are the rows of `id_table` whose `list` is n.
    id_columns: tuple[str, ...] = ()
    id_table: TableName | None = None
    #: An identifier also matches with another letter case, surrounding space or character width.
    ignore_case: bool = False

    @property
    def datasets(self) -> list[DatasetName]:
        return sorted({target.parent for target in self.targets})
