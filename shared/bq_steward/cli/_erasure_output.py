"""The map, plans, requests and checks of erasures, for people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from bq_steward import erasure, purge
from bq_steward.cli import purge_output
from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.wording import counted, first, size, some, the_rest

_LISTED = 40
#: What needs somebody comes first.
_ORDER = ("uncovered", "downstream", "copy", "exempt", "redacted", "covered")
_STYLES = dict.fromkeys(("uncovered", "overdue", "returned"), "red") | dict.fromkeys(
    ("downstream", "incomplete", "open", "unknown"), "yellow"
)
_PLAN = "Next: bq-steward erasure plan"


def map_document(found: erasure.Map) -> dict[str, object]:
    tables = [
        {
            "table": area.table,
            "status": area.status,
            "columns": area.columns,
            "reason": area.reason,
            "kinds": sorted({holder.kind for holder in area.holders}),
            "redact": area.redact,
            "shards": len(area.places),
        }
        for area in found.areas
    ]
    return {"tables": tables, "mistakes": found.mistakes, "gaps": found.gaps}


def show_map(terminal: Terminal, found: erasure.Map) -> None:
    areas = sorted(found.areas, key=lambda area: _ORDER.index(area.status))
    rows = [(a.table, _styled(a.status), ", ".join(a.columns), a.reason) for a in areas[:200]]
    _table(terminal, ("Table", "Status", "Columns", "Why"), rows, len(areas))
    counts: Counter[str] = Counter(area.status for area in areas)
    said = ", ".join(
        f"{counts[status]:,} {status}" for status in reversed(_ORDER) if counts[status]
    )
    terminal.say(f"{said}." if said else "No table has a column of `erasure.identifiers`.", "bold")
    for gap in found.gaps:
        terminal.say(gap, "yellow")
    for mistake in found.mistakes:
        terminal.say(mistake, "red")
    if counts["uncovered"]:
        terminal.say("No erasure is complete until each uncovered table is covered, or exempt.")


def show_added(terminal: Terminal, done: erasure.Added) -> None:
    if done.added:
        who = erasure.phrases.people(done.added)
        terminal.say(f"Registered {who} under {some(done.references)}, due on {done.due}.", "bold")
    if done.known:
        terminal.say(f"Registered already: {counted(done.known, 'row')}.")
    if done.added:
        terminal.say(_PLAN)


def plan_document(planned: erasure.Planned) -> dict[str, object]:
    own = {name: value for name, value in vars(planned).items() if name != "plan"}
    return (
        purge_output.plan_document(planned.plan) if planned.plan else {"id": None, "rows": 0}
    ) | own


def show_plan(terminal: Terminal, planned: erasure.Planned) -> None:
    people = erasure.phrases.people
    if planned.plan is None:
        terminal.say("Nobody is open or has returned, so no plan was made.")
        _notes(terminal, "Uncovered", planned.uncovered)
        return
    references = some([share.reference for share in planned.requests])
    back = f" Of them, {planned.returned:,} returned." * bool(planned.returned)
    terminal.say(f"To erase: {people(planned.people)}, of {references}.{back}", "bold")
    if planned.restored:
        terminal.say(
            f"Open again after a restore: {people(planned.restored)}. If they are to stay, cancel "
            "this plan and `erasure withdraw` their request.",
            "yellow",
        )
    if shared := [share.reference for share in planned.requests if share.shared]:
        count = counted(planned.shared, "identifier")
        terminal.say(f"Left out as somebody else's too: {count}, of {some(shared)}.", "yellow")
    if unmatched := [share for share in planned.requests if share.unmatched]:
        terminal.say(
            f"No row was found of {people(sum(share.unmatched for share in unmatched))}, of "
            f"{some([share.reference for share in unmatched])}. `erasure verify FILE` names them.",
            "yellow",
        )
    _notes(terminal, "Uncovered, so the requests will be incomplete", planned.uncovered)
    terminal.say()
    purge_output.show_plan(terminal, planned.plan)


def show_requests(terminal: Terminal, register: erasure.Register) -> None:
    requests = register.requests
    if not requests:
        terminal.say("Nobody is registered. Begin with: bq-steward erasure add FILE")
        return
    rows = [
        (
            r.reference,
            _styled(r.state),
            f"{r.people:,}",
            r.due,
            _day(r.erased_at),
            r.pending or "".join(r.plans[-1:]),
        )
        for r in requests[:_LISTED]
    ]
    _table(
        terminal, ("Reference", "State", "People", "Due", "Erased", "Purge"), rows, len(requests)
    )
    _notes(
        terminal, "Uncovered", list({n.table: n for r in requests for n in r.uncovered}.values())
    )
    if register.last_check:
        terminal.say(f"Last check for returns: {purge.phrases.moment(register.last_check.at)}.")
    unfinished = [r for r in requests if r.state in ("open", "overdue", "returned")]
    if any(not each.pending for each in unfinished):
        terminal.say(_PLAN)
    elif unfinished:
        terminal.say(f"Next: bq-steward purge status {unfinished[0].pending}")


def show_check(terminal: Terminal, checked: erasure.Checked) -> None:
    found, people = checked.inspection, erasure.phrases.people
    terminal.say(
        f"Looked for {people(found.watched)} in {counted(found.tables_read, 'changed table')}"
        f", reading {size(found.bytes_processed)}."
    )
    if found.returned:
        references = [each.reference for each in checked.requests if "returned" in each.states]
        terminal.say(f"Returned: {people(len(found.people))}, of {some(references)}.", "bold red")
        _found(terminal, found.returned)
        terminal.say(_PLAN)
    else:
        terminal.say("Nobody was found.", "bold yellow" if found.unread else "bold green")
    _notes(terminal, "Not looked into", found.uncovered)
    if checked.released:
        terminal.say(f"The watch of {people(checked.released)} is over: their hashes are deleted.")


def show_verified(terminal: Terminal, verified: erasure.Verified) -> None:
    people = sorted(verified.people, key=lambda each: each.state == "erased")
    rows = [
        (
            each.row,
            _styled(each.state),
            each.reference or "",
            _day(each.erased_at),
            f"{each.rows:,}",
        )
        for each in sorted(people[:_LISTED], key=lambda each: each.row)
    ]
    _table(terminal, ("File row", "State", "Reference", "Erased", "Rows"), rows, len(people))
    counts = Counter(each.state for each in people)
    terminal.say(", ".join(f"{count:,} {state}" for state, count in counts.items()) + ".", "bold")
    if verified.tables:
        terminal.say()
        _found(terminal, verified.tables)
    _notes(terminal, "Not looked into", [*verified.unread, *verified.exempt])


def _found(terminal: Terminal, tables: Sequence[Any]) -> None:
    rows = [(each.table, f"{each.rows:,}") for each in tables[:_LISTED]]
    _table(terminal, ("Table", "Rows"), rows, len(tables))


def _table(
    terminal: Terminal, headers: Sequence[str], rows: Sequence[Sequence[object]], total: int
) -> None:
    if rows:
        terminal.table(headers, rows, right=("People", "Rows", "File row"))
    for line in the_rest(total - len(rows), see="--json"):
        terminal.say(line)


def _notes(terminal: Terminal, title: str, notes: Sequence[Any]) -> None:
    if notes:
        terminal.say(title, "bold yellow")
    for line in first([f"{note.table}: {note.reason}" for note in notes], _LISTED, see="--json"):
        terminal.say(f"  {line}")


def _styled(word: str) -> object:
    return text(word, _STYLES.get(word, ""))


def _day(moment: object) -> str:
    return f"{moment:%Y-%m-%d}" if moment else ""
