"""A short run of the histories that `python -m tests.histories.run` runs in full."""

from collections import Counter

from tests.histories.run import run_history


def test_what_the_user_was_told_stays_true():
    totals = Counter()
    for seed in range(4):
        figures, log, failure = run_history(seed)
        assert not failure, f"Seed {seed}:\n{log}\n{failure}"
        totals += figures
    assert totals["Erased rows looked for in them"]
    assert totals["Rows that a restore had to return"]
    assert totals["Checks of a readable view with columns to hide"]
