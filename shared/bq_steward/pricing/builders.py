"""Who builds tables in a project: the candidates for `pricing.principals`."""

from dataclasses import dataclass

from bq_steward.pricing.history import window_of
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.jobs import JOB_LABEL, Parameters
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import region, render


@dataclass(frozen=True)
class Builder:
    principal: str
    tables: int
    jobs: int
    slot_hours: float


def find_builders(cloud: Cloud, project: str, days: int = 7) -> list[Builder]:
    """The accounts whose queries in `project` wrote tables, the heaviest first."""
    sql = render(__package__, "builders", region=region(project, cloud.config.location))
    parameters: Parameters = {"since": window_of(cloud, days).start, "own_label": JOB_LABEL}
    return [
        Builder(row.user_email, row.table_count, row.job_count, row.slot_ms / 3_600_000)
        for row in query(cloud, sql, parameters, step="pricing-init")
    ]
