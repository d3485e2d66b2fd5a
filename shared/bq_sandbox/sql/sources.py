"""What a stored table or a wildcard is in DuckDB."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bq_sandbox.access import is_member
from bq_sandbox.catalog import PARTITION_TIME, Ref, Table
from bq_sandbox.errors import ApiError, invalid, unimplemented
from bq_sandbox.schemas import Field, clash, duck_type, literal, quoted
from bq_sandbox.world import Call

_PARTITION_DATE = {"name": "_PARTITIONDATE", "type": "DATE"}
_DRIVE = ("https://docs.google.com/", "https://drive.google.com/")
_TABLE_SUFFIX = {"name": "_TABLE_SUFFIX", "type": "STRING"}


@dataclass
class Source:
    #: A DuckDB query for the columns and the pseudo-columns.
    sql: str
    fields: list[Field]
    pseudo: list[Field] = field(default_factory=list)
    #: The tables whose bytes it reads.
    tables: Sequence[Table] = ()


def pseudo_columns(table: Table) -> list[Field]:
    if not table.by_ingestion_time:
        return []
    is_daily = table.json["timePartitioning"].get("type", "DAY") == "DAY"
    return [PARTITION_TIME, _PARTITION_DATE] if is_daily else [PARTITION_TIME]


def stored(call: Call, table: Table) -> Source:
    if table.kind == "EXTERNAL":
        uris = table.json["externalDataConfiguration"].get("sourceUris", ())
        if any(uri.startswith(_DRIVE) for uri in uris):  # no token here has the Drive scope
            raise ApiError(
                "accessDenied",
                "Access Denied: BigQuery BigQuery: Permission denied while getting Drive "
                "credentials.",
            )
        raise unimplemented("reading an external table")
    pseudo = pseudo_columns(table)
    date = ", _PARTITIONTIME::DATE AS _PARTITIONDATE" if _PARTITION_DATE in pseudo else ""
    visible = "" if _sees_every_row(call, table) else " WHERE false"
    sql = f"SELECT *{date} FROM {call.world.catalog.all_rows(table)}{visible}"
    return Source(sql, table.fields, pseudo, [table])


def wildcard(call: Call, ref: Ref, wanted: Callable[[list[str]], set[str]]) -> Source:
    """The union of the tables under a prefix, of which `wanted` picks the suffixes."""
    catalog, prefix = call.world.catalog, ref.table[:-1]
    tables = catalog.tables(catalog.dataset(ref), prefix)
    if not tables:
        raise invalid(f"{ref} does not match any table.")
    newest = max(tables, key=lambda table: (int(table.json["creationTime"]), table.serial))
    for table in tables:
        if table.kind not in ("TABLE", "SNAPSHOT"):
            raise invalid(f"Views cannot be queried through prefix. First view {table.ref}.")
        if table.row_policies:
            raise invalid(f"Row-level security does not support wildcard tables: {table.ref}.")
        if table.partition_column != newest.partition_column:
            raise invalid(f"Wildcard matched incompatible partitioning: {table.ref}.")
        if table.fields != newest.fields and (path := clash(table.fields, newest.fields)):
            raise invalid(f"Cannot read field '{path}' of {table.ref} as in {newest.ref}.")
    suffixes = wanted([table.ref.table[len(prefix) :] for table in tables])
    tables = [table for table in tables if table.ref.table[len(prefix) :] in suffixes]
    pseudo = [*pseudo_columns(newest), _TABLE_SUFFIX]
    parts = [f"SELECT {_conformed(newest.fields + pseudo, [])} WHERE false"]
    for table in tables:
        if table.relation or table.buffer:
            source = stored(call, table)
            columns = _conformed(newest.fields + pseudo[:-1], source.fields + source.pseudo)
            suffix = literal(table.ref.table[len(prefix) :])
            parts.append(f"SELECT {columns}, {suffix} FROM ({source.sql})")
    return Source(" UNION ALL ".join(parts), newest.fields, pseudo, tables)


def need_every_row(call: Call, table: Table) -> None:
    if not _sees_every_row(call, table):
        message = f"Access Denied: Table {table.ref}: User does not have full access to its rows."
        raise ApiError("accessDenied", message)


def _sees_every_row(call: Call, table: Table) -> bool:
    if not table.row_policies or call.principal is None:
        return True
    return any(
        is_member(call.principal, grantee)
        for policy in table.row_policies
        if policy["filterPredicate"].strip().upper() == "TRUE"
        for grantee in policy.get("grantees", ())
    )


def _conformed(wanted: list[Field], present: list[Field]) -> str:
    """A select list that gives the `wanted` columns, with NULL for what is missing."""
    by_name = {each["name"].lower(): each for each in present}
    columns = []
    for each in wanted:
        name, own = quoted(each["name"]), by_name.get(each["name"].lower())
        cast = f"{name if own else 'NULL'}::{duck_type(each)} AS {name}"
        columns.append(name if own == each else cast)
    return ", ".join(columns)
