"""`bq-steward doctor`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

import typer

from bq_steward.cli.invocation import Invocation, command
from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.wording import counted

if TYPE_CHECKING:
    from bq_steward.runtime.checks import Check

app = typer.Typer()

_JOBS = ("unused", "views", "purge", "erasure", "pricing")
_MARKS = {"ok": ("ok  ", "green"), "warning": ("warn", "yellow"), "failed": ("FAIL", "bold red")}


@command(app, "doctor", "doctor", "doctor --impersonate purge@acme-ops.iam.gserviceaccount.com")
def doctor(invocation: Invocation) -> None:
    """Check credentials, APIs, permissions and inputs, and say what mends each failure."""
    found = list(_examine(invocation.cloud))
    document = {"checks": [{"job": job, **asdict(check)} for job, check in found]}
    ok = all(check.status != "failed" for _, check in found)
    invocation.finish(document, lambda: _show(invocation.terminal, found), ok=ok)


def _examine(cloud: Cloud) -> Iterator[tuple[str, "Check"]]:
    from bq_steward._status.overview import read_overview, runs_check
    from bq_steward.runtime.common_checks import check_account, check_job, check_slack

    account = check_account(cloud)
    yield "common", account
    if cloud.config.slack:
        yield from (("common", check) for check in check_slack(cloud, cloud.config.slack.channel))
    if account.status == "failed":  # every further check would only repeat it
        return
    if cloud.config.has_buttons:
        from bq_steward._decisions.checks import checks

        yield from (("decisions", check) for check in check_job(cloud, checks))
    jobs = [job for job in _JOBS if getattr(cloud.config, job)]
    overview = cache(partial(read_overview, cloud))

    def runs(job: str, _cloud: Cloud) -> Iterator["Check"]:
        yield runs_check(overview(), job)

    for done, job in enumerate(jobs):
        cloud.progress("Checking the jobs", done, len(jobs))
        for check in check_job(cloud, import_module(f"bq_steward.{job}").check_setup):
            yield job, check
        for check in check_job(cloud, partial(runs, job)):
            yield job, check


def _show(terminal: Terminal, found: list[tuple[str, "Check"]]) -> None:
    heading = None
    for job, check in found:
        if job != heading:
            terminal.say(heading := job, "bold")
        terminal.say(text("  ") + text(*_MARKS[check.status]) + text(f"  {check.name}"))
        terminal.paragraph(check.detail, 8, "dim")
        if check.status != "ok" and check.fix:
            terminal.say(f"        To mend: {check.fix}")
    counts = Counter(check.status for _, check in found)
    terminal.say()
    terminal.say(
        f"{counts['ok']} ok, {counted(counts['warning'], 'warning')}, {counts['failed']} failed.",
        "bold",
    )
