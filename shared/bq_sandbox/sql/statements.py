"""Running one statement, and the statistics that its job reports."""

import re
import uuid
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sqlglot import exp

from bq_sandbox import restrictions
from bq_sandbox.bigquery.writes import layout_of, write
from bq_sandbox.catalog import Json, Ref, Table
from bq_sandbox.errors import invalid_query, unimplemented
from bq_sandbox.schemas import quoted
from bq_sandbox.sql import dcl, ddl, dialect
from bq_sandbox.sql.resolve import Resolver
from bq_sandbox.sql.scripts import ASSIGNMENTS, Script
from bq_sandbox.sql.sources import need_every_row
from bq_sandbox.storage import Storage
from bq_sandbox.values import row_writer
from bq_sandbox.world import Call

_DML = {
    exp.Insert: ("INSERT", "insertedRowCount"),
    exp.Update: ("UPDATE", "updatedRowCount"),
    exp.Delete: ("DELETE", "deletedRowCount"),
    exp.Merge: ("MERGE", None),
}


def parse(query: Json) -> list[exp.Expr]:
    if query.get("useLegacySql", True):
        raise unimplemented("legacy SQL, which is the default")
    # sqlglot knows CLONE, but not the word SNAPSHOT before it.
    sql, snapshots = re.subn(r"(?i)^(\s*(?:CREATE|DROP))\s+SNAPSHOT\b", r"\1", query["query"])
    trees = dialect.parse(sql)
    if not trees:
        raise invalid_query("Syntax error: Unexpected end of script")
    known = (exp.Query, exp.TruncateTable, *_DML, *ddl.STATEMENTS, *dcl.STATEMENTS, *ASSIGNMENTS)
    for tree in trees:
        if not isinstance(tree, known):
            raise unimplemented(f"the statement `{tree.sql('bigquery')[:60]}`")
        tree.meta["snapshot"] = snapshots and tree is trees[0]
    return trees


def run(
    call: Call,
    configuration: Json,
    job: Json,
    tree: exp.Expr | None = None,
    script: Script | None = None,
) -> tuple[Json, Sequence[Json]]:
    """The job's statistics and result rows. It gets the location of the tables that it names."""
    query, labels = configuration["query"], configuration.get("labels")
    if tree is None:
        return [run(call, configuration, job, each) for each in parse(query)][-1]
    properties = {each["key"]: each["value"] for each in query.get("connectionProperties", ())}
    project = properties.get("dataset_project_id") or job["projectId"]
    with Resolver(call, project, job.get("location"), query, labels, script) as resolver:
        statistics, rows = _statement(resolver, tree, configuration)
    job["location"] = resolver.location or "US"
    processed, billed = resolver.meter.processed, resolver.meter.billed
    statistics |= {"cacheHit": False, "referencedTables": [ref.json for ref in resolver.referenced]}
    overall: Json = {"totalBytesProcessed": str(processed)}
    if any(table.row_policies for table in resolver.scanned.values()):
        overall = {"rowLevelSecurityStatistics": {"rowLevelSecurityApplied": True}}
    else:
        statistics |= {"totalBytesProcessed": str(processed), "totalBytesBilled": str(billed)}
    return {"query": statistics, **overall}, rows


def _statement(
    resolver: Resolver, tree: exp.Expr, configuration: Json
) -> tuple[Json, Sequence[Json]]:
    query, dry_run = configuration["query"], bool(configuration.get("dryRun"))
    if dry_run and isinstance(tree, (*dcl.STATEMENTS, *ASSIGNMENTS)):
        raise unimplemented("a dry run of GRANT, REVOKE, DECLARE or SET")
    if resolver.script and isinstance(tree, ASSIGNMENTS):
        resolver.script.assign(tree, resolver.transpile)
        return {"statementType": "SELECT"}, []
    if isinstance(tree, dcl.STATEMENTS):
        return dcl.run(resolver, tree, query["query"]), []
    if isinstance(tree, ddl.STATEMENTS):
        if dry_run:
            return _try_ddl(resolver, tree), []
        statistics = ddl.run(resolver, tree)
        if "ddlTargetTable" in statistics:
            query["destinationTable"] = statistics["ddlTargetTable"]
        return statistics, []
    if not isinstance(tree, exp.Query):
        return _dml(resolver, tree, query, dry_run), []
    storage = resolver.call.world.storage
    select = resolver.transpile(tree)
    if query.get("destinationTable") and not dry_run:
        return _select_into(resolver, select, query)
    fields, rows = (storage.describe(select), []) if dry_run else storage.query(select)
    if not dry_run:
        anonymous = Ref(resolver.project, f"_{uuid.uuid4().hex}", f"anon{uuid.uuid4().hex}")
        query["destinationTable"] = anonymous.json
    statistics = {"statementType": "SELECT", "schema": {"fields": fields}}
    return statistics, list(map(row_writer(fields), rows))


def _select_into(resolver: Resolver, select: str, query: Json) -> tuple[Json, Sequence[Json]]:
    storage, ref = resolver.call.world.storage, Ref.of(query["destinationTable"])
    resolver.locate(ref)
    fields = storage.describe(select)
    staged = f"SELECT * FROM {storage.stage(select)}"
    write(resolver.call, ref, {"schema": {"fields": fields}, **layout_of(query)}, query, staged)
    return {"statementType": "SELECT", "schema": {"fields": fields}}, _Unfetched(storage, staged)


class _Unfetched(Sequence[Json]):
    """The result of a query that filled a table. It may be large, and is seldom asked for."""

    def __init__(self, storage: Storage, select: str) -> None:
        self._storage, self._select = storage, select
        [(self._count,)] = storage.run(f"SELECT count(*) FROM ({select})")

    def __len__(self) -> int:
        return int(self._count)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    @cached_property
    def _rows(self) -> list[Json]:
        fields, rows = self._storage.query(self._select)
        return list(map(row_writer(fields), rows))


def _try_ddl(resolver: Resolver, tree: exp.Expr) -> Json:
    if not (clone := tree.args.get("clone")):
        raise unimplemented("a dry run of DDL, except for snapshots and clones")
    call, source = resolver.call, resolver.ref(clone.this)
    call.need("bigquery.tables.getData", source)
    resolver.locate(source)
    restrictions.check_snapshot(call, call.world.catalog.table(source))
    return {"statementType": "CREATE_SNAPSHOT_TABLE" if tree.meta["snapshot"] else "CREATE_TABLE"}


def _dml(resolver: Resolver, tree: exp.Expr, query: Json, dry_run: bool) -> Json:
    call = resolver.call
    if isinstance(tree, exp.TruncateTable):
        tree = exp.Delete(this=tree.expressions[0], where=exp.Where(this=exp.true()))
        tree.meta["free"] = True
    if isinstance(tree, exp.Delete) and not tree.this:  # FROM is optional
        tree = exp.Delete(this=tree.args["tables"][0], where=tree.args.get("where"))
    kind, counter = _DML[type(tree)]  # type: ignore[index]
    if kind in ("UPDATE", "DELETE") and not tree.args.get("where"):
        raise invalid_query(f"{kind} must have a WHERE clause")
    node = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    table = _target(resolver, node, reads=kind != "INSERT")
    listed = [each.name for each in tree.this.expressions] or [f["name"] for f in table.fields]
    restrictions.check_dml(call, table, kind, listed if kind == "INSERT" else ())
    if isinstance(tree, exp.Insert) and tree.this is node:
        columns = [dialect.raw(quoted(field["name"])) for field in table.fields]
        tree.set("this", exp.Schema(this=node, expressions=columns))
    resolver.bind_target(tree, node, table)
    sql = resolver.transpile(tree, node)
    query["destinationTable"] = table.ref.json
    storage = call.world.storage
    if dry_run:
        storage.run(f"EXPLAIN {sql}")
        return {"statementType": kind}
    call.world.limit_rate("DML statements against this table", table.ref, 25, 10)
    if table.buffer and kind != "INSERT":
        storage.run("BEGIN")
        try:
            [(buffered,)] = storage.run(sql.replace(f'"{table.relation}"', table.buffer, 1))
        finally:
            storage.run("ROLLBACK")
        if buffered:
            raise invalid_query(
                f"UPDATE or DELETE statement over table {'.'.join(table.ref)} would affect rows "
                "in the streaming buffer, which is not supported"
            )
    partitions = restrictions.check_partitions(call, table, sql)
    resolver.meter.changed_only(partitions)
    [(count,)] = storage.run(sql)
    # Google says that a deletion might not move a partition's time.
    call.world.catalog.changed(table, () if kind == "DELETE" else partitions)
    counts = {counter: str(count)} if counter else {}
    return {"statementType": kind, "numDmlAffectedRows": str(count), "dmlStats": counts}


def _target(resolver: Resolver, node: exp.Table, *, reads: bool) -> Table:
    call, ref = resolver.call, resolver.ref(node)
    if ref.table.endswith("*"):
        raise invalid_query("DML over a wildcard table is not supported")
    call.need("bigquery.tables.updateData", ref)
    if reads:
        call.need("bigquery.tables.getData", ref)
    resolver.locate(ref)
    table = call.world.catalog.table(ref)
    if table.kind != "TABLE":
        raise invalid_query(f"DML over {ref} is not allowed: it is a {table.kind}.")
    need_every_row(call, table)
    return table
