"""What `bq-steward views` does and prints, over all the sources of the configuration."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from bq_steward.cli.invocation import Invocation
from bq_steward.cli.terminal import Terminal
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import EXPECTED, InputError, describe
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.wording import counted, first, some, the_rest
from bq_steward.views import (
    Orphans,
    Outcome,
    Problem,
    ViewPlan,
    announce_outcome,
    apply_plan,
    check_applicable,
    find_orphans,
    plan_views,
    prune_orphans,
    source_named,
)

_ROWS_SHOWN = 40
_PROBLEMS_SHOWN = 10
_HOW_TO_REVIEW = (
    "Give each a rule with pii = yes or no. Or, once the rules name all the PII, approve the rest "
    "with `bq-steward views apply --adopt`."
)


def run_plan(
    invocation: Invocation, source: str | None, *, adopt: bool, prune: bool = False
) -> None:
    sources = _sources(invocation.cloud, source, prune=prune)
    plans, failed = _plans(invocation, sources, adopt=adopt)
    orphans, unseen = _orphans(invocation.cloud, source, sources, prune=prune)
    previews = [*(each.preview for each in plans), *(each.preview(prune=prune) for each in orphans)]
    _finish(invocation, [*_warned(previews, unseen), *failed], orphans, applied=False)


def run_apply(
    invocation: Invocation, source: str | None, *, adopt: bool, yes: bool, prune: bool = False
) -> None:
    cloud, terminal = invocation.cloud, invocation.terminal
    recording = invocation.record("views")
    sources = _sources(cloud, source, prune=prune)
    plans, failed = _plans(invocation, sources, adopt=adopt)
    orphans, unseen = _orphans(cloud, source, sources, prune=prune)
    for each in plans:
        check_applicable(each)
    left = [each.preview(prune=prune) for each in orphans]
    previews = [*(each.preview for each in plans), *left]
    asking = not yes and (any(p.changes for p in previews) or any(p.reviews for p in plans))
    if asking:
        show(terminal, [*previews, *failed], applied=False)
    warned = warn(terminal, previews)
    if asking:
        count = counted(sum(len(each.changes) for each in previews), "change")
        invocation.confirm(f"{'Adopt the rules and make' if adopt else 'Make'} {count}?", yes)
    invocation.resume = "Run `bq-steward views apply` to do the rest."
    plans.sort(key=lambda each: not any(write.hides for write in each.writes))
    outcomes = [_apply(each, cloud, alone=len(plans) + len(failed) == 1) for each in plans]
    if prune:
        invocation.resume = "Run `bq-steward views apply --prune` to do the rest."
        left = [prune_orphans(each, cloud) for each in orphans]
    undone = (*outcomes, *failed, *(each for each in left if each.problems))
    recording.explain({str(each.source): _undone(each) for each in undone})
    outcomes = _warned([*outcomes, *left], unseen)
    warn(terminal, outcomes, warned)
    _finish(invocation, [*outcomes, *failed], () if prune else orphans, applied=True)


def chosen_sources(cloud: Cloud, only: str | None) -> Sequence[ViewSource]:
    sources = required(cloud.config.views, "views")
    return sources if only is None else (source_named(DatasetName.parse(only), cloud),)


def _sources(cloud: Cloud, only: str | None, *, prune: bool) -> Sequence[ViewSource]:
    """There may be none to sync, and still views to list or to prune."""
    if only is None and (prune or "views" in cloud.config.model_fields_set):
        return cloud.config.views
    if only is not None and prune:
        return [each for each in cloud.config.views if each.source == DatasetName.parse(only)]
    return chosen_sources(cloud, only)


def _orphans(
    cloud: Cloud, only: str | None, sources: Sequence[ViewSource], *, prune: bool
) -> tuple[Sequence[Orphans], Sequence[str]]:
    """The views that follow no rule, and where more of them may be."""
    orphans: Sequence[Orphans] = ()
    unseen: Sequence[str] = ()
    named = None if only is None else DatasetName.parse(only)
    try:
        if prune or not named:
            found = find_orphans(cloud)
            orphans = [each for each in found.orphans if named in (None, each.source)]
            unseen = found.warnings
    except EXPECTED as error:
        if prune:
            raise
        unseen = [f"Views that follow no rule may be missed. {describe(error)}"]
    if not (sources or orphans):
        chosen_sources(cloud, only)  # raises why there is nothing to do
    return orphans, unseen


def _warned(outcomes: list[Outcome], warnings: Sequence[str]) -> list[Outcome]:
    """The warnings that belong to no source go with the last."""
    return outcomes[:-1] + [replace(o, warnings=[*o.warnings, *warnings]) for o in outcomes[-1:]]


def _plans(
    invocation: Invocation, sources: Sequence[ViewSource], *, adopt: bool
) -> tuple[list[ViewPlan], list[Outcome]]:
    """Bad input stops everything. A source that is out of reach does not stop the others."""
    plans, failed = [], []
    for source in sources:
        try:
            plans.append(
                plan_views(source, invocation.cloud, adopt=adopt, tell=invocation.terminal.note)
            )
        except EXPECTED as error:
            if isinstance(error, InputError) or len(sources) == 1:
                raise
            failed.append(_failed(source.source, error))
    return plans, failed


def _apply(plan: ViewPlan, cloud: Cloud, *, alone: bool) -> Outcome:
    try:
        outcome = apply_plan(plan, cloud)
    except EXPECTED as error:
        if alone:
            raise
        return _failed(plan.source.source, error)
    cloud.held[str(outcome.source)] = len(outcome.held)
    try:
        announce_outcome(outcome, cloud)
    except EXPECTED as error:
        untold = f"Slack was not told; the next sync tries again. {describe(error)}"
        return replace(outcome, warnings=[*outcome.warnings, untold])
    return outcome


def _undone(outcome: Outcome) -> str:
    left = f"{counted(outcome.remaining, 'view')} left undone." if outcome.remaining else ""
    return some(outcome.problems, 3) or left


def _failed(source: DatasetName, error: Exception) -> Outcome:
    return Outcome(source, (), problems=[Problem(source, describe(error))])


def _finish(
    invocation: Invocation,
    outcomes: Sequence[Outcome],
    orphans: Sequence[Orphans],
    *,
    applied: bool,
) -> None:
    def for_people() -> None:
        show(invocation.terminal, outcomes, applied=applied)
        if not applied:
            warn(invocation.terminal, outcomes)

    complete = not any(each.problems or each.remaining for each in outcomes)
    listed = [{"view": view, "source": each.source} for each in orphans for view in each.views]
    invocation.finish(document(outcomes) | {"orphans": listed}, for_people, ok=complete)


def document(outcomes: Sequence[Outcome]) -> dict[str, object]:
    return {
        "changes": [change for each in outcomes for change in each.changes],
        "held": [held for each in outcomes for held in each.held],
        "exposed": [
            {"table": one.table, "column": column, "reason": one.reason, "rule_row": one.rule_row}
            for each in outcomes
            for one in each.exposures
            for column in one.columns
        ],
        "problems": [
            {"target": problem.target, "cause": problem.cause}
            for each in outcomes
            for problem in each.problems
        ],
        "warnings": [warning for each in outcomes for warning in each.warnings],
        "remaining": sum(each.remaining for each in outcomes),
    }


def show(terminal: Terminal, outcomes: Sequence[Outcome], *, applied: bool) -> None:
    for outcome in outcomes:
        terminal.say(f"{outcome.source}: {_summary(outcome, applied)}", "bold")
        show_rows(
            terminal,
            ("Action", "Target", "Reason"),
            [(each.action, _short(each.target), each.reason) for each in outcome.changes],
        )
        if outcome.held:
            terminal.say(f"{counted(len(outcome.held), 'column')} held for review:", "bold")
            show_rows(
                terminal,
                ("Table", "Column", "Likely PII", "Reason"),
                [
                    (each.table.table, each.column, "yes" if each.likely_pii else "", each.reason)
                    for each in outcome.held
                ],
            )
            terminal.paragraph(_HOW_TO_REVIEW, 0)
        for problem in first(outcome.problems, _PROBLEMS_SHOWN, "problem", "--json"):
            terminal.note(problem, "red")
        if outcome.remaining:
            left = counted(outcome.remaining, "view")
            terminal.note(f"Stopped with {left} to go. Run the same command again.", "red")


def warn(terminal: Terminal, outcomes: Sequence[Outcome], said: Collection[str] = ()) -> set[str]:
    """Print the warnings that have not been `said`, and return them."""
    warnings = [warning for each in outcomes for warning in each.warnings if warning not in said]
    for line in first([f"Warning: {each}" for each in warnings], _ROWS_SHOWN, "warning", "--json"):
        terminal.note(line, "yellow")
    return set(warnings)


def _summary(outcome: Outcome, applied: bool) -> str:
    actions = Counter(change.action for change in outcome.changes)
    if not actions:
        return "nothing was changed." if outcome.problems else "nothing to change."
    tally = ", ".join(f"{count:,} {action}" for action, count in actions.items())
    exposed = sum(len(each.columns) for each in outcome.exposures)
    return f"{counted(actions.total(), 'change')} {'made' if applied else 'planned'} ({tally})" + (
        f", {counted(exposed, 'column')} newly shown." if exposed else "."
    )


def show_rows(terminal: Terminal, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        terminal.table(headers, rows[:_ROWS_SHOWN])
        for line in (*the_rest(len(rows) - _ROWS_SHOWN, see="--json"), ""):
            terminal.say(line)


def _short(target: TableName | DatasetName) -> str:
    return str(target).removeprefix(f"{target.project}.")
