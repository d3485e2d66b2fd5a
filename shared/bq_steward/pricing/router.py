"""The API for mart jobs: `Router(client).query(sql, mart=...)` in place of `client.query(sql)`."""

import copy
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict, cast

from google.api_core.exceptions import GoogleAPICallError
from google.cloud import bigquery

from bq_steward.pricing.naming import label_of, parse_mart
from bq_steward.pricing.refusals import Cause, refusal_cause, took_effect
from bq_steward.pricing.routes import Directions, RouteBook, default_directions
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError, cause_of, reason_of

log = logging.getLogger(__name__)

Mart = str | bigquery.TableReference | bigquery.Table

_NAMES_PROJECT = "dataset_project_id"


class OperatorArguments(TypedDict):
    project_id: str
    configuration: dict[str, Any]


class Router:
    """Runs `client`'s queries on their marts' routes. Threads may share one.

    `config` is steward.yaml, found as the command finds it unless it is named.
    """

    def __init__(
        self, client: bigquery.Client, config: str | os.PathLike[str] | None = None
    ) -> None:
        cloud = Cloud.connect(load_config(Path(config) if config else None))
        cloud.clients.bigquery = client  # the routes are read as the caller, in its project
        self._client = client
        self._pricing = required(cloud.config.pricing, "pricing")
        self._book = RouteBook(cloud)

    def route(self, mart: Mart) -> Directions:
        """Where the mart's jobs run: its route, or its fallback if there is none to trust."""
        if not isinstance(mart, str):
            mart = f"{mart.project}.{mart.dataset_id}.{mart.table_id}"
        elif mart.count(".") == 1 and ":" not in mart:
            mart = f"{self._client.project}.{mart}"
        return self._book.directions(parse_mart(mart))

    def query(
        self,
        query: str,
        job_config: bigquery.QueryJobConfig | None = None,
        *,
        mart: Mart | None = None,
        job_id_prefix: str | None = None,
        location: str | None = None,
    ) -> bigquery.QueryJob:
        """Run the query to its end, and return the job or raise its error.

        `mart` defaults to the job's destination. A job that BigQuery refuses for its route is run
        once more, on the mart's fallback. Nothing else is ever resubmitted.
        """
        job_config = job_config or bigquery.QueryJobConfig()
        mart = mart or job_config.destination
        if not mart:
            raise InputError("Name the query's mart with mart=, or give the job a destination.")
        configuration = _merged(job_config, self._client.default_query_job_config)

        def start(directions: Directions) -> bigquery.QueryJob:
            project, placed = self._place(configuration, directions)
            return self._client.query(
                query,
                cast(bigquery.QueryJobConfig, bigquery.QueryJobConfig.from_api_repr(placed)),
                job_id_prefix=job_id_prefix,
                location=location,
                project=project,
                job_retry=None,
            )

        directions = self.route(mart)
        job = None
        try:
            job = start(directions)
            return _finished(job)
        except GoogleAPICallError as error:
            cause = self._refusal(error, configuration, directions)
            if cause is None:
                raise
            fallback = self._book.remember(directions, cause)
            log.warning("%s: %s", fallback.table, fallback.reason)
            if fallback.route == directions.route:
                raise
            if job and self._may_have_written(job):
                error.add_note("Part of it may have taken effect, so it was not run again.")
                raise
        return _finished(start(fallback))

    def airflow_arguments(self, mart: Mart, configuration: Mapping[str, Any]) -> OperatorArguments:
        """`project_id` and `configuration` for BigQueryInsertJobOperator, which has no fallback."""
        if not isinstance(configuration.get("query"), Mapping):
            raise InputError('Only a query job has a route: the configuration needs "query".')
        project, placed = self._place(configuration, self.route(mart))
        return {"project_id": project, "configuration": placed}

    def _place(
        self, configuration: Mapping[str, Any], directions: Directions
    ) -> tuple[str, dict[str, Any]]:
        return place(configuration, self._client.project, directions, self._pricing.mart_label)

    def _refusal(
        self, error: GoogleAPICallError, configuration: Mapping[str, Any], directions: Directions
    ) -> Cause | None:
        """Why BigQuery refused the route, if it did and the default is somewhere else."""
        default = default_directions(self._pricing, directions.table, "")
        if self._place(configuration, directions) == self._place(configuration, default):
            return None
        cause = refusal_cause(reason_of(error), cause_of(error))
        return None if cause == "override" and not directions.reservation else cause

    def _may_have_written(self, job: bigquery.QueryJob) -> bool:
        job.reload()  # the error may have come from the results, with the job's state left behind
        if job.error_result is None:
            return True
        if not job.num_child_jobs:
            return False
        return any(map(took_effect, self._client.list_jobs(job.project, parent_job=job.job_id)))


def _merged(
    own: bigquery.QueryJobConfig, defaults: bigquery.QueryJobConfig | None
) -> dict[str, Any]:
    """The job's configuration over the client's, as the client itself would send it."""
    below = defaults.to_api_repr() if defaults else {"query": {}}
    above = own.to_api_repr()
    query = below["query"] | above["query"]
    if query.get("useLegacySql") is None:
        query["useLegacySql"] = False
    return {k: v for k, v in (below | above | {"query": query}).items() if v is not None}


def _finished(job: bigquery.QueryJob) -> bigquery.QueryJob:
    job.result(job_retry=None)
    return job


def place(
    configuration: Mapping[str, Any], home: str, directions: Directions, mart_label: str
) -> tuple[str, dict[str, Any]]:
    """Route the REST API's JobConfiguration of a query that would have run in `home`.

    Its SQL is never touched.
    """
    placed = copy.deepcopy(dict(configuration))
    query = placed["query"]
    # The label charges the job to this mart, whatever it writes.
    placed["labels"] = {mart_label: label_of(directions.table), **(placed.get("labels") or {})}
    if placed.get("reservation"):  # the caller has chosen
        return home, placed
    if directions.reservation:
        return home, placed | {"reservation": directions.reservation}
    if directions.project in (None, home):
        return home, placed
    properties = query.get("connectionProperties") or []
    keys = {each["key"] for each in properties}
    if "session_id" in keys or query.get("createSession"):
        log.warning("%s stays in %s: a session cannot change project.", directions.table, home)
        return home, placed
    if query.get("useLegacySql") not in (False, "false", "False"):
        log.warning("%s stays in %s: it needs useLegacySql set to false.", directions.table, home)
        return home, placed
    # BigQuery looks for `dataset.table` in the job's project, unless this property says otherwise.
    if _NAMES_PROJECT not in keys:
        query["connectionProperties"] = [*properties, {"key": _NAMES_PROJECT, "value": home}]
    for key in ("defaultDataset", "destinationTable"):
        if query.get(key):
            query[key].setdefault("projectId", home)
    return directions.project or home, placed
