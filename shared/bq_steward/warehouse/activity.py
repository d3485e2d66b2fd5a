"""Reads and writes of tables, summed up by BigQuery from the audit log and the job history."""

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.queries import query
from bq_steward.warehouse._facts import (
    BEFORE,
    ROWS_PER_PAGE,
    STEP,
    activity_in,
    facts_parameters,
    facts_sql,
    joined,
    sums_parameters,
)
from bq_steward.warehouse._pieces import Piece, in_pieces
from bq_steward.warehouse._usage import Activity
from bq_steward.warehouse._usage import Question as Question
from bq_steward.warehouse.history import History


def read_activity(cloud: Cloud, history: History, question: Question) -> Activity:
    """One query, or as many as the limits ask for. It neither needs nor leaves a rollup."""
    now = question.now or cloud.now()

    def read(piece: Piece) -> Activity:
        if not (history.log or piece.projects):
            return Activity()
        sql = facts_sql("activity", cloud.config.location, history, question, piece)
        horizon = max(piece.start - BEFORE, question.horizon)
        parameters = {
            **facts_parameters(history, question, piece),
            **sums_parameters(question, now),
            "horizon": horizon,
            "log_horizon": horizon,
        }
        return activity_in(query(cloud, sql, parameters, step=STEP, page_size=ROWS_PER_PAGE))

    whole = Piece(question.horizon, projects=history.projects)
    return joined(list(in_pieces(whole, now, read)), question)
