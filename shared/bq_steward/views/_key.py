"""The key of `show_as: hash`: made once, in a dataset of its own that only views may read.

BigQuery shows a reader the SQL of a view, and the constants of a query in its plan. So the key is
a row that the views join. It is in no function either, which a reader could call on a guess.
"""

import secrets
from base64 import b64encode
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from google.api_core.exceptions import Conflict, Forbidden, NotFound
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.errors import StewardError, describe, is_passing
from bq_steward.runtime.jobs import run_load
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.state import Event, StateTable
from bq_steward.runtime.templates import render
from bq_steward.runtime.wording import some
from bq_steward.views._forms import HASH
from bq_steward.views.access import READING_ROLES, Grantee, member_of, merge
from bq_steward.views.definitions import forms_of
from bq_steward.views.memory import JOB, key_table
from bq_steward.views.observe import Observed
from bq_steward.views.plan import Change, Grants, KeyPlan, Problem, ViewPlan
from bq_steward.warehouse._datasets import Dataset, get_dataset

_PADS = {"inner_pad": 0x36, "outer_pad": 0x5C}
_SCHEMA = [bigquery.SchemaField(name, "BYTES", "REQUIRED") for name in _PADS]
_EVERYBODY = ("projectReaders", "projectWriters", "allAuthenticatedUsers", "allUsers")
_KEY_BYTES = 64  # a block of SHA-256


class KeyRecord(Event):
    """That the key of the hashes was made. Its fingerprint tells nothing of it."""

    table: TableName
    fingerprint: str
    made_at: datetime


KEYS = StateTable(JOB, "keys", KeyRecord, key=lambda each: each.table, first_wins=True)


@dataclass(frozen=True)
class Key:
    """What there is of the key."""

    table: TableName
    dataset: Dataset | None
    record: KeyRecord | None
    #: Of the table's rows, of which there should be one.
    fingerprints: Sequence[str]

    def check(self, *, in_use: bool) -> None:
        """`in_use` says that a view hashes, which proves a key if the record is lost too."""
        if self.record:
            if list(self.fingerprints) == [self.record.fingerprint]:
                return
        elif len(self.fingerprints) == 1 or not (self.fingerprints or in_use):
            return
        raise StewardError(
            f"The key of the hashes in {self.table} is "
            f"{'not the one that was made' if self.fingerprints else 'gone'}. Another would change "
            "every hash, so none is made. Restore the table from time travel or a snapshot, or see "
            '"If the key is lost" in docs/show-as.md. No view was changed.'
        )


def observe_key(cloud: Cloud) -> Key:
    table = key_table(cloud.config)
    # The record first: it is written last, so a key that it tells of was there to be seen.
    record = next(iter(KEYS.read(cloud, keys=[str(table)])), None)
    try:
        dataset = get_dataset(cloud, table.parent)
    except NotFound:
        return Key(table, None, record, ())
    return Key(table, dataset, record, _fingerprints(cloud, table))


def hashing(observed: Observed) -> set[TableName]:
    """Our views that hash today."""
    return {name for name, view in observed.views.items() if HASH in forms_of(view.sql).values()}


def readers_of_key(key: Key, restricted: Dataset | None) -> list[str]:
    """Those on the key's access list who are a broad group, or only read the restricted views."""
    entries = (key.dataset and key.dataset.access) or ()
    analysts = {
        member_of(entry)
        for entry in (restricted and restricted.access) or ()
        if entry.get("role") in READING_ROLES
    }
    return sorted(
        {member_of(entry) for entry in entries if "role" in entry} & {*analysts, *_EVERYBODY}
    )


def with_key(plan: ViewPlan, observed: Observed, cloud: Cloud) -> ViewPlan:
    """`plan`, with what its hashes need. Without any, it costs no request."""
    before = hashing(observed)
    views = before.difference(write.view for write in plan.writes)
    views |= {w.view for w in plan.writes if w.definition and HASH in w.definition.forms.values()}
    if not views:
        return plan
    table = key_table(cloud.config)
    try:
        key = observe_key(cloud)
    except Forbidden as error:
        if is_passing(error):
            raise
        cause = f"The key of the hashes in {table} cannot be read. {describe(error)}"
        return replace(plan, key=KeyPlan(table, refused=cause), warnings=[*plan.warnings, cause])
    key.check(in_use=bool(before))
    grants = _grants(plan, observed, key, views, cloud.config.views)
    changes = [] if key.fingerprints else [Change(table, "create", "the key of the hashes")]
    problems: Sequence[Problem] = ()
    if key.dataset:
        edit = merge(key.dataset, grants)
        access_change, problems = edit.change, edit.problems
    else:
        access_change = Change(table.parent, "authorize", "authorizes the views that hash")
    warnings = list(plan.warnings)
    if readers := readers_of_key(key, observed.datasets.get(plan.source.restricted)):
        warnings.append(f"{some(readers)} may read {table}, and so can hash a guess.")
    return replace(
        plan,
        warnings=warnings,
        key=KeyPlan(table, changes, key.record is not None, grants, access_change),
        problems=[*plan.problems, *problems],
    )


def settle_key(plan: KeyPlan, cloud: Cloud) -> None:
    """Make the key and its record, where the plan found none. Of two syncs, one makes it."""
    if plan.recorded:
        return
    key = observe_key(cloud)  # the plan may be old
    key.check(in_use=not plan.creations)
    if not key.fingerprints:
        _make(cloud, plan.table)
    if not key.record:
        key = replace(key, fingerprints=_fingerprints(cloud, plan.table))
        key.check(in_use=True)
        [fingerprint] = key.fingerprints
        KEYS.load(cloud, [KeyRecord(table=key.table, fingerprint=fingerprint, made_at=cloud.now())])


def _make(cloud: Cloud, name: TableName) -> None:
    table = bigquery.Table(str(name), _SCHEMA)
    table.description = "The key of bq-steward's hashes. Never change, drop or share it."
    create_table(cloud, table, "key")
    secret = secrets.token_bytes(_KEY_BYTES)
    row = {pad: b64encode(bytes(b ^ mask for b in secret)).decode() for pad, mask in _PADS.items()}
    try:
        # A load is in no job's text and no log.
        run_load(cloud, name, _SCHEMA, [row], step="views-key", only_if_empty=True)
    except Conflict:  # another sync was first
        return


def _fingerprints(cloud: Cloud, table: TableName) -> list[str]:
    sql = render("bq_steward.views", "key", table=table)
    try:
        return [row[0] for row in query(cloud, sql, step="views-key")]
    except NotFound:
        return []


def _grants(
    plan: ViewPlan,
    observed: Observed,
    key: Key,
    views: Collection[TableName],
    sources: Sequence[ViewSource],
) -> Grants:
    """As on the source, but for the views that hash alone."""
    home = plan.source.restricted
    made: dict[Grantee, datetime] = {name: each.created for name, each in observed.views.items()}
    made |= {name: each.created for name, each in observed.datasets.items()}
    wanted: list[Grantee] = [home] if plan.source.authorize == "dataset" else [*sorted(views)]
    fresh = frozenset(
        name
        for name in wanted
        if not (key.dataset and name in made) or made[name] > key.dataset.modified
    )
    needless: set[Grantee] = {name for name in observed.views if name not in wanted}
    if not any(each.restricted == home and each.authorize == "dataset" for each in sources):
        needless.add(home)
    return Grants(wanted, fresh, frozenset(needless.difference(wanted)), plan.grants.vacated)
