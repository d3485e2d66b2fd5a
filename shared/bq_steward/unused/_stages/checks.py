"""What `doctor` checks for owners and notices."""

from collections.abc import Iterator
from functools import partial

from bq_steward.runtime.checks import Check, probe, require_permissions
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.common_checks import check_channel
from bq_steward.runtime.config.model import required
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import some
from bq_steward.unused._evidence.inventory import Inventory
from bq_steward.unused._lifecycle.tracking import cases_if_readable
from bq_steward.unused._verdicts.owners import matching


def notice_checks(cloud: Cloud, inventory: Inventory) -> Iterator[Check]:
    settings = required(cloud.config.unused, "unused")
    subjects = inventory.subjects
    used = {glob for each in subjects.values() for glob in matching(settings.owners, each)}
    if idle := [glob for glob in settings.owners if glob not in used]:
        fix = "Write the keys of `unused.owners` as PROJECT.DATASET.TABLE."
        yield Check("Owners", "warning", f"No table matches {some(idle)}.", fix)
    if settings.contacts and not cloud.config.slack:
        yield Check("Contacts", "warning", "No owner can be told.", "Add a `slack` section.")
    # A member's id begins with U or W. The app can write to any member without being invited.
    channels = {to for to in settings.contacts.values() if cloud.config.slack and to[0] not in "UW"}
    for channel in sorted(channels):
        fix = "Give the channel's id in `unused.contacts`, and type /invite @YOUR_APP there."
        yield probe(
            f"Contact {channel}", partial(check_channel, cloud, channel), fix, optional=True
        )
    noticed = (case.table for case in cases_if_readable(cloud).latest.values() if case.is_open)
    samples = {t.parent: subjects[t].members[-1] for t in noticed if t in subjects}
    for dataset, table in sorted(samples.items()):
        fix = f"Grant bigquery.tables.update on {dataset}, as roles/bigquery.dataEditor does."
        yield probe(f"Notices in {dataset}", partial(_may_label, cloud, table), fix, optional=True)


def _may_label(cloud: Cloud, table: TableName) -> str:
    require_permissions(cloud, table, ["bigquery.tables.update"])
    return "Their labels can be changed."
