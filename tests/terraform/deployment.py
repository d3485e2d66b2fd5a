"""A plan, carried out on the sandbox: its datasets, grants and topics, and its zips running."""

import json
import os
import socket
import subprocess
import time
import zipfile
from contextlib import ExitStack

import requests

from tests.terraform.plans import Right, dataset_name


class Deployment(ExitStack):
    def __init__(self, plan, sandbox, folder):
        super().__init__()
        self.plan = plan
        self.sandbox = sandbox
        self.folder = folder
        self.urls = {}
        self.http = self.enter_context(requests.Session())
        self.http.trust_env = False
        self.http.headers["Connection"] = "close"  # an open one holds up the server's shutdown
        self._processes = {}

    def __exit__(self, *details):
        for process in self._processes.values():
            process.terminate()
        return super().__exit__(*details)

    def apply(self):
        self._create_datasets()
        entries = self.plan.all("bigquery_dataset_access")
        addresses = {each.get("user_by_email") or each.get("group_by_email") for each in entries}
        for address in filter(None, addresses):
            for right in self.plan.rights(address):
                self.sandbox.grant(address, right.resource, right.permission)
        for name in self.plan.functions:
            self._start(name)
        for name, process in self._processes.items():
            self._await(name, process)
        self._create_topics()

    def run(self, job):
        """Do what the job's schedule does, and wait for all that follows."""
        [target] = self.plan.keyed("cloud_scheduler_job")[job]["pubsub_target"]
        self.publish(target["topic_name"], target["data"])

    def publish(self, topic, data):
        self.sandbox.call("POST", f"/v1/{topic}:publish", {"messages": [{"data": data}]})
        self.sandbox.settle()

    def log(self, function):
        lines = (self.folder / f"{function}.log").read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def needs(self, address):
        """The permissions that the calls of `address` have needed so far."""
        calls = (call for call in self.sandbox.requests() if call["principal"] == address)
        return {Right(*needed) for call in calls for needed in call["permissions"]}

    def _create_datasets(self):
        for dataset in self.plan.all("bigquery_dataset"):
            access = [
                {"role": entry["role"], "specialGroup": entry["special_group"]}
                for entry in dataset["access"]
            ]
            self.sandbox.dataset(dataset_name(dataset), location=dataset["location"], access=access)
        for table in self.plan.all("bigquery_table", "clicks"):
            self.sandbox.table(
                f"{dataset_name(table)}.{table['table_id']}",
                json.loads(table["schema"]),
                labels=table["labels"],
            )
        for entry in self.plan.all("bigquery_dataset_access", "authorized"):
            [authorized] = entry["dataset"]
            [home] = authorized["dataset"]
            reference = {"projectId": home["project_id"], "datasetId": home["dataset_id"]}
            added = {"dataset": {"dataset": reference, "targetTypes": authorized["target_types"]}}
            path = f"/bigquery/v2/projects/{entry['project']}/datasets/{entry['dataset_id']}"
            access = self.sandbox.call("GET", path)["access"]
            self.sandbox.call("PATCH", path, {"access": [*access, added]})

    def _create_topics(self):
        for topic in self.plan.all("pubsub_topic"):
            self.sandbox.call("PUT", f"/v1/projects/{topic['project']}/topics/{topic['name']}", {})
        for name, planned in self.plan.keyed("pubsub_subscription", "push").items():
            dead_letters = planned["dead_letter_policy"][0]["dead_letter_topic"]
            subscription = {
                "topic": planned["topic"],
                "ackDeadlineSeconds": planned["ack_deadline_seconds"],
                "pushConfig": {"pushEndpoint": self.urls[name]},
                # Fewer attempts than the plan's, so that a broken function fails the test soon.
                "deadLetterPolicy": {"deadLetterTopic": dead_letters, "maxDeliveryAttempts": 5},
            }
            path = f"/v1/projects/{planned['project']}/subscriptions/{planned['name']}"
            self.sandbox.call("PUT", path, subscription)

    def _start(self, name):
        source = self.folder / name
        with zipfile.ZipFile(self.plan.zip_path(name)) as archive:
            archive.extractall(source)
        environment = self.plan.workspace.environment(source / "requirements.txt")
        [build], [service] = (
            self.plan.functions[name][f"{x}_config"] for x in ("build", "service")
        )
        variables = {
            **service["environment_variables"],
            **{each["key"]: each["secret"] for each in service["secret_environment_variables"]},
            "BQ_STEWARD_SANDBOX": self.sandbox.url,
            "BQ_STEWARD_IMPERSONATE": service["service_account_email"],
            "NO_GCE_CHECK": "true",
            "HOME": str(environment),
            "PATH": os.defpath,
        }
        port = _free_port()
        self.urls[name] = f"http://127.0.0.1:{port}"
        command = [environment / "bin/functions-framework", "--target", build["entry_point"]]
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=source,
            env=variables,
            stdout=log,
            stderr=log,
        )
        self._processes[name] = self.enter_context(process)

    def _await(self, name, process):
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            try:
                reply = self.http.get(self.urls[name], timeout=120)
            except requests.ConnectionError:
                time.sleep(0.1)
            else:
                assert reply.json() == {"error": f"{name} has no such route."}
                return
        raise AssertionError(f"{name} did not start:\n{(self.folder / f'{name}.log').read_text()}")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
