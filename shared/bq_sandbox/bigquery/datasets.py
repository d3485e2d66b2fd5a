"""datasets.*"""

import hashlib
import json

from bq_sandbox.access import BASIC_ROLES
from bq_sandbox.catalog import Dataset, Json, Ref, check_labels
from bq_sandbox.errors import ApiError, invalid
from bq_sandbox.values import millis
from bq_sandbox.world import Call, Reply, page, patched, present

_FIXED = ("kind", "id", "type", "datasetReference", "location", "creationTime", "etag")
_MAX_AUTHORIZED = 2500


def insert(call: Call) -> Json:
    ref = call.ref._replace(dataset=call.body["datasetReference"]["datasetId"])
    return _shown(call, create(call, ref, call.body))


def create(call: Call, ref: Ref, resource: Json) -> Dataset:
    entries = resource.get("access") or [
        {"role": "WRITER", "specialGroup": "projectWriters"},
        {"role": "OWNER", "specialGroup": "projectOwners"},
        {"role": "OWNER", "userByEmail": call.user},
        {"role": "READER", "specialGroup": "projectReaders"},
    ]
    access, authorized = _checked_access(call, entries, [], resource.get("location") or "US")
    dataset = call.world.catalog.add_dataset(ref, {**patched({}, resource), "access": access})
    dataset.authorized = authorized
    return dataset


def get(call: Call) -> Json:
    return _shown(call, call.world.catalog.dataset(call.ref))


def list_(call: Call) -> Json:
    call.need("bigquery.datasets.list", call.ref)
    call.permissions.clear()  # no such permission exists; it lets a test refuse a listing
    visible = [
        dataset.json
        for name, dataset in sorted(call.world.catalog.projects[call.ref.project].items())
        if call.args.get("all", "").lower() == "true" or not name.startswith("_")
        if call.may("bigquery.datasets.get", dataset.ref)
    ]
    call.permissions.add(("bigquery.datasets.get", call.ref.project))
    size = min(int(call.args.get("maxResults", 50)), 1000)
    items, token = page(visible, call.args.get("pageToken"), size)
    keys = ("kind", "id", "datasetReference", "location", "labels", "friendlyName", "type")
    listed = [present(**{key: item.get(key) for key in keys}) for item in items]
    return present(kind="bigquery#datasetList", datasets=listed, nextPageToken=token)


def list_routines(call: Call) -> Json:
    """None can be created, so a dataset has none."""
    call.world.catalog.dataset(call.ref)
    return {}


def update(call: Call) -> Json:
    mode = call.args.get("updateMode")
    permission = "setIamPolicy" if mode == "UPDATE_ACL" else "update"
    call.need(f"bigquery.datasets.{permission}", call.ref)
    dataset = call.world.catalog.dataset(call.ref)
    call.check_etag(dataset.json)
    call.world.limit_rate("dataset metadata update operations", call.ref, 5, 10)
    old = dataset.json
    new = dict(old)
    if mode != "UPDATE_ACL":
        new = patched(old if call.method == "PATCH" else {}, call.body)
        check_labels(new.get("labels"))
    access = old["access"]
    if mode != "UPDATE_METADATA" and "access" in call.body:
        access, dataset.authorized = _checked_access(
            call, call.body["access"], access, old["location"]
        )
    dataset.json = {**new, **{key: old[key] for key in _FIXED}, "access": access}
    dataset.touch(millis(call.world.now()))
    return _shown(call, dataset)


def delete(call: Call) -> Reply:
    drop(call, call.ref, call.args.get("deleteContents", "").lower() == "true")
    return Reply(status=204)


def drop(call: Call, ref: Ref, with_contents: bool) -> None:
    catalog = call.world.catalog
    tables = catalog.tables(catalog.dataset(ref))
    if tables and not with_contents:
        raise ApiError("resourceInUse", f"Dataset {ref} is still in use")
    for table in tables:
        catalog.drop(table)
    del catalog.projects[ref.project][ref.dataset]


def _checked_access(
    call: Call, entries: list[Json], old: list[Json], location: str
) -> tuple[list[Json], set[int]]:
    """The list to store, and the views and datasets that it authorizes as they are now."""
    if any("condition" in entry for entry in entries + old) and not _knows_conditions(call):
        raise invalid("The dataset has conditional bindings: set accessPolicyVersion to 3.")
    renamed = (
        {**entry, "role": BASIC_ROLES[entry["role"]]}
        if entry.get("role") in BASIC_ROLES
        else patched({}, entry)
        for entry in entries
    )
    access = {json.dumps(entry, sort_keys=True): entry for entry in renamed}
    targets = [entry for entry in access.values() if entry.keys() & {"view", "dataset", "routine"}]
    if len(targets) > _MAX_AUTHORIZED:
        raise invalid(f"A dataset may authorize at most {_MAX_AUTHORIZED} resources.")
    catalog, authorized = call.world.catalog, set()
    for entry in targets:
        if "role" in entry:
            raise invalid("An authorized resource must not have a role.")
        if "routine" in entry:
            continue
        ref = Ref.of(entry.get("view") or {**entry["dataset"]["dataset"], "tableId": ""})
        try:
            target = catalog.table(ref) if ref.table else catalog.dataset(ref)
        except ApiError:
            if entry in old:  # a deleted resource's entry lingers
                continue
            raise
        if target.json["location"].lower() != location.lower():
            raise invalid(f"{ref} is not in the location of the dataset that authorizes it.")
        authorized.add(target.serial)
    return list(access.values()), authorized


def _knows_conditions(call: Call) -> bool:
    return call.args.get("accessPolicyVersion") == "3"


def _shown(call: Call, dataset: Dataset) -> Json:
    def mangled(entry: Json) -> Json:
        if "condition" not in entry or _knows_conditions(call):
            return entry
        digest = hashlib.sha256(repr(entry["condition"]).encode()).hexdigest()[:20]
        return patched(entry, {"role": f"{entry['role']}_withcond_{digest}", "condition": None})

    return {**dataset.json, "access": list(map(mangled, dataset.json["access"]))}
