"""Views of ours that follow no rule: their source, or their dataset, has left the configuration."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import OWNER_LABEL
from bq_steward.runtime.errors import EXPECTED, describe, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import render
from bq_steward.runtime.wording import counted, some
from bq_steward.views.access import authorize
from bq_steward.views.labels import is_managed, is_ours
from bq_steward.views.memory import REVIEWS, key_table
from bq_steward.views.plan import Change, Grants, Outcome, Problem, Write
from bq_steward.views.writer import Writer
from bq_steward.warehouse._datasets import get_dataset, grantees
from bq_steward.warehouse.catalog import ListedTable, list_datasets, list_tables


@dataclass(frozen=True)
class Orphans:
    """The views that one source has left behind."""

    source: DatasetName
    views: Sequence[TableName]
    reason: str
    #: Their datasets that hold nobody else's view, and so need no access to the source any more.
    homes: frozenset[DatasetName]

    def preview(self, *, prune: bool) -> Outcome:
        if prune:
            return Outcome(self.source, [write.change for write in self._removals()])
        warning = (
            f"No rule governs {counted(len(self.views), 'view')} of {self.source}, since "
            f"{self.reason}: {some(self.views)}. Remove them with `bq-steward views apply --prune`."
        )
        return Outcome(self.source, (), warnings=[warning])

    def _removals(self) -> list[Write]:
        return [Write(view, "remove", self.reason, None) for view in self.views]


@dataclass(frozen=True)
class Leftovers:
    orphans: Sequence[Orphans] = ()
    #: What could not be looked at, where more may be.
    warnings: Sequence[str] = ()


def find_orphans(cloud: Cloud) -> Leftovers:
    """Only sources in our own state count: another deployment may share a dataset of views."""
    return _Search(cloud).run()


def prune_orphans(orphans: Orphans, cloud: Cloud) -> Outcome:
    """Remove the views, and then their entries in the access lists. The datasets stay."""
    writer = Writer(cloud, orphans.source, cloud.now())
    writer.write_all(orphans._removals(), "Removing views")
    removed = frozenset(write.view for write in writer.made)
    changes: list[Change] = sorted((w.change for w in writer.made), key=lambda c: str(c.target))
    homes = orphans.homes - {view.parent for view in orphans.views if view not in removed}
    # Other sources' views in the same dataset may still hash.
    for dataset, needless in ((orphans.source, homes), (key_table(cloud.config).parent, ())):
        try:
            edit = authorize(cloud, dataset, Grants((), frozenset(), frozenset(needless), removed))
        except NotFound:
            continue
        except EXPECTED as error:
            writer.warnings.append(
                f"The access list of {dataset} was not tidied: {describe(error)}"
            )
        else:
            changes += filter(None, [edit.change])
            writer.warnings += edit.warnings
    problems: Sequence[Problem] = sorted(writer.problems, key=str)
    left = len(writer.undone) - len(problems)
    return Outcome(orphans.source, changes, (), (), problems, writer.warnings, left)


class _Search:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.configured = {each.source: {each.full, each.restricted} for each in cloud.config.views}
        self.listings: dict[DatasetName, list[ListedTable]] = {}
        self.warnings: list[str] = []

    def run(self) -> Leftovers:
        known = self._known_sources()
        # A source that was deleted too has no access list to lead to its views.
        elsewhere = self._view_datasets(known) if set(known) - self.configured.keys() else set()
        found: list[Orphans] = []
        for source in known:
            current = self.configured.get(source)
            homes = self._authorized(source) - current if current else self._authorized(source)
            found += self._orphans(source, homes if current else homes | elsewhere)
        return Leftovers(found, list(dict.fromkeys(self.warnings)))

    def _orphans(self, source: DatasetName, homes: Collection[DatasetName]) -> Iterator[Orphans]:
        listed = [table for home in sorted(homes) for table in self._listing(home)]
        views = sorted(t.name for t in listed if is_ours(t.name, t.kind, t.labels, source))
        shared = {
            t.name.parent for t in listed if "VIEW" in t.kind and not is_managed(t.kind, t.labels)
        }
        left = "its dataset of views" if source in self.configured else "the source"
        if views:
            alone = frozenset({view.parent for view in views} - shared)
            yield Orphans(source, views, f"{left} has left the configuration", alone)

    def _known_sources(self) -> list[DatasetName]:
        sql = render("bq_steward.views", "sources", reviews=REVIEWS.table(self.cloud))
        try:
            rows = query(self.cloud, sql, step="views-sources")
            return sorted(DatasetName.parse(row[0]) for row in rows)
        except (Forbidden, NotFound) as error:
            self._unseen("the state", error)
            return []

    def _view_datasets(self, sources: Collection[DatasetName]) -> set[DatasetName]:
        found = {home for homes in self.configured.values() for home in homes}
        for project in sorted({each.project for each in (*sources, *found)}):
            try:
                listed = list_datasets(self.cloud, project)
            except (Forbidden, NotFound) as error:
                self._unseen(project, error)
                continue
            found.update(each.name for each in listed if each.labels.get(OWNER_LABEL) == "views")
        return found

    def _authorized(self, source: DatasetName) -> set[DatasetName]:
        try:
            named = grantees(get_dataset(self.cloud, source))
        except (Forbidden, NotFound) as error:
            self._unseen(source, error)
            return set()
        return {each.parent if isinstance(each, TableName) else each for each in named} - {source}

    def _listing(self, dataset: DatasetName) -> list[ListedTable]:
        if dataset not in self.listings:
            try:
                self.listings[dataset] = list_tables(self.cloud, dataset)
            except (Forbidden, NotFound) as error:
                self._unseen(dataset, error)
                self.listings[dataset] = []
        return self.listings[dataset]

    def _unseen(self, what: object, error: Exception) -> None:
        if is_passing(error):
            raise error
        if isinstance(error, Forbidden):
            self.warnings.append(f"Views that follow no rule may be missed: {what} is unreadable.")
