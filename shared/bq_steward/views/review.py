"""Which leaves of a table its restricted view may show, and why. Pure."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bq_steward.views.leaves import Leaf, folded
from bq_steward.views.matching import TableRules
from bq_steward.views.memory import Review
from bq_steward.views.rules import Rule

Mode = Literal["hold", "expose", "adopt"]

_ADOPTED = "adopted"
_UNLISTED = "no rule names it, and new_columns is expose"
_APPROVED_BEFORE = "approved before"


@dataclass(frozen=True)
class Doubt:
    """What a leaf's values say against showing it."""

    cause: str
    #: Whether they were seen to be personal, or only could not be read.
    personal: bool


@dataclass(frozen=True)
class Verdict:
    review: Review
    #: Why each leaf that is not shown is not, by key.
    hidden: Mapping[str, str]
    #: Those of them that only wait for a review.
    held: Sequence[Leaf]
    #: Leaves that are shown now and were not before, by the rule or the other cause.
    exposed: Mapping[Rule | str, Sequence[Leaf]]
    #: Leaves that no rule names, and that this run adopts or exposes.
    unlisted: Sequence[Leaf]


def judge(
    columns: Sequence[Leaf],
    rules: TableRules,
    before: Review,
    mode: Mode,
    doubts: Mapping[str, Doubt] | None = None,
    words: Mapping[str, str] | None = None,
) -> Verdict:
    """`words` say who has just approved a leaf of `before`."""
    before = withdraw(before, rules)
    approved, revoked = dict(before.approved), set(before.revoked)
    applied_before, shown_before = set(before.applied), set(before.shown)
    applied: set[str] = set()
    shown, held, unlisted = [], [], []
    hidden, forms = {}, {}
    exposed: dict[Rule | str, list[Leaf]] = defaultdict(list)
    for leaf in columns:
        clearing = rules.clearing(leaf.folded)
        applied.update(clearing)
        if (rule := rules.hiding(leaf.folded)) or leaf.guarded:
            approved.pop(leaf.key, None)
            revoked.add(leaf.key)
            forming = rules.forming(leaf.folded)
            applied.update(forming)
            if leaf.guarded or not (rules.form(leaf.folded) and forming):
                hidden[leaf.key] = _withheld(leaf, rule, rules)
            elif by := _forming(leaf, forming, before, mode):
                forms[leaf.key] = by.form
                if before.forms.get(leaf.key) != by.form:
                    exposed[by].append(leaf)
            else:
                hidden[leaf.key] = _older("not reviewed", forming)
                held.append(leaf)
            continue
        if leaf.key in before.personal:
            approved.pop(leaf.key, None)
            revoked.add(leaf.key)
            hidden[leaf.key] = f"personal, says {before.personal[leaf.key]}"
            continue
        cause: Rule | str | None = next(
            (
                rule
                for name, rule in clearing.items()
                if name not in applied_before
                or (leaf.key not in revoked and _still_covers(rule, leaf, approved.get(leaf.key)))
            ),
            None,
        )
        known = approved.get(leaf.key) == leaf.type
        doubt = doubts.get(leaf.key) if doubts else None
        named = isinstance(cause, Rule) and cause.path
        if doubt and not (named or known or (mode == "expose" and leaf.key in shown_before)):
            hidden[leaf.key] = f"{_waiting(leaf, before, {})}; {doubt.cause}"
            held.append(leaf)
            continue
        if cause is None and known:
            cause = (words or {}).get(leaf.key, _APPROVED_BEFORE)
        elif cause is None and mode == "adopt":
            cause = _ADOPTED
        if cause:
            approved[leaf.key] = leaf.type
            revoked.discard(leaf.key)
        elif mode == "hold":
            hidden[leaf.key] = _waiting(leaf, before, clearing)
            held.append(leaf)
            continue
        shown.append(leaf.key)
        if not clearing and (mode == "adopt" or not (cause or leaf.key in shown_before)):
            unlisted.append(leaf)
        if leaf.key not in shown_before:
            exposed[cause or _UNLISTED].append(leaf)
    # A rule for a column that is away for a run has still had its effect.
    applied |= applied_before & rules.clearances
    after = {
        "approved": approved,
        "revoked": tuple(sorted(revoked)),
        "applied": tuple(sorted(applied)),
        "shown": tuple(shown),
        "forms": forms,
        "missing_since": None,
    }
    return Verdict(before.model_copy(update=after), hidden, held, exposed, unlisted)


def withdraw(review: Review, rules: TableRules) -> Review:
    """`review` without what the rules call PII, whether or not the table has it at present."""
    pii = {key for key in {*review.approved, *review.shown} if rules.hiding(folded(key))}
    forms = {key: form for key, form in review.forms.items() if rules.form(folded(key)) == form}
    if not pii and forms == review.forms:
        return review
    return review.model_copy(
        update={
            "approved": {key: kind for key, kind in review.approved.items() if key not in pii},
            "revoked": tuple(sorted(pii.union(review.revoked))),
            "shown": tuple(key for key in review.shown if key not in pii),
            "forms": forms,
        }
    )


def _withheld(leaf: Leaf, rule: Rule | None, rules: TableRules) -> str:
    if rule and not rule.form:
        return f"PII by row {rule.row}"
    if leaf.guarded:
        return "policy tag"
    rows = sorted({each.row for each in rules.calling_pii(leaf.folded)})
    return f"PII by rows {' and '.join(map(str, rows))}, which disagree on show_as"


def _forming(leaf: Leaf, forming: Mapping[str, Rule], before: Review, mode: Mode) -> Rule | None:
    """The rule by which `leaf` appears in its form. One for a struct knew no later field."""
    for name, rule in forming.items():
        seen = name not in before.applied or before.forms.get(leaf.key) == rule.form
        if seen or mode != "hold" or rule.path in ((), leaf.folded):
            return rule
    return None


def _still_covers(rule: Rule, leaf: Leaf, approved_type: str | None) -> bool:
    """Whether a `pii=no` from an earlier run speaks for `leaf` as it is now.

    Whoever cleared a struct saw the fields that it had then, and JSON can hold anything.
    """
    became_json = "JSON" in leaf.type and approved_type not in (None, leaf.type)
    return not rule.path or (rule.path == leaf.folded and not became_json)


def _waiting(leaf: Leaf, before: Review, clearing: Mapping[str, Rule]) -> str:
    if leaf.key in before.approved:
        state = f"was {before.approved[leaf.key]}, is now {leaf.type}"
    else:
        state = "was PII or tagged" if leaf.key in before.revoked else "not reviewed"
    return _older(state, clearing) if clearing else state


def _older(state: str, rules: Mapping[str, Rule]) -> str:
    return f"{state}; row {next(iter(rules.values())).row} is older, so add a row for it"
