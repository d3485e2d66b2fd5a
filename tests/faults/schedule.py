"""One seeded schedule: a purge through the worker under faults, then its restore."""

import base64
import json
import threading
from collections import Counter
from datetime import timedelta
from random import Random

from flask import Request as HttpRequest

from bq_steward.purge._commands import cancel_request, restore_request
from bq_steward.purge._erase.approval import Limits, approve
from bq_steward.purge._plan.batches import plan_batch
from bq_steward.purge._plan.planning import Ask, plan_purge
from bq_steward.purge._tables.state import load_request, read_progress
from bq_steward.purge._worker import HANDLER, EraseShard, Resume
from bq_steward.runtime import push
from bq_steward.runtime.errors import EXPECTED, describe
from bq_steward.runtime.names import TableName
from tests.faults.process import Killed
from tests.faults.site import SECRET, Site
from tests.purge.batches import KEY

_FAULTS_AT_MOST = 12
_DELIVERIES_AT_MOST = 80
# The calls around which an interleaving can do harm.
_CRITICAL = ("purge-snapshot", "purge-delete", "purge-count", "decisions", "backups")


class Schedule:
    """With `kill_at`, the only fault is one kill at that point. Otherwise the seed decides."""

    def __init__(self, stage, seed, *, calm=False, kill_at=None):
        self.stage, self.sandbox, self.seed = stage, stage.sandbox, seed
        self.calm, self.kill_at = calm, kill_at
        self.random = Random(0 if calm else seed)
        self.site = Site(self.sandbox, stage.new_dataset(), self.random)
        self.queue, self.delivered, self.heard = [], [], []
        self.events = Counter()
        #: Every point that the worker passed, as (delivery, point).
        self.trace = []
        self._faults_left = 0 if calm else _FAULTS_AT_MOST
        self._depth = 0
        self._stop = None if calm else self.random.choice([None, None, None, "restore", "cancel"])
        self._stopped = False
        self._slow = not calm and self.random.random() < 0.25
        # The site's shards follow each other in one lane, or run side by side.
        stage.set_concurrency(1 if calm or seed % 2 else 3)

    def run(self):
        cloud = self.stage.operator.cloud
        # The plan goes without its readers, whose search would cost a quarter of the campaign.
        self.stage.operator.restart(lambda point: 400 if "job-history" in point[0] else None)
        if self.stage.batches:
            plan = plan_batch(cloud, self.site.batch())
        else:
            plan = plan_purge(cloud, self._ask())
        self.request = self._apply(load_request(cloud, plan.id))
        self.heard += self.stage.operator.sent
        self.sandbox.settings(job_seconds=0.03 if self._slow else 0)
        self.queue.append(Resume(request=self.request.id).encode())
        if not self.calm:
            self._forge()
        self._drain()
        self._faults_left = 0
        self.sandbox.clear_faults()
        self.sandbox.settings(job_seconds=0)
        if not self._stopped:
            self._finish()
        self.site.check_nothing_lost(self.request.id)
        self._faults_left = 0 if self.calm else 3
        self._restore()
        self._faults_left = 0
        if not self.calm:
            self.queue.append(self.random.choice(self.delivered))  # a late message
            self._drain()
        self.site.check_whole()
        said = b"".join([*self.heard, *self.delivered]).decode() + self.stage.logs.getvalue()
        assert SECRET not in said + self.sandbox.slack_text(), "an identifier leaked"
        assert KEY not in said + self.sandbox.slack_text(), "the key leaked"
        return self.events

    def _apply(self, request):
        return approve(self.stage.operator.cloud, request, Limits())

    def _ask(self):
        tables = [TableName.parse(self.site.family)]
        if self.calm or self.random.random() < 0.6:
            return Ask(tables, ids=[(self.stage.ids_file, "user_id")])
        return Ask(tables, where="STARTS_WITH(user_id, 'secret')")

    def _forge(self):
        if self.random.random() < 0.3:
            decoy = TableName.parse(self.site.decoy)
            forged = EraseShard(request=self.request.id, table=decoy, run="0" * 16, shards=1)
            self.queue.append(forged.encode())
            self.events["forged messages"] += 1

    def _finish(self):
        """With the faults over, the sweep must bring it to `done`, and `done` must be true."""
        for sweeps in range(3):
            progress = read_progress(self.stage.operator.cloud, self.request)
            if progress.state == "done":
                self.site.check_erased(progress.recount.at)
                self.events["sweeps"] += sweeps
                return
            assert progress.state in ("running", "waiting"), progress.reason
            self.sandbox.flush()
            if self.events["lost messages"]:  # the sweep waits until the work has been silent
                self.sandbox.advance(timedelta(hours=1))
            self.queue.append(b"{}")
            self._drain()
        raise AssertionError(f"It never ends: {progress.reason}")

    def _drain(self):
        while self.queue:
            assert len(self.delivered) < _DELIVERIES_AT_MOST, "the messages never end"
            at = 0 if self.calm else self.random.randrange(len(self.queue))
            data = self.queue.pop(at)
            if self.delivered and self._spend(self.random, 0.03):
                self.events["lost messages"] += 1
            else:
                self._deliver(data)

    def _deliver(self, data):
        delivery = len(self.delivered)
        self.delivered.append(data)
        self.events["deliveries"] += 1
        process = self.stage.workers[self._depth]
        process.restart(lambda point: self._fate(delivery, point, data))
        message = {"data": base64.b64encode(data).decode(), "messageId": f"{self.seed}-{delivery}"}
        request = HttpRequest.from_values(method="POST", json={"message": message})
        try:
            reply, status = push.answer(HANDLER, request, process.cloud)
        except Killed:
            reply, status = {}, None
        self.heard += [*process.sent, json.dumps(reply).encode()]
        self.queue += process.published
        repeat = status == 200 and self._spend(self.random, 0.12)
        self.events["repeated messages"] += repeat
        if status != 200 or repeat:
            self.queue.append(data)

    def _fate(self, delivery, point, data):
        kind, _, side = point
        self.trace.append((delivery, point))
        if (delivery, point) == self.kill_at:
            self.events["kills"] += 1
            return "kill"
        random = Random(f"{self.seed} {delivery} {point}")
        critical = any(word in kind for word in _CRITICAL)
        on_main_thread = threading.current_thread() is threading.main_thread()
        if data and critical and on_main_thread and self._spend(random, 0.1):
            self._interleave(random, data)
        if not self._spend(random, 0.035 if critical else 0.012):
            return None
        fate = random.choice(
            ["kill", "kill", 503, 500, 403, 429] if side == "before" else ["kill", "lose"]
        )
        names = {"kill": "kills", "lose": "lost replies", 403: "rate limits", 429: "rate limits"}
        self.events[names.get(fate, "5xx")] += 1
        return fate

    def _interleave(self, random, data):
        """Something else happens while the worker is between two calls."""
        choice = random.choice(["write", "write", "write", "worker", "job", "stop", "stop"])
        if choice == "stop" and self._stop and not self._stopped:
            self._stopped = True
            self.events[f"{self._stop}s under a running worker"] += 1
            self.sandbox.clear_faults()
            if self._stop == "restore":
                self._restore()
            else:
                cancel_request(self.stage.operator.cloud, self.request)
        elif choice == "worker" and self._depth == 0:
            self.events["concurrent deliveries"] += 1
            self._depth = 1
            self._deliver(self.queue.pop() if self.queue and random.random() < 0.3 else data)
            self._depth = 0
        elif choice == "job":
            self.events["failed jobs"] += 1
            self.sandbox.fault(
                when="job", body="purge-(snapshot|delete|count)", reason="backendError"
            )
        else:
            self.events["concurrent writes"] += 1
            self.sandbox.settings(job_seconds=0)
            self.site.write(random)
            self.sandbox.settings(job_seconds=0.03 if self._slow else 0)

    def _restore(self):
        """The operator, who may be killed too, runs it until it succeeds."""
        operator = self.stage.operator
        if self.stage.batches:  # a redaction's restore waits for the streaming buffer
            self.sandbox.flush()
        for attempt in range(_FAULTS_AT_MOST + 2):
            name = f"restore {len(self.delivered)} {attempt}"
            operator.restart(lambda point, name=name: self._fate(name, point, None))
            try:
                if restore_request(operator.cloud, self.request).complete:
                    return
            except Killed:
                continue
            except EXPECTED as error:
                self.heard.append(describe(error).encode())
            finally:
                self.heard += operator.sent
        raise AssertionError(f"The restore never succeeds: {self.heard[-1][:300]}")

    def _spend(self, random, chance):
        if random.random() >= chance or self._faults_left <= 0:
            return False
        self._faults_left -= 1
        return True
