"""A short run of the histories that `python -m tests.histories.run` runs in full."""

from random import Random

from tests.histories import steps
from tests.histories.oracle import Oracle
from tests.histories.run import main, run_history
from tests.histories.site import Site


def redact_and_restore(server, folder):
    """Four seeds seldom come to this."""
    site = Site(server, folder, Random(0))
    oracle = Oracle(site)
    steps.begin(site, oracle)
    steps.batch(site, oracle, "bob")
    for step in (steps.apply, steps.restore_purge):
        step(site, oracle, oracle.requests[-1])
        oracle.check()
    assert oracle.figures["Redactions that a restore had to undo"]
    return oracle.figures


def test_what_the_user_was_told_stays_true(server, sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    totals = redact_and_restore(server, tmp_path)
    for seed in range(4):
        figures, log, failure = run_history(seed)
        assert not failure, f"Seed {seed}:\n{log}\n{failure}"
        totals += figures
    assert totals["Erased rows looked for in them"]
    assert totals["Rows that a restore had to return"]
    assert totals["Checks of a readable view with columns to hide"]


def test_the_full_run_hands_its_histories_to_other_processes(capsys):
    assert not main(["--histories", "1", "--steps", "1", "--processes", "1"])
    assert "| Step: " in capsys.readouterr().out
