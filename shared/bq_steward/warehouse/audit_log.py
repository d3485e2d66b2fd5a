"""The table into which BigQuery's data-access log is routed: its shape, and the days it holds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import chain
from typing import Literal

from google.api_core.exceptions import NotFound
from google.cloud.bigquery import Row

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render
from bq_steward.warehouse._pieces import Piece, in_pieces
from bq_steward.warehouse.catalog import list_tables
from bq_steward.warehouse.shards import families, family_of

#: What a sink calls its table (with a date suffix, its daily tables), and Log Analytics its view.
SINK_TABLE = "cloudaudit_googleapis_com_data_access"
ANALYTICS_VIEW = "_AllLogs"

#: A project may be quiet for this many days in a row before we doubt that the sink covers it.
_QUIET_DAYS = 7
#: Coverage that begins this long before a day can tell whether that day lies in a long silence.
COVERAGE_LEAD = timedelta(days=_QUIET_DAYS + 2)


@dataclass(frozen=True)
class AuditLog:
    #: For daily tables, their wildcard.
    table: TableName
    layout: Literal["partitioned", "daily", "log_analytics"]


@dataclass(frozen=True)
class Coverage:
    """The UTC days on which the log has entries, by project."""

    days: Mapping[str, frozenset[date]]
    #: The sink's filter lets only jobs through, and so shows no API reader on any day.
    jobs_only: bool

    def missing(self, project: str, first: date, last: date) -> list[date]:
        """The days on which the log is empty, or which lie in a long silence of `project`."""
        heard = self.days.get(project, frozenset())
        missing = []
        for day in (first + timedelta(days=n) for n in range((last - first).days + 1)):
            if day in heard:
                continue
            before = max((each for each in heard if each < day), default=date.min)
            after = min((each for each in heard if each > day), default=last + timedelta(days=1))
            long_silence = (after - before).days - 1 > _QUIET_DAYS
            if long_silence or not any(day in days for days in self.days.values()):
                missing.append(day)
        return missing


def find_audit_log(cloud: Cloud, name: TableName) -> AuditLog | None:
    """The log at `name`. None for a sink that has had no entry, since the first makes its table."""
    try:
        dataset = cloud.bigquery.get_dataset(str(name.parent), **cloud.limits)
    except NotFound:
        raise InputError(f"audit_log: the dataset {name.parent} does not exist.") from None
    cloud.config.check_location(name.parent, dataset.location, "Route `audit_log` there.")
    family = family_of(name)
    if not family.is_wildcard:
        try:
            return AuditLog(name, _layout(cloud, name))
        except NotFound:
            pass  # it may be the stem of daily tables
    stem = family.table.rstrip("_*")
    daily = name.parent.table(f"{stem}_*")
    if shards := families(each.name for each in list_tables(cloud, name.parent)).get(daily):
        _layout(cloud, shards[-1].table)
        return AuditLog(daily, "daily")
    if name.table.rstrip("_*") == SINK_TABLE:
        return None
    raise InputError(f"audit_log: the table {name} does not exist.")


def log_coverage(
    cloud: Cloud,
    log: AuditLog,
    horizon: datetime,
    *,
    now: datetime | None = None,
    key: str | None = None,
) -> Coverage:
    def read(piece: Piece) -> list[Row]:
        sql = render("bq_steward.warehouse", "logged_days", log=log, has_end=bool(piece.end))
        bounds = {"log_horizon": piece.start, **({"until": piece.end} if piece.end else {})}
        return list(query(cloud, sql, bounds, step="audit-coverage", key=key))

    rows = list(chain.from_iterable(in_pieces(Piece(horizon), now or cloud.now(), read)))
    days = defaultdict(set)
    for row in rows:
        days[row["project"]].add(row["day"])
    jobs_only = bool(rows) and not any(row["has_table_entries"] for row in rows)
    return Coverage({project: frozenset(each) for project, each in days.items()}, jobs_only)


def _layout(cloud: Cloud, name: TableName) -> Literal["partitioned", "log_analytics"]:
    schema = cloud.bigquery.get_table(str(name), **cloud.limits).schema
    columns = {column.name: {field.name for field in column.fields} for column in schema}
    if "proto_payload" in columns:
        return "log_analytics"
    if "metadataJson" in columns.get("protopayload_auditlog", ()):
        return "partitioned"
    raise InputError(
        f"audit_log: {name} holds no BigQueryAuditMetadata entries. Name a log sink's table, "
        f"{SINK_TABLE}, or the view {ANALYTICS_VIEW} of a linked log bucket."
    )
