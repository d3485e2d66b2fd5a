"""`bq-steward demo`."""

import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from bq_steward.cli.invocation import Invocation, command

app = typer.Typer()


@command(app, "demo", "demo", "demo --keep", "demo --rehearse")
def demo(
    invocation: Invocation,
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave it running, to try the other commands on it.")
    ] = False,
    html: Annotated[Path, typer.Option(metavar="FILE", help="Where the report page goes.")] = Path(
        "demo-report.html"
    ),
    rehearse: Annotated[
        bool,
        typer.Option("--rehearse", help="Skip the story: leave the first day running, untouched."),
    ] = False,
) -> None:
    """Play a quarter on a made-up warehouse. It needs no account and no network."""
    from bq_steward.cli.demo_output import QUARTER, narrate, show_next_steps
    from bq_steward.demo.tour import start_tour
    from bq_steward.report.contents import gather
    from bq_steward.report.page import check_writable, write_page

    terminal = invocation.terminal
    if not rehearse:
        check_writable(html)
    # Being told to stop must also stop the functions' processes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    terminal.note("Starting the sandbox and the functions…")
    with (
        tempfile.TemporaryDirectory(prefix="bq-steward-demo-") as folder,
        start_tour(Path(folder), 0 if rehearse else QUARTER) as tour,
    ):
        document: dict[str, object] = {}
        if not rehearse:
            document = narrate(terminal, tour)
            write_page(gather(tour.acting_as(None)), html)
            document["report"] = html.absolute()
        if keep := keep or rehearse:
            urls = {name: function.url for name, function in tour.functions.items()}
            document |= {"environment": tour.environment, "functions": urls}
        page = None if rehearse else html
        invocation.finish(document, lambda: show_next_steps(terminal, tour, page, keep))
        sys.stdout.flush()
        with contextlib.suppress(KeyboardInterrupt):
            while keep and sys.stdin.isatty() and sys.stdin.readline():
                tour.later(7)
                terminal.note(f"A week has passed. It is {tour.sandbox.now():%Y-%m-%d}.")
            while keep:
                time.sleep(3600)
