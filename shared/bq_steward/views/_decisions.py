"""Reading a source's decisions on columns, and making one by command."""

from collections.abc import Sequence
from typing import Literal

from bq_steward.ledger._rulings import (
    Docket,
    Ruling,
    by_command,
    read_docket,
    require_buttons,
    store,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import EXPECTED, describe, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.views._deciding import Columns
from bq_steward.views._source_views import trace_views
from bq_steward.views.memory import JOB
from bq_steward.views.observe import observe
from bq_steward.views.rules import load_rules
from bq_steward.warehouse.shards import family_of


def docket_of(source: DatasetName, cloud: Cloud) -> Docket:
    return read_docket(cloud, JOB).about(lambda subject: subject.startswith(f"{source}."))


def docket_if_readable(
    source: DatasetName, cloud: Cloud, *, adopt: bool
) -> tuple[Docket, list[str]]:
    """With a warning if it is not: nothing that slack-actions writes may stop a rule from hiding.

    The reviews remember what was decided before. `adopt` could show what was just called personal.
    """
    try:
        return docket_of(source, cloud), []
    except EXPECTED as error:
        if adopt or is_passing(error):
            raise
        return Docket(), [f"New decisions on columns were left out. {describe(error)}"]


def decide_on(
    source: ViewSource,
    cloud: Cloud,
    table: TableName,
    columns: Sequence[str],
    choice: Literal["personal", "safe"],
) -> list[Ruling]:
    """Decide on all of `columns`, each with the type that it has now, or on none.

    The next sync changes the view.
    """
    require_buttons(cloud.config)
    rules, table = load_rules(source.rules, cloud), family_of(table)
    now = Columns(source, trace_views(source, observe(source, cloud), cloud).observed, rules, {})
    docket = docket_of(source.source, cloud)
    for leaf in (now.find(table, column) for column in columns):
        click = by_command(cloud, choice, table, leaf.type, leaf.name)
        docket = docket.deciding(click, now.bench)
    store(cloud, JOB, docket.news)
    return [each for each in docket.news if each.state == "accepted"]
