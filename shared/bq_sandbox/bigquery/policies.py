"""A table's IAM policy and its row access policies."""

import base64
import uuid

from bq_sandbox.catalog import Json, Table
from bq_sandbox.errors import ApiError
from bq_sandbox.world import Call, patched, present


def get(call: Call) -> Json:
    return call.world.catalog.table(call.ref).policy


def set_(call: Call) -> Json:
    table, policy = call.world.catalog.table(call.ref), call.body["policy"]
    if policy.get("etag", table.policy["etag"]) != table.policy["etag"]:
        raise ApiError("aborted", "There were concurrent policy changes.", 409)
    store(table, policy)
    return table.policy


def store(table: Table, policy: Json) -> None:
    table.policy = {**policy, "etag": base64.b64encode(uuid.uuid4().bytes).decode()}


def test(call: Call) -> Json:
    call.world.catalog.table(call.ref)
    return present(permissions=[p for p in call.body["permissions"] if call.may(p, call.ref)])


def add_row_policy(call: Call) -> Json:
    call.world.catalog.table(call.ref).row_policies.append(call.body)
    return _shown(call.body)


def list_row_policies(call: Call) -> Json:
    policies = call.world.catalog.table(call.ref).row_policies
    return present(rowAccessPolicies=list(map(_shown, policies)))


def _shown(policy: Json) -> Json:
    return patched(policy, {"grantees": None})  # an input-only field
