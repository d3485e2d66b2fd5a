"""GRANT and REVOKE, on tables and views."""

import re

from sqlglot import exp

from bq_sandbox.bigquery.policies import store
from bq_sandbox.catalog import Json
from bq_sandbox.errors import invalid_query, unimplemented
from bq_sandbox.sql.resolve import Resolver

STATEMENTS = (exp.Grant, exp.Revoke)

_MEMBER = re.compile(r"(user|group|serviceAccount|domain|specialGroup):.+")


def run(resolver: Resolver, tree: exp.Grant | exp.Revoke, sql: str) -> Json:
    kind = tree.args["kind"]
    statement_type = f"{tree.key.upper()}_ON_{kind}"
    if kind not in ("TABLE", "VIEW"):
        raise unimplemented(statement_type)
    ref = resolver.ref(tree.args["securable"])
    resolver.locate(ref)
    resolver.call.need("bigquery.tables.setIamPolicy", ref)
    table = resolver.call.world.catalog.table(ref)
    given = {each.name for each in tree.args["principals"]}
    if odd := [member for member in given if not _MEMBER.fullmatch(member)]:
        raise invalid_query(f"Invalid principal: {min(odd)}")
    given = {member.removeprefix("specialGroup:") for member in given}
    bindings = table.policy.get("bindings", ())
    members = {each["role"]: set(each["members"]) for each in bindings if "condition" not in each}
    # sqlglot gives the roles in upper case.
    spelled = {name.upper(): name for name in re.findall(r"`([^`\n]*roles/[^`]+)`", sql)}
    for privilege in tree.args["privileges"]:
        if not (role := spelled.get(privilege.name)):
            raise invalid_query(f"Invalid role: {privilege.name}")
        before = members.get(role, set())
        members[role] = before | given if isinstance(tree, exp.Grant) else before - given
    bindings = [each for each in bindings if "condition" in each]
    bindings += [{"role": role, "members": sorted(who)} for role, who in members.items() if who]
    store(table, {**table.policy, "bindings": bindings})
    return {"statementType": statement_type}
