"""`bq-steward views`. The job is imported inside each command, so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated

import typer

from bq_steward.cli.invocation import Invocation, YesOption, command

app = typer.Typer(help="Keep full and PII-free views current.", no_args_is_help=True)

AdoptOption = Annotated[
    bool,
    typer.Option(
        "--adopt", help="The rules are complete for what exists today: approve all that is not PII."
    ),
]
SourceOption = Annotated[
    str | None, typer.Option("--source", metavar="PROJECT.DATASET", help="Only this source.")
]
PruneOption = Annotated[
    bool, typer.Option("--prune", help="Remove the views of sources that left the configuration.")
]


@command(app, "plan", "views plan", "views plan --adopt --source acme.crm")
def plan(
    invocation: Invocation,
    adopt: AdoptOption = False,
    source: SourceOption = None,
    prune: PruneOption = False,
) -> None:
    """Show what `apply` would change, and which columns wait for review."""
    from bq_steward.cli.views_run import run_plan

    run_plan(invocation, source, adopt=adopt, prune=prune)


@command(app, "apply", "views apply --adopt", "views apply --yes")
def apply(
    invocation: Invocation,
    adopt: AdoptOption = False,
    source: SourceOption = None,
    yes: YesOption = False,
    prune: PruneOption = False,
) -> None:
    """Create, update and authorize the views."""
    from bq_steward.cli.views_run import run_apply

    run_apply(invocation, source, adopt=adopt, yes=yes, prune=prune)


@command(app, "discover", "views discover", "views discover --source acme.crm --csv found.csv")
def discover(
    invocation: Invocation,
    source: SourceOption = None,
    csv: Annotated[
        Path | None,
        typer.Option("--csv", metavar="FILE", help="Write rows to paste into the rules."),
    ] = None,
) -> None:
    """Find personal data by its values, which never leave BigQuery."""
    from bq_steward.cli._views_discover import run_discover

    run_discover(invocation, source, csv)


@command(app, "readers", "views readers", "views readers --days 30 --source acme.crm")
def readers(
    invocation: Invocation,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How far back to look.")] = 90,
    source: SourceOption = None,
) -> None:
    """Say who has read PII columns, and who could move to the restricted views."""
    from bq_steward.cli._views_readers import run_readers

    run_readers(invocation, source, days)
