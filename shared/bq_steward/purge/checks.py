"""What `doctor` checks for purges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.ledger._revivals import REVIVALS
from bq_steward.purge._model.requests import PLAN_LIFE
from bq_steward.purge._plan.scope import check_dataset
from bq_steward.purge._tables.backups import check_backup_dataset
from bq_steward.purge._tables.copies import survey_copies
from bq_steward.purge._tables.signatures import approvers, read_signed
from bq_steward.purge._tables.state import DECISIONS, PLANS
from bq_steward.runtime.checks import Check, probe, require_permissions
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.wording import counted, some
from bq_steward.warehouse._copies import known_projects
from bq_steward.warehouse.catalog import list_tables

_ON_A_SHARD = [f"bigquery.tables.{name}" for name in ("getData", "updateData", "createSnapshot")]
_REFUSED = "This account may not look at it."
_AS_PURGE_ACCOUNT = "Add --impersonate with the purge account, or grant"


def checks(cloud: Cloud) -> Iterator[Check]:
    config = cloud.config.purge
    if config is None:
        return
    for dataset in config.datasets:
        found = probe(
            f"Purge dataset {dataset}",
            partial(_dataset, cloud, dataset),
            f"Mend `purge.datasets`, or grant roles/bigquery.metadataViewer on {dataset}.",
        )
        yield found
        if found.status == "ok":
            # Only those who apply a purge need it.
            yield probe(
                f"Erasing in {dataset}",
                partial(_may_erase, cloud, dataset),
                f"{_AS_PURGE_ACCOUNT} roles/bigquery.dataEditor on {dataset}.",
                optional=True,
            )
    backups = config.backup_dataset
    found = probe(
        f"Purge backups in {backups}",
        partial(_backups, cloud, backups),
        f"{_AS_PURGE_ACCOUNT} roles/bigquery.dataOwner on {backups}. It must be in "
        f"{cloud.config.location}, with no default partition expiration: "
        f"bq update --default_partition_expiration 0 {backups.project}:{backups.dataset}",
    )
    # Few should see that dataset, so being refused is no fault of the setup.
    yield replace(found, status="warning") if found.detail == _REFUSED else found
    yield probe(
        "Copies of purged tables",
        partial(_copies, cloud),
        f"{_AS_PURGE_ACCOUNT} roles/bigquery.metadataViewer on "
        f"{', '.join(known_projects(cloud.config))}, and with an `unused` section "
        f"roles/bigquery.dataViewer on {REVIVALS.table(cloud).parent}. Until then no date is "
        "certain.",
        optional=True,
    )
    yield probe(
        "Purge requests",
        lambda: f"{counted(len(DECISIONS.read(cloud)), 'decision')} on record.",
        f"{_AS_PURGE_ACCOUNT} roles/bigquery.dataEditor on {DECISIONS.table(cloud).parent}.",
        optional=True,
    )
    if config.approvers:
        yield probe(
            "Purge approvers",
            partial(_approvers, cloud),
            "Name two or more people in `purge.approvers`, each under their own address.",
            optional=True,
        )
        yield probe(
            "Purge approvals",
            partial(_signatures, cloud),
            "Add this account to Terraform's `purge_requesters`, or grant bigquery.jobs.get on "
            f"{cloud.config.project}. Cancel a plan that was changed, and find out who changed it.",
            optional=True,
        )


def _approvers(cloud: Cloud) -> str:
    listed = approvers(cloud)
    if shared := [each for each in listed if each.endswith(".gserviceaccount.com")]:
        raise StewardError(f"Whoever may impersonate {some(shared)} can approve their own plan.")
    if len(listed) == 1:
        raise StewardError(f"Nobody can approve a plan that {listed[0]} makes.")
    return f"A plan needs one of {some(listed)}, other than its planner."


def _signatures(cloud: Cloud) -> str:
    plans = PLANS.read(cloud, since=cloud.now() - PLAN_LIFE)
    if changed := [plan.id for plan in plans if read_signed(cloud, plan).was_changed]:
        raise StewardError(f"Changed after it was signed: {some(changed)}.")
    return f"The signatures of {counted(len(plans), 'recent plan')} were read."


def _copies(cloud: Cloud) -> str:
    survey = survey_copies(cloud, [], cloud.now())
    if survey.unseen:
        raise StewardError(" ".join(survey.unseen))
    return f"They can be listed in {counted(len(survey.projects), 'project')}."


def _dataset(cloud: Cloud, name: DatasetName) -> str:
    check_dataset(cloud, name)
    return f"It is in {cloud.config.location}."


def _may_erase(cloud: Cloud, dataset: DatasetName) -> str:
    table = next((each.name for each in list_tables(cloud, dataset) if each.kind == "TABLE"), None)
    if table is None:
        raise StewardError("It has no table on which to test the permissions.")
    require_permissions(cloud, table, _ON_A_SHARD)
    return f"Tested on {table}."


def _backups(cloud: Cloud, name: DatasetName) -> str:
    try:
        check_backup_dataset(cloud, cloud.bigquery.get_dataset(str(name), **cloud.limits))
    except NotFound:
        return "It does not exist yet. The first plan creates it."
    except Forbidden as error:
        raise StewardError(_REFUSED) from error
    return "Its location and expiration are right."
