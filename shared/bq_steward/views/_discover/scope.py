"""What can be sampled of each table or shard family, and what its rules and its view say. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.names import TableName
from bq_steward.views.definitions import forms_of
from bq_steward.views.leaves import Leaf, leaves
from bq_steward.views.matching import RuleBook, TableRules
from bq_steward.views.observe import Observed, View
from bq_steward.views.rules import Rules
from bq_steward.views.subjects import find_subjects
from bq_steward.warehouse.columns import Schema
from bq_steward.warehouse.shards import families

#: A date, a float or a point cannot spell any of the kinds.
_TYPES = ("STRING", "JSON", "BYTES", "INT64", "NUMERIC", "BIGNUMERIC")
#: How far back to look for shards with rows.
_SHARDS = 7


@dataclass(frozen=True)
class Scope:
    #: The table, or the family as `P.D.events_*`.
    name: TableName
    #: The table, or the newest shards, the newest first. Empty if no schema could be read.
    tables: Mapping[TableName, Schema]
    #: The leaves of a type that can hold personal data.
    leaves: Sequence[Leaf]
    rules: TableRules
    #: The keys of the leaves whose values the restricted view shows today.
    shown: frozenset[str]
    filter_required: bool

    def is_private(self, leaf: Leaf) -> bool:
        return leaf.guarded or self.rules.hiding(leaf.folded) is not None

    def is_cleared(self, leaf: Leaf) -> bool:
        """Whether a `pii=no` rule names it or its struct. One for `*` names nothing."""
        named = any(rule.path for rule in self.rules.clearing(leaf.folded).values())
        return named and not self.is_private(leaf)


def scopes_of(source: ViewSource, observed: Observed, rules: Rules) -> list[Scope]:
    book = RuleBook(rules, source.source)
    shards = families(table.name for table in observed.tables)
    scopes = []
    for subject in find_subjects(observed.tables, observed.schemas, (), source.include_views):
        names = [shard.table for shard in shards.get(subject.name, ())[::-1][:_SHARDS]]
        tables = {n: observed.schemas[n] for n in names or [subject.name] if n in observed.schemas}
        # A family that no wildcard can serve still has shards that can be read.
        schema = subject.schema or next(iter(tables.values()), Schema(()))
        columns = leaves(schema.columns)
        view = observed.views.get(source.restricted.table(subject.view))
        scopes.append(
            Scope(
                subject.name,
                tables,
                [
                    leaf
                    for leaf in columns
                    if leaf.type.removeprefix("ARRAY<").rstrip(">") in _TYPES
                ],
                book.bind(subject.name.table, subject.view, columns),
                _shown(view) if view else frozenset(),
                not observed.filter_required.isdisjoint(tables),
            )
        )
    return scopes


def _shown(view: View) -> frozenset[str]:
    """A leaf in a safe form shows no value."""
    return frozenset(leaf.key for leaf in leaves(view.schema.columns)).difference(
        forms_of(view.sql)
    )
