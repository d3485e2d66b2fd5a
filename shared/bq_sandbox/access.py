"""Who may do what: grants, dataset access lists and table bindings."""

from fnmatch import fnmatchcase

from bq_sandbox.catalog import Catalog, Json, Ref

_EVERYBODY = {
    "bigquery.capacityCommitments.list",
    "bigquery.datasets.list",
    "bigquery.jobs.create",
    "bigquery.jobs.list",
    "bigquery.jobs.listAll",
    "bigquery.reservationAssignments.list",
    "bigquery.reservations.list",
    "datalineage.events.get",
    "datalineage.locations.searchLinks",
    "pubsub.topics.publish",
}
_METADATA = ["datasets.get", "tables.get", "tables.list", "rowAccessPolicies.list", "routines.*"]
_READER = [*_METADATA, "tables.getData", "tables.getIamPolicy", "tables.createSnapshot"]
_READER += ["tables.export", "datasets.getIamPolicy"]
_WRITER = [*_READER, "tables.create", "tables.update", "tables.updateData", "tables.delete"]
_WRITER += ["tables.restoreSnapshot"]
_ROLES = {
    "roles/bigquery.metadataViewer": _METADATA,
    "READER": _READER,
    "WRITER": _WRITER,
    "OWNER": ["datasets.*", "tables.*", "rowAccessPolicies.*", "routines.*"],
}
#: A dataset's access list answers with the basic name of these roles.
BASIC_ROLES = {
    "roles/bigquery.dataViewer": "READER",
    "roles/bigquery.dataEditor": "WRITER",
    "roles/bigquery.dataOwner": "OWNER",
}


def is_member(principal: str, member: str) -> bool:
    kind, _, name = member.partition(":")
    if kind == "domain":
        return principal.endswith(f"@{name}")
    return member in ("allUsers", "allAuthenticatedUsers") or name.lower() == principal.lower()


class Access:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.grants: list[Json] = []

    def allows(self, principal: str | None, permission: str, ref: Ref) -> bool:
        scopes = {"*", ref.project, f"{ref.project}.{ref.dataset}", ".".join(ref)}
        matching = [
            grant.get("deny")
            for grant in self.grants
            if grant["principal"] in ("*", principal)
            and grant["resource"] in scopes
            and any(fnmatchcase(permission, pattern) for pattern in grant["permissions"])
        ]
        if matching or principal is None or permission in _EVERYBODY:
            return not any(matching)
        return any(
            fnmatchcase(permission, f"bigquery.{pattern}")
            for role in self._roles(principal, ref)
            for pattern in _ROLES.get(BASIC_ROLES.get(role, role), ())
        )

    def _roles(self, principal: str, ref: Ref) -> list[str]:
        dataset = self._catalog.projects[ref.project].get(ref.dataset)
        if dataset is None:
            return []
        table = dataset.tables.get(ref.table)
        bindings = list(table.policy.get("bindings", ()) if table else ())
        for entry in dataset.json.get("access", ()):
            address = entry.get("userByEmail") or entry.get("groupByEmail")
            members = [f"user:{address}", f"domain:{entry.get('domain')}"]
            members += [entry.get("iamMember", ""), entry.get("specialGroup", "")]
            bindings.append({**entry, "members": members})
        return [
            binding["role"]
            for binding in bindings
            # Conditions are not evaluated, so a conditional binding grants nothing.
            if "role" in binding and not binding.get("condition")
            if any(is_member(principal, member) for member in binding["members"])
        ]
