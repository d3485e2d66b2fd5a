"""One scripted history with erasures. `python -m tests.histories.run` mixes them into all."""

from tests.histories.erasures import check_for_returns, erase_person
from tests.histories.run import run_history
from tests.histories.site import ORDERS
from tests.histories.steps import Step, apply, load, restore_purge


def erase_return_and_restore(site, oracle, user):
    erase_person(site, oracle, user)
    [request] = oracle.requests
    if not request.closes:
        apply(site, oracle, request)
    while not any(row.user_id == user for row in oracle.held[ORDERS].rows):
        load(site, oracle, ORDERS)
        oracle.check()
    check_for_returns(site, oracle, None)
    restore_purge(site, oracle, request)
    oracle.check()
    check_for_returns(site, oracle, None)


def test_a_check_finds_who_has_returned_and_nobody_who_was_restored():
    script = Step(erase_return_and_restore, 1, lambda *_: ["cy"])
    figures, log, failure = run_history(0, 1, [script])
    assert not failure, f"{log}\n{failure}"
    assert figures["Returned rows that they had to find"]
    assert figures["Checks for erased people"] == 1
