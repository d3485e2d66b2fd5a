"""What views select from, by their definitions."""

import re
from collections.abc import Collection, Iterator

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.warehouse.catalog import regional_sql

_DOTTED = re.compile(r"[\w:-]+(?:\.[\w:*-]+)+")
_LEGACY_DATE_RANGE = re.compile(r"(?i)TABLE_DATE_RANGE\w*\s*\(\s*\[?([\w:.-]+)")
_LEGACY_TABLE_QUERY = re.compile(r"(?i)TABLE_QUERY\s*\(\s*\[?([\w:.-]+)")


def view_sources(
    cloud: Cloud, views: Collection[TableName], *, key: str | None = None
) -> dict[TableName, set[TableName]]:
    """The tables in each view or materialized view. One that cannot be read is left out."""
    wanted = set(views)
    projects = sorted({view.project for view in wanted})
    listed = (found for project in projects for found in project_views(cloud, project, key=key))
    sources = {view: tables_in(sql, view.project) for view, sql in listed if view in wanted}

    def definition(view: TableName) -> str | None:
        try:
            table = cloud.bigquery.get_table(str(view), **cloud.limits)
        except (Forbidden, NotFound):
            return None
        return str(table.view_query or table.mview_query or "")

    others = sorted(wanted - sources.keys())
    for view, text in zip(others, each(cloud, "Reading views", definition, others), strict=True):
        if text is not None:
            sources[view] = tables_in(text, view.project)
    return sources


def project_views(
    cloud: Cloud, project: str, *, key: str | None = None
) -> Iterator[tuple[TableName, str]]:
    """Each logical view with its SQL; none for a caller whose rights are on datasets only."""
    sql = regional_sql(cloud, project, "view_definitions")
    try:
        rows = query(cloud, sql, step="view-definitions", page_size=2000, key=key)
    except (Forbidden, NotFound):
        return
    for row in rows:
        yield TableName(project, row[0], row[1]), row[2] or ""


def tables_in(sql: str, project: str) -> set[TableName]:
    """The tables that a view of `project` names. Where in doubt it finds too many."""
    names = (TableName.observed(p) or TableName.observed(f"{project}.{p}") for p in _paths(sql))
    return set(filter(None, names))


def names_carrying(sql: str, names: Collection[str]) -> set[str]:
    """`names`, and each alias in a view that may take its value from one. It finds too many."""
    import sqlglot

    found = set(names)
    try:
        tree = sqlglot.parse_one(sql, dialect="bigquery")
    except (sqlglot.errors.SqlglotError, RecursionError):
        words = set(re.findall(r"\w+", sql.lower()))
        return found | words if found & words else found
    aliases = [
        (
            alias.alias.lower(),
            {each.name.lower() for each in alias.this.find_all(sqlglot.exp.Identifier)},
        )
        for alias in tree.find_all(sqlglot.exp.Alias)
    ]
    while more := {alias for alias, used in aliases if used & found} - found:
        found |= more
    return found


def _paths(sql: str) -> list[str]:
    import sqlglot  # slow to import, and only views need it

    legacy = [f"{prefix}*" for prefix in _LEGACY_DATE_RANGE.findall(sql)]
    legacy += [f"{dataset}.*" for dataset in _LEGACY_TABLE_QUERY.findall(sql)]
    try:
        tree = sqlglot.parse_one(sql, dialect="bigquery")
    except (sqlglot.errors.SqlglotError, RecursionError):
        tree = None
    if legacy or not isinstance(tree, sqlglot.exp.Query):
        return [*legacy, *_DOTTED.findall(sql.replace("`", ""))]
    return [".".join(p.name for p in table.parts) for table in tree.find_all(sqlglot.exp.Table)]
