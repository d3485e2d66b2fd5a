"""What `status` says of the views: the columns that each source's last sync held back."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bq_steward.ledger._outlooks import Outlook, Rhythm, Standing, Waiting
from bq_steward.ledger._runs import Run
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.state import Stored
from bq_steward.runtime.wording import counted
from bq_steward.views.memory import JOB


def _judge(config: Config, _stored: Stored, runs: Sequence[Run], _now: datetime) -> Standing:
    sources = [str(entry.source) for entry in config.views]
    held = {r.subject: r.held for r in sorted(runs, key=lambda r: r.at) if r.held is not None}
    waiting = [
        Waiting(
            JOB,
            "review",
            f"{source} has {counted(count, 'column')} hidden until reviewed.",
            f"bq-steward views plan --source {source}",
            count,
        )
        for source in sources
        if (count := held.get(source))
    ]
    return Standing(waiting, subjects=sources)


OUTLOOK = Outlook("bq-steward views apply", [Rhythm(["view-sync"], timedelta(days=1))], _judge)
