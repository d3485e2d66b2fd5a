import random
import time
from collections import deque

import pytest

from bq_steward.runtime.errors import EXPECTED
from bq_steward.warehouse import lineage
from bq_steward.warehouse.lineage import Search, search_lineage


def searched(steward, links, *starts):
    steward.sandbox.import_lineage(links)
    search = Search(deque(starts))
    search_lineage(steward.cloud(), search)
    assert not search.pending
    return search.links


def calls(sandbox, method):
    return sum(method in request["path"] for request in sandbox.requests())


def test_one_streaming_call_covers_a_hundred_levels(steward, sandbox):
    chain = {(f"x:{n}", f"x:{n + 1}") for n in range(150)}
    assert searched(steward, chain, "x:0") == chain
    assert (calls(sandbox, "searchLineageStreaming"), calls(sandbox, "searchLinks")) == (2, 0)


@pytest.mark.unjudged
@pytest.mark.parametrize("seed", range(3))
def test_truncated_searches_are_split_and_carried_on(steward, monkeypatch, seed):
    monkeypatch.setattr(lineage, "MAX_LINKS", 30)
    pick = random.Random(seed).randrange
    links = {(f"x:{pick(n)}", f"x:{n}") for n in range(1, 200)}
    links |= {(f"x:{pick(200)}", f"x:{pick(200)}") for _ in range(200)}
    links |= {("x:7", f"hub:{n}") for n in range(120)}  # more than one search can hold
    assert searched(steward, sorted(links), "x:0") == links


@pytest.mark.parametrize("trouble", ["unreachable", 404, 501, 400])
def test_paging_takes_over_where_streaming_fails(steward, sandbox, trouble):
    if trouble == "unreachable":
        sandbox.settings(lineage_unreachable=True)
    else:
        sandbox.fault(path="Streaming", status=trouble, times=None)
    links = {("x:a", "x:b"), ("x:b", "x:c"), ("x:d", "x:a")}
    assert searched(steward, links, "x:a", "x:d") == links


def test_a_fault_leaves_the_search_able_to_go_on(steward, sandbox):
    links = {(f"x:{n}", "x:end") for n in range(50)}
    sandbox.import_lineage(links)
    sandbox.fault(path="Streaming", skip=1, times=None)
    search = Search(deque(source for source, _ in links))
    with pytest.raises(EXPECTED):
        search_lineage(steward.cloud(), search)
    sandbox.clear_faults()
    search_lineage(steward.cloud(), search)
    assert search.links == links


def test_calls_beyond_the_quota_wait_for_the_minute_to_pass(steward, monkeypatch):
    pauses = []
    monkeypatch.setattr(lineage, "READS_PER_MINUTE", 2)
    monkeypatch.setattr(time, "sleep", pauses.append)
    searched(steward, [], *(f"x:{n}" for n in range(60)))
    assert len([pause for pause in pauses if pause > 30]) == 1
