"""`bq-steward pricing`. The job is imported inside each command, so that `--help` stays quick."""

import uuid
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import yaml

from bq_steward.cli.invocation import Invocation, command
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.wording import counted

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
    from bq_steward.cli.pricing_report import show_report
    from bq_steward.pricing.refresh import report_pricing

    result = report_pricing(invocation.cloud)
    invocation.finish(
        result, lambda: show_report(invocation.terminal, result, None if every else _SHOWN)
    )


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
    from bq_steward.cli.pricing_report import show_report
    from bq_steward.pricing.announcement import announce_changes
    from bq_steward.pricing.refresh import refresh_routes

    cloud, terminal = invocation.cloud, invocation.terminal
    result = refresh_routes(cloud, uuid.uuid4().hex, forget_refusals=forget_refusals)
    announced = True
    try:
        announce_changes(cloud)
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
    from bq_steward.pricing.naming import parse_mart
    from bq_steward.pricing.routes import RouteBook

    mart = parse_mart(table)
    found = RouteBook(invocation.cloud).directions(mart)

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
    from bq_steward.pricing.export import dbt_settings, export_routes, read_dbt_nodes

    if form == Format.json:
        if manifest:
            raise InputError("--manifest goes with --format dbt.")
        invocation.terminal.document(export_routes(invocation.cloud))
        return
    models, snapshots = read_dbt_nodes(manifest or Path("target", "manifest.json"))
    settings = dbt_settings(export_routes(invocation.cloud), models, snapshots)
    for note in settings.notes:
        invocation.terminal.note(note, "yellow")
    blocks = {"models": settings.models, "snapshots": settings.snapshots}
    block = {name: tree for name, tree in blocks.items() if tree}
    invocation.finish(block, lambda: typer.echo(yaml.safe_dump(block), nl=False))
