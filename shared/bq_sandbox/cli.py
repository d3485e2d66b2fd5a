"""The `bq-sandbox` command."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from bq_sandbox.exports import BadExport, read_json, read_links
from bq_sandbox.remote import Remote, RemoteError
from bq_sandbox.server import Sandbox

app = typer.Typer(
    help="A loopback stand-in for BigQuery, Data Lineage, Pub/Sub, Sheets and Slack.",
    no_args_is_help=True,
    rich_markup_mode=None,
    add_completion=False,
)
imports = typer.Typer(help="Put your own exports into a running sandbox.", no_args_is_help=True)
app.add_typer(imports, name="import")

Port = Annotated[int | None, typer.Option(help="The sandbox's port. Default: BQ_STEWARD_SANDBOX.")]


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 9050,
    latency_ms: Annotated[float, typer.Option(min=0, help="Added to each service call.")] = 0,
) -> None:
    """Serve an empty sandbox on 127.0.0.1 until Ctrl-C."""
    try:
        server = Sandbox(port, latency_ms)
    except OSError as error:
        raise _failure(f"Cannot listen on port {port}: {error.strerror}.") from error
    typer.echo(f"The sandbox listens on {server.url}")
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


@imports.command()
def audit(
    file: Path,
    table: Annotated[str, typer.Option(metavar="P.D.T", help="The sink's table.")],
    layout: Literal["partitioned", "daily", "log-analytics"] = "partitioned",
    port: Port = None,
) -> None:
    """Log entries as `gcloud logging read --format=json` writes them."""
    _send(port, "entries", lambda remote: remote.import_audit(read_json(file), table, layout))


@imports.command()
def jobs(file: Path, port: Port = None) -> None:
    """INFORMATION_SCHEMA.JOBS rows as BigQuery exports them in JSON."""
    _send(port, "jobs", lambda remote: remote.import_jobs(read_json(file)))


@imports.command()
def reservations(
    file: Path,
    view: Annotated[
        str, typer.Option(help="Or RESERVATIONS_TIMELINE, CAPACITY_COMMITMENTS or ASSIGNMENTS.")
    ] = "RESERVATIONS",
    port: Port = None,
) -> None:
    """Rows of a reservation view of INFORMATION_SCHEMA, as BigQuery exports them in JSON."""
    _send(port, "rows", lambda remote: remote.import_reservations(read_json(file), view))


@imports.command()
def storage(file: Path, port: Port = None) -> None:
    """INFORMATION_SCHEMA.TABLE_STORAGE rows as BigQuery exports them in JSON."""
    _send(port, "rows", lambda remote: remote.import_storage(read_json(file)))


@imports.command()
def lineage(file: Path, port: Port = None) -> None:
    """A CSV of source,target fully qualified names."""
    _send(port, "links", lambda remote: remote.import_lineage(read_links(file)))


def _send(port: int | None, what: str, send: Callable[[Remote], int]) -> None:
    url = f"http://127.0.0.1:{port}" if port else os.environ.get("BQ_STEWARD_SANDBOX", "")
    if not url.startswith(("http://127.0.0.1:", "http://localhost:")):
        raise _failure("Name the sandbox with --port, or BQ_STEWARD_SANDBOX=http://127.0.0.1:PORT.")
    try:
        count = send(Remote(url.rstrip("/")))
    except (BadExport, RemoteError) as error:
        raise _failure(str(error)) from error
    typer.echo(f"Imported {what}: {count:,}")


def _failure(message: str) -> typer.Exit:
    typer.echo(message, err=True)
    return typer.Exit(2)


def main() -> None:
    app(prog_name="bq-sandbox")
