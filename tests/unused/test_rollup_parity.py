"""Random warehouses that live on: the rollup must say what one read of the whole log says."""

import os
from dataclasses import replace
from datetime import timedelta
from unittest import mock

import pytest

from bq_steward.unused._evidence import observation
from bq_steward.unused._evidence.rollup import Past
from bq_steward.unused._verdicts.appraisal import appraise
from bq_steward.unused._verdicts.verdicts import judge
from bq_steward.warehouse.activity import read_activity
from bq_steward.warehouse.audit_log import COVERAGE_LEAD, log_coverage
from bq_steward.warehouse.prices import prices_for
from tests.unused.history import LOOKBACK
from tests.unused.test_random_warehouses import Warehouse

SEEDS = int(os.environ.get("BQ_STEWARD_CAMPAIGN", "3"))


class Living(Warehouse):
    #: How many days back what happens next may lie.
    lately = LOOKBACK + 10

    def live(self, days):
        """New reads and builds, some of which reach the log up to two days late."""
        self.past.sandbox.advance(timedelta(days=days))
        self.lately = days + 1.9
        for node in self._some("table", "family", "view", count=3):
            self._use(node)
        for node in self._some("table", "family", "view", count=6):
            self._query(node, by="scanner@example.com")
        for node in self._some("table", "family", count=4):
            for source in self.sources[node]:
                self._build(source, node)
        for _ in range(3):
            self._straddle(*map(self._shard, self._some("table", "family", count=2)))

    def _straddle(self, source, target):
        """A script and a cache hit that take most of a day, and so mostly span a midnight."""
        first, name = self.random.uniform(0.9, self.lately), self.random.getrandbits(40)
        self.past.query(source, into=f"acme._script{name}.tmp", ago=first, total_bytes_billed=2**40)
        self.past.query(f"acme._script{name}.tmp", into=target, ago=first - 0.8)
        result = {"into": f"far._cache.anon{name}", "statement": "SELECT", "project": "far"}
        self.past.query(target, ago=first, by="scanner@example.com", **result)
        if self.random.random() < 0.3:
            hit = {"sql": "SELECT * FROM t", "cache_hit": True, "by": "cached@example.com"}
            self.past.query(ago=first - 0.8, **hit, **result)

    def _touch(self, node):
        self._query(node, ago=self.random.uniform(LOOKBACK, 200))

    def _ago(self):
        return self.random.uniform(0, self.lately)


def whole_log(rollup, **_):
    cloud, history, question = rollup.cloud, rollup.history, rollup.question
    coverage = log_coverage(cloud, history.log, question.since - COVERAGE_LEAD)
    return Past(read_activity(cloud, history, question), coverage, 180, ())


def findings(cloud, **how):
    judgement = judge(observation.observe(cloud, **how).evidence)
    found = appraise(judgement, judgement.tables, {}, prices_for(cloud.config))
    # Of two ways to a reader, either may be named. Counts take the window's first day whole.
    return {
        each.table: replace(each, reason="", reads=each.reads > 0, ignored_reads=None)
        for each in found
    }


@pytest.mark.unjudged
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_rollup_gives_the_findings_of_the_whole_log(past, steward, sandbox, seed):
    warehouse = Living(past, seed)
    draw = warehouse.random
    layout = ["partitioned", "daily", "log-analytics"][seed % 3]
    past.settle(layout=layout, days=60)
    findings(steward.cloud(), remember=True)
    for days in draw.sample([0.4, 1, 3, 9, 25], 3):
        warehouse.live(days)
        missing = warehouse.lose_log_days() if draw.random() < 0.2 else ()
        past.settle(
            layout=layout,
            days=int(days) + 2,
            missing=missing,
            lookback_days=draw.choice([7, LOOKBACK, 50, 160]),
            ignore_principals=draw.choice([[], ["scanner@*"], ["scanner@*", "app@*"]]),
            job_projects=draw.choice([[], [], ["far"]]),
        )
        moment = sandbox.now()
        cloud = replace(steward.cloud(), now=lambda moment=moment: moment)
        with mock.patch.object(observation, "read_past", whole_log):
            whole = findings(cloud)
        assert findings(cloud) == whole
        assert findings(cloud, remember=True) == whole
