"""The tables of terraform/permissions.tf in words. `terraform fmt` keeps their layout."""

import re

ACCOUNTS = {
    "lineage": "lineage-scan",
    "report": "usage-report",
    "views": "view-sync",
    "worker": "shard-purge-worker",
    "purge": "The purge account, for `purge_operators`",
    "requesters": "Each of `purge_requesters`",
    "pricing": "pricing-router",
    "slack": "slack-actions",
    "marts": "Each of `pricing.principals`",
}
#: Parts of the expressions, and what they come to. The first that fits is taken.
PLACES = {
    r"\[for project in local.config.table_projects : project if var.daily_labels\]": (
        "`unused.projects`, with `daily_labels`"
    ),
    r'\[for view in local.config.views : view.source if view.authorize == "view"\]': (
        "each source with `authorize: view`"
    ),
    r"\[ for model, target in local.config.targets .*": "the reservations' admin projects",
    r"\[for target in local.config.targets : target.project\]": "each target's project",
    r"\[for target in local.config.targets : target.path.project .*": (
        "each named reservation's project; for `none`, the admin project and wherever the marts run"
    ),
    r"\[ for pair in setproduct\(local.state.(\w+), concat\( \[(.*?)\].*? \[(.*?)\].*": (
        r"the tables \2 of `<state_prefix>_\1`; with `slack.actions`, also \3"
    ),
    r'\[for name in local.config.backup_dataset.*"identifiers".*': (
        "the tables of identifiers in `purge.backup_dataset`"
    ),
    r'\[for name in local.state.(\w+) .*table = ("\w+").*': r"the table \2 of `<state_prefix>_\1`",
    r"local.state.slack": "`<state_prefix>_slack`, with `slack.actions`",
    r"local.state.(\w+)": r"`<state_prefix>_\1`",
    r"local.erasure_state": "`<state_prefix>_erasure`, `<state_prefix>_erasure_register`",
    r"local.key_datasets": "`<state_prefix>_views_key`, with `hash_key`",
    r"local.project\b": "`project`",
    r"local.known_projects": "each project in `steward.yaml` that may hold copies",
    r"local.history_projects": "`project`, and the projects of `unused` and `pricing`",
    r"local.purge_context": (
        "`project`, and the projects of `unused`, `pricing`, `erasure` and `purge.datasets`"
    ),
    r"local.other_directories": "`erasure.directories`",
    r"local.view_datasets": "the full and restricted datasets",
    r"local.config.table_projects": "`unused.projects`",
    r"local.config.mart_job_projects": "`pricing.job_projects`, the targets' projects",
    r"local.config.audit_log": "the dataset of `audit_log`",
    r"local.config.views\[\*\].source": "each source",
    r"local.config.purge_datasets": "`purge.datasets`",
    r"local.config.backup_dataset": "`purge.backup_dataset`",
    r"var.(\w+)": r"`\1`",
}


def own_roles(source):
    roles = _entries(_entries(source, 2)["custom_roles"], 4)
    return {role: re.findall(r'"(.*?)"', allowed) for role, allowed in roles.items()}


def by_account(source):
    blocks, accounts = _entries(source, 2), {}
    for level in ("project", "dataset", "table"):
        for account, body in _entries(blocks[f"{level}_roles"], 4).items():
            assert account in ACCOUNTS, f"Add {account} to ACCOUNTS in {__file__}."
            shared = re.match(r"local\.(\w+)", body)
            roles = _entries(blocks[shared[1]], 4) if shared else _entries(body, 6)
            rows = accounts.setdefault(ACCOUNTS[account], [])
            rows += [(role, "; ".join(_places(each))) for role, each in roles.items()]
    return accounts


def _entries(text, indent):
    """Each `name = value` at this depth."""
    plain = re.sub(r"^ *#.*\n", "", text, flags=re.M)
    parts = re.split(rf'^ {{{indent}}}"?([\w./]+)"? += ', plain, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _places(expression):
    rest = " ".join(expression.split())
    for pattern, words in PLACES.items():
        yield from (each.expand(words).replace('"', "`") for each in re.finditer(pattern, rest))
        rest = re.sub(pattern, "", rest)
    assert "local." not in rest, f"Add words for {rest} to PLACES in {__file__}."
