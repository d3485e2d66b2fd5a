"""Make half_done.jsonl again, with the source of release 0.1.0 against today's sandbox:

mkdir OLD && git archive 1dd0ac2 | tar -x -C OLD
.venv/bin/python -m tests.formats.record OLD
"""

import base64
import json
import os
import sys
from contextlib import chdir, contextmanager, suppress
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock
from urllib.parse import urlencode

from requests.adapters import HTTPAdapter

from bq_sandbox import server
from bq_sandbox.remote import Remote
from tests.formats.recording import (
    ERASED,
    RECORDING,
    RETIRED,
    RETIRED_ROWS,
    SHARDS,
    USERS,
    stopped_clock,
)
from tests.harness.small_warehouse import furnish

WORKER = "shard-purge-worker"


class Killed(BaseException):
    """No handler of the product catches it."""


@contextmanager
def killed_at(step, *, sent):
    """End what is running as it sends the job of `step`, just before or just after."""
    send = HTTPAdapter.send

    def dying(adapter, request, **options):
        if f'"bq-steward": "{step}"' not in str(request.body):
            return send(adapter, request, **options)
        if sent:
            send(adapter, request, **options)
        raise Killed

    with mock.patch.object(HTTPAdapter, "send", dying), suppress(Killed):
        yield
        raise AssertionError(f"No job of {step} was sent.")


def work(steward):
    """Returns the request's id, and the messages that are in flight."""
    sandbox = steward.sandbox

    def run(*arguments):
        outcome = steward.run(*arguments, "--json")
        assert outcome.exit_code == 0, outcome
        return outcome.json

    def pull():
        path = f"/v1/{subscription}"
        received = sandbox.call("POST", f"{path}:pull", {"maxMessages": 10})["receivedMessages"]
        sandbox.call("POST", f"{path}:acknowledge", {"ackIds": [r["ackId"] for r in received]})
        return [base64.b64decode(each["message"]["data"]) for each in received]

    views = {"source": "acme.crm", "full": "acme.full", "restricted": "acme.safe"}
    furnish(steward, views=[views | {"rules": "rules.csv", "new_columns": "expose"}])
    for shard in SHARDS:
        rows = [{"user": user, "n": n} for n, user in enumerate(USERS)]
        sandbox.table(shard, {"user": "STRING", "n": "INT64"}, rows, age_days=400)
    sandbox.table(RETIRED, {"kpi": "INT64"}, RETIRED_ROWS, age_days=400)
    run("views", "apply", "--yes")
    run("pricing", "refresh")
    run("unused", "scan")
    run("unused", "retire", RETIRED, "--force", "--yes")

    topic = steward.topic(WORKER)
    subscription = topic.replace("/topics/", "/subscriptions/")
    sandbox.call("PUT", f"/v1/{topic}", {})
    sandbox.call("PUT", f"/v1/{subscription}", {"topic": topic})
    Path("ids.csv").write_text("\n".join(ERASED), encoding="utf-8")
    request = run(
        "purge", "plan", "--tables", "acme.ga.events_*", "--ids", "ids.csv", "--column", "user"
    )["id"]
    run("purge", "apply", request, "--remote", "--max-percent", "100", "--yes")
    [resume] = pull()
    assert steward.push(WORKER, resume).json["published"] == len(SHARDS)
    finished, deleted, saved, untouched = pull()
    assert steward.push(WORKER, finished).json["outcome"] == "done"
    with killed_at("purge-delete", sent=True):
        steward.push(WORKER, deleted)
    with killed_at("purge-delete", sent=False):
        steward.push(WORKER, saved)
    assert steward.push(WORKER, b"?").json["outcome"] == "failed"  # for a row in `faults`
    return request, [each.decode() for each in (deleted, saved, untouched)]


def entry_of(call, at):
    """None for a call that leaves nothing behind. A job's id is a lock, so it is something."""
    path, body = call.path, call.body
    if call.method == "GET" or not path.startswith(("/bigquery/", "/upload/", "/sandbox/import/")):
        return None
    entry = {"at": at.isoformat(), "method": call.method, "url": path, "body": body}
    if path.startswith("/upload/"):
        data = call.data
        if call.args["uploadType"] == "multipart":
            data = data.split(b"\r\n\r\n")[2].rpartition(b"\r\n")[0]
        elif call.method == "POST":
            return None
        url = f"{path}?uploadType=resumable"
        return entry | {"method": "POST", "url": url, "upload": data.decode()}
    job = body.get("configuration", body)
    sql = job.get("query", "")
    sql = sql["query"] if isinstance(sql, dict) else sql
    is_lock = body.get("jobReference", {}).get("jobId", "").startswith("bq_steward_purge")
    if job.get("dryRun") or (sql.startswith(("SELECT", "WITH")) and not is_lock):
        return None
    return entry | {"url": f"{path}?{urlencode(call.args)}".rstrip("?")}


def record(old):
    with mock.patch.object(sys, "path", [str(old / "shared"), *sys.path]):
        assert import_module("bq_steward").__version__ == "0.1.0"
    harness = import_module("tests.harness.steward")
    harness.ROOT = old
    calls, serve = [], server._run

    def listening(call):
        with call.world.lock:
            clock.now.return_value = at = datetime.now(UTC)
            reply = serve(call)
            if reply.status < 300 and (entry := entry_of(call, at)):
                calls.append(entry)
            return reply

    with (
        stopped_clock() as clock,
        mock.patch.object(server, "_run", listening),
        server.Sandbox() as sandbox,
        TemporaryDirectory() as folder,
        chdir(folder),
    ):
        os.environ["BQ_STEWARD_SANDBOX"] = sandbox.url
        request, in_flight = work(harness.Steward(Remote(sandbox.url), Path(folder)))
        files = {name: Path(name).read_text("utf-8") for name in ("steward.yaml", "rules.csv")}
    lines = [{"request": request, "in_flight": in_flight, "files": files}, *calls]
    RECORDING.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
