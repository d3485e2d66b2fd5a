"""Reads and writes of tables, summed up by BigQuery from the audit log and the job history."""

import json
import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from google.cloud.bigquery import Row

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.jobs import JOB_LABEL, Scalar
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import region, render
from bq_steward.warehouse._pieces import Piece, in_pieces
from bq_steward.warehouse._usage import Activity, Reading, Writing
from bq_steward.warehouse.history import History
from bq_steward.warehouse.nodes import DBT_STAGING
from bq_steward.warehouse.shards import family_of

_PATTERNS = {
    "around_name": r"(?://[^/,]+/)?projects/|[$@/][^,]*",
    "dotted_name": r"[\pL\pN_:-]+(?:\.[\pL\pN_:*-]+)+",
    "dbt_staging": DBT_STAGING,
    "own_label": rf'"{JOB_LABEL}":',
    # Real dates only. It leaves out 29 February, whose shards merely get rows of their own.
    "shard_date": (
        r"(\D)(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])(?:0[1-9]|1\d|2[0-8])"
        r"|(?:0[13-9]|1[0-2])(?:29|30)|(?:0[13578]|1[02])31)$"
    ),
}
_LABEL = re.compile(r'"([^"]+)":\s*"([^"]*)"')
_ROWS_PER_PAGE = 10_000
#: How far a piece reads past its ends. A script may run for a day, and a result may be fetched or
#: served from the cache for a day after its job.
_OVERLAP = timedelta(days=2)


@dataclass(frozen=True)
class Question:
    #: Whose tables to report on. Temporary tables are reported wherever they are.
    projects: Collection[str]
    #: The window begins at `since`; older activity, back to `horizon`, is dated but not `recent`.
    since: datetime
    horizon: datetime
    #: The views to look for in the text of queries, where no audit entry lists them.
    views: Collection[TableName] = ()
    ignore_principals: Collection[str] = ()
    #: Whether each principal gets a Reading of its own.
    by_principal: bool = False
    #: The moment of asking, for a question that must stay the same when it is asked again.
    now: datetime | None = None
    #: Before this, only the job history is read.
    log_horizon: datetime | None = None


def read_activity(
    cloud: Cloud, history: History, question: Question, *, key: str | None = None
) -> Activity:
    """One query, or as many as the limits ask for. With `key`, none of them is paid for twice."""
    now = question.now or cloud.now()
    whole = Piece(question.horizon, projects=history.projects)
    read = partial(_read_piece, cloud, history, question, now, key)
    pieces = list(in_pieces(whole, now, read))
    return pieces[0] if len(pieces) == 1 else _joined(pieces, question.by_principal)


def _read_piece(
    cloud: Cloud, history: History, question: Question, now: datetime, key: str | None, piece: Piece
) -> Activity:
    horizon = max(piece.start - _OVERLAP, question.horizon)
    log_horizon = max(horizon, question.log_horizon or horizon)
    log = None if piece.end and piece.end + _OVERLAP <= log_horizon else history.log
    if not (log or piece.projects):
        return Activity()
    is_parted = piece.projects != history.projects
    place = partial(region, location=cloud.config.location)
    sql = render(
        "bq_steward.warehouse",
        "activity",
        log=log,
        regions=[place(project) for project in piece.projects],
        sharing=[place(project) for project in piece.projects if project in history.sharing],
        has_end=piece.end is not None,
        is_parted=is_parted,
        by_principal=question.by_principal,
    )
    projects = "|".join(map(_as_pattern, question.projects))
    principals = "|".join(map(_as_pattern, question.ignore_principals))
    parameters: dict[str, Scalar | Sequence[Scalar]] = {
        **_PATTERNS,
        "wanted": rf"^({projects})\.[^.]+\.[^.]+$|\._[^.]*\.[^.]+$",
        "ignored_principals": f"(?i)^({principals})$",
        "views": sorted(map(str, question.views)),
        "since": question.since,
        "start": piece.start,
        "horizon": horizon,
        "log_horizon": log_horizon,
        "month_ago": now - timedelta(days=30),
    }
    if piece.end:
        parameters |= {"finish": piece.end, "until": piece.end + _OVERLAP}
    if is_parted:
        others = [project for project in history.projects if project not in piece.projects]
        listed = others if piece.has_rest else piece.projects
        parameters |= {"projects": listed, "has_rest": piece.has_rest}
    rows = query(cloud, sql, parameters, step="table-activity", page_size=_ROWS_PER_PAGE, key=key)
    name = cache(TableName.observed)
    readings, writings = [], []
    for row in rows:
        if row["source"]:
            readings.append(_reading(row, name))
        elif row["ignored_as"] != "own_job":
            writings.append(_writing(row, name))
    return Activity(list(filter(None, readings)), list(filter(None, writings)))


def _joined(pieces: Sequence[Activity], by_principal: bool) -> Activity:
    """The pieces' sums as one, grouped as the query groups them."""
    readings: dict[object, Reading] = {}
    for read in sorted((r for each in pieces for r in each.readings), key=lambda r: r.last):
        source = family_of(read.table), read.table.is_wildcard
        target = read.destination and family_of(read.destination)
        group = source, target, read.ignored, by_principal and read.principal
        readings[group] = read.after(readings[group]) if group in readings else read
    writings: dict[object, Writing] = {}
    for write in sorted((w for each in pieces for w in each.writings), key=lambda w: w.last):
        written = family_of(write.table), write.ignored
        writings[written] = write.after(writings[written]) if written in writings else write
    return Activity(list(readings.values()), list(writings.values()))


def _reading(row: Row, name: Callable[[str], TableName | None]) -> Reading | None:
    source, destination, ignored, total, recent, last, principal, how, untraced = row[:-1]
    if (table := name(source)) is None:
        return None
    target = name(destination) if destination else None
    at, who = datetime.fromtimestamp(last, UTC), principal and sys.intern(principal)
    return Reading(table, target, ignored, total, recent, at, who, sys.intern(how), bool(untraced))


def _writing(row: Row, name: Callable[[str], TableName | None]) -> Writing | None:
    if (table := name(row["destination"])) is None:
        return None
    facts = json.loads(row["writing"])
    return Writing(
        table,
        first=datetime.fromtimestamp(facts["first_at"], UTC),
        last=datetime.fromtimestamp(row["last_at"], UTC),
        principal=row["principal"],
        job=facts["job"].removeprefix("projects/").replace("/jobs/", ":"),
        pipeline=_pipeline(facts["dbt_node"], dict(_LABEL.findall(facts["labels"]))),
        # TO_JSON_STRING writes a large integer as a string.
        bytes_billed=int(facts["bytes_billed"] or 0),
        slot_ms=int(facts["slot_ms"] or 0),
        edition=facts["edition"],
        is_result=facts["is_result"],
        ignored=row["ignored_as"],
    )


def _pipeline(dbt_node: str | None, labels: dict[str, str]) -> str | None:
    if dbt_node:
        return f"dbt {dbt_node}"
    if task := [labels[key] for key in ("airflow-dag", "airflow-task") if key in labels]:
        return f"Airflow task {'.'.join(task)}"
    return "a scheduled query" if labels.get("data_source_id") == "scheduled_query" else None


def _as_pattern(glob: str) -> str:
    """A glob of `*` and `?` for RE2, which cannot read what `fnmatch.translate` writes."""
    special = {"*": ".*", "?": "."}
    return "".join(special.get(c) or (c if c.isalnum() else f"\\x{{{ord(c):x}}}") for c in glob)
