"""A client for a running sandbox: its control routes, and shortcuts for seeding it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import requests
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession
from google.cloud import bigquery
from google.oauth2.credentials import Credentials

Json = dict[str, Any]


class RemoteError(Exception):
    """The sandbox refused a control call, or is not there."""


class Remote:
    def __init__(self, url: str) -> None:
        self.url = url
        self._session = requests.Session()
        self._session.trust_env = False
        self._ahead = timedelta()
        self._datasets: set[str] = set()
        self.admin = self.client()

    def client(self, project: str = "sandbox", principal: str | None = None) -> bigquery.Client:
        """An ordinary BigQuery client, as `principal` or as the administrator."""
        credentials = Credentials(principal) if principal else AnonymousCredentials()
        session = AuthorizedSession(credentials)
        session.trust_env = False
        options = {"api_endpoint": self.url}
        return bigquery.Client(project, credentials, session, client_options=options)

    def call(self, method: str, path: str, body: object = None) -> Any:
        try:
            reply = self._session.request(method, self.url + path, json=body, timeout=3600)
        except requests.ConnectionError as error:
            raise RemoteError(f"No sandbox answers at {self.url}.") from error
        if not reply.ok:
            raise RemoteError(reply.json()["error"]["message"])
        return reply.json()

    def dataset(self, name: str, **resource: Any) -> None:
        """Create `P.D`. `resource` holds further fields of the REST resource."""
        project, dataset = name.rsplit(".", 1)
        reference = {"projectId": project, "datasetId": dataset}
        body = bigquery.Dataset.from_api_repr({"datasetReference": reference, **resource})
        self.admin.create_dataset(body, exists_ok=not resource)
        self._datasets.add(name)

    def table(
        self,
        name: str,
        schema: Mapping[str, str] | Sequence[Json] = (),
        rows: Sequence[Json] = (),
        *,
        age_days: float = 0,
        **resource: Any,
    ) -> None:
        """Create `P.D.T`, and its dataset if need be. `schema` is REST fields or {name: type}."""
        dataset = name.rpartition(".")[0]
        if dataset not in self._datasets:
            self.dataset(dataset)
        if isinstance(schema, Mapping):
            schema = [{"name": column, "type": kind} for column, kind in schema.items()]
        created = self.now() - timedelta(days=age_days)
        body = {
            "tableReference": bigquery.TableReference.from_string(name).to_api_repr(),
            "creationTime": str(int(created.timestamp() * 1000)),
            **({"schema": {"fields": list(schema)}} if schema else {}),
            **resource,
        }
        self.admin.create_table(bigquery.Table.from_api_repr(body))
        if rows:
            self.load(name, rows)

    def view(self, name: str, sql: str, *, age_days: float = 0, **resource: Any) -> None:
        self.table(name, age_days=age_days, view={"query": sql, "useLegacySql": False}, **resource)

    def load(self, name: str, rows: Sequence[Json]) -> None:
        """Append by a load job, so that the rows are in no streaming buffer."""
        table = self.admin.get_table(name)
        job_config = bigquery.LoadJobConfig(schema=table.schema)
        self.admin.load_table_from_json(
            rows, table, location=table.location, job_config=job_config
        ).result()

    def rows(self, sql: str, principal: str | None = None) -> list[Json]:
        client = self.client(principal=principal) if principal else self.admin
        return [dict(row) for row in client.query_and_wait(sql)]

    def import_audit(self, entries: Iterable[Json], table: str, layout: str = "partitioned") -> int:
        return self._import("audit", {"entries": list(entries), "table": table, "layout": layout})

    def import_jobs(self, rows: Iterable[Json]) -> int:
        return self._import("jobs", {"rows": list(rows)})

    def import_shared_usage(self, rows: Iterable[Json]) -> int:
        return self._import("shared-usage", {"rows": list(rows)})

    def import_reservations(self, rows: Iterable[Json], view: str = "RESERVATIONS") -> int:
        return self._import("reservations", {"rows": list(rows), "view": view})

    def import_storage(self, rows: Iterable[Json]) -> int:
        return self._import("storage", {"rows": list(rows)})

    def import_lineage(self, links: Iterable[Sequence[str]]) -> int:
        return self._import("lineage", {"links": list(links)})

    def sheet(self, sheet_id: str, *tabs: Json, readers: Sequence[str] | None = None) -> None:
        self.call("PUT", f"/sandbox/sheets/{sheet_id}", {"tabs": tabs, "readers": readers})

    def settings(self, **settings: Any) -> None:
        self.call("POST", "/sandbox/settings", settings)

    def fault(self, **fault: Any) -> None:
        self.call("POST", "/sandbox/faults", fault)

    def clear_faults(self) -> None:
        self.call("DELETE", "/sandbox/faults")

    def grant(self, principal: str, resource: str, *permissions: str, deny: bool = False) -> None:
        body = {"principal": principal, "resource": resource, "permissions": permissions}
        self.call("POST", "/sandbox/grants", {**body, "deny": deny})

    def requests(self) -> list[Json]:
        return list(self.call("GET", "/sandbox/requests"))

    def clear_requests(self) -> None:
        self.call("DELETE", "/sandbox/requests")

    def slack(self) -> list[Json]:
        return list(self.call("GET", "/sandbox/slack"))

    def slack_text(self) -> str:
        """The text of every block that was posted, a block to a line."""
        blocks = (block for message in self.slack() for block in message.get("blocks", ()))
        return "\n".join(block["text"]["text"] for block in blocks if "text" in block)

    def slack_user(self, member: str, email: str | None = None, **fields: Any) -> None:
        profile = {"email": email} if email else {}
        self.call("PUT", f"/sandbox/slack/users/{member}", profile | fields)

    def slack_app(self, request_url: str, signing_secret: str) -> None:
        app = {"request_url": request_url, "signing_secret": signing_secret}
        self.call("PUT", "/sandbox/slack/app", app)

    def click(self, member: str, button: str, about: str = "", **options: Any) -> Json:
        """Click the newest button of that label whose value holds `about`."""
        body = {"user": member, "button": button, "about": about, **options}
        return dict(self.call("POST", "/sandbox/slack/click", body))

    def submit(self, member: str, answers: Mapping[str, str]) -> Json:
        """Fill in the member's last dialog. Each key is the beginning of a field's label."""
        body = {"user": member, "answers": answers}
        return dict(self.call("POST", "/sandbox/slack/submit", body))

    def flush(self) -> None:
        self.call("POST", "/sandbox/flush")

    def advance(self, by: timedelta) -> None:
        self.call("POST", "/sandbox/clock", {"advance_seconds": by.total_seconds()})
        self._ahead += by

    def now(self) -> datetime:
        """The sandbox's time, as far as this client has moved it."""
        return datetime.now(UTC) + self._ahead

    def subscribe(self, topic: str, endpoint: str) -> None:
        """Create `topic` with a push subscription, and `<topic>-dead` for its dead letters."""
        dead = f"{topic}-dead"
        push = {
            "ackDeadlineSeconds": 600,
            "pushConfig": {"pushEndpoint": endpoint},
            "retryPolicy": {"minimumBackoff": "10s", "maximumBackoff": "600s"},
            "deadLetterPolicy": {"deadLetterTopic": dead, "maxDeliveryAttempts": 5},
        }
        for name, settings in ((dead, {}), (topic, push)):
            self.call("PUT", f"/v1/{name}", {})
            subscription = name.replace("/topics/", "/subscriptions/")
            self.call("PUT", f"/v1/{subscription}", {"topic": name, **settings})

    def tick(self, topic: str) -> None:
        """Publish `{}`, as Cloud Scheduler does."""
        self.call("POST", f"/v1/{topic}:publish", {"messages": [{"data": "e30="}]})

    def settle(self, timeout: float = 120) -> None:
        """Wait until every push is acknowledged or dead-lettered."""
        deadline = time.monotonic() + timeout
        while pending := self.call("GET", "/sandbox/pubsub")["pending"]:
            if time.monotonic() > deadline:
                raise RemoteError(f"{pending} messages are still pending after {timeout:g} s.")
            time.sleep(0.05)

    def _import(self, kind: str, body: Json) -> int:
        return int(self.call("POST", f"/sandbox/import/{kind}", body)["imported"])
