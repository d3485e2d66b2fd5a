"""What `bq-steward demo` prints as it goes."""

import html
import json
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from bq_steward.cli.purge_output import show_receipt
from bq_steward.cli.terminal import Terminal, text
from bq_steward.cli.unused_display import show_scan
from bq_steward.demo._erasure import APPROVER, OFFICER, Story, tell_story
from bq_steward.demo.pipelines import ANALYST
from bq_steward.demo.tour import Tour
from bq_steward.pricing import TITLES, PricingAdvice, Route
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.wording import counted, first, money

_MARTS_SHOWN = 8
_SLACK_LINES_SHOWN = 5
_TRY = (
    "doctor",
    "unused explain acme.staging.beacon_hits",
    "unused status",
    "views plan",
    "views discover",
    "purge plan --tables 'acme.analytics.events_*' --where \"user_id = 'u0100'\"",
    "pricing report",
    "pricing advise",
)


def narrate(terminal: Terminal, tour: Tour) -> dict[str, object]:
    """Take the tour's steps, and return what each gave."""
    _heading(terminal, "1. Unused tables", "Scheduler → lineage-scan → usage-report")
    scan = tour.find_unused()
    show_scan(terminal, scan, everything=False)
    notices = tour.give_notice()
    terminal.say()
    terminal.say("unused notice --all gives each owner one message, and time to object:")
    dates = Counter((each.owner or "nobody", each.due) for each in notices.tables)
    rows_of_owners = [(owner, count, due) for (owner, due), count in dates.most_common()]
    terminal.table(("Owner", "Tables", "Due"), rows_of_owners, right=("Tables",))

    _heading(terminal, "2. Views", "Scheduler → view-sync")
    sights = tour.sync_views()
    terminal.say(f"SELECT * as {ANALYST}:")
    rows = [(s.table, json.dumps(s.row) if s.row else text("refused", "red")) for s in sights]
    terminal.table(("From", "First row"), rows)
    joined = tour.join_on_hash()
    terminal.say(
        f"Joined on a hashed email ({joined['email'][:8]}…): {joined['tickets']} tickets "
        f"from {joined['subscribers']} subscribers"
    )
    discovery = tour.discover()
    finds = (f"{c.table.table}.{c.column} ({c.kind}, {c.share:.0%})" for c in discovery.columns)
    terminal.say(f"views discover, from the values: {', '.join(finds)}")

    _heading(terminal, "3. Purge", "purge plan, apply --remote → shard-purge-worker")
    receipt = tour.purge()
    show_receipt(terminal, receipt)

    _heading(terminal, "4. Erasure", "erasure add, plan → purge approve, apply → erasure check")
    story = tell_story(tour.cloud.config.path("."))
    _show_story(terminal, story)

    _heading(terminal, "5. Pricing", "Scheduler → pricing-router ← GET /route")
    routes = sorted(tour.route_marts(), key=lambda each: -(each.daily_cost[each.route] or 0))
    _show_routes(terminal, routes)
    served = tour.ask_route(routes[0].table)
    terminal.say(f"GET /route?table={routes[0].table}: {served['route']}, in {served['project']}")
    advice = tour.advise()
    _show_advice(terminal, advice)

    messages = tour.sandbox.slack()
    _heading(terminal, "What Slack received", counted(len(messages), "message"))
    for message in messages:
        _show_message(terminal, message)
    return {
        "unused": {"summary": scan.summary, "tables": scan.tables},
        "notices": notices.tables,
        "views": sights,
        "joined": joined,
        "discover": discovery,
        "purge": receipt,
        "erasure": {
            "added": story.added,
            "rows": [each.plan and each.plan.rows for each in (story.first, story.second)],
            "returned": story.returned.inspection.returned,
            "states": story.states,
            "other_rows_changed": story.other_rows_changed,
        },
        "pricing": {"marts": routes, "served": served, "advice": advice.advice},
        "slack": messages,
    }


def show_next_steps(terminal: Terminal, tour: Tour, page: Path, keep: bool) -> None:
    terminal.say()
    terminal.say(f"The report page is {page.absolute()}", "bold")
    if not keep:
        terminal.say("To try the other commands on this warehouse: bq-steward demo --keep")
        return
    terminal.say("The demo runs until Ctrl-C. In another terminal:")
    terminal.say()
    for name, value in tour.environment.items():
        terminal.say(f"export {name}={shlex.quote(value)}")
    for example in _TRY:
        terminal.say(f"bq-steward {example}")


def _heading(terminal: Terminal, title: str, how: str) -> None:
    terminal.say()
    terminal.say(text(title, "bold cyan") + text(f"  {how}", "not bold dim"))
    terminal.say()


def _show_story(terminal: Terminal, story: Story) -> None:
    first, second, (erased, returned, again) = story.first, story.second, story.states
    assert first.plan
    assert second.plan
    terminal.say(f"In a shop of its own, {OFFICER} adds {story.added} people. {APPROVER} approves.")
    tables = ", ".join(f"{each.table.table} ({each.rows})" for each in first.requests[0].tables)
    terminal.say(f"Day 0: {erased}. Rows: {tables}.")
    terminal.say(
        f"  The invoices stay, redacted. Left out: {counted(first.shared, 'shared device')}."
    )
    for found in story.returned.inspection.returned:
        terminal.say(f"Day 60: {returned}. A backfill wrote {found.rows} rows to {found.table}.")
    terminal.say(
        f"  A new plan of {counted(second.plan.rows, 'row')} is approved and applied: {again}."
    )
    terminal.say(
        f"Other people's rows that changed: {story.other_rows_changed} of {story.other_rows}."
    )


def _show_routes(terminal: Terminal, routes: list[Route]) -> None:
    models: tuple[Model, ...] = ("on_demand", "standard", "enterprise")
    rows = [
        (
            each.table,
            TITLES[each.route],
            *(money(each.daily_cost[m] or 0, each.currency) for m in models),
        )
        for each in routes[:_MARTS_SHOWN]
    ]
    costs = [TITLES[model] for model in models]
    terminal.table(("Mart", "Route", *costs), rows, right=costs)
    terminal.say(f"List prices a day, for {len(rows)} of {counted(len(routes), 'mart')}.")


def _show_advice(terminal: Terminal, result: PricingAdvice) -> None:
    """The largest piece of each kind."""
    largest = {each.kind: each for each in reversed(result.advice)}
    rows = [
        (each.kind, each.target, each.action, money(each.monthly_saving, result.currency))
        for each in result.advice
        if each is largest[each.kind]
    ]
    terminal.say()
    terminal.table(("Advice", "For", "Action", "Saves a month"), rows, right=["Saves a month"])


def _show_message(terminal: Terminal, message: dict[str, Any]) -> None:
    for file in message.get("files", ()):
        terminal.say(
            f"  Attached: {file['name']}, {counted(file['content'].count(chr(10)), 'line')}"
        )
    if "blocks" in message:
        title, *sections = (block["text"]["text"] for block in message["blocks"])
        lines = [line for line in "\n".join(sections).splitlines() if line]
        plain = re.sub(
            r"<[^|>]*\|([^>]*)>", r"\1", "\n".join(first(lines, _SLACK_LINES_SHOWN, "line"))
        )
        plain = re.sub(r"(?<!\S)\*(\w[^*\n]*)\*|`", lambda bold: bold[1] or "", plain)
        terminal.say(html.unescape(title), "bold")
        terminal.paragraph(html.unescape(plain), 2)
