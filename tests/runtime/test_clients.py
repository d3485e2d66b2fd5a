import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from google.auth.exceptions import RefreshError, TransportError
from google.auth.impersonated_credentials import Credentials as Impersonated
from google.oauth2.credentials import Credentials as Token

from bq_steward.runtime.clients import CLOUD_SCOPE, SHEETS_SCOPE, Clients
from bq_steward.runtime.errors import InputError, describe, is_passing

ACCOUNT = "purge@acme-ops.iam.gserviceaccount.com"


@pytest.fixture
def logged_in(tmp_path, monkeypatch):
    """Application Default Credentials that are never used: building a client sends nothing."""
    secrets = dict.fromkeys(["client_id", "client_secret", "refresh_token"], "unused")
    (tmp_path / "adc.json").write_text(json.dumps({"type": "authorized_user", **secrets}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "adc.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme-ops")
    for name in ("BQ_STEWARD_SANDBOX", "BQ_STEWARD_IMPERSONATE"):
        monkeypatch.delenv(name, raising=False)


def test_without_the_sandbox_clients_point_at_google(logged_in):
    clients = Clients("acme-ops", "US")
    assert clients.bigquery._connection.API_BASE_URL == "https://bigquery.googleapis.com"
    assert clients.bigquery._http.credentials.refresh_token == "unused"
    assert clients.lineage.api_endpoint == "datalineage.googleapis.com"
    assert clients.publisher.api_endpoint == "pubsub.googleapis.com"
    assert clients.sheets_url.startswith("https://sheets.googleapis.com/")


def test_impersonation_asks_for_each_service_s_scope(logged_in):
    clients = Clients("acme-ops", "US", ACCOUNT)
    for session, scope in ((clients.bigquery._http, CLOUD_SCOPE), (clients.sheets, SHEETS_SCOPE)):
        assert session.credentials.service_account_email == ACCOUNT
        assert session.credentials._target_scopes == [scope]


@pytest.mark.parametrize(("status", "passing"), [(403, False), (429, True), (503, True)])
def test_failed_impersonation_gives_its_cause(status, passing):
    error = {"code": status, "message": "Permission 'getAccessToken' denied."}
    reply = SimpleNamespace(status=status, data=json.dumps({"error": error}).encode())
    with pytest.raises(RefreshError) as raised:
        Impersonated(Token("me"), ACCOUNT, [CLOUD_SCOPE]).refresh(lambda **_: reply)
    assert is_passing(raised.value) == passing
    assert "'getAccessToken' denied" in describe(raised.value)
    assert ("serviceAccountTokenCreator" in describe(raised.value)) != passing


def test_silence_of_the_source_of_a_function_s_token_will_pass():
    silence = TransportError("Compute Engine Metadata server unavailable.")
    with pytest.raises(RefreshError) as raised:
        raise RefreshError(silence) from silence  # as google.auth.compute_engine does
    assert is_passing(raised.value)
    assert "gcloud" not in describe(raised.value)


@pytest.mark.parametrize(
    "url", ["127.0.0.1:9050", "http://127.0.0.1:port", "http://sandbox.invalid:1"]
)
def test_sandbox_must_be_on_loopback(monkeypatch, url):
    monkeypatch.setenv("BQ_STEWARD_SANDBOX", url)
    with pytest.raises(InputError, match="Expected http"):
        Clients("p", "US")


def test_missing_credentials_get_one_line(tmp_path):
    (tmp_path / "steward.yaml").write_text("project: p\nunused: {projects: [p]}")
    environment = {"HOME": str(tmp_path), "NO_GCE_CHECK": "true", "PATH": os.defpath}
    command = [sys.executable, "-m", "bq_steward", "unused", "scan"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert (
        done.stderr == "Found no Google credentials. Run `gcloud auth application-default login`.\n"
    )
