"""Putting a notice on its table, where a console user sees it, and taking it off again."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date

from google.api_core.exceptions import NotFound, PreconditionFailed
from google.cloud import bigquery

from bq_steward.ledger._notice_signs import NOTICE_LABEL, with_notice, without_notice
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, describe
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.unused._lifecycle.batches import Failed, for_each
from bq_steward.unused._lifecycle.tracking import record
from bq_steward.unused._model.stages import Case, Cases, Happening, command
from bq_steward.warehouse.catalog import ListedTable, list_tables
from bq_steward.warehouse.nodes import by_node
from bq_steward.warehouse.shards import family_of


def relabel(cloud: Cloud, cases: Cases, tables: Collection[TableName]) -> list[Failed]:
    """Have each of `tables` bear its notice if that is open, and else none.

    A writer that replaces its table wipes the notice, so an open one is looked at every time.
    """
    chosen = [case for table in tables if (case := cases.of(table)) and case.labelled]
    shards, failed = _shards(cloud, {c.table.parent for c in chosen if c.table.is_wildcard})
    causes = {c.table: failed[c.table.parent] for c in chosen if c.table.parent in failed}
    days = {case.table: _day(cloud, case) for case in chosen if case.table not in causes}
    members = []
    for table, day in days.items():
        label = day and str(day)
        listed = shards.get(table, ())
        stale = [each.name for each in listed if each.labels.get(NOTICE_LABEL) != label]
        members += stale if table.is_wildcard else [table]
    _, refused = for_each(
        cloud, "Labelling", members, lambda t: _show(cloud, t, days[family_of(t)])
    )
    causes |= {family_of(each.table): each.cause for each in refused}
    cleared = [table for table, day in days.items() if day is None and table not in causes]
    record(cloud, cases, [Happening(table=t, kind="unlabelled", at=cloud.now()) for t in cleared])
    return [
        Failed(table, f"Its label could not be changed. {why}") for table, why in causes.items()
    ]


def _day(cloud: Cloud, case: Case) -> date | None:
    return case.earliest.astimezone(cloud.config.zone).date() if case.is_open else None


def _shards(
    cloud: Cloud, datasets: Iterable[DatasetName]
) -> tuple[dict[TableName, list[ListedTable]], dict[DatasetName, str]]:
    listed, failed = [], {}
    for dataset in datasets:
        try:
            with suppress(NotFound):
                listed += list_tables(cloud, dataset)
        except EXPECTED as error:
            failed[dataset] = describe(error)
    return dict(by_node(([family_of(each.name)], each) for each in listed)), failed


def _show(cloud: Cloud, name: TableName, day: date | None) -> None:
    keep = f"{command('keep', family_of(name))} --reason WHY"

    def edit() -> None:
        table = cloud.bigquery.get_table(str(name), **cloud.limits)
        was = table.description or ""
        text, label = with_notice(was, keep, day) if day else without_notice(was), day and str(day)
        if (text, label) != (was, table.labels.get(NOTICE_LABEL)):
            fields = {"description": text or None, "labels": {NOTICE_LABEL: label}}
            patch = {"tableReference": name.reference, "etag": table.etag, **fields}
            changed = bigquery.Table.from_api_repr(patch)
            cloud.bigquery.update_table(changed, list(fields), **cloud.limits)

    # Somebody else may write the description between our reading and our writing.
    retry = cloud.limits["retry"].with_predicate(lambda e: isinstance(e, PreconditionFailed))
    with suppress(NotFound):
        retry(edit)()
