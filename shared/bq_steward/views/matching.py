"""Which rules speak of which table and column. PII rules are read widely, the others narrowly."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.tabular import fold
from bq_steward.views._forms import misfit
from bq_steward.views.leaves import Leaf
from bq_steward.views.rules import Rule, Rules
from bq_steward.views.subjects import view_names
from bq_steward.warehouse.columns import FieldPath
from bq_steward.warehouse.shards import as_shard

# A column's name may hold these, so they separate names only where no column is so named.
_SOFT_SEPARATORS = re.compile(r"[\s|&+]+")


def is_for(rule: Rule, dataset: DatasetName) -> bool:
    return rule.dataset in ("", fold(dataset.dataset), fold(str(dataset)))


class RuleBook:
    """The rules for one dataset, found by table."""

    def __init__(self, rules: Rules, dataset: DatasetName) -> None:
        self.rules = rules
        self._by_table: dict[str, list[Rule]] = defaultdict(list)
        self._by_prefix: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules.entries:
            if is_for(rule, dataset):
                self._by_table[_family_or_table(dataset.table(rule.table))].append(rule)
                if rule.table == "*" or (rule.pii and rule.table.endswith("*")):
                    self._by_prefix[rule.table[:-1]].append(rule)

    def naming(self, table: str, view: str) -> list[Rule]:
        """The rules for a table, or for a family such as `events_*`, in the order of their rows."""
        name = fold(table)
        found = list(self._by_table.get(name, ()))
        for end in range(len(name) + 1):
            found += self._by_prefix.get(name[:end], ())
        if name.endswith("*"):
            # `events` may also be a table of its own, which has the view of that name.
            for alias in (name[:-1], *view_names(name)):
                found += (r for r in self._by_table.get(alias, ()) if r.pii or alias == fold(view))
        return sorted(dict.fromkeys(found), key=lambda rule: rule.row)

    def bind(self, table: str, view: str, columns: Sequence[Leaf]) -> "TableRules":
        paths = reach(columns)
        bound = []
        for rule in self.naming(table, view):
            for stray in rule.strays:
                if tuple(stray.split(".")) in paths:
                    raise InputError(
                        f"{self.rules.place(rule)}: the row has more cells than the header, and "
                        f'"{stray}" is a column of {table}. Put a list of columns in quotes.'
                    )
            bound += separated(rule, paths)
        return TableRules(bound)

    def check_forms(self, table: TableName, rules: "TableRules", columns: Sequence[Leaf]) -> None:
        """Refuse a form that cannot be given. A leaf that is hidden anyway needs none."""
        for leaf in columns:
            if leaf.guarded or not (form := rules.form(leaf.folded)):
                continue
            for rule in rules.calling_pii(leaf.folded):
                cause = misfit(form, leaf.type)
                if len(rule.path) > len(leaf.folded):
                    cause = (
                        f'is {leaf.type}, and show_as cannot reach "{rule.column}" inside it. '
                        "Leave show_as empty to hide the column."
                    )
                if cause:
                    raise InputError(
                        f"{self.rules.place(rule)}: {table.dataset}.{table.table}.{leaf.name} "
                        f"{cause} No view was changed."
                    )


class TableRules:
    """The rules for one table, found by a leaf's path."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        # The first rule of each form, of which hiding is one.
        self._pii: dict[FieldPath, dict[str, Rule]] = defaultdict(dict)
        self._pii_within: dict[FieldPath, dict[str, Rule]] = defaultdict(dict)
        self._forming: dict[FieldPath, dict[str, Rule]] = defaultdict(dict)
        self._clearing: dict[FieldPath, dict[str, Rule]] = defaultdict(dict)
        #: A name for each `pii=no` or `show_as` rule, which outlasts sorting the rows.
        self.clearances: set[str] = set()
        repeats: Counter[str] = Counter()
        for rule in rules:
            if rule.pii:
                self._pii[rule.path].setdefault(rule.form, rule)
                for end in range(len(rule.path)):
                    self._pii_within[rule.path[:end]][rule.form] = rule
                if not rule.form:
                    continue
            words = "/".join(filter(None, (rule.table, rule.column, rule.form)))
            repeats[words] += 1  # the same words again are a further approval
            name = f"{words}/{repeats[words]}"
            self.clearances.add(name)
            (self._forming if rule.pii else self._clearing)[rule.path][name] = rule

    def hiding(self, path: FieldPath) -> Rule | None:
        """A rule for a key inside a JSON or text column hides the whole of that column."""
        return min(self.calling_pii(path), key=lambda rule: bool(rule.form), default=None)

    def calling_pii(self, path: FieldPath) -> list[Rule]:
        """The PII rules that speak of a leaf, the nearest first."""
        around = (self._pii.get(path[:end]) for end in range(len(path), -1, -1))
        groups = filter(None, (*around, self._pii_within.get(path)))
        return [rule for group in groups for rule in group.values()]

    def form(self, path: FieldPath) -> str:
        """The form on which all the PII rules for a leaf agree. Otherwise hiding wins."""
        forms = {rule.form for rule in self.calling_pii(path)}
        return forms.pop() if len(forms) == 1 else ""

    def forming(self, path: FieldPath) -> dict[str, Rule]:
        """The `show_as` rules by their names, the nearest first."""
        return _around(self._forming, path)

    def clearing(self, path: FieldPath) -> dict[str, Rule]:
        """The `pii=no` rules by their names, the nearest first."""
        return _around(self._clearing, path)


def _around(rules: dict[FieldPath, dict[str, Rule]], path: FieldPath) -> dict[str, Rule]:
    found: dict[str, Rule] = {}
    for end in range(len(path), -1, -1):
        found.update(rules.get(path[:end], ()))
    return found


def reach(columns: Iterable[Leaf]) -> set[FieldPath]:
    """Every path that names something: the leaves, the structs above them, and the table."""
    return {leaf.folded[:end] for leaf in columns for end in range(len(leaf.folded) + 1)}


def separated(rule: Rule, paths: set[FieldPath]) -> list[Rule]:
    """`rule`, or a rule for each name if its cell is a list like `email phone`."""
    if rule.path in paths or not _SOFT_SEPARATORS.search(rule.column):
        return [rule]
    names = filter(None, _SOFT_SEPARATORS.split(rule.column))
    parts = [replace(rule, path=tuple(name.split("."))) for name in names]
    enough = any if rule.pii else all
    return parts if parts and enough(part.path in paths for part in parts) else [rule]


def _family_or_table(written: TableName) -> str:
    """`events_20260101`, `events_yyyymmdd` and `events_2026*` all name the family `events_*`."""
    shard = as_shard(written)
    return shard.family.table if shard else re.sub(r"yyyymmdd$|[0-9]+\*$", "*", written.table)
