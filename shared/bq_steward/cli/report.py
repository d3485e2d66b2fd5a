"""`bq-steward report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bq_steward.cli._status import aimed, config_flag, status_document
from bq_steward.cli.invocation import Invocation, command
from bq_steward.runtime.wording import money

app = typer.Typer()


@command(
    app,
    "report",
    "report --html warehouse.html",
    "report --html warehouse.html --config us.yaml --config eu.yaml",
)
def report(
    invocation: Invocation,
    html: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")],
) -> None:
    """Write one self-contained page about all the configured jobs. It changes nothing."""
    from bq_steward.report.contents import gather
    from bq_steward.report.page import check_writable, write_page
    from bq_steward.report.savings import total_savings

    clouds, terminal = invocation.clouds, invocation.terminal
    check_writable(html)  # before any query is paid for
    parts, notes = [], []
    failures: dict[str, str] = {}
    for path, cloud in clouds.items():
        part = gather(cloud)
        overview = part.overview and aimed(part.overview, path)
        parts.append(replace(part, overview=overview, config_flag=config_flag(path)))
        of = f"{path}: " if len(clouds) > 1 else ""
        notes += [of + note for note in part.notes]
        failures |= {of + section: cause for section, cause in part.failures.items()}
    write_page(parts[0], html, parts[1:])
    savings = total_savings(parts)

    def show() -> None:
        for note in notes:
            terminal.note(note, "yellow")
        for section, cause in failures.items():
            terminal.note(f"{section}: {cause}", "red")
        if savings and savings.saved:
            so_far = money(savings.saved, savings.currency, cents=False)
            terminal.say(f"Saved so far: {so_far}.", "bold")
        if savings:
            terminal.say(f"Estimated saving: {savings} a month.", "bold")
        terminal.say(f"Wrote {html}")

    document = {"file": html.absolute(), "savings": savings, "notes": notes, "failures": failures}
    status = status_document([(it.config.location, it.overview) for it in parts if it.overview])
    invocation.finish(document | status, show, ok=all(part.complete for part in parts))
