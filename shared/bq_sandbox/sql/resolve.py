"""Resolving a statement's table names, and checking that the caller may read them."""

import re
from typing import Self

from sqlglot import exp

from bq_sandbox.bigquery.writes import check_location
from bq_sandbox.catalog import Json, Ref, Table
from bq_sandbox.errors import ApiError, invalid_query, unimplemented
from bq_sandbox.schemas import Field, literal, normalized, quoted, walk
from bq_sandbox.sql import dialect, information_schema, sources, usage
from bq_sandbox.sql.billing import Meter, covers
from bq_sandbox.sql.scripts import Script, bind
from bq_sandbox.sql.sources import Source
from bq_sandbox.world import Call

_NAME = re.compile(
    r"(?:(.+)\.)?([^.]+)\.((?i:INFORMATION_SCHEMA)\.\w+)|(?:(.+)\.)?([^.]+)\.([^.]+)"
)
_MAX_RESOURCES = 1000
_MAX_VIEW_DEPTH = 16


class Resolver:
    """Turns a statement into DuckDB's SQL, and remembers what it reads."""

    def __init__(
        self,
        call: Call,
        project: str,
        location: str | None,
        query: Json,
        labels: Json | None,
        script: Script | None = None,
    ) -> None:
        self.call = call
        self.project = project
        self.location = location
        self.script = script
        self.referenced: dict[Ref, None] = {}
        self.scanned: dict[Ref, Table] = {}
        self.meter = Meter(call.world.catalog, self.print)
        self._sources: list[tuple[Ref, Source]] = []
        self._views: set[Ref] = set()
        self._query = query
        self._labels = labels or {}
        self._scratch: list[str] = []
        self._schemas: dict[str, tuple[list[Field], list[Field]]] = {}
        parameters = query.get("queryParameters") or ()
        if any("name" not in parameter for parameter in parameters):
            raise unimplemented("positional parameters")
        self._parameters = {p["name"].lower(): dialect.parameter_sql(p) for p in parameters}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.call.world.storage.drop(*self._scratch)
        if error is None:
            for observe in self.call.world.statement_observers:
                observe({**self._query, "labels": self._labels, "tables": self._schemas})

    def ref(self, node: exp.Table, view: Table | None = None) -> Ref:
        name = _written(node)
        if self.script and not view and (temporary := self.script.temporary(name)):
            return temporary
        default = None if view else self._query.get("defaultDataset")
        if default and ("." not in name or name.upper().startswith("INFORMATION_SCHEMA.")):
            name = f"{default.get('projectId', self.project)}.{default['datasetId']}.{name}"
        match = _NAME.fullmatch(name)
        if not match:
            raise invalid_query(f'Table "{name}" must be qualified with a dataset.')
        project, dataset, table = match.groups()[:3] if match[2] else match.groups()[3:]
        return Ref(project or (view.ref.project if view else self.project), dataset, table)

    def locate(self, ref: Ref) -> None:
        self.location = check_location(self.call, ref, self.location)

    def transpile(self, tree: exp.Expr, target: exp.Table | None = None) -> str:
        """A statement to run, for DuckDB. The `target` of DML has been through `bind_target`."""
        if isinstance(tree, exp.Query):
            dialect.name_columns(tree)
        mentions = self.script.mentions(tree) if self.script else []
        self._resolve(tree, (), target)
        if mentions:
            bind(mentions, [field for fields, _ in self._schemas.values() for field in fields])
        if len(self.referenced) + len(self._views) > _MAX_RESOURCES:
            raise invalid_query(f"Too many tables and views for query: Max: {_MAX_RESOURCES}")
        self._check_partition_filters(tree)
        if not tree.meta.get("free"):
            self._measure(tree, target)
        return self.print(tree)

    def view_fields(self, sql: str) -> list[Field]:
        query = _one_query(sql)
        names = [name.lower() for name in query.named_selects if name != "*"]
        if len(set(names)) < len(names):
            raise invalid_query("A view cannot have duplicate column names.")
        dialect.name_columns(query)
        self._resolve(query, (), None)
        return normalized(self.call.world.storage.describe(self.print(query)))

    def print(self, tree: exp.Expr) -> str:
        return dialect.to_duckdb(tree, self._parameters, self.call.user, self.call.world.now())

    def bind_target(self, statement: exp.Expr, node: exp.Table, table: Table) -> None:
        """Make `node` the relation that DML changes."""
        pseudo = sources.pseudo_columns(table)
        alias = node.alias or self._own_name(node, table.ref)
        self._schemas[_written(node)] = table.fields, pseudo
        if not isinstance(statement, exp.Insert):
            self.referenced[table.ref], self.scanned[table.ref] = None, table
            self.call.footprint.inputs.add((table.ref, None))
            source = Source("", table.fields, pseudo, [table])
            self._register(node, table.ref, source)
            _hide(statement, alias, source)
            node.set("alias", exp.TableAlias(this=exp.to_identifier(alias)))
            for column in list(statement.find_all(exp.Column)):
                if column.name.upper() == "_PARTITIONDATE" and not column.parent_select:
                    column.replace(exp.cast(exp.column("_PARTITIONTIME"), "DATE"))
        node.set("this", exp.to_identifier(self.call.world.catalog.relation(table)))
        node.set("db", None)
        node.set("catalog", None)

    def _register(self, node: exp.Expr, ref: Ref, source: Source) -> exp.Expr:
        node.meta[usage.SOURCE] = len(self._sources)
        self._sources.append((ref, source))
        return node

    def _measure(self, tree: exp.Expr, target: exp.Table | None) -> None:
        whens = [when.args["then"] for when in tree.find_all(exp.When)] if target else []
        only_inserts = whens and all(isinstance(then, exp.Insert) for then in whens)
        changing = target.meta.get(usage.SOURCE) if target and not only_inserts else None
        for scan in usage.scans(tree, [source for _, source in self._sources]):
            ref, source = self._sources[scan.source]
            if ref in self.referenced:
                self.meter.read(ref, source.tables, scan, changes=scan.source == changing)
                self.call.footprint.reads.setdefault(ref, set()).update(
                    name
                    for name, field in walk(source.fields)
                    if "fields" not in field and covers(scan.paths, tuple(name.lower().split(".")))
                )
        ceiling, billed = self._query.get("maximumBytesBilled"), self.meter.billed
        if ceiling and billed > int(ceiling):
            message = (
                f"Query exceeded limit for bytes billed: {ceiling}. {billed} or higher required."
            )
            raise ApiError("bytesBilledLimitExceeded", message)

    def _own_name(self, node: exp.Table, ref: Ref) -> str:
        return node.name if self.script and ref.parent == self.script.dataset else ref.table

    def _check_partition_filters(self, tree: exp.Expr) -> None:
        """Lenient: some filter of the statement must name the column, or an alias of it."""
        filters = tree.find_all(exp.Where, exp.Join, exp.When)
        named = {column.name.lower() for each in filters for column in each.find_all(exp.Column)}
        for alias in tree.find_all(exp.Alias):
            if alias.alias.lower() in named:
                named |= {column.name.lower() for column in alias.find_all(exp.Column)}
        named |= {"_partitiontime"} if "_partitiondate" in named else set()
        for table in self.scanned.values():
            column, spec = table.partition_column, table.json.get("timePartitioning", {})
            required = table.json.get("requirePartitionFilter") or spec.get(
                "requirePartitionFilter"
            )
            if required and column and column.lower() not in named:
                raise invalid_query(
                    f"Cannot query over table '{'.'.join(table.ref)}' without a filter over "
                    f"column(s) '{column}' that can be used for partition elimination"
                )

    def _resolve(self, tree: exp.Expr, views: tuple[Table, ...], target: exp.Table | None) -> None:
        if len(views) > _MAX_VIEW_DEPTH:
            raise invalid_query(f"Too many nested views: Max: {_MAX_VIEW_DEPTH}")
        ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        aliases = {alias.name.lower() for alias in tree.find_all(exp.TableAlias)}
        for node in list(tree.find_all(exp.Table)):
            if node is target or _written(node).lower() in ctes:
                continue
            if node.args.get("version") or not isinstance(node.this, exp.Identifier | exp.Dot):
                raise unimplemented("time travel and table functions")
            if node.db and not node.catalog and node.db.lower() in aliases - {node.alias.lower()}:
                # `FROM t.array` inside a subquery
                alias = exp.TableAlias(columns=[exp.to_identifier(node.alias_or_name)])
                node.replace(exp.Unnest(expressions=[exp.column(node.name, node.db)], alias=alias))
            else:
                self._replace(node, views)

    def _replace(self, node: exp.Table, views: tuple[Table, ...]) -> None:
        ref = self.ref(node, views[-1] if views else None)
        alias = node.alias or self._own_name(node, ref)
        if ref.table.upper().startswith("INFORMATION_SCHEMA.") or ref.table == "__TABLES__":
            source, self.location = information_schema.source(
                self.call,
                ref,
                self.location,
                self._scratch,
                lambda names: self._prune(node, names, "TABLE_NAME"),
            )
        else:
            self._authorize(ref, views)
            self.call.footprint.inputs.add((ref, views[-1].ref if views else None))
            self.locate(ref)
            if ref.table.endswith("*"):
                source = sources.wildcard(self.call, ref, lambda names: self._prune(node, names))
            elif (table := self.call.world.catalog.table(ref)).kind.endswith("VIEW"):
                if node.args.get("sample"):
                    raise invalid_query(f"TABLESAMPLE is not supported on the view {ref}.")
                self._views.add(ref)
                self.call.footprint.views.add(ref)
                self._schemas[_written(node)] = table.fields, []
                query = _one_query(
                    (table.json.get("view") or table.json["materializedView"])["query"]
                )
                dialect.name_columns(query)
                self._resolve(query, (*views, table), None)
                node.replace(_aliased(query, alias, node))
                return
            else:
                source = sources.stored(self.call, table)
            self._sample(node, ref, source)
            self.referenced[ref] = None
            self.scanned |= {table.ref: table for table in source.tables}
        self._schemas[_written(node)] = source.fields, source.pseudo
        _hide(node.parent_select or node.root(), alias, source)
        node.replace(_aliased(self._register(dialect.raw(source.sql), ref, source), alias, node))

    def _sample(self, node: exp.Table, ref: Ref, source: Source) -> None:
        """TABLESAMPLE lowers the bill. The rows that fit here are one block, so all come."""
        clause = node.args.get("sample")
        if ref in self.referenced and (clause or ref in self.meter.sampled):
            raise invalid_query(f"The sampled table {ref} appears more than once in the query.")
        if not clause:
            return
        if clause.text("method").upper() != "SYSTEM" or not clause.args.get("percent"):
            raise invalid_query("Only TABLESAMPLE SYSTEM (n PERCENT) is supported.")
        if any(table.row_policies for table in source.tables):
            raise invalid_query(f"Sampling of {ref} is not supported: it has row-level security.")
        amount = self.print(exp.paren(clause.args["percent"]))
        [(percent,)] = self.call.world.storage.run(f"SELECT {amount}")
        if not 0 <= percent <= 100:
            raise invalid_query("PERCENT value must be in the range [0, 100].")
        self.meter.sampled[ref] = float(percent) / 100

    def _authorize(self, ref: Ref, views: tuple[Table, ...]) -> None:
        catalog = self.call.world.catalog
        if views:
            view, authorized = views[-1], catalog.dataset(ref).authorized
            if {view.serial, catalog.dataset(view.ref).serial} & authorized:
                return
        if ref.table.endswith("*"):
            self.call.need("bigquery.tables.list", ref.parent)
            ref = ref.parent
        self.call.need("bigquery.tables.getData", ref)

    def _prune(self, node: exp.Table, values: list[str], name: str = "_TABLE_SUFFIX") -> set[str]:
        """The values of the column `name` that pass the filters which name it and nothing else."""
        select = node.parent_select
        where = select.args.get("where") if select and not select.args.get("joins") else None
        terms = (
            where.this.flatten()
            if where and isinstance(where.this, exp.And)
            else [where and where.this]
        )
        filters = [
            self.print(exp.paren(term))
            for term in filter(None, terms)
            if {column.sql().upper() for column in term.find_all(exp.Column)} == {name}
            and not term.find(exp.Table)
        ]
        sql = f"FROM unnest(?) _({name}) WHERE {' AND '.join(filters) or 'true'}"
        return {value for (value,) in self.call.world.storage.run(sql, values)}


def _written(node: exp.Table) -> str:
    return ".".join(part.name for part in node.parts)


def _one_query(sql: str) -> exp.Query:
    match dialect.parse(sql):
        case [exp.Query() as query]:
            return query
    raise invalid_query("A view must be one query.")


def _aliased(query: exp.Expr, alias: str, node: exp.Table) -> exp.Subquery:
    name = exp.TableAlias(this=exp.to_identifier(alias))
    return exp.Subquery(this=query, alias=name, joins=node.args.get("joins"))


def _hide(scope: exp.Expr, alias: str, source: Source) -> None:
    """Keep pseudo-columns out of `*` and out of the whole row that an alias stands for."""
    if not source.pseudo:
        return
    names = [field["name"] for field in source.fields]
    for star in scope.find_all(exp.Star):
        column = star.parent if isinstance(star.parent, exp.Column) else star
        if column.parent is scope and getattr(column, "table", alias).lower() == alias.lower():
            for field in source.pseudo:
                star.append("except_", exp.column(field["name"]))
    if alias.lower() not in map(str.lower, names):
        members = ", ".join(f"{literal(name)}: {quoted(alias)}.{quoted(name)}" for name in names)
        for column in list(scope.find_all(exp.Column)):
            if not column.table and column.name.lower() == alias.lower():
                row = dialect.raw(f"{{{members}}}")
                row.meta[usage.ROW] = alias
                column.replace(exp.alias_(row, alias) if column.parent is scope else row)
