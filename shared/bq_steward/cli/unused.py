"""`bq-steward unused`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bq_steward import unused
from bq_steward.cli import _notices
from bq_steward.cli._notices import DryRunOption, FromOption, TablesArgument, one_way
from bq_steward.cli.invocation import Invocation, YesOption, command, parse_day
from bq_steward.cli.unused_display import (
    show_explanation,
    show_kept,
    show_notes,
    show_plan,
    show_scan,
    show_skipped,
)
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.text_files import writing_to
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
    reread: Annotated[
        bool, typer.Option("--reread", help="Pay for the whole log again, as after a backfill.")
    ] = False,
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
    result = unused.scan(cloud, run_id=run_id, reread=reread)
    if csv:
        content = unused.candidates_csv(result.summary, result.candidates)
        with writing_to(csv):
            csv.write_text(content, "utf-8-sig", newline="")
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
    "unused keep --from unused.csv",
    "unused keep acme.tax.y2020 --remove",
)
def keep(
    invocation: Invocation,
    table: TablesArgument = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it must stay.")] = "",
    until: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day on which it is kept.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Lift the mark.")] = False,
    source: FromOption = None,
) -> None:
    """Mark tables as kept, so that neither they nor what feeds them are candidates."""
    one_way("keep", table, source)
    if remove and (reason or until):
        raise InputError("--remove takes neither --reason nor --until.")
    end = parse_day(until, "--until")
    if source:
        wishes = unused.tables_to_keep(source, or_all=True)
        reason = reason or _marked_in(source)
    else:
        wishes = [unused.KeepWish(name) for name in _parsed(table)]
    cloud, terminal = invocation.cloud, invocation.terminal
    invocation.record("unused")
    if remove:
        kept = unused.release_all(cloud, [wish.table for wish in wishes])
    else:
        kept = unused.keep_all(cloud, [replace(w, until=w.until or end) for w in wishes], reason)
    only = dict(kept.marks[0]) if len(kept.marks) == 1 else {}
    invocation.finish(only | vars(kept), lambda: show_kept(terminal, kept))


@command(
    app,
    "retire",
    "unused retire --due",
    "unused retire acme.marts.old_kpis",
    "unused retire --from unused.csv --skip-objections",
)
def retire(
    invocation: Invocation,
    tables: TablesArgument = None,
    source: FromOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Retire them despite the evidence.")
    ] = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    due: Annotated[
        bool, typer.Option("--due", help="All whose notice has passed in silence.")
    ] = False,
    skip_objections: Annotated[
        bool,
        typer.Option("--skip-objections", help="Leave out those in doubt, and what feeds them."),
    ] = False,
) -> None:
    """Check the evidence afresh, save each table, and drop it."""
    one_way("retire", tables, source, due=due)
    if force and (due or skip_objections):
        raise InputError("--force goes with neither --due nor --skip-objections.")
    names = unused.tables_to_retire(source) if source else _parsed(tables)
    wishes = unused.tables_to_keep(source) if source else []
    cloud, terminal = invocation.cloud, invocation.terminal
    days = required(cloud.config.unused, "unused").retire_days
    if due:
        plan = unused.plan_due(cloud)
    else:
        plan = unused.plan_retirement(cloud, names, skip_objections=skip_objections)
    if dry_run:
        passes = force or not plan.objections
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
    kept, notes = unused.Kept(()), []
    try:
        notes += unused.follow_up(cloud).problems
        if source and not outcome.failed:
            kept = unused.keep_all(cloud, wishes, _marked_in(source), lenient=True)
    except EXPECTED as error:  # the tables are gone all the same, which must be said
        notes.append(f"Run the command again to post and to remember: {describe(error)}")

    def show() -> None:
        show_notes(terminal, [f"{each.table}: {each.cause}" for each in outcome.failed])
        show_skipped(terminal, outcome.skipped[len(plan.skipped) :])
        show_kept(terminal, kept)
        show_notes(terminal, notes)
        skipped = f", and skipped {len(outcome.skipped):,}" if outcome.skipped else ""
        terminal.say(f"Retired {counted(len(outcome.retired), 'table')}{skipped}.", "bold")
        if outcome.retired:
            until = min(each.restorable_until for each in outcome.retired)
            terminal.say(f"To undo it, until {until:%Y-%m-%d}: bq-steward unused restore TABLE")

    document = {**vars(outcome), "kept": kept.marks, "notes": [*notes, *kept.notes], "plan": plan}
    invocation.finish(document, show, ok=not outcome.failed)


@command(app, "restore", "unused restore acme.marts.old_kpis", "unused restore --from unused.csv")
def restore(
    invocation: Invocation,
    table: TablesArgument = None,
    yes: YesOption = False,
    force: Annotated[
        bool, typer.Option("--force", help="Restore it although purged rows may come back.")
    ] = False,
    source: FromOption = None,
) -> None:
    """Bring retired tables back, with their metadata and grants."""
    one_way("restore", table, source)
    names = unused.tables_to("restore", source) if source else _parsed(table)
    cloud, terminal = invocation.cloud, invocation.terminal
    plan = unused.plan_restore(cloud, *names)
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


def _parsed(names: Sequence[str] | None) -> list[TableName]:
    # A program may call `keep` or `restore` with one name.
    return [*map(TableName.parse, [names] if isinstance(names, str) else names or ())]


def _marked_in(source: Path) -> str:
    return f"Marked keep in {source.name.encode(errors='replace').decode()}."


app.add_typer(_notices.app)
