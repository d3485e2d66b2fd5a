"""`bq-steward selftest`. The checks are imported inside the command, so `--help` stays quick."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from bq_steward import __version__
from bq_steward.cli.invocation import Interrupted, Invocation, YesOption, command
from bq_steward.cli.terminal import text
from bq_steward.runtime.errors import InputError

if TYPE_CHECKING:
    from bq_steward._selftest.checks import Result

app = typer.Typer()

_MARKS = {True: ("ok  ", "green"), False: ("FAIL", "bold red")}


@command(
    app,
    "selftest",
    "selftest --project my-scratch",
    "selftest --project my-scratch --location EU --yes --json",
)
def selftest(
    invocation: Invocation,
    project: Annotated[str, typer.Option(metavar="P", help="The project to try. It pays.")],
    location: Annotated[str, typer.Option(metavar="L", help="The BigQuery location.")] = "US",
    yes: YesOption = False,
) -> None:
    """Try each job and assumption in scratch datasets, and remove them. Needs no steward.yaml."""
    from bq_steward._selftest.running import run_selftest, scratch_config

    terminal = invocation.terminal
    try:
        config = scratch_config(project, location)
    except ValidationError as error:
        fault = error.errors()[0]
        kind = {"project": "project id", "location": "BigQuery location, such as EU or us-east1"}
        flag = str(fault["loc"][0])
        raise InputError(f'--{flag}: "{fault["input"][:100]}" is no {kind[flag]}.') from None
    place = f"{config.project}.{config.state_prefix}_* in {config.location}"
    invocation.confirm(f"Create the datasets {place}, run small jobs, and remove them again?", yes)
    terminal.note(f"Working in the datasets {place}. This takes up to ten minutes.")
    results: list[Result] = []

    def hear(result: "Result") -> None:
        results.append(result)
        with suppress(OSError):  # the terminal has gone
            terminal.say(text(*_MARKS[result.ok]) + text(f"  {result.name}: {result.detail}"))

    with _signals() as received:
        run_selftest(config, invocation.impersonate, hear, lambda: bool(received))
    if received:
        cleanup = next(
            (each.detail for each in results if each.name == "cleanup"), "Nothing was made."
        )
        raise Interrupted(f"Interrupted. {cleanup}")
    failed = sum(not each.ok for each in results)
    invocation.finish(
        {"version": __version__, "location": config.location, "ok": not failed, "checks": results},
        lambda: terminal.say(f"{len(results) - failed} ok, {failed} failed.", "bold"),
        ok=not failed,
    )


@contextmanager
def _signals() -> Iterator[list[int]]:
    """Only note the signals that would end the process, so that none cuts the removal short."""
    received: list[int] = []
    numbers = (each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    before = {each: signal.signal(each, lambda n, _: received.append(n)) for each in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
