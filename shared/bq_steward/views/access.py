"""Our entries in the source's access list. Everybody else's pass through untouched."""

import itertools
import random
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from google.api_core.exceptions import Forbidden, PreconditionFailed

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import PassingFault, describe, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import some
from bq_steward.views.labels import is_managed
from bq_steward.views.observe import Observed
from bq_steward.views.plan import Change, Grants, Problem, Write
from bq_steward.warehouse._datasets import Dataset, Entry, get_dataset, grantee_of, set_access
from bq_steward.warehouse.catalog import find_table

#: Authorized views, datasets and routines that BigQuery allows one dataset.
LIMIT = 2500
_NEAR_LIMIT = 2250
_ATTEMPTS = 10
#: An access list gives the first name for the second.
READING_ROLES = ("READER", "roles/bigquery.dataViewer")
_MEMBER_KEYS = ("userByEmail", "groupByEmail", "domain", "specialGroup", "iamMember")

Grantee = TableName | DatasetName


@dataclass(frozen=True)
class Edit:
    change: Change | None = None
    entries: Sequence[Entry] = ()
    missing: Sequence[Grantee] = ()
    removed: Sequence[Grantee] = ()
    problems: Sequence[Problem] = ()
    warnings: Sequence[str] = ()
    #: When the list was written, by us or by whoever has the right.
    written: datetime | None = None


def intend(
    source: ViewSource, observed: Observed, writes: Sequence[Write], names: Collection[str]
) -> Grants:
    """What is to be authorized once `writes` are done. `names` are the ids that views have had."""
    homes = source.full, source.restricted
    removed = {write.view for write in writes if write.action == "remove"}
    written = observed.authorized or _presumed(source, observed)
    created: list[Grantee] = [write.view for write in writes if write.action == "create"]
    views = [*(name for name in observed.views if name not in removed), *created]
    fresh = frozenset(
        [
            *created,
            *(name for name, view in observed.views.items() if view.created > written),
            *(
                d
                for d in homes
                if d not in observed.datasets or observed.datasets[d].created > written
            ),
        ]
    )
    once_ours = {dataset.table(name) for dataset in homes for name in names} | removed
    vacated = frozenset(once_ours.difference(views, observed.foreign))
    if source.authorize == "dataset":
        return Grants(homes, fresh, frozenset(views), vacated)
    # Somebody else's view may rely on the dataset's entry.
    shared = {
        name.parent
        for name, other in observed.foreign.items()
        if "VIEW" in other.kind and not is_managed(other.kind, other.labels)
    }
    return Grants(views, fresh, frozenset(home for home in homes if home not in shared), vacated)


def _presumed(source: ViewSource, observed: Observed) -> datetime:
    """Without a record, views are authorized afresh. The two datasets' entries may be Terraform's,
    and are taken to be as new as the source's last change, which is the best that it tells.
    """
    trusted = source.authorize == "dataset" or observed.reviews_refused
    dataset = observed.datasets[source.source]
    return dataset.modified if trusted else datetime.min.replace(tzinfo=UTC)


def merge(dataset: Dataset, grants: Grants) -> Edit:
    """The list that `dataset` should have. Pure."""
    if dataset.access is None:
        unseen = f"The access list of {dataset.name} is not visible, so it was not checked."
        return Edit(warnings=[unseen])
    listed = [(entry, grantee_of(entry)) for entry in dataset.access]
    present = {grantee for _, grantee in listed}
    missing = [grantee for grantee in grants.wanted if grantee not in present]
    recreated = [each for each in grants.wanted if each in present and each in grants.fresh]
    stale = grants.needless | grants.vacated
    removed = [grantee for _, grantee in listed if grantee and grantee in stale]
    entries = [entry for entry, grantee in listed if grantee not in stale]
    entries += map(_entry, missing)
    parts = {"authorizes": missing, "authorizes again": recreated, "removes stale": removed}
    reason = "; ".join(f"{verb} {_named(names)}" for verb, names in parts.items() if names)
    count = sum(1 for entry in entries if entry.keys() & {"view", "dataset", "routine"})
    by_view = any(isinstance(grantee, TableName) for grantee in grants.wanted)
    tally = f"{count:,} authorized views, datasets and routines, and BigQuery allows {LIMIT:,}."
    tally += " `authorize: dataset` needs only two." if by_view else ""
    if count > LIMIT and missing:
        return Edit(problems=[Problem(dataset.name, f"its access list would hold {tally}")])
    return Edit(
        Change(dataset.name, "authorize", reason) if reason else None,
        entries,
        missing,
        removed,
        warnings=[f"{dataset.name} is near a limit: {tally}"] if count >= _NEAR_LIMIT else [],
    )


def authorize(cloud: Cloud, source: DatasetName, grants: Grants) -> Edit:
    """Read, merge and write, again for as long as somebody else writes in between."""
    for attempt in itertools.count(1):
        dataset = get_dataset(cloud, source)
        edit = merge(dataset, grants)
        # Another sync may have made one of these views since we listed them.
        if back := {v for v in grants.vacated.intersection(edit.removed) if find_table(cloud, v)}:
            grants = replace(grants, vacated=grants.vacated - back)
            edit = merge(dataset, grants)
        try:
            if edit.change:
                edit = replace(edit, written=set_access(cloud, dataset, edit.entries))
            break
        except PreconditionFailed as error:
            if attempt == _ATTEMPTS:
                raise PassingFault(f"The access list of {source} keeps changing.") from error
            time.sleep(random.uniform(0, cloud.pause_seconds * attempt))
        except Forbidden as error:
            dead = any(isinstance(v, TableName) for v in grants.fresh.intersection(grants.wanted))
            if edit.missing or dead or is_passing(error):
                raise
            # Where Terraform authorizes the datasets, we have no right to this list.
            warning = f"The access list of {source} was not tidied: {describe(error)}"
            return Edit(warnings=[warning], written=dataset.modified)
    return edit


def member_of(entry: Entry) -> str:
    """To whom an entry gives its role: an address, a domain or a special group."""
    name = next((str(entry[key]) for key in _MEMBER_KEYS if key in entry), "")
    return re.sub("^(user|group|serviceAccount|domain):", "", name)


def _entry(grantee: Grantee) -> Entry:
    if isinstance(grantee, TableName):
        return {"view": grantee.reference}
    reference = {"projectId": grantee.project, "datasetId": grantee.dataset}
    return {"dataset": {"dataset": reference, "targetTypes": ["VIEWS"]}}


def _named(grantees: Sequence[Grantee]) -> str:
    return some([str(grantee).removeprefix(f"{grantee.project}.") for grantee in grantees])
