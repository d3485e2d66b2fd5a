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


@command(app, "plan", "views plan", "views plan --adopt --source acme.crm")
def plan(invocation: Invocation, adopt: AdoptOption = False, source: SourceOption = None) -> None:
    """Show what `apply` would change, and which columns wait for review."""
    from bq_steward.cli.views_run import run_plan

    run_plan(invocation, source, adopt=adopt)


@command(app, "apply", "views apply --adopt", "views apply --yes")
def apply(
    invocation: Invocation,
    adopt: AdoptOption = False,
    source: SourceOption = None,
    yes: YesOption = False,
) -> None:
    """Create, update and authorize the views."""
    from bq_steward.cli.views_run import run_apply

    run_apply(invocation, source, adopt=adopt, yes=yes)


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
