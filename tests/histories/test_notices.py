"""A scripted history in which each check of notices has work, and a random one rich in them."""

from dataclasses import replace

from tests.histories import notices
from tests.histories.run import run_history
from tests.histories.site import FAMILY, ORDERS
from tests.histories.steps import STEPS, Step, pass_days


def one_objects_and_one_goes(site, oracle, _):
    notices.give_notice(site, oracle, ORDERS)
    notices.give_notice(site, oracle, FAMILY)
    notices.object_to_notice(site, oracle, ORDERS)
    notices.daily_run(site, oracle, None)
    while site.now().date() <= notices.told(oracle).notices[FAMILY]:
        pass_days(site, oracle, None)
    notices.retire_what_is_due(site, oracle, None)


def test_only_what_was_announced_and_not_wanted_is_retired():
    figures, log, failure = run_history(0, 1, [Step(one_objects_and_one_goes, 1, lambda *_: [0])])
    assert not failure, f"{log}\n{failure}"
    assert figures["Tables retired after their notice"] == 2, log
    assert figures["Objections that retire --due had to respect"] == 1
    assert figures["Tables checked for a notice's label"] == 3


def test_notices_keep_their_promises_among_the_other_steps():
    steps = [*STEPS, *(replace(step, weight=step.weight * 8) for step in notices.NOTICE_STEPS)]
    figures, log, failure = run_history(5, 12, steps)
    assert not failure, f"{log}\n{failure}"
    assert figures["Step: give notice"]
