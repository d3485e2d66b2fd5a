"""`bq-steward unused notice`, `status`, `daily` and `export`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import yaml

from bq_steward import unused
from bq_steward.cli.invocation import Invocation, YesOption, command
from bq_steward.cli.terminal import Terminal, text
from bq_steward.cli.unused_display import show_notes
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, money, the_rest
from bq_steward.warehouse.prices import prices_for

app = typer.Typer()

_ROWS = 30
#: A person has something to do about these.
_STYLES = {"due": "yellow", "missed": "red", "rebuilt": "red"}

TablesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="TABLE", help="P.D.T, or 'P.D.events_*' for a shard family."),
]
FromOption = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="The report's CSV, as edited.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")]


class Format(StrEnum):
    list = "list"
    dbt = "dbt"


def one_way(verb: str, tables: object, source: object, **flags: bool) -> None:
    """The tables are chosen by name, by file or by one of the flags."""
    if sum(map(bool, (tables, source, *flags.values()))) != 1:
        others = "".join(f", or use --{flag}" for flag in flags)
        ending = "only one of these" if flags else "not both"
        raise InputError(f"Name the tables to {verb}, or a file with --from{others}, but {ending}.")


@command(app, "notice", "unused notice --all", "unused notice --from unused.csv --days 30")
def notice(
    invocation: Invocation,
    tables: TablesArgument = None,
    source: FromOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Every unused table.")] = False,
    days: Annotated[
        int | None, typer.Option(metavar="N", help="The period. Default: unused.notice_days.")
    ] = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
) -> None:
    """Tell the owners that their unused tables will be retired, and give them time to object."""
    one_way("notice", tables, source, all=everything)
    names = unused.tables_to("notice", source) if source else [*map(TableName.parse, tables or ())]
    wishes = unused.tables_to_keep(source) if source else []
    cloud, terminal = invocation.cloud, invocation.terminal
    plan = unused.plan_notice(cloud, None if everything else names, days)
    currency = prices_for(cloud.config).currency
    if dry_run:
        invocation.finish({"plan": plan}, lambda: _show_plan(terminal, plan, currency))
        return
    _show_plan(terminal, plan, currency)
    if plan.tables:
        period = counted(plan.days, "day")
        invocation.confirm(f"Give {counted(len(plan.tables), 'table')} {period} of notice?", yes)
    invocation.resume = "Run the same command to go on. It moves no date."
    invocation.record("unused")
    done = unused.notice(cloud, plan)

    def show() -> None:
        show_notes(terminal, done.problems)
        running = [each.due for each in done.tables if each.due]
        sent = counted(done.messages, "message")
        terminal.say(f"Under notice: {counted(len(running), 'table')}. Posted {sent}.", "bold")
        if untold := len(done.tables) - len(running):
            terminal.say(f"Nobody was told of {untold:,}. Mend that, and run the command again.")
        if running:
            terminal.say(f"From {min(running)}: bq-steward unused retire --due")
        if wishes:
            terminal.say(
                f"To remember the rows marked keep: bq-steward unused keep --from {source}"
            )

    invocation.finish(done, show, ok=not done.problems)


@command(app, "status", "unused status")
def status(
    invocation: Invocation,
    stored: Annotated[
        bool, typer.Option("--stored", help="Read no evidence: show what the last run found.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="List every table.")] = False,
) -> None:
    """Show the stage of each noticed or retired table, and what has been saved."""
    result = unused.read_status(invocation.cloud, fresh=not stored)
    invocation.finish(result, lambda: _show_status(invocation.terminal, result, everything))


@command(app, "daily", "unused daily")
def daily(invocation: Invocation) -> None:
    """Do the daily run here: move the stages, remind and post. It drops nothing."""
    terminal = invocation.terminal
    invocation.record("unused")
    done = unused.run_daily(invocation.cloud)

    def show() -> None:
        show_notes(terminal, done.problems)
        for each in done.tables:
            terminal.say(f"{each.table}: {each.stage}. {each.reason}")
        moved, sent = counted(len(done.tables), "table"), counted(done.messages, "message")
        terminal.say(f"Moved {moved}, and posted {sent}.", "bold")

    invocation.finish(done, show, ok=not done.problems)


@command(
    app, "export", "unused export", "unused export --format dbt --manifest target/manifest.json"
)
def export(
    invocation: Invocation,
    form: Annotated[
        Format, typer.Option("--format", help="A list, or settings for dbt_project.yml.")
    ] = Format.list,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="dbt's manifest. Default: target/manifest.json."),
    ] = None,
) -> None:
    """Print what to switch off, so that due and retired tables are not built again."""
    if form == Format.dbt:
        manifest = manifest or Path("target", "manifest.json")
    elif manifest:
        raise InputError("--manifest goes with --format dbt.")
    terminal = invocation.terminal
    result = unused.export_writers(invocation.cloud, manifest)
    show_notes(terminal, result.notes)

    def show() -> None:
        if result.settings:
            typer.echo(yaml.safe_dump(dict(result.settings)), nl=False)
        elif not result.pipelines:
            terminal.note("There is nothing to switch off.")
        for each in result.pipelines:  # as comments, so that the whole can be pasted
            terminal.say(f"{'# ' if manifest else ''}Switch off {' '.join(str(each).split())}")

    document = {**result.settings, "switch_off": result.pipelines, "notes": result.notes}
    invocation.finish(document, show)


def _show_plan(terminal: Terminal, plan: "unused.NoticePlan", currency: str) -> None:
    rows = [(f.table, f.owner or "nobody", *f.size_and_cost(currency)) for f in plan.tables[:_ROWS]]
    if rows:
        terminal.table(("Table", "Owner", "Size", "A month"), rows, right=("Size", "A month"))
    for line in the_rest(len(plan.tables) - len(rows), see="--dry-run --json"):
        terminal.say(line)
    if plan.already_noticed:
        terminal.say(f"Under notice already: {counted(len(plan.already_noticed), 'table')}.")
    show_notes(terminal, plan.notes)


def _show_status(terminal: Terminal, status: "unused.Status", everything: bool) -> None:
    tables = sorted(status.tables, key=lambda each: each.stage not in _STYLES)
    shown = tables if everything else tables[:_ROWS]
    rows = [
        (e.table, text(e.stage, _STYLES.get(e.stage, "")), e.owner or "nobody", e.due or "")
        for e in shown
    ]
    if rows:
        terminal.table(("Table", "Stage", "Owner", "Due"), rows, right=("Due",))
        for line in (*the_rest(len(tables) - len(rows), see="--all"), ""):
            terminal.say(line)
    for each in shown:
        is_untold = each.stage == "noticed" and not each.due
        if is_untold or each.stage in ("objected", "missed", "rebuilt"):
            terminal.say(f"{each.table}: {each.reason}")
    counts = Counter(each.stage for each in status.tables)
    stages = ", ".join(f"{count:,} {stage}" for stage, count in counts.items())
    terminal.say(f"Tables: {stages}." if stages else "No table has been noticed or retired.")
    saving = status.saving
    amounts = (saving.monthly, saving.to_date, saving.monthly_to_come)
    monthly, so_far, to_come = (money(amount, saving.currency) for amount in amounts)
    more = f" Another {to_come} a month follows as the snapshots expire." * bool(amounts[2])
    terminal.paragraph(
        f"Saved, as an estimate: {monthly} a month, {so_far} to date.{more}", 0, "bold"
    )
    if counts["due"]:
        terminal.say("To retire what is due: bq-steward unused retire --due")
    show_notes(terminal, status.notes)
