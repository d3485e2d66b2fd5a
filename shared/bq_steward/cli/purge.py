"""`bq-steward purge`. The job's names load when they are used, so that `--help` stays quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bq_steward import purge
from bq_steward.cli import purge_output as output
from bq_steward.cli.invocation import Invocation, YesOption, command, parse_day
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted

app = typer.Typer(help="Erase rows, with a plan, backups and a restore.", no_args_is_help=True)

RequestId = Annotated[str, typer.Argument(metavar="ID", help="As `purge plan` printed it.")]
RemoteOption = Annotated[
    bool, typer.Option("--remote", help="Hand the work to the deployed worker, and return.")
]
_ID = "20260131_9f3a1c2e"


@command(
    app,
    "plan",
    "purge plan --tables 'acme.analytics.events_*' --ids ids.csv --column user_id",
    "purge plan --tables acme.analytics.orders --where \"shop = 'test'\" --from 2026-01-01",
)
def plan(
    invocation: Invocation,
    tables: Annotated[
        list[str],
        typer.Option(
            metavar="P.D.T", help="A table, or a shard family, 'P.D.events_*'. Repeatable."
        ),
    ],
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="A condition on the row. It is stored and shown."),
    ] = None,
    ids: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A list or CSV of identifiers. Repeatable, with --column."
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL", help="The column, nested or not, that holds those identifiers."
        ),
    ] = None,
    first_day: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="The first day, YYYY-MM-DD.")
    ] = None,
    last_day: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="The last day, YYYY-MM-DD.")
    ] = None,
    reference: Annotated[str, typer.Option(metavar="TEXT", help="A ticket, for the receipt.")] = "",
    skip_incompatible: Annotated[
        bool,
        typer.Option("--skip-incompatible", help="Leave out misfit and unerasable tables."),
    ] = False,
    ignore_case: Annotated[
        bool,
        typer.Option("--ignore-case", help="Match ids whatever their case, outer space or width."),
    ] = False,
) -> None:
    """Count what would be erased, and store the plan. No user data changes."""
    files, columns = ids or [], column or []
    if len(files) != len(columns):
        raise InputError("Give one --column for each --ids, in the same order.")
    ask = purge.Ask(
        tables=[TableName.parse(table) for table in tables],
        where=where,
        ids=list(zip(files, (name.strip().replace("`", "") for name in columns), strict=True)),
        first_day=parse_day(first_day, "--from"),
        last_day=parse_day(last_day, "--to"),
        reference=reference,
        skip_incompatible=skip_incompatible,
        ignore_case=ignore_case,
    )
    invocation.record("purge")
    made = purge.plan_purge(invocation.cloud, ask)
    if where:
        invocation.terminal.note(
            "--where is stored with the plan, and shown in Slack and in BigQuery's job history. "
            "Give personal identifiers with --ids instead.",
            "yellow",
        )
    invocation.finish(
        output.plan_document(made), lambda: output.show_plan(invocation.terminal, made)
    )
    try:
        purge.check_applicable(invocation.cloud, purge.Request(made, ()), purge.Limits())
    except InputError as error:
        invocation.terminal.note(f"`apply` will refuse it as it stands. {error}", "yellow")


@command(app, "announce", f"purge announce {_ID}", f"purge announce {_ID} --remote")
def announce(invocation: Invocation, request_id: RequestId, remote: RemoteOption = False) -> None:
    """Post a plan to Slack, so that the tables' readers hear beforehand."""
    cloud = invocation.cloud
    request = purge.load_request(cloud, request_id)
    if cloud.config.slack is None:
        raise InputError("There is nowhere to announce it: the configuration has no `slack`.")
    if request.stopped:
        raise InputError(f"Request {request.id} was stopped, so there is nothing to announce.")
    invocation.record("purge", request.id)
    if remote:
        purge.announce_remotely(cloud, request)
    posted = not remote and purge.announce(cloud, request.plan)
    document = {
        "id": request.id,
        "state": purge.read_progress(cloud, request).state,
        "posted": posted,
    }
    said = "Announced in Slack." if posted else "It had been announced already."
    said = "Handed over. The worker posts it." if remote else said
    invocation.finish(document, lambda: invocation.terminal.say(said))


@command(app, "approve", f"purge approve {_ID}")
def approve(
    invocation: Invocation,
    request_id: RequestId,
    fingerprint: Annotated[
        str, typer.Option(metavar="HEX", help="Only if the plan's fingerprint begins so.")
    ] = "",
    yes: YesOption = False,
) -> None:
    """Approve somebody else's plan, as one of `purge.approvers`. It erases nothing."""
    cloud, terminal = invocation.cloud, invocation.terminal
    request = purge.load_request(cloud, request_id)
    planned_by = purge.check_approvable(cloud, request)
    if not purge.fingerprint(request.plan).startswith(fingerprint.strip().lower()):
        raise InputError(f"The plan {request.id} has another fingerprint. Read it again.")
    if not terminal.as_json:
        output.show_for_approval(terminal, request.plan, planned_by)
    question = f"Approve erasing {purge.phrases.extent(request.plan)}?"
    invocation.confirm(question, yes or not sys.stdin.isatty())
    invocation.record("purge", request.id)
    given = purge.approve_request(cloud, request)
    said = f"Approved by {given.approved_by}. Next: bq-steward purge apply {request.id} --remote"
    invocation.finish(given, lambda: terminal.say(said, "bold green"))


@command(app, "apply", f"purge apply {_ID}", f"purge apply {_ID} --remote --max-percent 25 --yes")
def apply(
    invocation: Invocation,
    request_id: RequestId,
    remote: RemoteOption = False,
    max_percent: Annotated[
        float | None, typer.Option(min=0, max=100, help="Allow up to this share of all rows.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(min=0, help="Allow up to this estimated cost.")
    ] = None,
    yes: YesOption = False,
) -> None:
    """Back up and erase the rows of a plan. Running it again resumes it."""
    cloud, limits = invocation.cloud, purge.Limits(max_percent, max_cost)
    request = purge.load_request(cloud, request_id)
    purge.check_applicable(cloud, request, limits)
    names = ", ".join(map(str, request.plan.selection.targets))
    invocation.confirm(f"Erase {purge.phrases.extent(request.plan)} of {names}?", yes)
    invocation.resume = (
        f"Deletes that had begun go on. Resume with `bq-steward purge apply {request.id}`, or stop "
        f"the sweep from resuming it with `bq-steward purge cancel {request.id}`."
    )
    recording = invocation.record("purge", request.id)
    receipt = purge.apply_request(cloud, request, limits, remote=remote)
    if receipt.state != "failed":  # a shard that must wait is no failure
        recording.explain({request.id: ""})
    if remote:
        invocation.terminal.note(f"Handed over. Follow it: bq-steward purge status {request.id}")
    ok = receipt.state == "done" or (remote and receipt.state == "running")
    invocation.finish(receipt, lambda: output.show_receipt(invocation.terminal, receipt), ok=ok)


@command(app, "status", f"purge status {_ID} --json")
def status(invocation: Invocation, request_id: RequestId) -> None:
    """Show how far a request is. This is also its receipt. Unfinished work exits 1."""
    receipt = purge.read_receipt(invocation.cloud, request_id)
    invocation.finish(
        receipt,
        lambda: output.show_receipt(invocation.terminal, receipt, whole=True),
        ok=not receipt.incomplete,
    )


@command(app, "cancel", f"purge cancel {_ID}")
def cancel(invocation: Invocation, request_id: RequestId) -> None:
    """Stop what has not begun, for good. Rows that were erased stay erased."""
    request = purge.load_request(invocation.cloud, request_id)
    invocation.record("purge", request.id)
    receipt = purge.cancel_request(invocation.cloud, request)
    invocation.finish(receipt, lambda: output.show_receipt(invocation.terminal, receipt))


@command(app, "restore", f"purge restore {_ID}", f"purge restore {_ID} --remote")
def restore(
    invocation: Invocation,
    request_id: RequestId,
    partial: Annotated[
        bool, typer.Option("--partial", help="Do without expired backups and dropped tables.")
    ] = False,
    yes: YesOption = False,
    remote: RemoteOption = False,
) -> None:
    """Stop a request for good, and put back the rows that it erased. Safe to repeat."""
    request = purge.load_request(invocation.cloud, request_id)
    rows = counted(request.plan.rows, "row")
    invocation.confirm(
        f"Stop request {request.id}, and put back what it erased ({rows} planned)?", yes
    )
    invocation.resume = (
        f"Finish with `bq-steward purge restore {request.id}{' --remote' * remote}`."
    )
    invocation.record("purge", request.id)
    done = purge.restore_request(invocation.cloud, request, partial=partial, remote=remote)
    if remote:
        said = f"Handed over. Follow it: bq-steward purge status {request.id}"
        invocation.finish(done, lambda: invocation.terminal.say(said))
        return
    invocation.finish(
        done, lambda: output.show_restoration(invocation.terminal, done), ok=done.complete
    )


@command(app, "list", "purge list --days 365")
def list_(
    invocation: Invocation,
    days: Annotated[int, typer.Option(min=1, max=36_500, help="How far to look back.")] = 90,
) -> None:
    """List the requests, newest first."""
    summaries = purge.list_requests(invocation.cloud, days=days)
    invocation.finish(
        {"requests": summaries}, lambda: output.show_list(invocation.terminal, summaries, days)
    )
