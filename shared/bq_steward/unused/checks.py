"""What `doctor` checks for the unused-tables job."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial

from google.api_core.exceptions import Forbidden, NotFound

from bq_steward.runtime.checks import Check, account_to_grant, grant_command, probe
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.wording import counted, some
from bq_steward.unused._evidence.doubts import log_hole
from bq_steward.unused._evidence.inventory import Inventory, idle_globs, take_inventory
from bq_steward.unused._evidence.observation import ask, find_roots
from bq_steward.unused._evidence.rollup import last_extended, logged_days, open_rollup
from bq_steward.unused._stages.checks import notice_checks
from bq_steward.unused._store import KEEPS
from bq_steward.warehouse._datasets import get_dataset
from bq_steward.warehouse.audit_log import find_audit_log
from bq_steward.warehouse.history import (
    SHARING_PERMISSION,
    History,
    job_projects,
    may_share,
    probe_job_history,
)
from bq_steward.warehouse.lineage import Search, search_lineage
from bq_steward.warehouse.nodes import entity_of
from bq_steward.warehouse.storage import storage_rows

_SHARING_ROLE = "sharedDatasetUsageViewer"
#: Scans are at most a month apart, and a log bucket keeps about that long by default.
_STALE_DAYS = 31
_CROWDS = ("projectReaders", "projectWriters", "allAuthenticatedUsers", "allUsers")
_SINK = (
    "Route the data-access log of every project to BigQuery (docs/unused-tables.md has the "
    "command) and name its table as `audit_log`. A sink has no entries from before it was made."
)


def checks(cloud: Cloud) -> Iterator[Check]:
    config = cloud.config
    settings = required(config.unused, "unused")
    account = account_to_grant(cloud)
    inventory = cache(lambda: take_inventory(cloud))

    def grants(role: str, *projects: str) -> str:
        return "\n".join(grant_command(p, f"roles/{role}", account) for p in projects)

    fix = grants("bigquery.metadataViewer", *settings.projects)
    listing = probe("Tables", lambda: _tables(inventory()), fix)
    yield listing
    if listing.status == "ok":
        yield from _scope_checks(cloud, inventory())
        yield from notice_checks(cloud, inventory())
    for project in job_projects(config):
        fix = grants("bigquery.resourceViewer", project)
        attempt = partial(_works, "It can be read.", probe_job_history, cloud, project)
        yield probe(f"Job history of {project}", attempt, fix)
    for project in settings.projects:
        fix = (
            f"gcloud iam roles create {_SHARING_ROLE} --project={project} "
            f"--permissions={SHARING_PERMISSION}\n"
            + grant_command(project, f"projects/{project}/roles/{_SHARING_ROLE}", account)
        )
        attempt = partial(_subscribers, cloud, project)
        yield probe(f"Subscribers of {project}", attempt, fix, optional=True)
    yield from _log_checks(
        cloud, grants("bigquery.dataViewer", (config.audit_log or config).project)
    )
    yield from _rollup_checks(cloud, account)
    projects = list(dict.fromkeys([config.project, *job_projects(config)]))
    enable = [f"gcloud services enable datalineage.googleapis.com --project={p}" for p in projects]
    fix = "\n".join([*enable, grants("datalineage.viewer", *projects)])
    yield probe("Data Lineage", lambda: _lineage(cloud), fix, optional=True)
    for project in settings.projects:
        fix = (
            f"ALTER PROJECT `{project}` SET OPTIONS "
            f"(`region-{config.location.lower()}.enable_info_schema_storage` = TRUE)"
        )
        attempt = partial(_works, "TABLE_STORAGE is on.", storage_rows, cloud, project)
        yield probe(f"Table sizes of {project}", attempt, fix, optional=True)
    yield probe(
        "Keep marks",
        lambda: counted(sum(mark.kept for mark in KEEPS.read(cloud)), "mark"),
        f"Grant {account} roles/bigquery.dataEditor on {config.state_dataset('unused')}.",
        optional=True,
    )


def _tables(inventory: Inventory) -> str:
    if inventory.forbidden:
        raise StewardError(f"The tables of {some(inventory.forbidden, 5)} may not be listed.")
    if not (inventory.listed or inventory.elsewhere):
        raise StewardError("No dataset can be seen in `unused.projects`.")
    datasets = counted(len(inventory.listed), "dataset")
    return f"{counted(len(inventory.subjects), 'table')} in {datasets}"


def _scope_checks(cloud: Cloud, inventory: Inventory) -> Iterator[Check]:
    if inventory.elsewhere:
        fix = "Write a configuration for each location."
        yield Check("Locations", "warning", f"Not covered: {some(inventory.places)}.", fix)
    if required(cloud.config.unused, "unused").roots:
        roots = partial(find_roots, cloud.config, inventory)
        yield probe("Roots", lambda: some(roots()), "Correct `unused.roots`.")
    if idle := idle_globs(cloud, inventory.subjects.values()):
        detail = f"No table matches {some(idle, 5)}."
        yield Check("Keep list", "warning", detail, "Write `unused.keep` as PROJECT.DATASET.TABLE.")


def _log_checks(cloud: Cloud, grant: str) -> Iterator[Check]:
    named = cloud.config.audit_log
    if named is None:
        yield Check("Audit log", "warning", "None is set up, so no table can be `unused`.", _SINK)
        return
    holes: list[str] = []

    def read() -> str:
        log = find_audit_log(cloud, named)
        settings = required(cloud.config.unused, "unused")
        coverage = logged_days(open_rollup(cloud, History(log, (), {}), ask(cloud)))
        projects = settings.projects
        holes.extend(dict.fromkeys(filter(None, (log_hole(cloud, coverage, p) for p in projects))))
        return f"{log.table}, {log.layout.replace('_', ' ')}" if log else f"{named}, still empty"

    reading = probe("Audit log", read, f"Correct `audit_log`, or: {grant}")
    yield reading
    if holes:
        detail = f"No table there can be `unused` while {'; '.join(holes)}."
        yield Check("Audit log coverage", "warning", detail, _SINK)
    elif reading.status == "ok":
        yield Check("Audit log coverage", "ok", "It covers the whole window.")


def _rollup_checks(cloud: Cloud, account: str) -> Iterator[Check]:
    rollup = open_rollup(cloud, History(None, (), {}), ask(cloud))
    dataset = rollup.table.parent

    def age() -> str:
        with suppress(NotFound):
            if last := last_extended(days := rollup.days()):
                ago = (rollup.now - last).days
                said = f"{counted(len(days), 'day')}, last extended {counted(ago, 'day')} ago."
                if ago > _STALE_DAYS:
                    raise StewardError(f"{said} A day that leaves the log unread stays a gap.")
                return said
        return "The first scan will make it."

    def readers() -> str:
        with suppress(NotFound, Forbidden):
            entries = get_dataset(cloud, dataset).access or ()
            kinds = ("specialGroup", "iamMember", "domain")
            names = ((kind, entry[kind]) for entry in entries for kind in kinds if kind in entry)
            if wide := [name for kind, name in names if kind == "domain" or name in _CROWDS]:
                raise StewardError(f"It says who read what, and {dataset} is open to {some(wide)}.")
        return f"No domain or default group is seen in the access list of {dataset}."

    fix = f"Run `bq-steward unused scan`. {account} needs roles/bigquery.dataEditor on {dataset}."
    yield probe("Rollup", age, fix, optional=True)
    fix = f"Grant {dataset} only to those who may read the audit log."
    yield probe("Readers of the rollup", readers, fix, optional=True)


def _subscribers(cloud: Cloud, project: str) -> str:
    if not may_share(cloud, project):
        return "Nobody has linked a dataset of it."
    probe_job_history(cloud, project, sharing=True)
    return "Their reads can be seen."


def _lineage(cloud: Cloud) -> str:
    search = Search(deque([entity_of(KEEPS.table(cloud))]))
    search_lineage(cloud, search)
    if search.gap:
        raise StewardError(search.gap)
    return "It can be searched."


def _works(said: str, attempt: Callable[[Cloud, str], object], cloud: Cloud, project: str) -> str:
    attempt(cloud, project)
    return said
