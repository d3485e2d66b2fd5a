"""The two functions: lineage-scan searches Data Lineage, and usage-report judges and posts."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from bq_steward.ledger._clicks import NoticeClicked
from bq_steward.ledger._runs import Recorder
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, InputError, PassingFault, StewardError, is_passing
from bq_steward.runtime.jobs import StillRunning
from bq_steward.runtime.messages import Message, Tick
from bq_steward.runtime.push import Handler
from bq_steward.runtime.wording import first
from bq_steward.unused._evidence.inventory import take_inventory
from bq_steward.unused._evidence.observation import find_roots, recall_edges, start_search
from bq_steward.unused._lifecycle.deciding import settle_clicks
from bq_steward.unused._report.candidates import post_report
from bq_steward.unused._stages.following import report_unlabelled, run_daily
from bq_steward.unused._store import JOB, LINKS, SEARCHES, FoundLink, SearchPart
from bq_steward.unused.scanning import new_run_id, read_scan, scan_and_store
from bq_steward.warehouse.lineage import Search, search_lineage

RunId = Annotated[str, Field(min_length=1, max_length=100)]

#: One round of searches may wait a minute for the quota, and the links must still be stored.
_SAVING_SECONDS = 90
#: Each waits four minutes or more. BigQuery keeps the results that a run has paid for a day.
_MOST_WAITS = 150


class ContinueSearch(Message):
    """Go on with the lineage search, from where the last message saved it."""

    function = "lineage-scan"
    kind = "continue-search"

    run_id: RunId
    #: The part that was saved last.
    part: int = Field(ge=0)


class Report(Message):
    """The lineage search is over: judge the tables, store the verdicts and post."""

    function = "usage-report"
    kind = "report"

    run_id: RunId
    #: The last part of the run's lineage search.
    part: int = Field(ge=0)


class ContinueReport(Message):
    """Attach to the report's queries again, which outlasted a message."""

    function = "usage-report"
    kind = "continue-report"

    run_id: RunId
    #: As in `Report`, or None if the run searches lineage itself.
    part: int | None = Field(ge=0)
    #: How many messages have waited for the run's queries.
    waits: int = Field(ge=1)


class Daily(Message):
    """Do the daily run of the notices. The schedule `notices` sends it."""

    function = "usage-report"
    kind = "daily"


class ContinueDaily(Message):
    """Attach to the daily run's queries again, which outlasted a message."""

    function = "usage-report"
    kind = "continue-daily"

    run_id: RunId
    waits: int = Field(ge=1)


def search_step(message: Message, cloud: Cloud) -> Sequence[Message]:
    assert isinstance(message, Tick | ContinueSearch)
    run_id = message.run_id
    part = message.part + 1 if isinstance(message, ContinueSearch) else 0
    saved = SEARCHES.read(cloud, scopes=[run_id], keys=[str(part)])
    stands = saved[0] if saved else _search_on(cloud, run_id, part)
    return [(ContinueSearch if stands.pending else Report)(run_id=run_id, part=part)]


def report_step(message: Message, cloud: Cloud) -> Sequence[Message]:
    """After `{}` it searches lineage itself, as far as one message allows."""
    if isinstance(message, NoticeClicked):
        settle_clicks(cloud, message)
        return []
    if isinstance(message, Daily | ContinueDaily):
        return _daily_step(message, cloud)
    assert isinstance(message, Tick | Report | ContinueReport)
    run_id = message.run_id
    if stored := read_scan(cloud, run_id):  # Slack failed, or the message came twice
        post_report(cloud, run_id, stored.summary, stored.tables)
        return []
    search = None
    part = None if isinstance(message, Tick) else message.part
    if part is not None:
        search = _resume(cloud, run_id, part)
        search.links = {(link.source, link.target) for link in LINKS.read(cloud, scopes=[run_id])}
    try:
        result = scan_and_store(cloud, run_id, search)
    except StillRunning as error:
        waits = message.waits + 1 if isinstance(message, ContinueReport) else 1
        if waits > _MOST_WAITS:
            advice = "Run `bq-steward unused scan --slack`, which has no deadline."
            raise StewardError(f"The scan took over {_MOST_WAITS} messages. {advice}") from error
        return [ContinueReport(run_id=run_id, part=part, waits=waits)]
    post_report(cloud, run_id, result.summary, result.tables)
    return []


def _daily_step(message: Daily | ContinueDaily, cloud: Cloud) -> Sequence[Message]:
    if isinstance(message, Daily):
        message = ContinueDaily(run_id=f"daily-{new_run_id(cloud)}", waits=1)
    try:
        done = run_daily(cloud, message.run_id)
    except StillRunning as error:
        if message.waits > _MOST_WAITS:
            advice = "Run `bq-steward unused daily`, which has no deadline."
            raise StewardError(f"The run took over {_MOST_WAITS} messages. {advice}") from error
        return [ContinueDaily(run_id=message.run_id, waits=message.waits + 1)]
    report_unlabelled(cloud, done.unlabelled)
    if done.unreached:
        # All else is done and recorded, so only what failed is tried again.
        fault = PassingFault if any(each.passing for each in done.unreached) else StewardError
        raise fault(" ".join(first(done.unreached, 5)))
    return []


def _search_on(cloud: Cloud, run_id: str, part: int) -> SearchPart:
    if part:
        search = _resume(cloud, run_id, part - 1)
    else:
        inventory = take_inventory(cloud)
        search = start_search(inventory, find_roots(cloud.config, inventory), recall_edges(cloud))
    before = len(search.settled)
    try:
        search_lineage(cloud.within(cloud.seconds_left() - _SAVING_SECONDS), search)
    except EXPECTED as error:
        if not is_passing(error) or len(search.settled) == before:
            raise
    pending = list(search.pending)
    stands = SearchPart(
        run_id=run_id,
        part=part,
        pending=pending,
        settled=sorted(search.settled) if pending else [],
        gap=search.gap,
        is_off=search.is_off,
    )
    LINKS.load(cloud, (FoundLink(run_id=run_id, source=s, target=t) for s, t in search.links))
    SEARCHES.load(cloud, [stands])
    return stands


def _resume(cloud: Cloud, run_id: str, part: int) -> Search:
    saved = SEARCHES.read(cloud, scopes=[run_id], keys=[str(part)])
    if not saved:
        raise InputError("The message names a lineage search that was never saved.")
    [stands] = saved
    return Search(deque(stands.pending), set(stands.settled), set(), stands.gap, stands.is_off)


_RUNS = Recorder(JOB, timed=(Daily,), unrecorded=(NoticeClicked,))
LINEAGE_SCAN = Handler("lineage-scan", JOB, search_step, (ContinueSearch,), witness=_RUNS)
USAGE_REPORT = Handler(
    "usage-report",
    JOB,
    report_step,
    (Report, ContinueReport, Daily, ContinueDaily, NoticeClicked),
    witness=_RUNS,
)
