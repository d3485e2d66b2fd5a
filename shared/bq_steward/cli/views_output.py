"""What `bq-steward views` prints."""

from collections import Counter
from collections.abc import Collection, Sequence

from bq_steward.cli.terminal import Terminal
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import counted, first, the_rest
from bq_steward.views.plan import Outcome

_ROWS_SHOWN = 40
_PROBLEMS_SHOWN = 10
_HOW_TO_REVIEW = (
    "Give each a rule with pii = yes or no. Or, once the rules name all the PII, approve the rest "
    "with `bq-steward views apply --adopt`."
)


def document(outcomes: Sequence[Outcome]) -> dict[str, object]:
    return {
        "changes": [change for each in outcomes for change in each.changes],
        "held": [held for each in outcomes for held in each.held],
        "exposed": [
            {"table": one.table, "column": column, "reason": one.reason, "rule_row": one.rule_row}
            for each in outcomes
            for one in each.exposures
            for column in one.columns
        ],
        "problems": [
            {"target": problem.target, "cause": problem.cause}
            for each in outcomes
            for problem in each.problems
        ],
        "warnings": [warning for each in outcomes for warning in each.warnings],
        "remaining": sum(each.remaining for each in outcomes),
    }


def show(terminal: Terminal, outcomes: Sequence[Outcome], *, applied: bool) -> None:
    for outcome in outcomes:
        terminal.say(f"{outcome.source}: {_summary(outcome, applied)}", "bold")
        _table(
            terminal,
            ("Action", "Target", "Reason"),
            [(each.action, _short(each.target), each.reason) for each in outcome.changes],
        )
        if outcome.held:
            terminal.say(f"{counted(len(outcome.held), 'column')} held for review:", "bold")
            _table(
                terminal,
                ("Table", "Column", "Likely PII", "Reason"),
                [
                    (each.table.table, each.column, "yes" if each.likely_pii else "", each.reason)
                    for each in outcome.held
                ],
            )
            terminal.paragraph(_HOW_TO_REVIEW, 0)
        for problem in first(outcome.problems, _PROBLEMS_SHOWN, "problem", "--json"):
            terminal.note(problem, "red")
        if outcome.remaining:
            left = counted(outcome.remaining, "view")
            terminal.note(f"Stopped with {left} to go. Run the same command again.", "red")


def warn(terminal: Terminal, outcomes: Sequence[Outcome], said: Collection[str] = ()) -> set[str]:
    """Print the warnings that have not been `said`, and return them."""
    warnings = [warning for each in outcomes for warning in each.warnings if warning not in said]
    for line in first([f"Warning: {each}" for each in warnings], _ROWS_SHOWN, "warning", "--json"):
        terminal.note(line, "yellow")
    return set(warnings)


def _summary(outcome: Outcome, applied: bool) -> str:
    actions = Counter(change.action for change in outcome.changes)
    if not actions:
        return "nothing was changed." if outcome.problems else "nothing to change."
    tally = ", ".join(f"{count:,} {action}" for action, count in actions.items())
    exposed = sum(len(each.columns) for each in outcome.exposures)
    return f"{counted(actions.total(), 'change')} {'made' if applied else 'planned'} ({tally})" + (
        f", {counted(exposed, 'column')} newly shown." if exposed else "."
    )


def _table(terminal: Terminal, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        terminal.table(headers, rows[:_ROWS_SHOWN])
        for line in (*the_rest(len(rows) - _ROWS_SHOWN, see="--json"), ""):
            terminal.say(line)


def _short(target: TableName | DatasetName) -> str:
    return str(target).removeprefix(f"{target.project}.")
