"""Putting back what one round deleted from one shard."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

from bq_steward.purge._model.matching import (
    INGESTION_TIME,
    Rows,
    by_ingestion_time,
    matches,
    matches_what_it_can,
    rows_of,
)
from bq_steward.purge._model.selection import Selection
from bq_steward.purge._restore.reshaping import by_name, in_common, projected
from bq_steward.purge._tables.rounds import Round, changed_rows, close_job, has_begun
from bq_steward.purge._tables.statements import MASKED, run_on_rows, was_masked
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.templates import Sql, identifier, render
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.columns import Schema

_MAX_STATEMENT_BYTES = 2**20


@dataclass(frozen=True)
class Saved:
    """A round that deleted rows, with the schema of its snapshot."""

    round: Round
    rows_deleted: int
    schema: Schema

    def rows(self, selection: Selection) -> Rows:
        of_table = rows_of(selection, self.round.table, self.schema)
        return replace(of_table, source=Sql(self.round.snapshot.sql))


def reinsert(
    cloud: Cloud,
    saved: Saved,
    live: Schema,
    others: Sequence[Selection],
    *,
    generated: Collection[str] = (),
) -> tuple[int, int]:
    """Insert the rows that the table lacks. Returns their number, and that of the rows left out
    because they match one of `others`. BigQuery fills the `generated` columns itself."""
    turn, parts = saved.round, _parts(saved, live, others, generated)
    job = run_on_rows(cloud, render(__package__, "count_saved", **parts), step="purge-count")
    [counts] = job.result(job_retry=None, **cloud.limits)
    if was_masked(job):
        raise StewardError(MASKED)
    if counts["saved"] != saved.rows_deleted:
        raise StewardError(
            f"{turn.snapshot} shows {counted(counts['saved'], 'matching row')}, but the record "
            f"says that its round deleted {saved.rows_deleted:,}."
        )
    return _insert_alone(cloud, turn, render(__package__, "restore", **parts)), counts["claimed"]


def why_unrestorable(turn: Round, schema: Schema) -> str | None:
    """What would keep the round's rows from being put back, even if the table stays as it is."""
    sql = render(__package__, "restore", **_parts(Saved(turn, 0, schema), schema, (), ()))
    if len(sql.encode()) <= _MAX_STATEMENT_BYTES:
        return None
    return "Its columns' names pass the 1 MB of a statement. Its snapshot will hold the rows."


def _parts(
    saved: Saved, live: Schema, others: Sequence[Selection], generated: Collection[str]
) -> dict[str, object]:
    turn, selection = saved.round, saved.round.plan.selection
    claims = [f"({matches_what_it_can(other, saved.rows(other))})" for other in others]
    return {
        "table": turn.table,
        "snapshot": turn.snapshot,
        "in_snapshot": matches(selection, saved.rows(selection)),
        "in_table": matches(selection, rows_of(selection, turn.table, live)),
        "claimed": Sql("\n  OR ".join(claims) or "FALSE"),
        **_fit(saved.schema, live, generated),
    }


def _fit(saved: Schema, live: Schema, generated: Collection[str]) -> dict[str, object]:
    """Rows are compared on what both schemas have, so a column added since makes no duplicate."""
    common = in_common(saved.columns, [c for c in live.columns if c.name not in generated])
    now = by_name(live.columns)
    filled = [now[column.name.lower()] for column in common]
    timed = by_ingestion_time(saved) and by_ingestion_time(live)
    arrived = f"{INGESTION_TIME} AS _bq_steward_arrived, " * timed
    return {
        "columns": [Sql(INGESTION_TIME)] * timed + [identifier(column.name) for column in filled],
        "values": projected("_stored", common, filled),
        "saved_columns": Sql(arrived + projected("_stored", saved.columns, common)),
        "live_columns": Sql(arrived + projected("_stored", live.columns, common)),
    }


def _insert_alone(cloud: Cloud, turn: Round, sql: Sql) -> int:
    """Inserts do not conflict, so two at once would both find the rows missing. Numbered job ids
    make each wait for those before it, whoever started them."""
    for number in count():
        job_id = turn.job_id(f"restore{number}")
        if has_begun(cloud, job_id):
            close_job(cloud, job_id)
            continue
        job = run_on_rows(cloud, sql, step="purge-restore", job_id=job_id)
        if job.statement_type == "INSERT":  # else another restore closed it
            break
    return changed_rows(job)
