"""What `status` says of unused tables: the last scan's candidates that nobody has decided on."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from bq_steward.ledger._outlooks import Look, Outlook, Rhythm, Standing, Waiting
from bq_steward.ledger._runs import Run
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.state import Stored
from bq_steward.runtime.templates import Sql
from bq_steward.runtime.wording import counted
from bq_steward.unused._model.stages import Case, Cases, command
from bq_steward.unused._store import JOB, KEEPS, RETIREMENTS, SCANS, STAGES, VERDICTS
from bq_steward.warehouse.shards import family_of

#: An older scan is no ground for a decision.
_DAYS = 100
#: A table that is left standing for longer is taken to be wanted.
_REBUILT_DAYS = 30
_IS_CANDIDATE = Sql("JSON_VALUE(body, '$.verdict') IN ('unused', 'likely_unused')")


def _judge(config: Config, stored: Stored, _runs: Sequence[Run], now: datetime) -> Standing:
    cases = Cases(stored.of(STAGES)).latest.values()
    waiting = list(_stages(cases, now))
    if not (scans := stored.of(SCANS)):
        return Standing(waiting)
    at, today = scans[-1].summary.scanned_at, now.astimezone(config.zone).date()
    kept = {m.table for m in stored.of(KEEPS) if m.kept and (m.until or today) >= today}
    retired = {family_of(r.table) for r in stored.of(RETIREMENTS) if r.retired_at >= at}
    decided = {case.table for case in cases if case.is_open or case.last_at >= at}
    count = len({each.table for each in stored.of(VERDICTS)} - kept - retired - decided)
    what = f"The scan of {at:%F} left {counted(count, 'table')} to keep or retire."
    item = Waiting(JOB, "candidates", what, "bq-steward unused scan --csv unused.csv", count)
    return Standing([*waiting, item] if count else waiting)


def _stages(cases: Collection[Case], now: datetime) -> Iterator[Waiting]:
    def at(stage: str) -> list[Case]:
        return [case for case in cases if case.stage(now) == stage]

    if due := at("due"):
        what = f"The notice of {counted(len(due), 'table')} has passed in silence."
        yield Waiting(JOB, "due", what, "bq-steward unused retire --due", len(due))
    if untold := [case for case in at("noticed") if not case.told_at]:
        what = f"The notice of {counted(len(untold), 'table')} has reached nobody."
        yield Waiting(JOB, "unreached", what, "bq-steward unused daily", len(untold))
    for case in at("missed"):
        what = f"A job has failed for want of the retired {case.table}."
        yield Waiting(JOB, "missed", what, command("restore", case.table), until=case.expires)
    recent = now - timedelta(days=_REBUILT_DAYS)
    if rebuilt := [case for case in at("rebuilt") if case.end and case.end[1].at > recent]:
        what = f"Writers have made {counted(len(rebuilt), 'retired table')} again."
        yield Waiting(JOB, "rebuilt", what, "bq-steward unused export", len(rebuilt))


OUTLOOK = Outlook(
    "bq-steward unused scan",
    [
        Rhythm(["lineage-scan", "usage-report"], timedelta(days=31)),
        Rhythm(["usage-report daily"], timedelta(days=1), "schedule_notices"),
    ],
    _judge,
    [
        Look(SCANS, _DAYS, last_write=True),
        Look(VERDICTS, _DAYS, last_write=True, where=_IS_CANDIDATE),
        Look(KEEPS),
        Look(STAGES),
    ],
    optional=[Look(RETIREMENTS, _DAYS)],
)
