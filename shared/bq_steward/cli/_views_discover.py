"""What `bq-steward views discover` does and prints."""

from pathlib import Path

from bq_steward.cli.invocation import Invocation
from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.text_files import writing_to
from bq_steward.runtime.wording import counted, first, some, the_rest
from bq_steward.views import Discovery, discover_pii, rules_header, source_named

_ROWS_SHOWN = 40


def run_discover(invocation: Invocation, source: str | None, csv: Path | None) -> None:
    cloud, terminal = invocation.cloud, invocation.terminal
    sources = [] if source is None else [source_named(DatasetName.parse(source), cloud)]
    if csv:
        if any(csv.resolve() == cloud.config.path(s.rules).resolve() for s in cloud.config.views):
            raise InputError(f"--csv {csv} would overwrite the rules. Name another file.")
        _write(csv, "", "a")  # a path that cannot be written is refused before the bill
    header = rules_header(cloud, sources) if csv else ()
    found = discover_pii(cloud, sources, tell=terminal.note)
    if csv:
        _write(csv, found.as_rules(header), "w")
    invocation.finish(found, lambda: show_discovery(terminal, found), ok=found.is_safe)


def show_discovery(terminal: Terminal, found: Discovery) -> None:
    personal = {(each.table, each.column) for each in found.columns}
    leaking = {(each.table, each.column) for each in found.columns if each.leaks}
    terminal.say(
        f"Sampled {counted(found.sampled, 'column')}: personal data in {len(personal):,}, "
        f"{len(leaking):,} of them shown without a pii=no rule.",
        "bold",
    )
    if found.columns:
        rows = [
            (
                f"{each.table.dataset}.{each.table.table}",
                each.column,
                each.kind,
                f"{each.share:.0%}" if each.share >= 0.01 else "<1%",
                text("yes" if each.shown else "no", "red" if each.leaks else ""),
                f"pii={each.pii}" if each.pii else "none",
            )
            for each in found.columns[:_ROWS_SHOWN]
        ]
        terminal.table(("Table", "Column", "Kind", "Share", "Shown", "Rule"), rows, ["Share"])
        for line in the_rest(len(found.columns) - _ROWS_SHOWN, see="--json"):
            terminal.say(line)
    if leaking:
        terminal.paragraph(
            "Give each shown one a rule with pii = yes or no (--csv FILE writes the rows), and run "
            "`bq-steward views apply`.",
            0,
        )
    lines = [
        f"Unread: {each.table}{f' ({some(each.columns)})' if each.columns else ''}: {each.reason}"
        for each in found.unread
    ]
    for line in first(lines, _ROWS_SHOWN, see="--json"):
        terminal.say(line, "yellow")


def _write(path: Path, content: str, mode: str) -> None:
    with writing_to(path), path.open(mode, encoding="utf-8", newline="") as file:
        file.write(content)
