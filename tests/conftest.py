import pytest
from hypothesis import HealthCheck, settings

from bq_sandbox.remote import Remote
from bq_sandbox.server import Sandbox
from tests.harness.steward import Steward
from tests.judges.panel import Panel

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_SERVER_FIXTURES = {"server", "warehouse", "workspace", "browser"}
#: These start their own.
_SERVER_FOLDERS = {"e2e", "faults", "histories"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SERVER_FIXTURES & set(item.fixturenames) or item.path.parent.name in _SERVER_FOLDERS:
            item.add_marker(pytest.mark.server)


@pytest.fixture
def server():
    with Sandbox() as running:
        yield running


@pytest.fixture
def sandbox(server, monkeypatch):
    """An empty sandbox, at which the product points."""
    for name in ("BQ_STEWARD_CONFIG", "BQ_STEWARD_IMPERSONATE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("BQ_STEWARD_SANDBOX", server.url)
    return Remote(server.url)


@pytest.fixture
def judges(server, request):
    """Fails the test if an outside judge objects to anything that the sandbox hears."""
    panel = None if request.node.get_closest_marker("unjudged") else Panel(server.world)
    yield panel
    if panel and (objections := panel.objections()):
        pytest.fail("\n\n".join(objections[:5]), pytrace=False)


@pytest.fixture
def steward(sandbox, judges, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    product = Steward(sandbox, tmp_path)
    yield product
    product.close()
