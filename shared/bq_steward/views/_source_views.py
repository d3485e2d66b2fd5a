"""What the source's own views read, for `include_views`.

A view's schema has no policy tags, and a reader of our view needs every view beneath it to be
authorized on what that one reads.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render
from bq_steward.runtime.wording import some
from bq_steward.views.access import merge
from bq_steward.views.leaves import leaves
from bq_steward.views.observe import Observed
from bq_steward.views.plan import ViewPlan
from bq_steward.views.subjects import UNSERVED_KINDS
from bq_steward.warehouse._datasets import Dataset, get_dataset, grantees
from bq_steward.warehouse._schemas import read_schemas
from bq_steward.warehouse.catalog import find_table
from bq_steward.warehouse.columns import Column, Schema
from bq_steward.warehouse.shards import wildcard_matches
from bq_steward.warehouse.view_sources import names_carrying, tables_in


@dataclass(frozen=True)
class SourceViews:
    #: In its schemas, a view's column that may come from a tagged one is guarded too.
    observed: Observed
    #: The views that read the source itself, and so must be authorized on it.
    reading_source: frozenset[TableName] = frozenset()
    warnings: tuple[str, ...] = ()

    def authorizing(self, plan: ViewPlan) -> ViewPlan:
        """`plan`, with those authorizations and the warnings."""
        plan = replace(plan, warnings=[*plan.warnings, *self.warnings])
        if not self.reading_source:
            return plan
        source, observed, grants = plan.source.source, self.observed, plan.grants
        if plan.source.authorize == "dataset":
            grants = replace(grants, wanted=[*grants.wanted, source])
        else:
            since = observed.authorized
            fresh = {t.name for t in observed.tables if not since or t.created > since}
            wanted = [*grants.wanted, *sorted(self.reading_source)]
            grants = replace(grants, wanted=wanted, fresh=grants.fresh | fresh)
        edit = merge(observed.datasets[source], grants)
        problems = [*plan.problems, *edit.problems]
        return replace(plan, grants=grants, access_change=edit.change, problems=problems)


def trace_views(entry: ViewSource, observed: Observed, cloud: Cloud) -> SourceViews:
    """One query, and two requests for each other dataset that the views read."""
    source, schemas = entry.source, observed.schemas
    views = [table.name for table in observed.tables if table.kind in UNSERVED_KINDS]
    if not (entry.include_views and views):
        return SourceViews(observed)
    definitions = _definitions(cloud, source, views)
    inputs = {view: tables_in(sql, view.project) for view, sql in definitions.items()}
    readers: dict[DatasetName, set[TableName]] = defaultdict(set)
    for view, tables in inputs.items():
        for table in tables:
            readers[table.parent].add(view)
    known = dict(schemas)
    warnings: list[str] = []
    for name in sorted(readers.keys() - {source}):
        try:
            warnings += _unauthorized(get_dataset(cloud, name), source, readers[name])
            known |= read_schemas(cloud, name)
        except NotFound:  # a path such as `alias.array`, or a view that is broken
            continue
        except Forbidden as error:
            if is_passing(error):
                raise
            warnings.append(
                f"The views of {source} read {name}, whose policy tags and access list cannot be "
                "read. Grant roles/bigquery.metadataViewer on it."
            )
    guarded = replace(observed, schemas={**schemas, **_with_guards(definitions, inputs, known)})
    return SourceViews(guarded, frozenset(readers[source]), tuple(warnings))


def _definitions(cloud: Cloud, source: DatasetName, views: list[TableName]) -> dict[TableName, str]:
    rows = query(cloud, render("bq_steward.views", "definitions", dataset=source), step="views-sql")
    found = {source.table(row[0]): row[1] or "" for row in rows}
    for name in set(views) - found.keys():  # materialized views
        if table := find_table(cloud, name):
            found[name] = table.mview_query or table.view_query or ""
    return found


def _unauthorized(dataset: Dataset, source: DatasetName, views: set[TableName]) -> Iterator[str]:
    """We edit the access list of no dataset that the configuration does not name."""
    named = grantees(dataset)
    if dataset.access is not None and source not in named and (missing := views - named):
        yield (
            f"Readers of the views of {some(sorted(missing))} are refused until {source} is an "
            f"authorized dataset of {dataset.name}."
        )


def _with_guards(
    definitions: Mapping[TableName, str],
    inputs: Mapping[TableName, Collection[TableName]],
    schemas: Mapping[TableName, Schema],
) -> dict[TableName, Schema]:
    guarded = {name: found for name, schema in schemas.items() if (found := _guarded(schema))}
    views = {view: schemas[view] for view in definitions if view in schemas}
    changed = set(guarded)
    while changed:  # a view may read another
        sources, changed = changed, set()
        for view, schema in views.items():
            read = {table for table in inputs[view] if not table.is_wildcard} & sources
            for wildcard in (table for table in inputs[view] if table.is_wildcard):
                read.update(table for table in sources if wildcard_matches(wildcard, table))
            if read:
                names = names_carrying(definitions[view], {n for t in read for n in guarded[t]})
                views[view] = replace(schema, columns=_guard(schema.columns, names))
                if _guarded(views[view]) != guarded.get(view, set()):
                    guarded[view] = _guarded(views[view])
                    changed.add(view)
    return views


def _guarded(schema: Schema) -> set[str]:
    return {leaf.key.rpartition(".")[2] for leaf in leaves(schema.columns) if leaf.guarded}


def _guard(columns: tuple[Column, ...], names: Collection[str]) -> tuple[Column, ...]:
    return tuple(
        replace(
            column,
            guarded=column.guarded or column.name.lower() in names,
            fields=_guard(column.fields, names),
        )
        for column in columns
    )
