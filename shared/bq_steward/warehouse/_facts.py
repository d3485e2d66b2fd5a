"""The statements that are built on activity_facts.sql, and the sums that they give."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from google.cloud.bigquery import Row

from bq_steward.runtime.jobs import JOB_LABEL, Parameters, Scalar
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql, region, render
from bq_steward.warehouse._pieces import Piece
from bq_steward.warehouse._usage import Activity, Miss, Question, Reading, Writing
from bq_steward.warehouse.history import History
from bq_steward.warehouse.nodes import DBT_STAGING
from bq_steward.warehouse.shards import family_of

STEP = "table-activity"
ROWS_PER_PAGE = 10_000
#: How far a piece reads past its ends. A script may run for a day, and a result may be fetched or
#: served from the cache for a day after its job.
BEFORE, AFTER = timedelta(days=1), timedelta(days=2)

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

_Namer = Callable[[str], TableName | None]


def facts_sql(
    template: str, location: str, history: History, question: Question, piece: Piece, **more: object
) -> Sql:
    place = partial(region, location=location)
    return render(
        "bq_steward.warehouse",
        template,
        log=history.log,
        regions=[place(project) for project in piece.projects],
        sharing=[place(project) for project in piece.projects if project in history.sharing],
        has_end=piece.end is not None,
        is_parted=piece.projects != history.projects,
        has_rest=piece.has_rest,
        knows_datasets=question.datasets is not None,
        **more,
    )


def facts_parameters(history: History, question: Question, piece: Piece) -> Parameters:
    """Which entries are read, and which of their facts are the piece's."""
    projects = "|".join(map(_as_pattern, question.projects))
    parameters: dict[str, Scalar | Sequence[Scalar]] = {
        **_PATTERNS,
        "wanted": rf"^({projects})\.[^.]+\.[^.]+$|\._[^.]*\.[^.]+$",
        "views": sorted(map(str, question.views)),
        "datasets": sorted(map(str, question.datasets or ())),
        "start": piece.start,
        "unseen": piece.start + AFTER,
        "horizon": piece.start - BEFORE,
        "log_horizon": piece.start - BEFORE,
    }
    if piece.end:
        parameters |= {"finish": piece.end, "until": piece.end + AFTER}
    if piece.projects != history.projects:
        others = [project for project in history.projects if project not in piece.projects]
        listed = others if piece.has_rest else piece.projects
        parameters |= {"projects": listed, "has_rest": piece.has_rest}
    return parameters


def sums_parameters(question: Question, now: datetime) -> Parameters:
    principals = "|".join(map(_as_pattern, question.ignore_principals))
    apart = {"read": question.by_principal, "write": question.by_writer, "miss": True}
    apart["write"] |= question.by_principal
    return {
        "ignored_principals": f"(?i)^({principals})$",
        "kinds_by_principal": [kind for kind, is_apart in apart.items() if is_apart],
        "oldest": question.horizon,
        "since": question.since,
        "month_ago": now - timedelta(days=30),
    }


def activity_in(rows: Iterable[Row]) -> Activity:
    """The rows of activity_sums.sql."""
    name = cache(TableName.observed)
    readings, writings, misses = [], [], []
    for row in rows:
        if row["kind"] == "read":
            readings.append(_reading(row, name))
        elif row["ignored_as"] == "own_job":
            continue
        elif row["kind"] == "write":
            writings.append(_writing(row, name))
        else:
            misses.append(_miss(row, name))
    return Activity(
        list(filter(None, readings)), list(filter(None, writings)), list(filter(None, misses))
    )


def joined(pieces: Sequence[Activity], question: Question) -> Activity:
    """The pieces' sums as one, grouped as the query groups them."""
    if len(pieces) == 1:
        return pieces[0]
    readings: dict[object, Reading] = {}
    for read in sorted((r for each in pieces for r in each.readings), key=lambda r: r.last):
        source = family_of(read.table), read.table.is_wildcard
        target = read.destination and family_of(read.destination)
        group = source, target, read.ignored, question.by_principal and read.principal
        readings[group] = read.after(readings[group]) if group in readings else read
    writings: dict[object, Writing] = {}
    for write in sorted((w for each in pieces for w in each.writings), key=lambda w: w.last):
        written = family_of(write.table), write.ignored, question.by_writer and write.principal
        writings[written] = write.after(writings[written]) if written in writings else write
    misses = [miss for each in pieces for miss in each.misses]
    return Activity(list(readings.values()), list(writings.values()), misses)


def _reading(row: Row, name: _Namer) -> Reading | None:
    source, destination, ignored, total, recent, last, principal, how, untraced = row[1:-1]
    if (table := name(source)) is None:
        return None
    target = name(destination) if destination else None
    at, who = datetime.fromtimestamp(last, UTC), principal and sys.intern(principal)
    return Reading(table, target, ignored, total, recent, at, who, sys.intern(how), bool(untraced))


def _writing(row: Row, name: _Namer) -> Writing | None:
    if (table := name(row["destination"])) is None:
        return None
    details = json.loads(row["details"])
    job, pipeline = _job(details["last_job"])
    return Writing(
        table,
        first=datetime.fromtimestamp(details["first_second"], UTC),
        last=datetime.fromtimestamp(row["last_second"], UTC),
        principal=row["principal"],
        job=job,
        pipeline=pipeline,
        # TO_JSON_STRING writes a large integer as a string.
        bytes_billed=int(details["bytes_billed"] or 0),
        slot_ms=int(details["slot_ms"] or 0),
        edition=details["edition"],
        is_result=details["is_result"],
        ignored=row["ignored_as"],
    )


def _miss(row: Row, name: _Namer) -> Miss | None:
    if (table := name(row["source"])) is None:
        return None
    job, pipeline = _job(json.loads(row["details"])["last_job"])
    return Miss(
        table,
        destination=name(row["destination"]) if row["destination"] else None,
        ignored=row["ignored_as"],
        total=row["total"],
        last=datetime.fromtimestamp(row["last_second"], UTC),
        principal=row["principal"],
        job=job,
        pipeline=pipeline,
    )


def _job(text: str) -> tuple[str, str | None]:
    """PROJECT:JOB_ID, and the pipeline that the job says it belongs to."""
    job = json.loads(text)
    pipeline = _pipeline(job["dbt_node"], dict(_LABEL.findall(job["labels"])))
    return job["job"].removeprefix("projects/").replace("/jobs/", ":"), pipeline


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
