"""Checking the rules against what exists: an error when adopting, and otherwise a warning.

A slip of the pen in a PII rule leaves a column unlisted.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.tabular import fold
from bq_steward.runtime.wording import counted, some
from bq_steward.views.leaves import Leaf, leaves
from bq_steward.views.matching import RuleBook, is_for, reach, separated
from bq_steward.views.observe import Observed
from bq_steward.views.rules import Rule, Rules
from bq_steward.views.subjects import view_names
from bq_steward.warehouse._schemas import read_schemas
from bq_steward.warehouse.catalog import list_datasets
from bq_steward.warehouse.columns import Schema
from bq_steward.warehouse.shards import family_of

_MISSES_SHOWN = 10


def vet(
    source: ViewSource, observed: Observed, rules: Rules, cloud: Cloud, *, adopt: bool
) -> list[str]:
    """The warnings about rules that match nothing."""
    misses = find_misses(rules, source.source, observed.schemas)
    unread = sorted(table.name for table in observed.tables if table.name not in observed.schemas)
    book, families = RuleBook(rules, source.source), {family_of(name).table for name in unread}
    # Such a table gets no views, and a warning of its own.
    named = {r for table in families for v in view_names(table) for r in book.naming(table, v)}
    misses = [miss for miss in misses if miss.rule not in named or miss.rule.table == "*"]
    caveat = f" The schema of {some([name.table for name in unread])} could not be read."
    siblings = [s.source for s in cloud.config.views if s.rules == source.rules and s != source]
    for sibling in siblings:
        if adopt and any(is_for(miss.rule, sibling) for miss in misses):
            there = {m.rule: m for m in find_misses(rules, sibling, read_schemas(cloud, sibling))}
            misses = [
                # The dataset that has the table can say more about the column.
                max(miss, there.get(miss.rule, miss), key=lambda each: bool(each.column))
                for miss in misses
                if miss.rule in there or not is_for(miss.rule, sibling)
            ]
        elif not adopt:  # too dear to look: a table that is not here may well be there
            misses = [
                miss
                for miss in misses
                if not is_for(miss.rule, sibling) or (miss.column and miss.rule.table != "*")
            ]
    faults = [
        f"{rules.place(miss.rule)}: {explain(miss)}{caveat if miss.rule in named else ''}"
        for miss in misses[:_MISSES_SHOWN]
    ]
    if more := len(misses) - len(faults):
        faults.append(f"{rules.name}: nothing matches {counted(more, 'further rule')}.")
    faults += islice(_misspelt_datasets(source, rules, cloud), _MISSES_SHOWN)
    if adopt and faults:
        raise InputError("\n".join(faults) + " No view was changed.")
    if not any(is_for(rule, source.source) for rule in rules.entries):
        faults.append(f"{rules.name} has no rule for {source.source}.")
    return faults


def _misspelt_datasets(source: ViewSource, rules: Rules, cloud: Cloud) -> Iterator[str]:
    """Rules may cover datasets beyond this configuration. One that does not exist is a slip."""
    first: dict[str, Rule] = {}
    for rule in rules.entries:
        first.setdefault(rule.dataset, rule)
    name = source.source
    near = [
        (rule, advice)
        for written, rule in first.items()
        if not any(is_for(rule, entry.source) for entry in cloud.config.views)
        and (advice := suggestion(written, [str(name) if "." in written else name.dataset]))
    ]
    existing = [dataset.name for dataset in list_datasets(cloud, name.project)] if near else []
    for rule, advice in near:
        project = rule.dataset.rpartition(".")[0]
        elsewhere = project not in ("", fold(name.project)) and not suggestion(
            project, [name.project]
        )
        if not elsewhere and not any(is_for(rule, dataset) for dataset in existing):
            yield f'{rules.place(rule)}: there is no dataset "{rule.dataset}".{advice}'


@dataclass(frozen=True)
class Miss:
    rule: Rule
    dataset: DatasetName
    schemas: Mapping[TableName, Schema]
    #: The column that is missing; None if the table is.
    column: str | None = None
    #: The leaves of each table that the rule names.
    near: Sequence[Sequence[Leaf]] = ()


def find_misses(
    rules: Rules, dataset: DatasetName, schemas: Mapping[TableName, Schema]
) -> list[Miss]:
    book = RuleBook(rules, dataset)
    misses = {rule: Miss(rule, dataset, schemas) for rule in rules.entries if is_for(rule, dataset)}
    near: dict[Rule, list[Sequence[Leaf]]] = {}
    for table, schema in {(family_of(name).table, schema) for name, schema in schemas.items()}:
        columns = leaves(schema.columns)
        paths, ends = reach(columns), {leaf.folded for leaf in columns}
        for rule in {rule for view in view_names(table) for rule in book.naming(table, view)}:
            if rule not in misses:
                continue
            missing = [
                part.column
                for part in separated(rule, paths)
                if part.path not in paths
                and not (rule.pii and any(part.path[:end] in ends for end in range(len(part.path))))
            ]
            if missing:
                near.setdefault(rule, []).append(columns)
                misses[rule] = Miss(rule, dataset, schemas, missing[0], near[rule])
            else:
                del misses[rule]
    return list(misses.values())


def explain(miss: Miss) -> str:
    dataset, table = miss.dataset, miss.rule.table
    if miss.column is None:
        advice = suggestion(table, {family_of(name).table for name in miss.schemas})
        return f'{dataset.dataset} has no table "{table}".{advice}'
    names = {leaf.name for columns in miss.near for leaf in columns}
    nested = min((name for name in names if name.lower().endswith(f".{miss.column}")), default="")
    structs = {name.rpartition(".")[0] for name in names if "." in name}
    advice = f' Did you mean "{nested}"?' if nested else suggestion(miss.column, names | structs)
    if table == "*":
        return f'no table of {dataset.dataset} has a column "{miss.column}".{advice}'
    return f'{dataset.dataset}.{table} has no column "{miss.column}".{advice}'
