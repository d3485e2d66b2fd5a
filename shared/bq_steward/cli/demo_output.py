"""The story that `bq-steward demo` tells, as it goes."""

import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bq_steward import pricing, unused
from bq_steward.cli._savings import show_ledger
from bq_steward.cli.terminal import Terminal, text
from bq_steward.demo import _erasure
from bq_steward.demo.pipelines import APPROVER, OFFICER, OWNER
from bq_steward.demo.tour import Tour
from bq_steward.runtime.config.loading import FILE_NAME
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, money

#: The story's length in days. It ends today.
QUARTER = 90
_DUE, _BACKFILL = 14, 60
_KEPT = TableName("acme", "marts", "ab_results")
_CLEARED = "signup_channel"
_TRY = ("status", "unused status", "views plan", "erasure status", "pricing savings")


def narrate(terminal: Terminal, tour: Tour) -> dict[str, object]:
    """Take the tour's steps, and return what each gave."""
    story = _Story(terminal, tour)
    story.chapter(0, "The first runs, in a made-up warehouse")
    story.give_notice()
    routes = tour.route_marts()
    with tour.advising() as coming:
        story.serve_views()
        story.erase()
        advice = story.advise(routes, coming.result())
    story.chapter(_DUE, "The notices are due")
    story.retire()
    story.follow(advice)
    story.chapter(_BACKFILL, "A backfill")
    story.erase_again()
    story.chapter(QUARTER, "The quarter's end")
    story.add_up()
    return story.document


def show_next_steps(terminal: Terminal, tour: Tour, page: Path | None, keep: bool) -> None:
    terminal.say()
    if page:
        terminal.say(f"The page to forward: {page.absolute()}", "bold")
    if not keep:
        terminal.say("To try the commands yourself: bq-steward demo --rehearse")
        return
    terminal.say("It runs until Ctrl-C, and Enter lets a week pass. In another terminal:")
    terminal.say()
    terminal.say(f"cd {shlex.quote(str(tour.cloud.config.path(FILE_NAME).parent))}")
    for name, value in tour.environment.items():
        terminal.say(f"export {name}={shlex.quote(value)}")
    for example in _TRY if page else ("doctor", "unused scan"):
        terminal.say(f"bq-steward {example}")


class _Story:
    def __init__(self, terminal: Terminal, tour: Tour) -> None:
        self.terminal, self.tour, self.day = terminal, tour, 0
        self.document: dict[str, Any] = {}

    def chapter(self, day: int, title: str) -> None:
        if day > self.day:
            self.tour, self.day = self.tour.later(day - self.day), day
        self.terminal.say()
        self.terminal.say(text(f"Day {day}  ", "bold cyan") + text(title, "bold"))

    def tell(self, job: str, *sentences: str) -> None:
        self.terminal.paragraph(" ".join(sentences), 10, label=text(f"  {job}", "cyan"))

    def give_notice(self) -> None:
        scan, notices = self.tour.find_unused(), self.tour.give_notice()
        cost = money(sum(each.monthly_cost or 0 for each in scan.candidates), "USD")
        owners = {each.owner for each in notices.tables}
        self.tell(
            "unused",
            f"Of {len(scan.tables)} tables, {len(scan.candidates)} serve nobody and cost {cost} a",
            f"month. Their {len(owners)} owners get {_DUE} days' notice in Slack.",
        )
        self.tour.click(OWNER, "Keep", str(_KEPT))
        stages = unused.read_status(self.tour.cloud, fresh=False).tables
        spared = _names(each.table for each in stages if each.stage == "objected")
        self.tell("", f"{OWNER} clicks Keep on {_short(_KEPT)}, which spares {spared}.")
        self.document["unused"] = {"summary": scan.summary, "tables": scan.tables}
        self.document["notices"] = notices.tables

    def serve_views(self) -> None:
        sights, joined = self.tour.sync_views(), self.tour.join_on_hash()
        discovery = self.tour.discover()
        self.tell(
            "views",
            f"An analyst is refused {_names(each.table for each in sights if not each.row)}.",
            *(f"{_short(s.table)} shows {', '.join(s.row)}." for s in sights if s.row),
        )
        self.tour.click(OFFICER, "Safe to show", _CLEARED)
        before, after = sights[-1].row or {}, self.tour.look_at_customers()[-1].row or {}
        gained = [column for column in after if column not in before]
        self.tell("", f"{OFFICER} clicks Safe to show, and the view gains {', '.join(gained)}.")
        self.document["cleared"] = gained
        self.tell(
            "",
            f"Two restricted views join on a hashed email ({joined['email'][:8]}…):",
            f"{joined['tickets']} tickets from {joined['subscribers']} subscribers.",
        )
        for each in discovery.columns:
            if each.pii is None:
                share = f"{each.share:.0%} of its values contain an {each.kind} address"
                self.tell("", f"No rule names {each.table.table}.{each.column}, but {share}. Held.")
        self.document |= {"views": sights, "joined": joined, "discover": discovery}

    def erase(self) -> None:
        added, done = _erasure.register(self.tour), _erasure.erase(self.tour)
        [share], receipt = done.planned.requests, done.receipt
        self.tell(
            "erasure",
            f"{OFFICER} adds {added} people and plans, and {APPROVER} approves. The worker erases",
            f"{receipt.rows_deleted} rows from {_names(each.table for each in share.tables)}.",
            f"The invoices stay, redacted, and {counted(share.shared, 'shared device')} is spared.",
            f"{share.reference} is {done.state}.",
        )
        self.document["purge"] = receipt
        self.document["erasure"] = {"added": added, "rows": [], "states": []}
        self._note(done)

    def erase_again(self) -> None:
        register = _erasure.backfill(self.tour)
        assert register.last_check
        returned, [request] = register.last_check.returned, register.requests
        self.document["erasure"]["returned"] = returned
        self.document["erasure"]["states"].append(request.state)
        finds = ", ".join(f"{each.rows} rows in {_short(each.table)}" for each in returned)
        self.tell("erasure", f"The daily check finds {finds}: {request.state}.")
        done = _erasure.erase(self.tour)
        changed = self._note(done)
        self.tell(
            "",
            f"A second plan is approved and applied: {done.state}. Of {done.other_rows:,} rows of",
            f"other people, {changed} changed.",
        )

    def advise(
        self, routes: list[pricing.Route], result: pricing.PricingAdvice
    ) -> list[pricing.Advice]:
        """Gives the largest piece of each kind."""
        counts = Counter(pricing.TITLES[each.route] for each in routes)
        mix = ", ".join(f"{count} {model}" for model, count in counts.most_common())
        self.tell(
            "pricing",
            f"{len(routes)} marts get routes: {mix}.",
            "The advice, and what it saves a month:",
        )
        largest = {each.kind: each for each in reversed(result.advice)}
        chosen = [each for each in result.advice if each is largest[each.kind]]
        for each in chosen:
            saving = money(each.monthly_saving, result.currency)
            self.tell("", f"{saving:>10}  {each.kind} of {each.target}: {each.action}")
        self.document["pricing"] = {"marts": routes, "advice": result.advice}
        return chosen

    def retire(self) -> None:
        cloud = self.tour.cloud
        retired = unused.retire(cloud, unused.plan_due(cloud)).retired
        unused.follow_up(cloud)
        self.tell(
            "unused",
            f"Nobody objected to {counted(len(retired), 'table')}. A person retires them, each",
            "with a backup, and switches their builds off.",
        )
        self.document["retired"] = [each.table for each in retired]

    def follow(self, advice: Iterable[pricing.Advice]) -> None:
        taken = [each for each in advice if each.kind in ("capacity", "storage")]
        self.tour.follow(taken)
        self.tour.route_marts()
        kinds = " and ".join(each.kind for each in taken)
        self.tell("pricing", f"The builds follow their routes. The advice on {kinds} is taken.")

    def add_up(self) -> None:
        tour = self.tour
        tour.catch_up(QUARTER)
        tour.schedule("lineage-scan", "view-sync", "shard-purge-worker", "pricing-router")
        ledger, messages = tour.ledger(), tour.sandbox.slack()
        show_ledger(self.terminal, ledger)
        self.terminal.say(f"Slack received {counted(len(messages), 'message')} on the way.")
        dearest = max(self.document["pricing"]["marts"], key=lambda e: e.daily_cost[e.route] or 0)
        self.document["pricing"] |= {"served": tour.ask_route(dearest.table), "ledger": ledger}
        self.document["slack"] = messages

    def _note(self, done: _erasure.Erased) -> int:
        story = self.document["erasure"]
        story["rows"].append(done.receipt.rows_deleted)
        story["states"].append(done.state)
        story["other_rows_changed"] = story.get("other_rows_changed", 0) + done.other_rows_changed
        return int(story["other_rows_changed"])


def _short(table: TableName) -> str:
    return f"{table.dataset}.{table.table}"


def _names(tables: Iterable[TableName]) -> str:
    *others, last = map(_short, tables)
    return f"{', '.join(others)} and {last}" if others else last
