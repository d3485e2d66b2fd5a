"""What has happened to the tables of a retirement since they were judged."""

from collections.abc import Iterator
from datetime import timedelta

from google.api_core.exceptions import Forbidden

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.names import TableName
from bq_steward.unused._evidence.evidence import scan_history
from bq_steward.unused._lifecycle.keeping import kept_tables
from bq_steward.unused._lifecycle.retire_plans import RetirePlan
from bq_steward.unused._model.state import KEEPS
from bq_steward.unused._model.wording import read_by
from bq_steward.warehouse.activity import Question, read_activity
from bq_steward.warehouse.nodes import Resolver
from bq_steward.warehouse.shards import family_of

#: An entry may reach the log well after the read that it tells of.
_LATE = timedelta(days=1)


def new_objections(cloud: Cloud, plan: RetirePlan, force: bool) -> dict[TableName, str]:
    """--force overrides what the plan showed, and nobody has seen these."""
    return dict([*_reads(cloud, plan, force), *_marks(cloud, plan, force)])


def _marks(cloud: Cloud, plan: RetirePlan, force: bool) -> Iterator[tuple[TableName, str]]:
    try:
        kept = kept_tables(cloud, (), KEEPS.read(cloud), None)
    except Forbidden:
        if force:
            return
        raise
    for finding in (each.finding for each in plan.tables):
        if finding.table in kept and finding.verdict != "kept":
            yield finding.table, kept[finding.table]


def _reads(cloud: Cloud, plan: RetirePlan, force: bool) -> Iterator[tuple[TableName, str]]:
    going = {each.finding.table for each in plan.tables}
    idle = [each for each in plan.tables if each.finding.verdict not in ("active", "kept")]
    if not idle:
        return
    watched = {each.finding.table for each in idle}
    views = [member for each in idle if "VIEW" in each.finding.kind for member in each.members]
    history = scan_history(cloud)
    if history.refused and not force:
        yield from ((table, history.gaps[0]) for table in watched)
    settings, since = required(cloud.config.unused, "unused"), plan.judged_at or cloud.now()
    question = Question(settings.projects, since, since - _LATE, views, settings.ignore_principals)
    resolver = Resolver(going)
    for reading in read_activity(cloud, history, question).readings:
        target = reading.destination
        if target is None:
            counts = not reading.ignored and reading.how != "refresh"
        else:
            # The plan has weighed the builds before it, and a dead pipeline may well run on.
            counts = bool(reading.recent) and reading.ignored not in ("own_job", "own_output")
            counts = counts and family_of(target) not in going
        if counts:
            said = f"It now feeds {target}." if target else f"It was {read_by(reading)}."
            yield from (
                (table, said) for table in resolver.table(reading.table) if table in watched
            )
