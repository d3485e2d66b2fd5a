"""What `status` says of unused tables: the last scan's candidates that nobody has decided on."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bq_steward.ledger._outlooks import Look, Outlook, Rhythm, Standing, Waiting
from bq_steward.ledger._runs import Run
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.state import Stored
from bq_steward.runtime.templates import Sql
from bq_steward.runtime.wording import counted
from bq_steward.unused._store import JOB, KEEPS, RETIREMENTS, SCANS, VERDICTS
from bq_steward.warehouse.shards import family_of

#: An older scan is no ground for a decision.
_DAYS = 100
_IS_CANDIDATE = Sql("JSON_VALUE(body, '$.verdict') IN ('unused', 'likely_unused')")


def _judge(config: Config, stored: Stored, _runs: Sequence[Run], now: datetime) -> Standing:
    if not (scans := stored.of(SCANS)):
        return Standing()
    at, today = scans[-1].summary.scanned_at, now.astimezone(config.zone).date()
    kept = {m.table for m in stored.of(KEEPS) if m.kept and (m.until or today) >= today}
    retired = {family_of(r.table) for r in stored.of(RETIREMENTS) if r.retired_at >= at}
    count = len({each.table for each in stored.of(VERDICTS)} - kept - retired)
    what = f"The scan of {at:%F} left {counted(count, 'table')} to keep or retire."
    item = Waiting(JOB, "candidates", what, "bq-steward unused scan --csv unused.csv", count)
    return Standing([item] if count else [])


OUTLOOK = Outlook(
    "bq-steward unused scan",
    [Rhythm(["lineage-scan", "usage-report"], timedelta(days=31))],
    _judge,
    [
        Look(SCANS, _DAYS, last_write=True),
        Look(VERDICTS, _DAYS, last_write=True, where=_IS_CANDIDATE),
        Look(KEEPS),
    ],
    optional=[Look(RETIREMENTS, _DAYS)],
)
