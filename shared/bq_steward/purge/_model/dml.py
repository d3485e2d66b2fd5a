"""The statements that change a table: a round's DELETE or UPDATE, and what undoes each.

A restore fits a snapshot's rows to a table whose schema may have changed since.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from bq_steward.purge._model.matching import (
    INGESTION_TIME,
    TRUE,
    Misfit,
    Rows,
    by_ingestion_time,
    every_partition,
    matches,
    matches_what_it_can,
    row_content,
    rows_of,
)
from bq_steward.purge._model.records import Selection
from bq_steward.purge._model.requests import History, Round
from bq_steward.purge._model.shapes import (
    as_struct,
    by_name,
    fitted,
    in_common,
    projected,
    why_unredactable,
    without,
)
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.warehouse.columns import Column, Schema

_MAX_STATEMENT_BYTES = 2**20
_ARRIVED = "_bq_steward_arrived"


@dataclass(frozen=True)
class Saved:
    """A round that erased rows, with the schema of its snapshot."""

    round: Round
    rows_deleted: int
    schema: Schema
    #: A filter that leaves the partitions in which those rows were.
    partitions: Sql = TRUE

    def rows(self, selection: Selection) -> Rows:
        of_table = rows_of(selection, self.round.table, self.schema).within(self.partitions)
        return replace(of_table, source=Sql(self.round.snapshot.sql))

    @property
    def emptied(self) -> tuple[str, ...]:
        return self.round.plan.selection.emptied_in(self.round.table)


def erasing(rows: Rows) -> Sql:
    """A table's DELETE, or the UPDATE that redacts it, as far as its WHERE."""
    if not (rows.part and rows.part.emptied):
        return Sql(f"DELETE FROM {rows.source}")
    paths = [path for path in rows.part.emptied if rows.has(path) or not rows.may_lack_columns]
    if cause := why_unredactable(rows.schema, paths) or (not paths and "It has no identifier."):
        raise Misfit(cause)
    kept = by_name(without(rows.schema.columns, paths))
    changes = (
        f"{identifier(c.name)} = {fitted(identifier(c.name), kept.get(c.name.lower()), c)}"
        for c in rows.schema.columns
        if kept.get(c.name.lower()) != c
    )
    return Sql(f"UPDATE {rows.source}\nSET {', '.join(changes)}")


def delete_sql(request: History, turn: Round, schema: Schema, partitions: Sql = TRUE) -> Sql:
    """The round's statement. `partitions` must leave every matching row of its snapshot."""
    selection = request.plan.selection
    live = rows_of(selection, turn.table, schema).within(partitions)
    return render(
        __package__,
        "delete",
        erasing=erasing(live),
        table=turn.table,
        snapshot=turn.snapshot,
        in_table=matches(selection, live),
        in_snapshot=matches(selection, replace(live, source=Sql(turn.snapshot.sql))),
        content=row_content("_stored", timed=by_ingestion_time(schema)),
        most=request.most_rows(turn.table),
    )


def restore_sql(
    saved: Saved, live: Schema, others: Sequence[Selection], generated: Collection[str]
) -> tuple[Sql, Sql]:
    """The count of what the snapshot holds, and what gives the table the rows that it lacks."""
    turn, selection = saved.round, saved.round.plan.selection
    claims = [f"({matches_what_it_can(other, saved.rows(other))})" for other in others]
    in_table = rows_of(selection, turn.table, live).within(saved.partitions)
    writable = [column for column in live.columns if column.name not in generated]
    parts = {
        "table": turn.table,
        "snapshot": turn.snapshot,
        "in_snapshot": matches(selection, saved.rows(selection)),
        "in_table": matches(selection, in_table),
        "claimed": Sql("\n  OR ".join(claims) or "FALSE"),
        "redacted": bool(saved.emptied),
        **(_fit_redacted if saved.emptied else _fit_deleted)(saved, live, writable),
    }
    undoing = render(__package__, "unredact" if saved.emptied else "restore", **parts)
    return render(__package__, "count_saved", **parts), undoing


def why_unrestorable(turn: Round, schema: Schema) -> str | None:
    """What would keep the round's rows from being put back, even if the table stays as it is."""
    _, sql = restore_sql(Saved(turn, 0, schema), schema, (), ())
    if len(sql.encode()) <= _MAX_STATEMENT_BYTES:
        return None
    return "Its columns' names pass the 1 MB of a statement. Its snapshot will hold the rows."


def _fit_deleted(saved: Saved, live: Schema, writable: Sequence[Column]) -> dict[str, object]:
    """Rows are compared on what both schemas have, so a column added since makes no duplicate."""
    common = in_common(saved.schema.columns, writable)
    now = by_name(writable)
    filled = [now[column.name.lower()] for column in common]
    return {
        "columns": _names(filled, timed=_both_timed(saved.schema, live)),
        "values": projected("_stored", common, filled),
        **_compared_on(common, saved.schema, live),
    }


def _fit_redacted(saved: Saved, live: Schema, writable: Sequence[Column]) -> dict[str, object]:
    """A saved row is paired with a live one that looks as the redaction left it. It gives that one
    only the redacted columns, so those are compared whole, with any field added since."""
    touched = {path.partition(".")[0].lower() for path in saved.emptied}
    now = by_name(writable)
    common = in_common(saved.schema.columns, writable)
    shape = [now[name] if name in touched else c for name, c in by_name(common).items()]
    touched.intersection_update(by_name(common))
    timed, live_timed = _both_timed(saved.schema, live), by_ingestion_time(live)
    as_left = as_struct("_stored", without(shape, saved.emptied), shape)
    # Emptying the partitioning column moved the row to another partition.
    moved = saved.partitions == TRUE or (live.partitioned_by or "").lower() in touched
    values = [
        f"IF(_paired, _original.{name}, _row.{name})"
        if c.name.lower() in touched
        else f"_row.{name}"
        for c in writable
        for name in [identifier(c.name)]
    ]
    return {
        "columns": _names(writable, timed=live_timed),
        "values": Sql(", ".join([_ARRIVED] * live_timed + values)),
        "arrived": Sql(f", {INGESTION_TIME} AS {_ARRIVED}" * live_timed),
        "saved_form": row_content(as_left, timed=timed, time=f"_stored.{_ARRIVED}"),
        "live_form": row_content(as_struct("_stored", live.columns, shape), timed=timed),
        "content": row_content("_stored", timed=live_timed),
        "target_content": row_content("_target", timed=live_timed),
        "partitions": every_partition(live) if moved else saved.partitions,
        **_compared_on(shape, saved.schema, live),
    }


def _compared_on(columns: Sequence[Column], saved: Schema, live: Schema) -> dict[str, Sql]:
    arrived = f"{INGESTION_TIME} AS {_ARRIVED}, " * _both_timed(saved, live)
    return {
        "saved_columns": Sql(arrived + projected("_stored", saved.columns, columns)),
        "live_columns": Sql(arrived + projected("_stored", live.columns, columns)),
    }


def _both_timed(saved: Schema, live: Schema) -> bool:
    return by_ingestion_time(saved) and by_ingestion_time(live)


def _names(columns: Sequence[Column], *, timed: bool) -> Sql:
    return Sql(", ".join([INGESTION_TIME] * timed + [identifier(c.name) for c in columns]))
