"""A schedule under `purge.approvers`. No fault may let a row go before the second person's word."""

from contextlib import suppress

from bq_steward.purge._commands import restore_request
from bq_steward.purge._erase.two_people import approve_request
from bq_steward.purge._report.receipts import read_receipt
from bq_steward.purge._tables.state import load_request, read_progress, record_decision
from bq_steward.purge._worker import EraseShard, Resume
from bq_steward.runtime.errors import EXPECTED
from bq_steward.runtime.names import TableName
from tests.faults.process import Killed
from tests.faults.schedule import Schedule

APPROVER = "approver@example.com"
_TRIES = 15


class TwoPeople(Schedule):
    def _apply(self, request):
        if not self.calm:
            request = self._hand_over_unapproved(request)
        self._approve(request)
        applied = super()._apply(request)
        assert read_receipt(self.stage.operator.cloud, request.id).approved_by == (APPROVER,)
        return applied

    def _hand_over_unapproved(self, request):
        """The planner writes the decision, and sends the messages, that `apply` refuses to."""
        self.request = record_decision(self.stage.operator.cloud, request, "applied")
        table = TableName.parse(self.site.shards[0])
        shard = EraseShard(request=request.id, table=table, run="0" * 16, shards=1)
        self.queue += [Resume(request=request.id).encode(), shard.encode()]
        stop, self._stop = self._stop, None
        self._drain()
        self._stop = stop
        self.site.check_whole()
        self.events["handovers without an approval"] += 1
        return self.request

    def _approve(self, request):
        """The approver, who may be killed too, runs it until it succeeds."""
        approver = self.stage.approver
        for attempt in range(_TRIES):
            approver.restart(lambda point, n=attempt: self._fate(f"approve {n}", point, None))
            with suppress(Killed, *EXPECTED):
                approve_request(approver.cloud, request)
                return
        raise AssertionError("The approval never succeeds.")

    def _restore(self):
        if self._stopped and self._stop == "restore":  # in the midst of a worker's step
            return super()._restore()
        operator = self.stage.operator
        self.sandbox.flush()
        self.sandbox.clear_faults()
        self._stop = None
        # Kills, lost replies, and lost or repeated messages only: the writer has finished.
        self._interleave = lambda *_: None
        for _ in range(_TRIES):
            operator.restart(lambda point: None)
            restore_request(operator.cloud, self.request, remote=True)
            self.queue += operator.published
            self._drain()
            progress = read_progress(operator.cloud, load_request(operator.cloud, self.request.id))
            if progress.state == "restored":
                self.events["restores by the worker"] += 1
                return None
        raise AssertionError(f"The restore never succeeds: {progress.reason}")
