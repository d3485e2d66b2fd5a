"""Which tables have protection that Standard edition cannot honour."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import cause_of, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import Sql, region, render
from bq_steward.warehouse._schemas import column_guard
from bq_steward.warehouse.shards import family_of, wildcard_matches


class Protections:
    def __init__(self, tables: Mapping[TableName, str], unread: Mapping[DatasetName, str]) -> None:
        """`tables` has every table that exists, with its protection in words or else ""."""
        #: The datasets that could not be checked, and why.
        self.unread = unread
        self._tables = tables
        self._names = sorted(tables)
        # Tomorrow's job reads tomorrow's shard, so a shard stands for its whole family.
        self._families: dict[TableName, str] = {}
        for table, protection in tables.items():
            family = family_of(table)
            self._families[family] = max(protection, self._families.get(family, ""))
        self._wildcards: dict[TableName, str | None] = {}

    def of(self, table: TableName) -> str | None:
        """The protection in words, "" for none, or None if no such table could be seen."""
        if not table.is_wildcard:
            return self._families.get(family_of(table))
        if table not in self._wildcards:
            self._wildcards[table] = max(self._matched_by(table), default=None)
        return self._wildcards[table]

    def _matched_by(self, wildcard: TableName) -> Iterable[str]:
        index = bisect_left(self._names, wildcard.parent.table(wildcard.table[:-1]))
        while index < len(self._names) and wildcard_matches(wildcard, self._names[index]):
            yield self._tables[self._names[index]]
            index += 1


def read_protections(
    cloud: Cloud, datasets: Iterable[DatasetName], run_id: str | None = None
) -> Protections:
    by_project = defaultdict(list)
    for dataset in sorted(datasets):
        by_project[dataset.project].append(dataset)
    tables: dict[TableName, str] = {}

    def read_project(project: str) -> str | None:
        return _read(
            cloud, region(project, cloud.config.location), by_project[project], tables, run_id
        )

    task = "Checking for policy tags"
    refused = each(cloud, task, read_project, list(by_project))
    # The regional views need a grant on the project, where a dataset's may be all there is.
    rest = [
        d for own, cause in zip(by_project.values(), refused, strict=True) if cause for d in own
    ]
    causes = each(
        cloud, task, lambda dataset: _read(cloud, dataset, [dataset], tables, run_id), rest
    )
    return Protections(tables, {d: cause for d, cause in zip(rest, causes, strict=True) if cause})


def _read(
    cloud: Cloud,
    scope: Sql | DatasetName,
    datasets: Sequence[DatasetName],
    tables: dict[TableName, str],
    run_id: str | None,
) -> str | None:
    """Add the tables of one project's `datasets` to `tables`, or say why that cannot be done."""
    sql = render(__package__, "protection", scope=scope, guard=column_guard())
    parameters = {"datasets": [dataset.dataset for dataset in datasets]}
    try:
        rows = list(query(cloud, sql, parameters, step="pricing-protection", key=run_id))
    except (BadRequest, Forbidden, NotFound) as error:
        if is_passing(error):
            raise
        return cause_of(error)
    for row in rows:
        tables[TableName(datasets[0].project, row.table_schema, row.table_name)] = row.protection
    return None
