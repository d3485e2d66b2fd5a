"""Datasets and their access lists, as the REST API has them.

The client cannot ask for version 3 of an access list, without which conditional entries come back
mangled. So these calls go through its connection, and entries stay the JSON that was received.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName, TableName

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Dataset:
    name: DatasetName
    location: str
    created: datetime
    modified: datetime
    etag: str
    #: None if the caller may not see it.
    access: Sequence[Entry] | None


def get_dataset(cloud: Cloud, name: DatasetName) -> Dataset:
    reply = cloud.bigquery._call_api(
        method="GET", path=_path(name), query_params={"accessPolicyVersion": 3}, **cloud.limits
    )
    created, modified = _moment(reply["creationTime"]), _moment(reply["lastModifiedTime"])
    return Dataset(name, reply["location"], created, modified, reply["etag"], reply.get("access"))


def set_access(cloud: Cloud, read: Dataset, access: Sequence[Entry]) -> datetime:
    """Replace the list, and say when. PreconditionFailed: the dataset has changed since `read`."""
    reply = cloud.bigquery._call_api(
        method="PATCH",
        path=_path(read.name),
        query_params={"accessPolicyVersion": 3, "updateMode": "UPDATE_ACL"},
        data={"access": list(access)},
        headers={"If-Match": read.etag},
        **cloud.limits,
    )
    return _moment(reply["lastModifiedTime"])


def grantees(dataset: Dataset) -> set[TableName | DatasetName]:
    """The views, and the datasets of views, that are authorized on `dataset`."""
    return set(filter(None, map(grantee_of, dataset.access or ())))


def grantee_of(entry: Entry) -> TableName | DatasetName | None:
    if "condition" in entry:
        return None  # we write none, so it is somebody else's
    if view := entry.get("view"):
        return TableName(view["projectId"], view["datasetId"], view["tableId"])
    if "VIEWS" in entry.get("dataset", {}).get("targetTypes", ()):
        reference = entry["dataset"]["dataset"]
        return DatasetName(reference["projectId"], reference["datasetId"])
    return None


def _moment(milliseconds: str) -> datetime:
    return datetime.fromtimestamp(int(milliseconds) / 1000, UTC)


def _path(name: DatasetName) -> str:
    return f"/projects/{name.project}/datasets/{name.dataset}"
