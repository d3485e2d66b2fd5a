"""`bq-steward erasure`. The job loads its parts when they are used, so `--help` stays quick."""

from pathlib import Path
from typing import Annotated

import typer

from bq_steward import erasure
from bq_steward.cli import _erasure_output as output
from bq_steward.cli.invocation import Invocation, YesOption, command
from bq_steward.runtime.errors import InputError

app = typer.Typer(help="Erase people everywhere, and keep them erased.", no_args_is_help=True)

PeopleFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A CSV or xlsx: a person a row, kinds as headings.")
]


@command(app, "map", "erasure map")
def map_(invocation: Invocation) -> None:
    """List every table with an identifier column. Exits 1 while one is uncovered."""
    found = erasure.read_map(invocation.cloud)
    ok = not (found.having("uncovered") or found.mistakes)
    invocation.finish(
        output.map_document(found), lambda: output.show_map(invocation.terminal, found), ok=ok
    )


@command(app, "add", "erasure add people.csv --reference GDPR-1234")
def add(
    invocation: Invocation,
    file: PeopleFile,
    reference: Annotated[
        str, typer.Option(metavar="REF", help="A ticket, for rows that name none. It is shown.")
    ] = "",
) -> None:
    """Register people to erase. Only keyed hashes of their identifiers are stored."""
    invocation.record("erasure")
    done = erasure.add_people(invocation.cloud, file, reference)
    invocation.finish(done, lambda: output.show_added(invocation.terminal, done))


@command(app, "plan", "erasure plan")
def plan(invocation: Invocation) -> None:
    """Make one purge plan for everybody who is open or has returned. No user data changes."""
    from bq_steward import purge

    cloud, terminal = invocation.cloud, invocation.terminal
    invocation.record("erasure")
    planned = erasure.plan_erasure(cloud)
    invocation.finish(output.plan_document(planned), lambda: output.show_plan(terminal, planned))
    try:
        if planned.plan:
            purge.check_applicable(cloud, purge.Request(planned.plan, ()), purge.Limits())
    except InputError as error:
        terminal.note(f"`apply` will refuse it as it stands. {error}", "yellow")


@command(app, "status", "erasure status", "erasure status GDPR-1234 --html certificate.html")
def status(
    invocation: Invocation,
    reference: Annotated[str | None, typer.Argument(metavar="[REF]", help="One request.")] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a certificate to print or send.")
    ] = None,
) -> None:
    """Show how the requests stand: open, overdue, erased, incomplete or returned."""
    if html:
        from bq_steward.report.page import check_writable

        check_writable(html)
    register = erasure.read_requests(invocation.cloud, reference)
    if html:
        from bq_steward.runtime.text_files import writing_to

        page = erasure.render_certificate(invocation.cloud, register)
        with writing_to(html):
            html.write_text(page, encoding="utf-8", newline="")
        invocation.terminal.note(f"Wrote {html}.")
    document = {
        "requests": register.requests,
        "last_check": register.last_check and register.last_check.at,
    }
    invocation.finish(document, lambda: output.show_requests(invocation.terminal, register))


@command(app, "check", "erasure check")
def check(invocation: Invocation) -> None:
    """Look for erased people in what was written since the last check. Exits 1 if it finds any."""
    recording = invocation.record("erasure")
    checked = erasure.check_erased(invocation.cloud)
    found = checked.inspection
    document = found.model_dump(mode="json", exclude={"people", "batches"}) | {
        "people": len(found.people),
        "references": [each.reference for each in checked.requests if "returned" in each.states],
        "released": checked.released,
    }
    # A check that finds somebody has worked. `status` tells of the return for as long as it lasts.
    invocation.recording = None
    recording.end(not found.unread)
    ok = not (found.returned or found.unread)
    invocation.finish(document, lambda: output.show_check(invocation.terminal, checked), ok=ok)


@command(app, "verify", "erasure verify people.csv")
def verify(invocation: Invocation, file: PeopleFile) -> None:
    """Say when the people of a file were erased, and whether anything of them is there now."""
    verified = erasure.verify_people(invocation.cloud, file)
    invocation.finish(verified, lambda: output.show_verified(invocation.terminal, verified))


@command(app, "withdraw", "erasure withdraw GDPR-1234")
def withdraw(
    invocation: Invocation,
    reference: Annotated[str, typer.Argument(metavar="REF", help="As `erasure status` lists it.")],
    yes: YesOption = False,
) -> None:
    """Take a request off the register: its people are neither erased nor watched any more."""
    invocation.confirm(f"Stop erasing and watching the people of {reference}?", yes)
    invocation.record("erasure")
    count = erasure.withdraw_request(invocation.cloud, reference)
    said = f"Withdrew {erasure.phrases.people(count)}. What was erased stays erased."
    invocation.finish({"withdrawn": count}, lambda: invocation.terminal.say(said))
