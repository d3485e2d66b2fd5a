"""`bq-steward status`."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from bq_steward.cli.invocation import Invocation, command
from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.wording import first

if TYPE_CHECKING:
    from bq_steward._status.overview import Overview

app = typer.Typer()

_STYLES = {"ok": "green", "failing": "bold red", "late": "bold yellow"}
_WAITING_SHOWN = 10


@command(app, "status", "status", "status --config us.yaml --config eu.yaml --json")
def status(invocation: Invocation) -> None:
    """Say whether each job is working, and what waits for a person. Failing or late exits 1."""
    from bq_steward._status.overview import read_overview

    clouds = invocation.clouds
    found = [(cloud.config, aimed(read_overview(cloud), path)) for path, cloud in clouds.items()]

    def show() -> None:
        for number, (config, overview) in enumerate(found):
            gap = "\n" if number else ""
            invocation.terminal.say(f"{gap}{config.project} in {config.location}", "bold")
            _show_jobs(invocation.terminal, overview)
            show_waiting(invocation.terminal, overview)

    document = status_document([(config.location, overview) for config, overview in found])
    invocation.finish(document, show, ok=all(overview.ok for _, overview in found))


def config_flag(path: Path | None) -> str:
    return f" --config {shlex.quote(str(path))}" if path else ""


def aimed(overview: "Overview", path: Path | None) -> "Overview":
    """With commands that name the configuration, if the user did."""
    flag = config_flag(path)
    return replace(
        overview,
        jobs=[replace(job, command=job.command and job.command + flag) for job in overview.jobs],
        waiting=[replace(item, command=item.command + flag) for item in overview.waiting],
    )


def status_document(found: Sequence[tuple[str, "Overview"]]) -> dict[str, object]:
    return {
        part: [
            asdict(row) | {"location": location}
            for location, overview in found
            for row in getattr(overview, part)
        ]
        for part in ("jobs", "waiting", "unseen")
    }


def _show_jobs(terminal: Terminal, overview: "Overview") -> None:
    from bq_steward._status.health import moment

    rows = (
        (
            job.job,
            "unknown"
            if overview.is_hidden(job.job)
            else text(job.health, _STYLES.get(job.health, "")),
            moment(job.last_run),
            moment(job.last_success),
        )
        for job in overview.jobs
    )
    terminal.table(("Job", "Health", "Last run", "Last success"), rows)
    for job in overview.jobs:
        if job.is_bad:
            terminal.say()
            terminal.paragraph(f"{job.job}: {job.cause}", 0)
            terminal.say(f"  {job.command}", "cyan")
    for gap in overview.unseen:
        terminal.note(f"Not seen, of {gap.job}: {gap.cause}", "yellow")


def show_waiting(terminal: Terminal, overview: "Overview") -> None:
    terminal.say()
    if not overview.waiting:
        seen = " that could be seen" if overview.unseen else ""
        terminal.say(f"Nothing{seen} waits for a person.")
        return
    terminal.say("Waiting for a person", "bold")
    items = [f"  {item.what}\n    {item.command}" for item in overview.waiting]
    for line in first(items, _WAITING_SHOWN):
        terminal.say(line)
