"""Where BigQuery's past is written down, and how much of that the caller may read."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import InputError, describe
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.warehouse.audit_log import AuditLog, find_audit_log, log_coverage
from bq_steward.warehouse.catalog import regional_sql

#: How far back INFORMATION_SCHEMA.JOBS goes.
JOB_HISTORY_DAYS = 180
#: What SHARED_DATASET_USAGE needs. No role that only reads has it.
SHARING_PERMISSION = "bigquery.datasets.listSharedDatasetUsage"


@dataclass(frozen=True)
class History:
    log: AuditLog | None
    #: The projects whose jobs can be read, and why the others' cannot.
    projects: tuple[str, ...]
    refused: Mapping[str, Exception]
    #: The projects whose subscribers' reads can be read, of those for which that was asked.
    sharing: Collection[str] = ()
    #: The others of those, unless they are known to have no subscriber.
    unseen_subscribers: Collection[str] = ()

    @property
    def gaps(self) -> tuple[str, ...]:
        return tuple(
            f"The job history of {project} cannot be read: {describe(error)}"
            for project, error in self.refused.items()
        )


def job_projects(config: Config) -> list[str]:
    """Every project in which the configuration says that people or pipelines run jobs."""
    projects: list[str] = []
    if config.unused:
        projects += [*config.unused.projects, *config.unused.job_projects]
    if config.pricing:
        projects += config.pricing.job_projects
        projects += filter(None, (target.project for target in config.pricing.targets.values()))
    return list(dict.fromkeys(projects))


def open_history(
    cloud: Cloud,
    log: AuditLog | None,
    projects: Iterable[str] = (),
    *,
    sharing: Collection[str] = (),
) -> History:
    """`log`, and the job history of `projects` and of those that the configuration names.

    Of the projects in `sharing`, also what subscribers read through their linked datasets.
    """
    wanted = dict.fromkeys([*projects, *job_projects(cloud.config)])
    # Our own project's history only helps to tell our own jobs: it is no loss if refused.
    asked = list(dict.fromkeys([*wanted, cloud.config.project]))
    shared = set()

    def refusal(project: str) -> Exception | None:
        if project in sharing:
            with suppress(BadRequest, Forbidden, NotFound):
                probe_job_history(cloud, project, sharing=True)
                shared.add(project)
                return None
        try:
            probe_job_history(cloud, project)
        except (Forbidden, NotFound) as error:
            return error
        return None

    errors = dict(zip(asked, each(cloud, "Opening job histories", refusal, asked), strict=True))
    return History(
        log,
        tuple(project for project, error in errors.items() if error is None),
        {project: error for project, error in errors.items() if error and project in wanted},
        frozenset(shared),
        [project for project in sharing if project not in shared and may_share(cloud, project)],
    )


def readable_history(cloud: Cloud, projects: Iterable[str]) -> tuple[History, tuple[str, ...]]:
    """As much history as can be had, and a sentence for each part that cannot."""
    log, gaps = None, ["No audit log is set up, so only query jobs are seen."]
    if cloud.config.audit_log:
        try:
            log = find_audit_log(cloud, cloud.config.audit_log)
            if log:  # seeing a table is not yet reading it
                log_coverage(cloud, log, cloud.now())
            gaps = [] if log else ["The audit log has no entry yet, so only query jobs are seen."]
        except (Forbidden, InputError) as error:
            log, gaps = None, [f"The audit log cannot be read: {describe(error)}"]
    history = open_history(cloud, log, projects)
    return history, (*gaps, *history.gaps)


def probe_job_history(cloud: Cloud, project: str, *, sharing: bool = False) -> None:
    """Raise if the project's JOBS cannot be read, or with `sharing` its SHARED_DATASET_USAGE."""
    sql = regional_sql(cloud, project, "job_history_probe", sharing=sharing)
    query(cloud, sql, {"now": cloud.now()}, step="job-history")


def may_share(cloud: Cloud, project: str) -> bool:
    """Whether anybody may have linked one of its datasets. Reading metadata is enough to ask."""
    with suppress(BadRequest, Forbidden, NotFound):
        return any(query(cloud, regional_sql(cloud, project, "links"), step="job-history"))
    return True
