import threading

import pytest
import yaml
from werkzeug.serving import make_server

from tests.slack.people import SECRET, SETTINGS, People

WOKEN = ("usage-report", "view-sync", "shard-purge-worker", "pricing-router")


@pytest.fixture
def people(steward, monkeypatch):
    """slack-actions in this process. Nothing listens to its topics, so no job is woken."""
    monkeypatch.setenv("SLACK_SIGNING_SECRET", SECRET)
    configure = steward.configure
    steward.configure = lambda **sections: configure(**({"slack": SETTINGS} | sections))
    steward.configure()
    for name in WOKEN:
        steward.sandbox.call("PUT", f"/v1/{steward.topic(name)}", {})

    def current(*request):
        return steward.function("slack-actions")(*request)

    server = make_server("127.0.0.1", 0, current, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield People(steward.sandbox, f"http://127.0.0.1:{server.port}/")
    server.shutdown()


@pytest.fixture
def set_slack(steward):
    """Change the `slack` section, and leave the others."""

    def change(**keys):
        config = yaml.safe_load((steward.folder / "steward.yaml").read_text())
        steward.configure(**config | {"slack": SETTINGS | keys})

    return change


@pytest.fixture
def run(steward):
    def command(*arguments, status=0):
        outcome = steward.run(*arguments, "--json")
        assert outcome.exit_code == status, outcome.stdout + outcome.stderr
        return outcome.json

    return command
