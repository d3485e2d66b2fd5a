"""Subscribers, who read through a linked dataset of their own."""

from datetime import timedelta

from tests.unused.history import reference

PERMISSION = "bigquery.datasets.listSharedDatasetUsage"


def subscribe(sandbox, name, *bases, kind="TABLE", ago=2, by="user:partner@example.org"):
    row = {
        **reference(name),
        "job_start_time": (sandbox.now() - timedelta(days=ago)).isoformat(),
        "job_id": f"job_{name}",
        "job_project_number": 7,
        "job_principal_subject": by,
        "shared_resource_id": name,
        "shared_resource_type": kind,
        "referenced_tables": list(map(reference, bases)),
    }
    sandbox.import_shared_usage([row | ({"table_id": ""} if "FUNCTION" in kind else {})])


def test_a_subscriber_is_a_reader(past, steward, sandbox):
    past.tables("t", "base", "behind_function", "long_ago", "scanned", "dead")
    past.view("v", "base")
    past.view("other_view", "base")
    subscribe(sandbox, "t")
    subscribe(sandbox, "v", "base", kind="VIEW")
    subscribe(sandbox, "f", "behind_function", kind="TABLE_VALUED_FUNCTION")
    subscribe(sandbox, "long_ago", ago=150)
    subscribe(sandbox, "scanned", by="serviceAccount:scanner@example.org")
    past.settle(ignore_principals=["scanner@*"])
    assert past.verdicts() == {
        **dict.fromkeys(["t", "v", "base", "behind_function"], "active"),
        **dict.fromkeys(["other_view", "long_ago", "scanned", "dead"], "unused 1"),
    }
    refusal = steward.run("unused", "retire", "acme.d.long_ago", "--yes").stderr
    assert "read by partner@example.org" in refusal


def test_without_the_permission_candidates_are_only_likely(past, steward, sandbox):
    past.tables("t", "read", "closed.d.t")
    past.query("read")
    for ago in range(32):
        past.list_rows("closed.d.other", ago=ago)
    past.settle(projects=["acme", "closed"])
    sandbox.grant("*", "*", PERMISSION, deny=True)
    subscribe(sandbox, "closed.d.other")  # acme shares nothing, which anybody can see
    assert past.verdicts() == {"t": "unused 1", "read": "active", "closed.d.t": "likely_unused 1"}
    assert past.outcome.exit_code == 0
    assert PERMISSION in " ".join(past.outcome.json["summary"]["notes"])
    assert steward.run("unused", "retire", "closed.d.t", "--yes").exit_code == 2

    checks = {each["name"]: each for each in steward.run("doctor", "--json").json["checks"]}
    assert checks["Subscribers of acme"]["status"] == "ok"
    assert checks["Subscribers of closed"]["status"] == "warning"
    assert f"--permissions={PERMISSION}" in checks["Subscribers of closed"]["fix"]
