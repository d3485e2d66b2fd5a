"""Files for both judges of steward.yaml. Each is sections or YAML, and a refused one has the words
of Terraform's error."""

import yaml


def text_of(sections):
    if isinstance(sections, str):
        return f"project: acme-ops\n{sections}\n"
    return yaml.safe_dump({"project": "acme-ops", **sections}, allow_unicode=True)


def unused(**keys):
    return {"unused": {"projects": ["acme"], **keys}}


def purge(**keys):
    return {"purge": {"datasets": ["acme.analytics"], "backup_dataset": "acme-ops.backup", **keys}}


def erasure(**keys):
    return purge() | {"erasure": {"identifiers": {"email": {"columns": ["email"]}}, **keys}}


def views(*others, **keys):
    entry = {"source": "acme.crm", "full": "acme.full", "restricted": "acme.safe"}
    return {"views": [entry | {"rules": "pii.csv"} | each for each in (keys, *others)]}


def pricing(**keys):
    return {"pricing": {"principals": ["marts@example.com"], "job_projects": ["acme"], **keys}}


def targets(**named):
    return pricing(targets={"enterprise": {"project": "e"}, **named}, job_projects=[])


EVERY_SECTION = {
    "location": None,
    "audit_log": "projects/acme-logs/datasets/audit/tables/_AllLogs",
    **unused(job_projects=[" acme-bi "]),
    **purge(datasets=["`example.com:acme`.analytics"]),
    **views(source="acme:crm", rules="./pii.csv"),
    **targets(standard={"project": "acme-s"}),
}

GOOD = [
    EVERY_SECTION,
    unused(lookback_days=1, retire_days=3650, roots=["`acme:web`.売上 1", "acme.web.events_*"]),
    unused(keep=["acme:finance", "*_archive"], ignore_principals=["user:*@scan.example.com"]),
    unused() | {"location": "eu", "time_zone": "Japan", "purge": None, "views": []},
    unused() | {"location": "Asia-Northeast1", "time_zone": "America/Argentina/Salta"},
    unused() | {"prices": {"currency": "jpy", "standard": 0, "on_demand": 6.5, "enterprise": None}},
    purge(backup_days="14", max_percent=0.5, max_cost=None, concurrency=100.0),
    views({"source": "acme.support"}, new_columns="expose") | purge(datasets=["acme.crm"]),
    views(source="acme.audit") | {"audit_log": "acme.audit.log"},
    erasure(
        identifiers={"email": {"columns": ["*_email"], "ignore_case": True, "shareable": False}},
        directories=["`acme:crm`.users"],
        redact={"acme.analytics.invoices": ["name"], "acme.analytics.log_*": []},
        exempt={"acme.legal.*": "Legal hold"},
    ),
    pricing(default="standard", pins={"acme.marts.kpis": "on_demand"}, margin_percent=100),
    targets(on_demand={"reservation": "none", "create": "false"}),
    "max_bytes_billed: 2_199_023_255_552\nunused: {projects: &all [acme], job_projects: *all}",
    "unused:  # note: on\n  projects: [acme]\n  keep:\n  # - a: b\nslack:\n  channel: >\n    C01",
    "views:\n- &first {source: a.b, full: a.f, restricted: a.r, rules: pii.csv}\n"
    "- {<<: *first, source: a.c}",
]

BAD = [
    # Keys
    (unused() | {"purje": {}}, "purje is an unknown key"),
    (unused(owner_label="o" * 64), "unused.owner_label must have at most 63 characters"),
    (purge(max_precent=5), "purge.max_precent is an unknown key"),
    (purge(max_precent=None), "purge.max_precent is an unknown key"),
    (views(rule="pii.csv"), "views[0].rule is an unknown key"),
    (targets(standard={"project": "p", "max_slot": 100}), "standard.max_slot is an unknown key"),
    (targets(premium={"project": "p"}), "premium: there is no such edition"),
    (unused() | {"project": None}, "project is missing"),
    ({"purge": {"datasets": ["a.b"]}}, "purge.backup_dataset is missing"),
    ({"views": [None]}, "views[0].source is missing"),
    ("unused:\n  projects: [a]\nunused:\n  projects: [b]", "A key appears twice"),
    ("unused: {projects: [a], keep: [a.b], 'keep': [a.c]}", "A key appears twice"),
    # Types
    (unused(projects="acme"), "unused.projects must be a list"),
    (unused(projects=[None]), "unused.projects[0] must be text"),
    (unused() | {"project": 123}, "project must be text"),
    (unused() | {"slack": "C01"}, "slack must be keys and values"),
    ({"views": views()["views"][0]}, "views must be a list"),
    (unused() | {"prices": {"standard": "0.04"}}, "prices.standard must be a number from 0"),
    (purge(backup_days="two weeks"), "purge.backup_days must be a whole number"),
    (purge(backup_days=1.5), "purge.backup_days must be a whole number"),
    (purge(max_cost=[1]), "purge.max_cost must be a number above 0"),
    (targets(standard={"project": "p", "create": "maybe"}), "create must be true or false"),
    # Bounds
    (purge(backup_days=0), "purge.backup_days must be a whole number from 1 to 365"),
    (purge(concurrency=101), "from 1 to 100"),
    (purge(max_percent=0), "purge.max_percent must be a number above 0 up to 100"),
    (purge(datasets=[]), "purge.datasets must not be empty"),
    (unused() | {"slack": {"channel": " "}}, "slack.channel must not be empty"),
    (unused() | {"max_bytes_billed": 1000}, "max_bytes_billed must be a whole number from"),
    (targets(enterprise={"project": "p", "max_slots": 120}), "positive multiple of 50"),
    (targets(enterprise={"project": "p", "baseline_slots": 75}), "baseline_slots must be 0 or"),
    # Patterns and names
    (views() | {"location": "Tokyo"}, 'location is "Tokyo"'),
    (views() | {"time_zone": "JST"}, 'time_zone is "JST"'),
    (views() | {"time_zone": "Asia/Tokio"}, 'time_zone is "Asia/Tokio"'),
    (views() | {"state_prefix": "bq-steward"}, 'state_prefix is "bq-steward"'),
    (views() | {"audit_log": "audit.log"}, "audit_log is not a table name"),
    (views(authorize="views"), 'authorize is "views"'),
    (purge(datasets=["analytics"]), '"analytics" is not a dataset name'),
    (unused(roots=["acme.web.log$20260101"]), "is not a table name"),
    (unused(job_projects=["acme bi"]), 'unused.job_projects[0] is "acme bi"'),
    (pricing(pins={"marts.kpis": "standard"}), '"marts.kpis" is not a table name'),
    (pricing(pins={"acme.marts.kpis": "flat"}), 'kpis is "flat"'),
    (pricing(principals=["serviceAccount:a@b.c"]), "is no account"),
    (unused(ignore_principals=["*@*"]), "names everybody or a group"),
    (unused(ignore_principals=["group:bi@example.com"]), "names everybody or a group"),
    (unused(keep=["finance"]), "is no full name"),
    (erasure(identifiers={"email": {"columns": [7]}}), "email.columns[0] must be text"),
    (erasure(identifiers={"e-mail": {"columns": ["email"]}}), '"e-mail" is no kind'),
    (erasure(identifiers={"Received": {"columns": ["a"]}}), "would be the same heading"),
    (erasure(identifiers={}), "name a kind"),
    (erasure(directories=["acme.crm.users_*"]), "is a family"),
    (erasure(redact={"invoices": ["name"]}), '"invoices" is not a table name'),
    (erasure(exempt={"legal": "Hold"}), "is no full name"),
    # Between keys
    (erasure() | unused() | {"purge": None}, "add a purge section"),
    (
        purge(datasets=["acme-ops.bq_steward_purge_requests"]),
        "would hold source tables and the purge_requests state",
    ),
    (purge(backup_dataset="acme:analytics"), "would hold purge backups and source tables"),
    (purge(backup_dataset="acme-ops.bq_steward_retired"), "and the retired state"),
    (views() | purge(backup_dataset="acme.crm"), "would hold purge backups and source tables"),
    (views() | purge(backup_dataset="acme.safe"), "would hold purge backups and restricted views"),
    (views(source="acme-ops.bq_steward_purge"), "would hold source tables and the purge state"),
    (views(full="acme-ops.s_pricing") | {"state_prefix": "s"}, "and the pricing state"),
    (views(restricted="acme.full"), "would hold full views and restricted views"),
    (views({"source": "acme.full"}), "would hold full views and source tables"),
    (views({"source": "acme:crm"}), "acme.crm is a source twice"),
    (targets(standard={"project": "p", "baseline_slots": 50}), "has no baseline slots"),
    (targets(standard={"project": "p", "max_slots": 1650}), "at most 1,600 slots"),
    (targets(enterprise={"project": "p", "baseline_slots": 2050}), "includes baseline_slots"),
    (targets(on_demand={"project": "p", "max_slots": 100}), "has no slots to set"),
    (targets(on_demand={"project": "p", "fluid_scaling": True}), "has no slots to set"),
    (targets(on_demand={"reservation": "prod"}), "write the reservation as none"),
    (targets(enterprise=None), "name a project or a reservation"),
    (targets(enterprise={"reservation": "prod"}), "write the reservation as projects/"),
    (targets(standard={"project": "e"}), "e is in enterprise and standard"),
    (pricing(targets={"standard": {"project": "s"}}), "default is enterprise, which is not among"),
    (
        pricing(targets={"enterprise": {"project": "e"}}, pins={"a.b.c": "standard"}),
        "the pin of a.b.c is standard",
    ),
]

#: The command can use these, and a deployment cannot. docs/deploy.md lists why.
UNDEPLOYABLE = [
    ({}, "There is no job to deploy"),
    (views() | {"state_prefix": "google_bq"}, "begin with goog"),
    (views(rules="absent.csv"), "there is no rules file absent.csv"),
    (views(rules="../pii.csv"), "keep it in or under that file's folder"),
    (views(rules="pii.xlsx"), 'Save pii.xlsx as "CSV UTF-8"'),
    (views(rules="sjis.csv"), 'Save sjis.csv as "CSV UTF-8"'),
    (views(rules="wide.csv"), 'Save wide.csv as "CSV UTF-8"'),
    (views() | {"audit_log": "acme.safe.log"}, "would hold restricted views and the audit log"),
    (views() | purge(datasets=["acme.full"]), "would hold full views and source tables"),
    (pricing(job_projects=[]), "where the marts run"),
    (
        targets(enterprise={"reservation": "projects/p/locations/EU/reservations/r"}),
        "must be in US",
    ),
]
