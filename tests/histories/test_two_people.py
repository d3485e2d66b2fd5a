"""A short history of nothing but approvals and the worker's restores."""

from tests.histories.approvals import APPROVAL_STEPS
from tests.histories.run import run_history


def test_what_the_user_was_told_stays_true_with_two_people():
    figures, log, failure = run_history(0, 4, APPROVAL_STEPS)
    assert not failure, f"{log}\n{failure}"
    assert figures["Applies refused for want of an approval"]
    assert figures["Rows that a restore had to return"]
