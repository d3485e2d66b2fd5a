"""What the terminal, Slack and the page say about a plan or a receipt."""

from collections import defaultdict
from datetime import date, datetime

from bq_steward.purge._model.records import Copy, IdList, Plan
from bq_steward.purge._model.requests import OPEN_FOR
from bq_steward.purge._report.receipts import Receipt
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, money, size, some
from bq_steward.warehouse.shards import family_of

COPIES = "Copies that may hold the rows, and are not purged"
DOWNSTREAM = "Downstream tables, which may hold copies and are not purged"


def percent(part: int, whole: int) -> str:
    share = 100 * part / whole if whole else 0
    return "<0.01%" if 0 < share < 0.01 else f"{share:.2f}%"


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M %Z}"


def extent(plan: Plan) -> str:
    share = percent(plan.rows, plan.total_rows)
    return (
        f"{plan.rows:,} of {counted(plan.total_rows, 'row')} ({share}), "
        f"in {len(plan.shards):,} of {counted(plan.shards_counted, 'table')}"
    )


def dates(first: date | None, last: date | None) -> str:
    bounds = (("from", first), ("to", last))
    return " ".join(f"{word} {day}" for word, day in bounds if day) or "all dates"


def cost(plan: Plan) -> str:
    billed = f"about {size(plan.estimated_bytes)} billed"
    if plan.estimated_cost is None:
        return billed
    return f"{billed}, {money(plan.estimated_cost, plan.currency)} on demand"


def near_misses(source: Plan | Receipt) -> str | None:
    loosely = "letter case, surrounding space or character width"
    if (source.selection if isinstance(source, Plan) else source).ignore_case:
        return f"Ids match whatever their {loosely}."
    if source.near_misses:
        return (
            f"Near misses: {counted(source.near_misses, 'row')} with an id that differs only by "
            f"{loosely}. Only a plan with --ignore-case erases those."
        )
    return None


def copy(held: Copy) -> str:
    origin = "restored from" if held.kind == "restored" else f"{held.kind} of"
    origin = f"purge {held.request}'s {origin}" if held.request else origin
    end = f"expires {moment(held.expires)}" if held.expires else "never expires"
    end = f"gone by {moment(held.gone)}" if held.gone else end
    return f"{held.table}: {origin} {held.base}, {end}"


def recovery(receipt: Receipt) -> str | None:
    """When the rows are beyond recovery, as far as that is known."""
    if receipt.recoverable_until is None:
        return None
    if kept := receipt.kept_by:
        return f"not while {some(kept, 3)} {'exists' if len(kept) == 1 else 'exist'}"
    if receipt.beyond_recovery:
        return f"after {moment(receipt.beyond_recovery)}"
    return f"unknown, and not before {moment(receipt.recoverable_until)}"


def recovery_sentence(receipt: Receipt) -> str | None:
    said = recovery(receipt)
    return said and f"Beyond recovery{'' if receipt.beyond_recovery else ':'} {said}."


def erased(receipt: Receipt) -> str:
    """`5 rows deleted`, or `3 rows deleted and 2 redacted`"""
    deleted = f"{counted(receipt.rows_deleted - receipt.rows_redacted, 'row')} deleted"
    return f"{deleted} and {receipt.rows_redacted:,} redacted" if receipt.rows_redacted else deleted


def changes(plan: Plan) -> list[tuple[TableName, str]]:
    """What becomes of how many rows in each table or family, the largest change first."""
    rows: dict[TableName, list[int]] = defaultdict(list)
    for shard in plan.shards:
        part = plan.selection.part_of(shard.table)
        rows[part.target if part else family_of(shard.table)].append(shard.rows)
    said = []
    for target, counts in sorted(rows.items(), key=lambda each: -sum(each[1])):
        spread = f" in {counted(len(counts), 'daily table')}" if target.is_wildcard else ""
        emptied = plan.selection.emptied_in(target)
        fate = f"kept, with {some(emptied, 10)} emptied" if emptied else "removed"
        said.append((target, f"{counted(sum(counts), 'row')}{spread} to be {fate}"))
    return said


def id_list(ids: IdList) -> str:
    return (
        f"{counted(ids.given, 'id')} for {ids.column}, of which {ids.unmatched:,} matched nothing"
    )


def notes(source: Plan | Receipt) -> dict[str, list[str]]:
    """The tables that are not simply erased, under a title for each kind."""
    noted = {"Skipped": source.skipped, "Left out of this request": source.left_out}
    if isinstance(source, Plan):
        noted = {"Erased, but `purge restore` cannot put back": source.unrestorable} | noted
    return {title: [f"{n.table}: {n.reason}" for n in each] for title, each in noted.items()}


def later_shards(plan: Plan) -> str | None:
    if plan.selection.last_day or not any(t.is_wildcard for t in plan.selection.targets):
        return None
    days = counted(OPEN_FOR.days, "day")
    opening = "Shards" if plan.selection.batch else "Without --to, shards"
    return f"{opening} that appear within {days} of `apply` are covered too."


def readers(plan: Plan) -> list[str]:
    return [f"{each.principal}, {each.last_read.date()}" for each in plan.audience.readers]
