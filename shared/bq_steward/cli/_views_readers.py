"""What `bq-steward views readers` prints."""

from bq_steward.cli.invocation import Invocation
from bq_steward.cli.terminal import Terminal
from bq_steward.cli.views_run import chosen_sources, show_rows
from bq_steward.runtime.wording import counted, some
from bq_steward.views import Readership, find_readers


def run_readers(invocation: Invocation, source: str | None, days: int) -> None:
    cloud = invocation.cloud
    found = find_readers(cloud, chosen_sources(cloud, source), days)
    invocation.finish(found, lambda: _show(invocation.terminal, found))


def _show(terminal: Terminal, found: Readership) -> None:
    count = counted(len({each.principal for each in found.readers}), "principal")
    terminal.say(f"The log has reads of PII by {count} since {found.since:%Y-%m-%d}.", "bold")
    show_rows(
        terminal,
        ("Principal", "Table", "Columns", "Reads", "Last read"),
        [
            (
                each.principal or "(redacted)",
                each.table,
                some(each.columns),
                f"{each.reads:,}",
                f"{each.last_read:%Y-%m-%d}",
            )
            for each in found.readers
        ],
    )
    if found.could_move:
        terminal.say("These needed no PII column, and could move to the restricted views:", "bold")
        show_rows(
            terminal,
            ("Principal", "May read", "Reads", "Would lack"),
            [(m.principal, m.full, f"{m.reads:,}", some(m.lacks)) for m in found.could_move],
        )
    for warning in found.warnings:
        terminal.note(f"Warning: {warning}", "yellow")
