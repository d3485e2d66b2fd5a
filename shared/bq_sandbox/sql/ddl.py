"""CREATE, ALTER and DROP."""

import json
from datetime import timedelta
from typing import Any

from sqlglot import exp

from bq_sandbox.bigquery import copies, datasets, tables
from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import ApiError, duplicate, invalid_query, unimplemented
from bq_sandbox.schemas import Field, by_path, normalized
from bq_sandbox.sql.resolve import Resolver
from bq_sandbox.values import millis, parse_timestamp

STATEMENTS = (exp.Create, exp.Drop, exp.Alter)

_OPTIONS: dict[str, tuple[str, Any]] = {
    "description": ("description", str),
    "friendly_name": ("friendlyName", str),
    "labels": ("labels", dict),
    "expiration_timestamp": ("expirationTime", lambda value: millis(parse_timestamp(value))),
    "require_partition_filter": ("requirePartitionFilter", bool),
}


def run(resolver: Resolver, tree: exp.Create | exp.Drop | exp.Alter) -> Json:
    call, kind = resolver.call, tree.args["kind"].upper()
    node = tree.args["tables"][0] if isinstance(tree, exp.Drop) else tree.find(exp.Table)
    statistics: Json = {"statementType": f"{tree.key.upper()}_{kind}"}
    if node is None or kind not in ("SCHEMA", "TABLE", "VIEW"):
        raise unimplemented(statistics["statementType"])
    if kind == "SCHEMA":
        project, _, name = ".".join(part.name for part in node.parts).rpartition(".")
        ref = Ref(project or resolver.project, name, "")
    else:
        ref = _temporary(resolver, tree, node) or resolver.ref(node)
        resolver.locate(ref)
        statistics["ddlTargetTable"] = ref.json
    try:
        if kind == "SCHEMA":
            _schema(resolver, tree, ref)
        elif isinstance(tree, exp.Drop):
            tables.drop(call, ref)
        elif isinstance(tree, exp.Alter):
            _alter(resolver, tree, ref)
        else:
            statistics["statementType"] += "_AS_SELECT" * (
                kind == "TABLE" and bool(tree.expression)
            )
            _create(resolver, tree, ref)
    except ApiError as error:
        forgiven = "duplicate" if isinstance(tree, exp.Create) else "notFound"
        if not (tree.args.get("exists") and error.reason == forgiven):
            raise
    return statistics


def _temporary(resolver: Resolver, tree: exp.Expr, node: exp.Table) -> Ref | None:
    if not tree.find(exp.TemporaryProperty):
        return None
    if not resolver.script:
        raise invalid_query("Use of CREATE TEMPORARY TABLE requires a script or session")
    name = ".".join(part.name for part in node.parts)
    return resolver.script.add_temporary(name, resolver.location or "US")


def _schema(resolver: Resolver, tree: exp.Expr, ref: Ref) -> None:
    call = resolver.call
    if isinstance(tree, exp.Create):
        call.need("bigquery.datasets.create", Ref(ref.project, "", ""))
        datasets.create(call, ref, {"location": resolver.location, **_properties(resolver, tree)})
    elif isinstance(tree, exp.Drop):
        call.need("bigquery.datasets.delete", ref)
        datasets.drop(call, ref, bool(tree.args.get("cascade")))
    else:
        raise unimplemented("ALTER SCHEMA")


def _create(resolver: Resolver, tree: exp.Create, ref: Ref) -> None:
    call, catalog, storage = resolver.call, resolver.call.world.catalog, resolver.call.world.storage
    call.need("bigquery.tables.create", ref.parent)
    resource, existing = _properties(resolver, tree), catalog.find(ref)
    if existing and not tree.args.get("replace"):
        raise duplicate(f"Table {ref}")
    if existing:
        call.need("bigquery.tables.update", ref)
        if existing.kind != tree.kind:
            raise invalid_query(
                f"{ref} is not allowed for this operation: it is a {existing.kind}."
            )
    columns = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
    if clone := tree.args.get("clone"):
        config = {"sourceTable": resolver.ref(clone.this).json, "destinationTable": ref.json}
        operation = "SNAPSHOT" if tree.meta["snapshot"] else "CLONE"
        copies.run(
            call, {**config, "operationType": operation, "writeDisposition": "WRITE_TRUNCATE"}
        )
        catalog.table(ref).json.update(resource)
    elif tree.kind == "VIEW":
        sql = tree.expression.sql("bigquery")
        fields = resolver.view_fields(sql)
        for field, column in zip(fields, columns, strict=False):
            if column.name.lower() != field["name"].lower():
                raise unimplemented("a view whose column list renames its columns")
            field.update(_properties(resolver, column))
        resource |= {"view": {"query": sql, "useLegacySql": False}, "schema": {"fields": fields}}
        view = catalog.add_table(ref, resource, replace=True)
        view.serial = existing.serial if existing else view.serial  # it stays authorized
    else:
        fields = [_field(resolver, column) for column in columns]
        staged = (
            storage.stage(resolver.transpile(tree.expression.pop())) if tree.expression else None
        )
        resource["schema"] = {"fields": fields or storage.describe(f"FROM {staged}")}
        table = catalog.add_table(ref, resource, replace=True)
        if staged:
            call.need("bigquery.tables.updateData", ref)
            nothing = ", NULL" * table.by_ingestion_time
            storage.run(f"INSERT INTO {catalog.relation(table)} SELECT *{nothing} FROM {staged}")
            storage.drop(staged)
            catalog.changed(table)
    if existing:
        catalog.table(ref).policy = existing.policy


def _alter(resolver: Resolver, tree: exp.Alter, ref: Ref) -> None:
    catalog = resolver.call.world.catalog
    resolver.call.need("bigquery.tables.update", ref)
    table = catalog.table(ref)
    if isinstance(tree.actions[0], exp.AlterSet):
        table.json.update(_properties(resolver, tree))
        table.touch(millis(catalog.now()))
        return
    fields = table.fields
    for action in tree.actions:
        if isinstance(action, exp.ColumnDef):
            fields.append(_field(resolver, action))
        elif isinstance(action, exp.Drop) and action.kind == "COLUMN":
            name = action.args["tables"][0].name.lower()
            if name not in by_path(fields):
                raise invalid_query(f"Column not found: {name}")
            fields = [field for field in fields if field["name"].lower() != name]
        else:
            raise unimplemented("ALTER, except to set options, or add or drop a column")
    catalog.set_fields(table, normalized(fields))
    catalog.changed(table)


def _field(resolver: Resolver, column: exp.ColumnDef) -> Field:
    cast = exp.select(exp.cast(exp.null(), column.args["kind"]).as_(column.name))
    [field] = resolver.call.world.storage.describe(resolver.print(cast))
    if any(isinstance(c.kind, exp.NotNullColumnConstraint) for c in column.constraints):
        field["mode"] = "REQUIRED"
    return field | _properties(resolver, column)


def _properties(resolver: Resolver, owner: exp.Expr) -> Json:
    """The REST fields for the OPTIONS, PARTITION BY and CLUSTER BY of a statement or column."""
    found = (
        owner.args.get("properties")
        if isinstance(owner, exp.Create)
        else owner.find(exp.Properties)
    )
    resource: Json = {}
    for each in found.expressions if found else ():
        columns = [name.name for name in each.find_all(exp.Identifier)]
        if isinstance(each, exp.LocationProperty):
            resource["location"] = each.name
        elif isinstance(each, exp.TemporaryProperty):
            resource["expirationTime"] = millis(resolver.call.world.now() + timedelta(hours=24))
        elif isinstance(each, exp.ClusterProperty):
            resource["clustering"] = {"fields": columns}
        elif isinstance(each, exp.PartitionedByProperty) and "RANGE_BUCKET" not in each.sql(
            "bigquery"
        ):
            named = {} if columns[0].upper().startswith("_PARTITION") else {"field": columns[0]}
            unit = each.this.text("unit").upper() or "DAY"
            resource["timePartitioning"] = {"type": unit, **named}
        elif type(each) is exp.Property and each.name.lower() in _OPTIONS:
            key, convert = _OPTIONS[each.name.lower()]
            value = resolver.print(exp.paren(each.args["value"]))
            [(text,)] = resolver.call.world.storage.run(f"SELECT to_json({value})")
            resource[key] = convert(json.loads(text))
        else:
            raise unimplemented(f"the option `{each.sql('bigquery')}`")
    return resource
