"""A plan's JSON, as resources and as who may do what."""

import json
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from bq_steward.runtime.config.loading import load_config

#: What the predefined roles allow, of the permissions that the sandbox knows.
_METADATA = ["datasets.get", "routines.get", "routines.list", "tables.get", "tables.list"]
PREDEFINED = {
    "roles/bigquery.metadataViewer": [f"bigquery.{name}" for name in _METADATA],
    "roles/bigquery.dataViewer": [f"bigquery.{name}" for name in [*_METADATA, "tables.getData"]],
    "roles/bigquery.resourceViewer": [
        f"bigquery.jobs.{name}" for name in ("get", "list", "listAll")
    ],
    "roles/datalineage.viewer": ["datalineage.events.get", "datalineage.locations.searchLinks"],
    "roles/pubsub.publisher": ["pubsub.topics.publish"],
}
#: Stands for the tables of a dataset that hold a request's identifiers.
ID_TABLES = "purge_*_ids"


class Right(NamedTuple):
    permission: str
    #: `P`, `P.D`, `P.D.T` or a topic's path.
    resource: str

    def covers(self, need):
        inside = f"{need.resource}.".startswith(f"{self.resource}.")
        if self.resource.endswith(ID_TABLES):
            home = re.escape(self.resource.removesuffix(ID_TABLES))
            inside = (
                re.fullmatch(rf"{home}purge_(?!.*_r).*_ids(_loading)?", need.resource) is not None
            )
        return self.permission == need.permission and inside

    @property
    def writes(self):
        return not self.permission.rpartition(".")[2].startswith(("get", "list", "search"))


class Plan:
    def __init__(self, workspace, folder, *options):
        """Plan the root module in `folder` with the real providers."""
        self.folder = folder
        self.workspace = workspace
        self.config = load_config(folder / "steward.yaml")
        local = 'terraform {\n  backend "local" {}\n}\n'
        (folder / "backend_override.tf").write_text(local)
        workspace.init(folder)
        workspace.terraform(folder, "plan", "-input=false", "-out=plan.tfplan", *options)
        self.json = json.loads(workspace.terraform(folder, "show", "-json", "plan.tfplan"))
        self.changes = self.json["resource_changes"]

    def all(self, kind, name=None):
        """The planned values of the resources of a type, without its `google_`."""
        return [values for _, values in self._resources(kind, name)]

    def keyed(self, kind, name=None):
        return dict(self._resources(kind, name))

    @property
    def functions(self):
        return self.keyed("cloudfunctions2_function")

    def account(self, function):
        return self.functions[function]["service_config"][0]["service_account_email"]

    @property
    def purge_account(self):
        return self.keyed("service_account")["purge"]["email"]

    def zip_path(self, function):
        """The file that becomes the object from which `function` is built."""
        [source] = self.functions[function]["build_config"][0]["source"][0]["storage_source"]
        objects = self.all("storage_bucket_object")
        [path] = [each["source"] for each in objects if each["name"] == source["object"]]
        return Path(self.folder, path)

    def zipped(self, function):
        with zipfile.ZipFile(self.zip_path(function)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def rights(self, address):
        """What the plan lets `address` do with projects, datasets and topics."""
        custom = {
            f"projects/{role['project']}/roles/{role['role_id']}": role["permissions"]
            for role in self.all("project_iam_custom_role")
        }
        return {
            Right(permission, resource)
            for member, role, resource in self._bindings()
            if member.rpartition(":")[2] == address
            for permission in (custom | PREDEFINED)[role]
        }

    def _bindings(self):
        for each in self.all("project_iam_member"):
            yield each["member"], each["role"], _scope(each)
        for each in self.all("pubsub_topic_iam_member"):
            yield each["member"], each["role"], f"projects/{each['project']}/topics/{each['topic']}"
        for each in self.all("bigquery_dataset_access"):
            if member := each.get("user_by_email") or each.get("group_by_email"):
                yield member, each["role"], dataset_name(each)

    def _resources(self, kind, name):
        for change in self.changes:
            if change["type"] == f"google_{kind}" and name in (None, change["name"]):
                yield change.get("index"), change["change"]["after"]


def _scope(binding):
    """The project, or the tables to which the binding's condition narrows it."""
    conditions = " ".join(each["expression"] for each in binding["condition"])
    if ids := re.match(
        r'resource.name.startsWith\("projects/(.+?)/datasets/(\w+)/tables/purge_"', conditions
    ):
        return ".".join([*ids.groups(), ID_TABLES])
    table = re.match(r'resource.name == "projects/(.+)/datasets/(.+)/tables/(\w+)" &&', conditions)
    return ".".join(table.groups()) if table else binding["project"]


def dataset_name(resource):
    return f"{resource['project']}.{resource['dataset_id']}"
