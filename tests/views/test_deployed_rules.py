"""The function's copy of a rules file, beside the one that a person applies."""

import os

import pytest

MESSAGE = {"kind": "sync-views", "version": 1, "source": "acme.crm"}
OLD, NEW = ("users,email", "users,plan,no"), ("users,email", "users,plan,yes")
IN_A_ZIP = 315_532_801


def push(crm, rules, saved=IN_A_ZIP):
    crm.rules(*rules)
    os.utime(crm.steward.folder / "pii.csv", (saved, saved))
    return crm.steward.push("view-sync", MESSAGE).json["outcome"]


@pytest.mark.parametrize("known_by", ["its rules", "its time", "its deployment"])
def test_older_deployed_file_undoes_nothing_until_a_person_applies_it(crm, monkeypatch, known_by):
    crm.table()
    for rules in (OLD, NEW) if known_by == "its rules" else (NEW,):
        crm.rules(*rules)
        crm.sync(adopt=True)
    if known_by == "its deployment":
        monkeypatch.setenv("BQ_STEWARD_RULES_DEPLOYED", "2020-01-01T00:00:00Z")
    saved = 1_600_000_000 if known_by == "its time" else IN_A_ZIP

    assert push(crm, OLD, saved) == "failed"
    assert crm.columns() == ["id"]
    assert "pii.csv is older than the rules that were applied" in crm.sandbox.slack_text()
    assert push(crm, NEW) == "done"

    push(crm, OLD, saved)
    assert "would undo them" in crm.apply("--adopt").json["warnings"][0]
    assert push(crm, OLD, saved) == "done"
    assert crm.columns() == ["id", "plan"]


def test_newly_deployed_file_is_applied(crm, monkeypatch):
    crm.table()
    crm.rules(*OLD)
    crm.sync(adopt=True)
    monkeypatch.setenv("BQ_STEWARD_RULES_DEPLOYED", crm.sandbox.now().isoformat())
    assert push(crm, NEW) == "done"
    assert crm.columns() == ["id"]
