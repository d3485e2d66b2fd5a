"""What `bq-steward pricing savings` shows."""

from bq_steward import pricing
from bq_steward.cli.terminal import Terminal
from bq_steward.runtime.wording import first, money

_PARTS = ("routing", "retirement", "storage", "capacity", "total")
_CHANGES_SHOWN = 25


def show_savings(terminal: Terminal, savings: "pricing.Savings") -> None:
    had = _cells(savings.still_to_be_had, savings.currency)
    show_ledger(terminal, savings, ["Still to be had, a month", *had])
    for note in savings.notes:
        terminal.note(note, "yellow")


def show_ledger(terminal: Terminal, ledger: "pricing.SavingsLedger", *below: list[str]) -> None:
    def outcome(amount: float) -> str:
        return f"{'lost' if amount < 0 else 'saved'} {money(abs(amount), ledger.currency)}"

    terminal.say(f"So far, the changes have {outcome(ledger.total)}, by estimate.", "bold")
    headers = [part.capitalize() for part in _PARTS]
    rows = [[month.month, *_cells(month, ledger.currency)] for month in ledger.months]
    terminal.table(("Month", *headers), [*rows, *below], right=headers)
    changes = [
        f"{each.target}: {each.before} → {each.after} on {each.since}, {outcome(each.saved)}"
        for each in ledger.followed
    ]
    for line in first(changes, _CHANGES_SHOWN, see="--json"):
        terminal.say(line)


def _cells(amounts: object, currency: str) -> list[str]:
    values = (getattr(amounts, part) for part in _PARTS)
    return ["unknown" if value is None else money(value, currency) for value in values]
