"""One piece of work on each of many tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.wording import first

R = TypeVar("R")

_REFUSALS_SHOWN = 20


@dataclass(frozen=True)
class Failed:
    table: TableName
    cause: str


def for_each(
    cloud: Cloud, task: str, tables: Sequence[TableName], work: Callable[[TableName], R]
) -> tuple[dict[TableName, R], list[Failed]]:
    """Do `work` on several tables at once. One failure stops no other, and Ctrl-C stops all."""

    def attempt(table: TableName) -> R | Failed:
        try:
            return work(table)
        except EXPECTED as error:
            return Failed(table, describe(error))

    outcomes = dict(zip(tables, each(cloud, task, attempt, tables, workers=8), strict=True))
    results = {table: r for table, r in outcomes.items() if not isinstance(r, Failed)}
    return results, [r for r in outcomes.values() if isinstance(r, Failed)]


def refuse(objections: Mapping[TableName, str], ending: str) -> None:
    """One objection stops the whole batch."""
    refusals = [f"{table}: {objection}" for table, objection in objections.items()]
    if refusals:
        raise InputError("\n".join([*first(refusals, _REFUSALS_SHOWN), ending]))
