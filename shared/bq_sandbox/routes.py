"""The route table. A handler asks for any further permission that its request needs."""

import re
from collections.abc import Callable
from typing import NamedTuple

from bq_sandbox import control, importers
from bq_sandbox.bigquery import datasets, jobs, policies, tabledata, tables, uploads
from bq_sandbox.errors import unimplemented
from bq_sandbox.services import lineage, pubsub, sheets, slack, slack_clicks
from bq_sandbox.sql import reservations, shared_usage, table_storage
from bq_sandbox.world import Call


class Route(NamedTuple):
    method: str
    path: str
    permission: str | None
    handler: Callable[[Call], object]


_PROJECT = "/bigquery/v2/projects/{project}"
_DATASET = _PROJECT + "/datasets/{dataset}"
_TABLE = _DATASET + "/tables/{table}"
_RESULT_TABLE = _PROJECT + "/datasets/(?P<dataset>_[0-9a-f]+)/tables/(?P<table>anon[0-9a-f]+)"
_ROW_POLICIES = _TABLE + "/rowAccessPolicies"
_LINEAGE = "/v1/projects/{project}/locations/{location}"
_TOPIC = "/v1/projects/{project}/topics/{name}"
_SUBSCRIPTION = "/v1/projects/{project}/subscriptions/{name}"

ROUTES = (
    Route("POST", _PROJECT + "/queries", "bigquery.jobs.create", jobs.query),
    Route("GET", _PROJECT + "/queries/{job}", None, jobs.results),
    Route("POST", _PROJECT + "/jobs", "bigquery.jobs.create", jobs.insert),
    Route("GET", _PROJECT + "/jobs", "bigquery.jobs.list", jobs.list_),
    Route("GET", _PROJECT + "/jobs/{job}", None, jobs.get),
    Route("POST", _PROJECT + "/jobs/{job}/cancel", None, jobs.cancel),
    Route("POST", f"/upload{_PROJECT}/jobs", "bigquery.jobs.create", uploads.begin),
    Route("PUT", f"/upload{_PROJECT}/jobs", "bigquery.jobs.create", uploads.resume),
    Route("POST", _PROJECT + "/datasets", "bigquery.datasets.create", datasets.insert),
    Route("GET", _PROJECT + "/datasets", None, datasets.list_),
    Route("GET", _DATASET, "bigquery.datasets.get", datasets.get),
    Route("PATCH", _DATASET, None, datasets.update),
    Route("PUT", _DATASET, None, datasets.update),
    Route("DELETE", _DATASET, "bigquery.datasets.delete", datasets.delete),
    Route("POST", _DATASET + "/tables", "bigquery.tables.create", tables.insert),
    Route("GET", _DATASET + "/tables", "bigquery.tables.list", tables.list_),
    Route("GET", _DATASET + "/routines", "bigquery.routines.list", datasets.list_routines),
    Route("GET", _RESULT_TABLE, None, jobs.result_table),
    Route("GET", _TABLE, "bigquery.tables.get", tables.get),
    Route("PATCH", _TABLE, "bigquery.tables.update", tables.update),
    Route("PUT", _TABLE, "bigquery.tables.update", tables.update),
    Route("DELETE", _TABLE, None, tables.delete),
    Route("POST", _TABLE + "/insertAll", "bigquery.tables.updateData", tabledata.insert_all),
    Route("GET", _TABLE + "/data", "bigquery.tables.getData", tabledata.list_),
    Route("POST", _TABLE + ":getIamPolicy", "bigquery.tables.getIamPolicy", policies.get),
    Route("POST", _TABLE + ":setIamPolicy", "bigquery.tables.setIamPolicy", policies.set_),
    Route("POST", _TABLE + ":testIamPermissions", None, policies.test),
    Route("POST", _ROW_POLICIES, "bigquery.rowAccessPolicies.create", policies.add_row_policy),
    Route("GET", _ROW_POLICIES, "bigquery.rowAccessPolicies.list", policies.list_row_policies),
    Route("POST", _LINEAGE + ":searchLinks", "datalineage.locations.searchLinks", lineage.links),
    Route("POST", _LINEAGE + ":searchLineageStreaming", "datalineage.events.get", lineage.walk),
    Route("PUT", _TOPIC, "pubsub.topics.create", pubsub.create_topic),
    Route("GET", _TOPIC, "pubsub.topics.get", pubsub.get_topic),
    Route("POST", _TOPIC + ":publish", None, pubsub.publish),
    Route("PUT", _SUBSCRIPTION, "pubsub.subscriptions.create", pubsub.subscribe),
    Route("POST", _SUBSCRIPTION + ":pull", "pubsub.subscriptions.consume", pubsub.pull),
    Route("POST", _SUBSCRIPTION + ":acknowledge", "pubsub.subscriptions.consume", pubsub.ack),
    Route("GET", "/v4/spreadsheets/{sheet}", None, sheets.get),
    Route("GET", "/v4/spreadsheets/{sheet}/values/(?P<range>.+)", None, sheets.values),
    Route("POST", "/slack/api/{method}", None, slack.api),
    Route("POST", "/slack/upload/{file}", None, slack.upload),
    Route("GET", "/sandbox/requests", None, control.requests),
    Route("DELETE", "/sandbox/requests", None, control.clear_requests),
    Route("GET", "/sandbox/slack", None, slack.posted),
    Route("GET", "/sandbox/slack/dialogs", None, slack.dialogs),
    Route("PUT", "/sandbox/slack/users/{user}", None, slack.put_user),
    Route("PUT", "/sandbox/slack/app", None, slack_clicks.install),
    Route("POST", "/sandbox/slack/click", None, slack_clicks.click),
    Route("POST", "/sandbox/slack/submit", None, slack_clicks.submit),
    Route("GET", "/sandbox/pubsub", None, pubsub.pending),
    Route("POST", "/sandbox/flush", None, control.flush),
    Route("POST", "/sandbox/clock", None, control.advance),
    Route("POST", "/sandbox/settings", None, control.settings),
    Route("POST", "/sandbox/faults", None, control.add_fault),
    Route("DELETE", "/sandbox/faults", None, control.clear_faults),
    Route("POST", "/sandbox/grants", None, control.grant),
    Route("PUT", "/sandbox/sheets/{sheet}", None, sheets.put),
    Route("POST", "/sandbox/import/audit", None, importers.audit),
    Route("POST", "/sandbox/import/jobs", None, importers.jobs),
    Route("POST", "/sandbox/import/shared-usage", None, shared_usage.add),
    Route("POST", "/sandbox/import/reservations", None, reservations.add),
    Route("POST", "/sandbox/import/storage", None, table_storage.add),
    Route("POST", "/sandbox/import/lineage", None, lineage.add),
)
_PATTERNS = [re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.path)) for route in ROUTES]


def find_route(method: str, path: str) -> tuple[Route, dict[str, str]]:
    for route, pattern in zip(ROUTES, _PATTERNS, strict=True):
        if route.method == method and (match := pattern.fullmatch(path)):
            return route, match.groupdict()
    raise unimplemented(f"{method} {path}")
