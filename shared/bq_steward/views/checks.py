"""What `doctor` checks for this job. Nothing is changed."""

from collections.abc import Iterator
from functools import partial

from bq_steward.runtime.checks import Check, probe, require_permissions
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.wording import counted, some
from bq_steward.views._discover.survey import try_sampling
from bq_steward.views._key import hashing, observe_key, readers_of_key
from bq_steward.views.access import intend, merge
from bq_steward.views.labels import is_managed
from bq_steward.views.memory import key_table
from bq_steward.views.observe import Observed, observe
from bq_steward.views.rules import load_rules
from bq_steward.warehouse.catalog import find_table

_BROAD_GROUPS = ("projectReaders", "projectWriters", "allAuthenticatedUsers")


def checks(cloud: Cloud) -> Iterator[Check]:
    for location in dict.fromkeys(source.rules for source in cloud.config.views):
        yield probe(
            "PII rules",
            partial(_rules, location, cloud),
            "Mend the file or the Sheet's sharing as the message says, or correct `rules`.",
        )
    for source in cloud.config.views:
        yield from _source_checks(source, cloud)


def _rules(location: str, cloud: Cloud) -> str:
    rules = load_rules(location, cloud)
    return f"{rules.name} has {counted(len(rules.entries), 'rule')}."


def _source_checks(source: ViewSource, cloud: Cloud) -> Iterator[Check]:
    seen: list[Observed] = []

    def look() -> str:
        seen.append(observe(source, cloud))
        return f"{counted(len(seen[0].tables), 'table')}, {counted(len(seen[0].views), 'view')}."

    name = source.source
    yield probe(
        f"Datasets of {name}",
        look,
        f"All three must be in {cloud.config.location}. Grant roles/bigquery.metadataViewer on "
        f"{name}, {source.full} and {source.restricted}, and roles/bigquery.jobUser on "
        f"{cloud.config.project}.",
    )
    for observed in seen:
        state = cloud.config.state_dataset("views")
        if observed.reviews_refused:
            fix = f"Grant roles/bigquery.dataEditor on {state} to whoever applies."
            yield Check(f"Approvals of {name}", "warning", observed.reviews_refused, fix)
        yield _authorization(source, observed)
        if observed.tables:
            yield probe(
                f"Right to write views of {name}",
                partial(_may_write, observed, cloud),
                f"Grant roles/bigquery.dataViewer on {name}, and roles/bigquery.dataEditor on "
                f"{source.full} and {source.restricted}. `views plan` needs neither.",
                optional=True,
            )
        if source.scan_values:
            yield probe(
                f"Values of {name}",
                partial(try_sampling, source, observed, cloud),
                f"Grant roles/bigquery.dataViewer on {name}, or mend what the message names. Until "
                "then, new columns need a pii=no rule that names them.",
                optional=True,
            )
        yield from _side_doors(source, observed)
        if hashing(observed):
            yield _key_check(source, observed, cloud)


def _key_check(source: ViewSource, observed: Observed, cloud: Cloud) -> Check:
    table = key_table(cloud.config)

    def look() -> str:
        key = observe_key(cloud)
        key.check(in_use=True)
        if readers := readers_of_key(key, observed.datasets[source.restricted]):
            raise StewardError(f"{some(readers)} may read {table}, and so can hash a guess.")
        if (found := find_table(cloud, table)) and found.expires:
            raise StewardError(f"{table} expires on {found.expires:%Y-%m-%d}.")
        return f"{table} is the key that was made, and closed to readers of {source.restricted}."

    fix = (
        f"Keep {table} as it was made, with no expiry. On {table.parent}, grant "
        "roles/bigquery.dataOwner to whoever applies, and nothing to anybody else."
    )
    return probe(f"Key of the hashes in {source.restricted}", look, fix)


def _authorization(source: ViewSource, observed: Observed) -> Check:
    title = f"Access list of {source.source}"
    edit = merge(observed.datasets[source.source], intend(source, observed, (), ()))
    if edit.problems:
        return Check(title, "failed", str(edit.problems[0]), "Set `authorize: dataset`.")
    if edit.change:
        fix = f"Run `bq-steward views apply` as an owner of {source.source}, or apply Terraform."
        return Check(title, "warning", f"The next sync {edit.change.reason}.", fix)
    if edit.warnings:
        fix = f"Look at it with `bq show {source.source.project}:{source.source.dataset}`."
        return Check(title, "warning", edit.warnings[0], fix)
    return Check(title, "ok", "The views are authorized.")


def _may_write(observed: Observed, cloud: Cloud) -> str:
    """BigQuery tests permissions on tables only, so one of each dataset stands for it."""
    needed = {observed.tables[0].name: ["bigquery.tables.getData"]}
    for view in {name.parent: name for name in observed.views}.values():
        needed[view] = ["bigquery.tables.update", "bigquery.tables.delete"]
    for table, permissions in needed.items():
        require_permissions(cloud, table, permissions)
    return f"Tested on {some([str(table) for table in needed])}."


def _side_doors(source: ViewSource, observed: Observed) -> Iterator[Check]:
    """Ways to the source's PII that no rule governs."""
    full = observed.datasets.get(source.full)
    entries = (full.access if full else None) or ()
    if broad := [e["specialGroup"] for e in entries if e.get("specialGroup") in _BROAD_GROUPS]:
        yield Check(
            f"Readers of {source.full}",
            "warning",
            f"The views with PII are open to {', '.join(broad)}.",
            f"Remove those entries from the access list of {source.full}.",
        )
    others = [
        name.table
        for name, other in observed.foreign.items()
        if name.parent == source.restricted
        and other.kind == "VIEW"
        and not is_managed(other.kind, other.labels)
    ]
    if others and source.authorize == "dataset":
        yield Check(
            f"Other views in {source.restricted}",
            "warning",
            f"These can read all of {source.source}, whatever the rules say: {some(others)}.",
            "Move them to another dataset, or set `authorize: view`.",
        )
