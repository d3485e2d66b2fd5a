"""`bq-steward unused`."""

from pathlib import Path
from typing import Annotated

import typer

from bq_steward import unused
from bq_steward.cli.invocation import Invocation, YesOption, command, parse_day
from bq_steward.cli.unused_display import show_explanation, show_notes, show_plan, show_scan
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.prices import prices_for

app = typer.Typer(help="Find and retire the tables that nobody uses.", no_args_is_help=True)

TableArgument = Annotated[
    str, typer.Argument(metavar="TABLE", help="P.D.T, or 'P.D.events_*' for a shard family.")
]


@command(app, "scan", "unused scan", "unused scan --csv unused.csv")
def scan(
    invocation: Invocation,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the candidates to a new CSV file.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every table's verdict.")] = False,
    slack: Annotated[bool, typer.Option("--slack", help="Post the report to Slack.")] = False,
) -> None:
    """Give every table a verdict, and rank the unused ones by what they cost."""
    cloud = invocation.cloud
    if slack and cloud.config.slack is None:
        raise InputError("--slack needs a `slack` section in the configuration.")
    if csv and (csv.exists() or not csv.parent.is_dir()):
        cause = "exists, and may hold decisions" if csv.exists() else "is in no existing folder"
        raise InputError(f"{csv} {cause}. Name another file.")
    invocation.record("unused")
    run_id = unused.new_run_id(cloud)
    result = unused.scan(cloud, run_id=run_id)
    if csv:
        content = unused.candidates_csv(result.summary, result.candidates)
        try:
            csv.write_text(content, "utf-8-sig", newline="")
        except OSError as error:
            raise InputError(f"Cannot write {csv}: {error.strerror}.") from error
    ok = result.summary.complete
    if slack:
        try:
            unused.post_report(cloud, run_id, result.summary, result.tables)
        except EXPECTED as error:  # the result is still worth showing
            invocation.terminal.note(f"The report was not posted: {describe(error)}", "red")
            ok = False
    invocation.finish(result, lambda: show_scan(invocation.terminal, result, everything), ok=ok)


@command(app, "explain", "unused explain acme.marts.daily_kpis")
def explain(invocation: Invocation, table: TableArgument) -> None:
    """Show a table's evidence, and the way to the reader that keeps it alive."""
    cloud = invocation.cloud
    explanation = unused.explain(cloud, TableName.parse(table))
    finding = explanation.finding
    document = {name: getattr(finding, name) for name in finding.__dataclass_fields__}
    document |= {"tree": explanation.tree, "notes": explanation.notes}
    currency = prices_for(cloud.config).currency
    invocation.finish(
        document, lambda: show_explanation(invocation.terminal, explanation, currency)
    )


@command(
    app,
    "keep",
    "unused keep acme.tax.y2020 --reason 'Tax audit' --until 2030-12-31",
    "unused keep acme.tax.y2020 --remove",
)
def keep(
    invocation: Invocation,
    table: TableArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it must stay.")] = "",
    until: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day on which it is kept.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Lift the mark.")] = False,
) -> None:
    """Mark a table as kept, so that neither it nor what feeds it is a candidate."""
    name = TableName.parse(table)
    invocation.record("unused")
    if remove:
        if reason or until:
            raise InputError("--remove takes neither --reason nor --until.")
        mark = unused.release(invocation.cloud, name)
        said = f"{mark.table} is no longer kept."
    else:
        end = parse_day(until, "--until")
        mark = unused.keep(invocation.cloud, name, reason, end)
        said = f"{mark.table} is kept{f' until {end}' if end else ''}."
    invocation.finish(mark, lambda: invocation.terminal.say(said))


@command(app, "retire", "unused retire acme.marts.old_kpis", "unused retire --from unused.csv")
def retire(
    invocation: Invocation,
    tables: Annotated[
        list[str] | None, typer.Argument(metavar="TABLE", help="Tables, views or shard families.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="The report's CSV, as edited.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Retire them despite the evidence.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    yes: YesOption = False,
) -> None:
    """Check the evidence afresh, save each table, and drop it."""
    if bool(tables) == bool(source):
        raise InputError("Name the tables to retire, or a file with --from, but not both.")
    names = (
        unused.tables_to_retire(source) if source else [TableName.parse(t) for t in tables or ()]
    )
    cloud, terminal = invocation.cloud, invocation.terminal
    days = required(cloud.config.unused, "unused").retire_days
    plan = unused.plan_retirement(cloud, names)
    if dry_run:
        passes = force or not any(each.objections for each in plan.tables)
        invocation.finish({"plan": plan}, lambda: show_plan(terminal, plan), ok=passes)
        return
    if not force:
        unused.refuse_doubtful(plan)
    show_plan(terminal, plan)
    if count := sum(len(each.members) for each in plan.tables):
        question = f"Drop {counted(count, 'table')}, restorable for {counted(days, 'day')}?"
        invocation.confirm(question, yes)
    invocation.resume = "Whatever was dropped had been saved. Run the same command to go on."
    invocation.record("unused")
    outcome = unused.retire(cloud, plan, force=force)

    def show() -> None:
        show_notes(terminal, [f"{each.table}: {each.cause}" for each in outcome.failed])
        terminal.say(f"Retired {counted(len(outcome.retired), 'table')}.", "bold")
        if outcome.retired:
            until = min(each.restorable_until for each in outcome.retired)
            terminal.say(f"To undo it, until {until:%Y-%m-%d}: bq-steward unused restore TABLE")

    document = {"retired": outcome.retired, "failed": outcome.failed, "plan": plan}
    invocation.finish(document, show, ok=not outcome.failed)


@command(app, "restore", "unused restore acme.marts.old_kpis")
def restore(
    invocation: Invocation,
    table: TableArgument,
    yes: YesOption = False,
    force: Annotated[
        bool, typer.Option("--force", help="Restore it although purged rows may come back.")
    ] = False,
) -> None:
    """Bring a retired table back, with its metadata and grants."""
    cloud, terminal = invocation.cloud, invocation.terminal
    plan = unused.plan_restore(cloud, TableName.parse(table))
    if not force:
        plan.missed.refuse()
    show_notes(terminal, plan.warnings)
    invocation.confirm(f"Restore {counted(len(plan.retirements), 'table')}?", yes)
    invocation.resume = "Run the same command to finish the restore."
    invocation.record("unused")
    outcome = unused.restore(cloud, plan, force=force)

    def show() -> None:
        show_notes(terminal, [f"{each.table}: {each.cause}" for each in outcome.failed])
        terminal.say(f"Restored {counted(len(outcome.restored), 'table')}.", "bold")
        for request in outcome.missed_purges if outcome.restored else ():
            again = f"bq-steward purge apply {request}, or plan it anew"
            terminal.say(f"Erase its rows again: {again}.")

    invocation.finish(outcome, show, ok=not outcome.failed)
