"""How `bq-steward unused` shows its results to people."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.tree import Tree

from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.wording import counted, money, size, some, the_rest

if TYPE_CHECKING:
    from bq_steward.unused import Explanation, Finding, Kept, RetirePlan, Scan, Skipped

_ROWS = 30
_TREE_LINES = 200
#: Deeper lines are drawn at this depth, so that names still fit the screen.
_TREE_DEPTH = 10
_STYLES = {"unused": "red", "likely_unused": "yellow", "unknown": "magenta", "active": "green"}
_ORIGINS = {"job": "built by a job", "view": "a view of it", "lineage": "linked in Data Lineage"}


def show_scan(terminal: Terminal, scan: "Scan", everything: bool) -> None:
    summary, candidates = scan.summary, scan.candidates
    rows = [
        (
            each.table,
            text(each.verdict, _STYLES.get(each.verdict, "")),
            each.owner or ("nobody" if each.is_candidate else ""),
            each.wave or "",
            *each.size_and_cost(summary.currency),
        )
        for each in (scan.tables if everything else candidates[:_ROWS])
    ]
    if rows:
        headers = ("Table", "Verdict", "Owner", "Wave", "Size", "A month")
        terminal.table(headers, rows, right=(headers[1], *headers[3:]))
        for line in (*the_rest(len(candidates) - len(rows), see="--all or --csv FILE"), ""):
            terminal.say(line)
    terminal.paragraph(summary.totals, 0, "bold")
    terminal.say(summary.the_others)
    show_notes(terminal, summary.notes)
    if candidates:
        terminal.say("For the evidence: bq-steward unused explain TABLE")


def show_explanation(terminal: Terminal, explanation: "Explanation", currency: str) -> None:
    finding = explanation.finding
    wave = f", wave {finding.wave}" if finding.wave else ""
    terminal.say(f"{finding.table}: {finding.verdict}{wave}", "bold")
    terminal.paragraph(finding.reason, 0)
    terminal.say()
    for label, value in _facts(finding, currency):
        terminal.say(f"  {label:<15}{value}")
    terminal.say()
    terminal.show(_tree(explanation))
    for line in the_rest(len(explanation.tree) - _TREE_LINES, see="--json"):
        terminal.say(line)
    show_notes(terminal, explanation.notes)


def show_plan(terminal: Terminal, plan: "RetirePlan") -> None:
    for name in plan.already_retired:
        terminal.say(f"{name} is already retired.")
    for retiree in plan.tables:
        finding = retiree.finding
        name = retiree.members[0] if len(retiree.members) == 1 else finding.table
        shards = f", {counted(len(retiree.members), 'shard')}" if name.is_wildcard else ""
        terminal.say(f"{retiree.turn}. {name} ({finding.verdict}{shards})", "bold")
        if writer := finding.writer:
            terminal.paragraph(
                f"Last written on {writer.last_write:%Y-%m-%d} by {writer}, in the job "
                f"{writer.last_job}. Stop that, or it may create the table again.",
                3,
            )
        if finding.ignored_reads:
            terminal.say(f"   Ignored reads: {', '.join(map(str, finding.ignored_reads))}.")
        for objection in retiree.objections:
            terminal.paragraph(objection, 3, "yellow")
    show_skipped(terminal, plan.skipped)


def show_skipped(terminal: Terminal, skipped: Sequence["Skipped"]) -> None:
    for each in skipped:
        terminal.say(f"Skipped {each.table}: {each.reason}", "yellow")


def show_kept(terminal: Terminal, kept: "Kept") -> None:
    for mark in kept.marks:
        end = f" until {mark.until}" if mark.until else ""
        terminal.say(f"{mark.table} is {f'kept{end}' if mark.kept else 'no longer kept'}.")
    if kept.notices_ended:
        terminal.say(f"The notice is over for {some(kept.notices_ended)}.")
    show_notes(terminal, [*kept.notes, *(f"{f.table}: {f.cause}" for f in kept.unlabelled)])


def show_notes(terminal: Terminal, notes: Sequence[str]) -> None:
    for note in notes:
        terminal.note(note, "yellow")


def _facts(finding: "Finding", currency: str) -> Iterator[tuple[str, str]]:
    kind = finding.kind.lower().replace("_", " ")
    yield "Kind", f"family of {counted(finding.shards, 'shard')}" if finding.shards else kind
    if finding.size_bytes is not None:
        yield "Size", size(finding.size_bytes)
    for label, cost in (("Storage", finding.storage_cost), ("Building it", finding.compute_cost)):
        if cost is not None:
            yield label, f"{money(cost, currency)} a month"
    yield "Owner", finding.owned_by
    if writer := finding.writer:
        yield "Written by", f"{writer}, last on {writer.last_write:%Y-%m-%d}"
    yield "Reads", f"{finding.reads:,} in the window, builds of other tables included"
    yield "Last real read", finding.last_use or "none"
    for ignored in finding.ignored_reads:
        yield "Ignored reads", f"{ignored}, last on {ignored.last:%Y-%m-%d}"


def _tree(explanation: "Explanation") -> Tree:
    path: list[Tree] = []
    for branch in explanation.tree[:_TREE_LINES]:
        label = text(branch.name, _STYLES.get(branch.verdict or "", ""))
        facts = [branch.verdict, branch.wave and f"wave {branch.wave}"]
        facts += [branch.origin and _ORIGINS[branch.origin], branch.note]
        label.append(text(f"  {', '.join(map(str, filter(None, facts)))}", "dim"))
        del path[min(branch.depth, _TREE_DEPTH) :]
        path.append(path[-1].add(label) if path else Tree(label))
    return path[0]
