"""Before a plan is counted: which tables it covers, and which it leaves out."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from google.api_core.exceptions import NotFound

from bq_steward.purge._model.records import Selection, TableNote
from bq_steward.purge._tables.shards import covered, list_datasets_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.catalog import ListedTable
from bq_steward.warehouse.shards import as_shard, families, family_of, wildcard_matches

_GA4_FAMILIES = (
    "events_*",
    "events_intraday_*",
    "events_fresh_*",
    "users_*",
    "pseudonymous_users_*",
)


def find_tables(cloud: Cloud, selection: Selection) -> tuple[list[TableName], list[TableNote]]:
    """The tables to count, and what lies beside them. A target that names nothing is an error."""
    for dataset in selection.datasets:
        check_dataset(cloud, dataset)
    listed = list_datasets_of(cloud, selection)
    tables = covered(selection, listed)
    by_name = {table.name: table for table in listed}
    present = families(table.name for table in listed if table.kind == "TABLE")
    for target in selection.targets:
        if not target.is_wildcard:
            _check_single(selection, target, by_name)
        elif target not in present:
            advice = suggestion(target.table, (family.table for family in present))
            raise InputError(
                f"{target} is no family of date shards, PREFIX and YYYYMMDD.{advice} "
                "Bound the dates with --from and --to."
            )
    if not tables and not selection.batch:
        raise InputError("No shard lies between --from and --to.")
    # Whoever asks for a batch has looked at every table, and says what it leaves out.
    return tables, [] if selection.batch else list(_left_out(selection, listed))


def check_dataset(cloud: Cloud, name: DatasetName) -> None:
    try:
        dataset = cloud.bigquery.get_dataset(str(name), **cloud.limits)
    except NotFound:
        raise InputError(f"The dataset {name} does not exist.") from None
    cloud.config.check_location(name, dataset.location)


def _check_single(
    selection: Selection, name: TableName, listed: Mapping[TableName, ListedTable]
) -> None:
    table = listed.get(name)
    if table is None:
        advice = suggestion(name.table, (other.table for other in listed))
        raise InputError(f"The table {name} does not exist.{advice}")
    if table.kind != "TABLE":
        raise InputError(f"{name} is a {_kind(table)}. Rows can be erased from tables only.")
    partitioning = table.time_partitioning or {}
    unit = partitioning.get("type")
    if "field" not in partitioning and unit in ("MONTH", "YEAR"):
        edges = selection.first_day, selection.last_day and selection.last_day + timedelta(days=1)
        if any(day and (day.day > 1 or (unit == "YEAR" and day.month > 1)) for day in edges):
            raise InputError(
                f"{name} knows only the {str(unit).lower()} in which a row arrived, so --from and "
                "--to must not cut one."
            )


def _left_out(selection: Selection, listed: Sequence[ListedTable]) -> Iterator[TableNote]:
    wildcards = [target for target in selection.targets if target.is_wildcard]
    asked = set(map(family_of, selection.targets))
    ga4 = {family.parent for family in asked if family.table in _GA4_FAMILIES}

    def beside(table: TableName) -> bool:
        return any(wildcard_matches(wildcard, table) for wildcard in wildcards)

    others = [table for table in listed if table.name not in selection.targets]
    for family, shards in families(t.name for t in others if t.kind == "TABLE").items():
        related = beside(family) or (family.parent in ga4 and family.table in _GA4_FAMILIES)
        if related and family not in wildcards:
            reason = f"Another family, of {counted(len(shards), 'shard')}. Add it with --tables."
            yield TableNote(table=family, reason=reason)
    for table in others:
        if beside(table.name) and table.kind != "TABLE":
            yield TableNote(table=table.name, reason=f"A {_kind(table)}, not a shard.")
        elif beside(table.name) and not as_shard(table.name):
            yield TableNote(table=table.name, reason="Not a date shard. Add it with --tables.")


def _kind(table: ListedTable) -> str:
    return {"EXTERNAL": "table of external data"}.get(
        table.kind, table.kind.lower().replace("_", " ")
    )
