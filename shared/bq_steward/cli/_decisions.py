"""`bq-steward decisions`, and the commands that decide what a button in Slack would."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from bq_steward import pricing, unused, views
from bq_steward.cli.invocation import Invocation, YesOption, command
from bq_steward.runtime._questions import LABELS
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, some

if TYPE_CHECKING:
    from bq_steward.ledger._rulings import Ruling

app = typer.Typer(help="List and undo what people decided in Slack.", no_args_is_help=True)
of_unused, of_views, of_pricing = typer.Typer(), typer.Typer(), typer.Typer()

Mart = Annotated[str, typer.Argument(metavar="TABLE", help="The mart, as P.D.T.")]


@command(app, "list", "decisions list", "decisions list --all --json")
def list_(
    invocation: Invocation,
    every: Annotated[
        bool, typer.Option("--all", help="Also those that were refused, overruled or undone.")
    ] = False,
) -> None:
    """List the decisions that stand or wait, newest first."""
    from bq_steward._decisions.book import list_decisions

    found, terminal = list_decisions(invocation.cloud), invocation.terminal
    shown = [each for each in found.decisions if every or each.state in ("accepted", "waiting")]

    def show() -> None:
        rows = [
            (e.id, LABELS[e.choice], f"{e.subject} {e.column or ''}", e.by, f"{e.at:%F}", e.state)
            for e in shown
        ]
        if rows:
            terminal.table(("ID", "Decision", "About", "By", "On", "State"), rows)
        terminal.say(f"{counted(len(rows), 'decision')}.")
        for job, cause in found.unseen.items():
            terminal.note(f"Those of the {job} job are left out. {cause}", "yellow")

    invocation.finish({"decisions": shown, "unseen": found.unseen}, show)


@command(app, "undo", "decisions undo 5d41402abc4b2a76")
def undo(
    invocation: Invocation,
    decision: Annotated[str, typer.Argument(metavar="ID", help="As `decisions list` shows it.")],
) -> None:
    """Take a decision back. Its message says so, and has its buttons again."""
    from bq_steward._decisions.book import undo_decision

    undone, follows = undo_decision(invocation.cloud, decision)
    said = f"Undone: “{LABELS[undone.choice]}” on {undone.subject}, by {undone.by}. {follows}"
    invocation.finish({"decisions": [undone]}, lambda: invocation.terminal.say(said))


@command(of_unused, "agree", "unused agree acme.marts.old_kpis")
def agree(
    invocation: Invocation,
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", help="Tables under notice.")],
    yes: YesOption = False,
) -> None:
    """Make tables due now, because their owner has agreed. It drops nothing."""
    names = [TableName.parse(each) for each in tables]
    invocation.confirm(f"Has the owner agreed to end the notice of {some(names)} now?", yes)
    agreed = unused.agree_to_retire(invocation.cloud, names)
    _finish(invocation, agreed, "Next: bq-steward unused retire --due")


@command(
    of_views,
    "decide",
    "views decide acme.crm.users plan address.city --safe",
    "views decide acme.crm.users note --personal",
)
def decide(
    invocation: Invocation,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A source's table, as P.D.T.")],
    columns: Annotated[list[str], typer.Argument(metavar="COLUMN...", help="Nested ones dotted.")],
    safe: Annotated[bool, typer.Option("--safe", help="They may be shown.")] = False,
    personal: Annotated[bool, typer.Option("--personal", help="They stay hidden.")] = False,
    yes: YesOption = False,
) -> None:
    """Call columns safe to show, or personal, without a rule. A PII rule still wins."""
    from bq_steward._decisions.book import RESYNC

    if safe == personal:
        raise InputError("Give one of --safe and --personal.")
    cloud, name = invocation.cloud, TableName.parse(table)
    source = views.source_named(name.parent, cloud)
    if safe:
        invocation.confirm(f"Show {some(columns)} to the readers of {source.restricted}?", yes)
    made = views.decide_on(source, cloud, name, columns, "safe" if safe else "personal")
    _finish(invocation, made, RESYNC)


@command(of_pricing, "pin", "pricing pin acme.marts.sales", "pricing pin acme.marts.sales standard")
def pin(
    invocation: Invocation,
    table: Mart,
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="Default: its route before this one.")
    ] = None,
) -> None:
    """Keep a mart on a pricing model until the pin is lifted."""
    pinned = pricing.pin_route(invocation.cloud, table, model)
    _finish(invocation, [pinned], pinned.outcome)


@command(of_pricing, "unpin", "pricing unpin acme.marts.sales")
def unpin(invocation: Invocation, table: Mart) -> None:
    """Lift a pin that was set in Slack or by `pricing pin`."""
    lifted = pricing.unpin_route(invocation.cloud, table)
    _finish(invocation, [lifted], "The pin is lifted. Next: bq-steward pricing refresh")


def _finish(invocation: Invocation, rulings: Sequence["Ruling"], follows: str) -> None:
    from bq_steward._decisions.book import entry

    def show() -> None:
        for each in rulings:
            about = f"{each.subject} {each.part}".strip()
            invocation.terminal.say(f"{each.id}  {LABELS[each.choice]}: {about}")
        invocation.terminal.say(follows if rulings else "That had been decided already.")

    invocation.finish({"decisions": [entry(each) for each in rulings]}, show)
