"""The one module that builds clients, and the only one that knows of BQ_STEWARD_SANDBOX.

Each library is imported when its client is first used, so a function pays only for its own.
"""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import google.auth
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import DefaultCredentialsError
from google.auth.transport.requests import AuthorizedSession
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from bq_steward.runtime.errors import LOG_IN, InputError, StewardError

if TYPE_CHECKING:
    from google.cloud.bigquery import Client
    from google.cloud.datacatalog_lineage_v1 import LineageClient
    from google.pubsub_v1 import PublisherClient
    from slack_sdk import WebClient

CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
SHEETS_SCOPE = "https://www.googleapis.com/auth/spreadsheets.readonly"
REQUEST_SECONDS = 60
_CONNECTIONS = 128


class _Adapter(HTTPAdapter):
    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        # The BigQuery client asks a query to hold its reply for as long as it will itself wait,
        # and so gives up on a slow one just as the answer is due.
        options["timeout"] = REQUEST_SECONDS
        return super().send(request, *arguments, **options)


class Clients:
    def __init__(self, project: str, location: str | None, impersonate: str | None = None) -> None:
        self._project = project
        self._location = location
        self._impersonate = impersonate or os.environ.get("BQ_STEWARD_IMPERSONATE")
        self._sandbox = _sandbox_url()
        #: Whom BigQuery takes these clients for, once it has said so.
        self.account: str | None = None
        #: The keys of what has been posted to Slack through them.
        self.posted: set[str] = set()
        #: For each step, the seconds of the quickest job that they have had to wait for.
        self.quickest: dict[str, float] = {}

    @cached_property
    def bigquery(self) -> "Client":
        from google.cloud.bigquery import Client

        return Client(
            self._project,
            credentials=self._cloud_credentials,
            location=self._location,
            client_options=self._options,
            _http=self._session(self._cloud_credentials),
        )

    @cached_property
    def lineage(self) -> "LineageClient":
        from google.cloud.datacatalog_lineage_v1 import LineageClient

        return LineageClient(
            credentials=self._cloud_credentials, transport="rest", client_options=self._options
        )

    @cached_property
    def publisher(self) -> "PublisherClient":
        from google.pubsub_v1 import PublisherClient

        return PublisherClient(
            credentials=self._cloud_credentials, transport="rest", client_options=self._options
        )

    @cached_property
    def sheets(self) -> AuthorizedSession:
        """A session for the REST API at `sheets_url`, which takes no cloud-platform scope."""
        return self._session(self._credentials(SHEETS_SCOPE))

    @property
    def sheets_url(self) -> str:
        return f"{self._sandbox or 'https://sheets.googleapis.com'}/v4/spreadsheets"

    @cached_property
    def slack(self) -> "WebClient":
        from slack_sdk import WebClient
        from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

        if self._sandbox:
            client = WebClient("xoxb-sandbox", base_url=f"{self._sandbox}/slack/api/")
            client.proxy = None
        elif token := os.environ.get("SLACK_BOT_TOKEN", "").strip():
            client = WebClient(token)
        else:
            raise StewardError("The configuration names a Slack channel: set SLACK_BOT_TOKEN.")
        client.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=4))
        return client

    @property
    def _options(self) -> dict[str, Any] | None:
        return {"api_endpoint": self._sandbox} if self._sandbox else None

    @cached_property
    def _cloud_credentials(self) -> Credentials:
        return self._credentials(CLOUD_SCOPE)

    def _credentials(self, scope: str) -> Credentials:
        if self._sandbox:
            from google.oauth2.credentials import Credentials as Token

            return Token(self._impersonate) if self._impersonate else AnonymousCredentials()
        try:
            own: Credentials
            own, _ = google.auth.default(scopes=[CLOUD_SCOPE if self._impersonate else scope])
        except DefaultCredentialsError as error:
            named = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
            place = f" in {named}, which GOOGLE_APPLICATION_CREDENTIALS names" if named else ""
            raise InputError(f"Found no Google credentials{place}. {LOG_IN}") from error
        if not self._impersonate:
            return own
        from google.auth.impersonated_credentials import Credentials as Impersonated

        return Impersonated(own, self._impersonate, target_scopes=[scope])

    def _session(self, credentials: Credentials) -> AuthorizedSession:
        session = AuthorizedSession(credentials)
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Adapter(pool_maxsize=_CONNECTIONS))
        session.trust_env = not self._sandbox  # no proxy stands between us and loopback
        return session


def _sandbox_url() -> str | None:
    url = os.environ.get("BQ_STEWARD_SANDBOX", "").strip().rstrip("/")
    if not url:
        return None
    try:
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost") and parts.port:
            return url
    except ValueError:  # not a port number
        pass
    raise InputError(f'BQ_STEWARD_SANDBOX is "{url}". Expected http://127.0.0.1:PORT.')
