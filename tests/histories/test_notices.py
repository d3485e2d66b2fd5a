"""Short histories in which notices are frequent."""

from collections import Counter
from dataclasses import replace

from tests.histories.notices import NOTICE_STEPS
from tests.histories.run import run_history
from tests.histories.steps import STEPS


def test_only_what_was_announced_and_not_wanted_is_retired():
    steps = [*STEPS, *(replace(step, weight=step.weight * 8) for step in NOTICE_STEPS)]
    totals = Counter()
    for seed in range(8):
        figures, log, failure = run_history(seed, 12, steps)
        assert not failure, f"Seed {seed}:\n{log}\n{failure}"
        totals += figures
        checks = ("Tables retired after their notice", "Tables checked for a notice's label")
        if all(totals[each] for each in (*checks, "Objections that retire --due had to respect")):
            return
    raise AssertionError(f"A check had nothing to check: {totals}")
