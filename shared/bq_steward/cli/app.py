"""The `bq-steward` command."""

import io
import os
import sys
from typing import Annotated

import typer

from bq_steward import __version__
from bq_steward.cli import (
    _decisions,
    _erasure,
    _selftest,
    _status,
    demo,
    doctor,
    init,
    pricing,
    purge,
    report,
    unused,
    views,
)
from bq_steward.cli.invocation import ConfigOption, ImpersonateOption, Interrupted, JsonOption

app = typer.Typer(
    name="bq-steward", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for commands in (demo, init, doctor, _status, _selftest, report):
    app.add_typer(commands.app)
unused.app.add_typer(_decisions.of_unused)
views.app.add_typer(_decisions.of_views)
pricing.app.add_typer(_decisions.of_pricing)
app.add_typer(unused.app, name="unused")
app.add_typer(views.app, name="views")
app.add_typer(purge.app, name="purge")
app.add_typer(_erasure.app, name="erasure")
app.add_typer(pricing.app, name="pricing")
app.add_typer(_decisions.app, name="decisions")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bq-steward {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    config: ConfigOption = None,
    impersonate: ImpersonateOption = None,
    as_json: JsonOption = False,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Look after a BigQuery warehouse: unused tables, PII-free views, purges and pricing.

    Exit status 0: done. 1: failed or incomplete. 2: bad usage, configuration or input.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="bq-steward")
    except Interrupted as error:
        # A normal exit would wait for the worker threads, which would go on changing things.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(error.exit_code)
