"""`bq-steward pricing`. The job loads when a name of it is used, so that `--help` stays quick."""

import uuid
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import yaml
from rich.padding import Padding

from bq_steward import pricing
from bq_steward.cli._advice import show_advice, show_meter
from bq_steward.cli._savings import show_savings
from bq_steward.cli.invocation import Invocation, command
from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.text_files import writing_to
from bq_steward.runtime.wording import counted, money, the_rest

app = typer.Typer(help="Route each mart to the cheapest pricing model.", no_args_is_help=True)

_SHOWN = 25

AllOption = Annotated[
    bool, typer.Option("--all", help=f"Show every mart, not only the {_SHOWN} dearest.")
]


class Format(StrEnum):
    json = "json"
    dbt = "dbt"


@command(app, "report", "pricing report", "pricing report --json")
def report(invocation: Invocation, every: AllOption = False) -> None:
    """Estimate each mart's cheapest route, and the saving. Nothing is stored."""
    result = pricing.report_pricing(invocation.cloud)
    invocation.finish(
        result, lambda: show_report(invocation.terminal, result, None if every else _SHOWN)
    )


@command(app, "advise", "pricing advise", "pricing advise --json")
def advise(
    invocation: Invocation,
    every: Annotated[
        bool, typer.Option("--all", help=f"Show all advice, not only the {_SHOWN} largest.")
    ] = False,
) -> None:
    """Say what else would shrink the bill, how to do it and what it risks. Nothing is changed."""
    result = pricing.advise_pricing(invocation.cloud)
    invocation.finish(
        result, lambda: show_advice(invocation.terminal, result, None if every else _SHOWN)
    )


@command(app, "savings", "pricing savings", "pricing savings --csv savings.csv")
def savings(
    invocation: Invocation,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the months to this CSV file.")
    ] = None,
) -> None:
    """Show what has been saved in each month, and what is still to be had. Nothing is stored."""
    if csv and (csv.is_dir() or not csv.parent.is_dir()):
        cause = "is a folder" if csv.is_dir() else "is in no existing folder"
        raise InputError(f"{csv} {cause}. Name another file.")
    result = pricing.report_savings(invocation.cloud)
    if csv:
        with writing_to(csv):
            csv.write_text(result.csv(), "utf-8-sig", newline="")
    invocation.finish(result, lambda: show_savings(invocation.terminal, result))


@command(app, "refresh", "pricing refresh")
def refresh(
    invocation: Invocation,
    every: AllOption = False,
    forget_refusals: Annotated[
        bool,
        typer.Option("--forget-refusals", help="Try again the routes that BigQuery refused."),
    ] = False,
) -> None:
    """Decide the routes, store them for the mart jobs, and tell Slack what changed."""
    cloud, terminal = invocation.cloud, invocation.terminal
    invocation.record("pricing")
    result = pricing.refresh_routes(cloud, uuid.uuid4().hex, forget_refusals=forget_refusals)
    announced = True
    try:
        pricing.announce_changes(cloud)
        pricing.announce_savings(cloud)
    except EXPECTED as error:
        announced = False
        advice = "The routes are stored, and the next refresh posts their changes."
        terminal.note(f"{describe(error)} {advice}", "red")

    def show() -> None:
        show_report(terminal, result, None if every else _SHOWN)
        terminal.say(f"Stored {counted(len(result.marts), 'route')}.")

    invocation.finish(result, show, ok=announced)


@command(app, "route", "pricing route acme.marts.daily_sales")
def route(
    invocation: Invocation,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The mart, as P.D.T.")],
) -> None:
    """Say where a mart's jobs run."""
    found = pricing.find_route(invocation.cloud, table)

    def show() -> None:
        place = f" in the project {found.project}" if found.project else ""
        place = f" with the reservation {found.reservation}" if found.reservation else place
        invocation.terminal.say(f"{found.table}: {found.route}{place}", "bold")
        invocation.terminal.say(found.reason)

    invocation.finish(found, show)


@command(
    app,
    "export",
    "pricing export > routes.json",
    "pricing export --format dbt --manifest target/manifest.json > reservations.yml",
)
def export(
    invocation: Invocation,
    form: Annotated[
        Format, typer.Option("--format", help="json, or settings for dbt_project.yml.")
    ] = Format.json,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="dbt's manifest. Default: target/manifest.json."),
    ] = None,
) -> None:
    """Print the stored routes for dbt or another scheduler, which get no automatic fallback."""
    if form == Format.json:
        if manifest:
            raise InputError("--manifest goes with --format dbt.")
        invocation.terminal.document(pricing.export_routes(invocation.cloud))
        return
    settings = pricing.export_dbt(invocation.cloud, manifest or Path("target", "manifest.json"))
    for note in settings.notes:
        invocation.terminal.note(note, "yellow")
    blocks = {"models": settings.models, "snapshots": settings.snapshots}
    block = {name: tree for name, tree in blocks.items() if tree}
    invocation.finish(block, lambda: typer.echo(yaml.safe_dump(block), nl=False))


def show_report(terminal: Terminal, report: "pricing.PricingReport", limit: int | None) -> None:
    window = report.window
    terminal.say(
        f"{counted(len(report.marts), 'mart')}, {window.start:%Y-%m-%d} to "
        f"{window.end - timedelta(days=1):%Y-%m-%d}. All amounts are estimates, per day.",
        "bold",
    )
    if report.marts:
        _marts(terminal, report, limit)
        _totals(terminal, report)
    for note in report.notes:
        terminal.note(note, "yellow")


def _marts(terminal: Terminal, report: "pricing.PricingReport", limit: int | None) -> None:
    in_use = {share.model for share in report.mix}
    models = [m for m in pricing.TITLES if m != "enterprise_plus" or m in in_use]
    for mart in report.marts[:limit]:
        move = f"{mart.route}, as today" if mart.today else mart.route
        if mart.today not in (None, mart.route):
            saving = money(mart.daily_saving, report.currency)
            move = f"{mart.today} → {mart.route}, saves {saving}"
        costs = ", ".join(
            f"{pricing.TITLES[model]} {'unknown' if cost is None else money(cost, report.currency)}"
            for model in models
            for cost in [mart.daily_cost[model]]
        )
        terminal.say()
        terminal.say(text(mart.table, "bold") + text(f"  {move}", "not bold green"))
        terminal.show(Padding.indent(text(f"{costs}\n{mart.reason}"), 2))
    for line in the_rest(len(report.marts) - limit, "mart", "--all or --json") if limit else ():
        terminal.say(f"\n{line}")


def _totals(terminal: Terminal, report: "pricing.PricingReport") -> None:
    currency, estimate = report.currency, report.estimate
    terminal.say()
    headers = ("Model", "Marts", "Max slots", "Longest queue", "Replayed bill")
    rows = [
        (
            pricing.TITLES[share.model],
            f"{share.marts:,}",
            f"{share.max_slots:,}" if share.max_slots else "",
            f"{share.longest_queue_seconds:,.0f} s" if share.max_slots else "",
            money(share.daily_cost, currency),
        )
        for share in report.mix
    ]
    terminal.table(headers, rows, right=headers[1:])
    terminal.say()
    terminal.say(
        f"Estimated bill on these routes: {money(estimate.routed, currency)} a day", "bold"
    )
    default = pricing.TITLES[report.default]
    for name, bill, saving in (
        ("today", estimate.today, estimate.saving_against_today),
        (f"all-{default}", estimate.all_default, estimate.saving_against_default),
    ):
        share = f" ({saving / bill:.0%})" if bill else ""
        terminal.say(
            f"Estimated saving against {name} at {money(bill, currency)}: "
            f"{money(saving, currency)} a day{share}"
        )
    show_meter(terminal, report, 1, "day")
    if effect := report.effect:
        terminal.say(
            f"Routes in use by {counted(effect.marts_following, 'mart')}: the replayed cost went "
            f"from {money(effect.before_routing, currency)} to {money(effect.as_run, currency)} "
            "a day"
        )
