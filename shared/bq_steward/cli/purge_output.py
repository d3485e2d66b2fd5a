"""Plans, receipts and restores, for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from bq_steward import purge
from bq_steward.cli.terminal import Terminal
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import and_more, counted, some, the_rest

_LISTED = 40
_STYLES = {"done": "green", "restored": "green", "waiting": "yellow", "failed": "red"}


def plan_document(plan: purge.Plan) -> dict[str, object]:
    stored = plan.model_dump(
        mode="json", exclude={"ids_created": True, "selection": {"skipped", "still_arriving"}}
    )
    figures = {"rows": plan.rows, "percent": plan.percent, "fingerprint": purge.fingerprint(plan)}
    return {"id": plan.id, "state": "planned", **figures, **stored}


def show_plan(terminal: Terminal, plan: purge.Plan) -> None:
    _describe(terminal, plan)
    terminal.say(f"Backups last {counted(plan.backup_days, 'day')}. Nothing has been erased.")
    terminal.say(f"Tell the readers: bq-steward purge announce {plan.id}")
    terminal.say(f"Erase the rows:   bq-steward purge apply {plan.id}")


def show_for_approval(terminal: Terminal, plan: purge.Plan, planned_by: str) -> None:
    """It ends with the terms that the worker goes by. The statement above only illustrates them."""
    selection = plan.selection
    _describe(terminal, plan)
    terminal.say()
    terminal.say(f"Planned by {planned_by}. Reference: {plan.reference or 'none'}", "bold")
    if selection.where:
        terminal.say(f"Where: {selection.where}")
    if selection.id_table:
        columns = f", for {_names(selection.id_columns)}" if selection.id_columns else ""
        terminal.say(f"Identifiers: {selection.id_table}{columns}")
    terminal.say(f"Backups: {counted(plan.backup_days, 'day')} in {plan.backup_dataset}")
    terminal.say(f"Fingerprint: {purge.fingerprint(plan)}")


def _describe(terminal: Terminal, plan: purge.Plan) -> None:
    selection, audience = plan.selection, plan.audience
    terminal.say(f"Plan {plan.id} would erase {purge.phrases.extent(plan)}.", "bold")
    dates = purge.phrases.dates(selection.first_day, selection.last_day)
    terminal.say(f"Tables: {some(selection.targets, _LISTED)}, {dates}")
    if selection.batch:
        _list(terminal, "Changes", [f"{t}: {said}" for t, said in purge.phrases.changes(plan)])
    for ids in plan.id_lists:
        rows, more = _names(ids.unmatched_rows), ids.unmatched - len(ids.unmatched_rows)
        rows += f" {and_more(more)}" if more else ""
        terminal.say(purge.phrases.id_list(ids) + (f" (file rows: {rows})" if rows else ""))
    _show_near_misses(terminal, plan)
    if plan.shards:
        one_dataset = _in_one_dataset(selection.targets)
        largest = sorted(plan.shards, key=lambda shard: -shard.rows)[:_LISTED]
        terminal.say()
        terminal.table(
            ("Table", "Matching", "Of", "Share"),
            (
                (
                    s.table.table if one_dataset else s.table,
                    f"{s.rows:,}",
                    f"{s.total_rows:,}",
                    purge.phrases.percent(s.rows, s.total_rows),
                )
                for s in sorted(largest, key=lambda shard: shard.table)
            ),
            right=("Matching", "Of", "Share"),
        )
        _more(terminal, len(plan.shards))
    _lists(terminal, purge.phrases.notes(plan))
    _list(terminal, "Recent readers", purge.phrases.readers(plan) or ["None seen."])
    _list(terminal, purge.phrases.DOWNSTREAM, audience.downstream or ["None seen."])
    for gap in audience.gaps:
        terminal.say(gap, "yellow")
    _show_copies(terminal, plan)
    if any(copy.ends is None for copy in plan.copies):
        terminal.say("The rows will not be beyond recovery while a copy that never expires exists.")
    if not selection.batch:  # whose statements nobody wrote; --json has the first
        terminal.say()
        terminal.say(
            "The first shard's delete, which takes nothing unless its snapshot has the same rows:",
            "bold",
        )
        terminal.say(plan.sql)
    terminal.say()
    terminal.say(f"Estimated cost: {purge.phrases.cost(plan)}. A DELETE bills its whole shard.")
    if said := purge.phrases.later_shards(plan):
        terminal.say(said)


def show_receipt(terminal: Terminal, receipt: purge.Receipt, *, whole: bool = False) -> None:
    style = f"bold {_STYLES.get(receipt.state, '')}"
    terminal.say(f"Purge {receipt.id}: {receipt.state}. {receipt.reason}", style)
    dates = purge.phrases.dates(receipt.first_day, receipt.last_day)
    terminal.say(f"Tables: {some(receipt.tables, _LISTED)}, {dates}")
    if receipt.reference:
        terminal.say(f"Reference: {receipt.reference}")
    if receipt.where:
        terminal.say(f"Where: {receipt.where}")
    for ids in receipt.id_lists:
        terminal.say(purge.phrases.id_list(ids))
    _show_near_misses(terminal, receipt)
    terminal.say(f"{purge.phrases.moment(receipt.planned_at)}  planned by {receipt.planned_by}")
    for approval in receipt.approvals:
        terminal.say(f"{purge.phrases.moment(approval.at)}  approved by {approval.by}")
    for decision in receipt.decisions:
        terminal.say(f"{purge.phrases.moment(decision.at)}  {decision.action} by {decision.by}")
    # Where the list is cut short, the shards that need attention come first.
    shards = receipt.shards if whole else sorted(receipt.shards, key=lambda s: s.state == "clean")
    shown = shards if whole else shards[:_LISTED]
    if shown:
        one_dataset = _in_one_dataset(receipt.tables)
        terminal.say()
        terminal.table(
            ("Table", "State", "Planned", "Deleted"),
            (
                (
                    s.table.table if one_dataset else s.table,
                    s.state + " (redacted)" * bool(s.redacted and s.rows_deleted),
                    f"{s.rows:,}",
                    f"{s.rows_deleted:,}",
                )
                for s in shown
            ),
            right=("Planned", "Deleted"),
        )
        _more(terminal, 0 if whole else len(shards))
    _list(terminal, "Notes", [f"{s.table}: {s.reason}" for s in receipt.shards if s.reason])
    _list(terminal, "Restore", [f"{n.table}: {n.reason}" for n in receipt.restore_notes])
    _lists(terminal, purge.phrases.notes(receipt))
    if whole:
        jobs = [job for shard in receipt.shards for job in shard.jobs]
        jobs += receipt.recount.jobs if receipt.recount else ()
        _list(terminal, "Snapshots", [n for s in receipt.shards for n in s.snapshots], whole=True)
        _list(terminal, "Jobs", jobs, whole=True)
    _show_copies(terminal, receipt, whole=whole)
    terminal.say()
    _show_dates(terminal, receipt)


def show_restoration(terminal: Terminal, done: purge.Restoration) -> None:
    style = "bold green" if done.complete else "bold red"
    terminal.say(f"Purge {done.id}: {done.state}. {counted(done.rows, 'row')} put back.", style)
    if done.shards:
        terminal.table(
            ("Table", "State", "Put back", "Left out"),
            ((s.table, s.state, f"{s.rows:,}", f"{s.rows_left_out:,}") for s in done.shards),
            right=("Put back", "Left out"),
        )
    _list(terminal, "Notes", [f"{s.table}: {s.reason}" for s in done.shards if s.reason])
    if not done.complete and any(shard.state == "vanished" for shard in done.shards):
        terminal.say(
            "Bring back each table that is gone, with `bq-steward unused restore` if it was "
            "retired, and run this again. Or add --partial to finish with the other tables."
        )
    if not done.complete and any(shard.state == "changed" for shard in done.shards):
        terminal.say("Mend those rows from the snapshot, or add --partial to finish without them.")
    if done.rows_left_out:
        terminal.say(
            f"{counted(done.rows_left_out, 'row')} stayed erased, as another request also matches: "
            f"{_names(done.other_requests)}. If you restore that too, run this restore again."
        )


def show_list(terminal: Terminal, summaries: Sequence[purge.Summary], days: int) -> None:
    if not summaries:
        terminal.say(f"No purge was planned in the last {counted(days, 'day')}.")
        return
    terminal.table(
        ("Id", "State", "Rows", "Tables", "Reference"),
        (
            (s.id, s.state, f"{s.rows:,}", some([t.table for t in s.tables]), s.reference)
            for s in summaries
        ),
        right=("Id", "Rows"),
    )
    _list(terminal, "Failed", [f"{s.id}: {s.reason}" for s in summaries if s.state == "failed"])


def _show_near_misses(terminal: Terminal, source: purge.Plan | purge.Receipt) -> None:
    if said := purge.phrases.near_misses(source):
        terminal.say(said, "yellow" if source.near_misses else "")


def _show_copies(
    terminal: Terminal, source: purge.Plan | purge.Receipt, *, whole: bool = False
) -> None:
    _list(terminal, purge.phrases.COPIES, list(map(purge.phrases.copy, source.copies)), whole=whole)
    for gap in source.unseen:
        terminal.say(gap, "yellow")


def _show_dates(terminal: Terminal, receipt: purge.Receipt) -> None:
    terminal.say(f"{purge.phrases.erased(receipt)}, of {receipt.rows:,} planned.")
    if recount := receipt.recount:
        shards = counted(recount.shards, "table")
        terminal.say(f"Last recount: {purge.phrases.moment(recount.at)}, of {shards}.")
    sweeps_until = receipt.open_until
    if receipt.state == "failed" and sweeps_until:
        terminal.say(
            "What failed waits for you: mend the cause, and run "
            f"`bq-steward purge apply {receipt.id}`."
        )
        sweeps_until = None
    for label, at in (
        ("The sweep retries, and checks recent shards, until", sweeps_until),
        ("Restorable until", receipt.restorable_until),
    ):
        if at:
            terminal.say(f"{label} {purge.phrases.moment(at)}.")
    if said := purge.phrases.recovery_sentence(receipt):
        terminal.say(said, "" if receipt.beyond_recovery else "yellow")
    if receipt.held_by and receipt.beyond_recovery:
        terminal.say(f"That date counts the snapshots of {_names(receipt.held_by)}.")


def _in_one_dataset(targets: Sequence[TableName]) -> bool:
    return len({target.parent for target in targets}) == 1


def _names(names: Sequence[object]) -> str:
    return ", ".join(map(str, names))


def _lists(terminal: Terminal, lists: Mapping[str, Sequence[str]]) -> None:
    for title, items in lists.items():
        _list(terminal, title, items)


def _list(terminal: Terminal, title: str, items: Sequence[object], *, whole: bool = False) -> None:
    if items:
        terminal.say()
        terminal.say(title, "bold")
    for item in items if whole else items[:_LISTED]:
        terminal.say(f"  {item}")
    _more(terminal, 0 if whole else len(items))


def _more(terminal: Terminal, total: int) -> None:
    for line in the_rest(total - _LISTED, see="--json"):
        terminal.say(f"  {line}")
