"""Which columns a resolved statement needs of each table, and under which filters.

Demand flows down from the result, through subqueries, views and unions, as in BigQuery's planner.
A name that could mean several things counts for all of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from bq_sandbox.schemas import Path
from bq_sandbox.sql.sources import Source

#: The key, in a node's `meta`, of the number of the source that it stands for.
SOURCE = "source"
#: The key of the alias whose whole row a node stands for.
ROW = "row"
_ALL: frozenset[Path] = frozenset({()})


class Scan(NamedTuple):
    source: int
    #: A path stands for all that is below it, so the empty one is every column.
    paths: frozenset[Path]
    #: Conditions that all hold, each on one unqualified column or on none.
    filters: frozenset[exp.Expr]


@dataclass
class _Scope:
    """What some expressions of one query hold, outside their subqueries."""

    relations: list[exp.Expr] = field(default_factory=list)
    paths: set[Path] = field(default_factory=set)
    subqueries: list[exp.Expr] = field(default_factory=list)

    def add(self, nodes: Iterable[exp.Expr]) -> None:
        stack = list(nodes)[::-1]
        while stack:
            node = stack.pop()
            if ROW in (node._meta or ()):
                self.paths.add((node.meta[ROW].lower(),))
            elif isinstance(node, exp.Column | exp.Dot) and (path := _path(node)):
                self.paths |= set() if _is_assigned(node) else {path}
            elif _is_relation(node):
                self.relations.append(node)
                stack += node.args.get("joins") or ()
            elif isinstance(node, exp.Select | exp.SetOperation):
                self.subqueries.append(node)
            elif not isinstance(node, exp.With):
                if isinstance(node, exp.Join):
                    self.paths |= {(name.name.lower(),) for name in node.args.get("using") or ()}
                stack += node.iter_expressions(reverse=True)


def scans(statement: exp.Expr, sources: Sequence[Source]) -> list[Scan]:
    planner = _Planner(sources)
    planner.visit(statement, _ALL, frozenset())
    return planner.scans


class _Planner:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.scans: list[Scan] = []
        self._sources = sources
        self._names: dict[int, list[str]] = {}
        self._visited: dict[object, set[Path]] = {}

    def visit(
        self, node: exp.Expr, wanted: frozenset[Path], filters: frozenset[exp.Expr]
    ) -> set[Path]:
        """Note what `node` reads to give `wanted`. Returns what it needs of enclosing queries."""
        node = _definition(node)
        if SOURCE in node.meta:
            self.scans.append(Scan(node.meta[SOURCE], wanted, filters))
            return set()
        clause = node.parent.parent if isinstance(node.parent, exp.CTE) else None
        if clause and clause.args.get("recursive"):
            wanted, filters = _ALL, frozenset()
        if limit := node.args.get("limit"):
            filters = frozenset([exp.false()] if limit.expression.name == "0" else [])
        key = id(node), wanted, filters
        if key not in self._visited:
            self._visited[key] = set()
            is_set = isinstance(node, exp.SetOperation)
            self._visited[key] = (self._union if is_set else self._query)(node, wanted, filters)
        return self._visited[key]

    def names(self, node: exp.Expr) -> list[str]:
        """The columns of a relation, in order."""
        node = _definition(node)
        while isinstance(node, exp.SetOperation):
            node = _definition(node.this)
        if id(node) not in self._names:
            names = self._names[id(node)] = []
            if SOURCE in node.meta:
                source = self._sources[node.meta[SOURCE]]
                names += [each["name"].lower() for each in source.fields + source.pseudo]
            for number, each in enumerate(node.selects if isinstance(node, exp.Select) else ()):
                if starred := self._starred(node, each):
                    names += [name for _, name in starred]
                else:
                    names.append(_output_name(each, number))
        return self._names[id(node)]

    def _starred(self, select: exp.Expr, projection: exp.Expr) -> list[tuple[str, str]]:
        """The alias and name of each column that `*` or `alias.*` stands for."""
        star = projection.this if isinstance(projection, exp.Column) else projection
        if not isinstance(star, exp.Star):
            return []
        left_out = {column.name.lower() for column in star.args.get("except_") or ()}
        scope = _Scope()
        scope.add(each for each in select.iter_expressions() if each.arg_key in ("from_", "joins"))
        return [
            (_alias(relation), name)
            for relation in scope.relations
            if projection.text("table").lower() in ("", _alias(relation))
            for name in self.names(relation)
            if name not in left_out
        ]

    def _union(
        self, node: exp.Expr, wanted: frozenset[Path], filters: frozenset[exp.Expr]
    ) -> set[Path]:
        names, outer = self.names(node), set[Path]()
        stack = [(node, wanted)]
        while stack:  # a union of a thousand tables is a tree too deep for recursion
            branch, paths = stack.pop()
            if isinstance(branch, exp.SetOperation):
                compares = branch.args.get("distinct") or branch.args.get("order")
                stack += [
                    (side, _ALL if compares else paths) for side in (branch.left, branch.right)
                ]
                continue
            own = names if node.args.get("by_name") else self.names(branch)
            renamed = dict(zip(names, own, strict=False))
            paths = frozenset(path and (renamed.get(path[0], ""), *path[1:]) for path in paths)
            columns = {name: exp.column(other) for name, other in renamed.items() if filters}
            outer |= self.visit(branch, paths, frozenset(_rewritten(filters, columns)))
        return outer

    def _query(
        self, node: exp.Expr, wanted: frozenset[Path], filters: frozenset[exp.Expr]
    ) -> set[Path]:
        scope, terms = _Scope(), _terms(node.args.get("where"))
        is_select = isinstance(node, exp.Select)
        scope.add(e for e in node.iter_expressions() if not is_select or e.arg_key != "expressions")
        if is_select:
            terms += self._project(node, wanted, filters, scope)
        for query in scope.subqueries:
            paths = frozenset() if isinstance(query.parent, exp.Exists) else _ALL
            scope.paths |= self.visit(query, paths, frozenset())
        needs, outer = defaultdict[int, set[Path]](set), set[Path]()
        for path in scope.paths:
            owners = self._owners(path, scope.relations)
            outer |= set() if owners else {path}
            for relation, rest in owners:
                needs[id(relation)].add(rest)
        for relation in scope.relations:
            for conditions in _alternatives(node, relation, terms):
                own = frozenset(self._own(conditions, relation, scope.relations))
                outer |= self.visit(relation, frozenset(needs[id(relation)]), own)
        return outer

    def _project(
        self, select: exp.Expr, wanted: frozenset[Path], filters: frozenset[exp.Expr], scope: _Scope
    ) -> list[exp.Expr]:
        """Add what the wanted outputs need to `scope`, and put `filters` in terms of its inputs."""
        group, order = select.args.get("group"), select.args.get("order")
        keys = [*(group.expressions if group else ()), *(order.expressions if order else ())]
        by_position = any((k.this if isinstance(k, exp.Ordered) else k).is_int for k in keys)
        if by_position or select.args.get("distinct") or (group and group.args.get("all")):
            wanted = _ALL
        # GROUP BY, HAVING, QUALIFY and ORDER BY may name an output.
        aliases = {each.alias.lower() for each in select.expressions}
        below = defaultdict[str, list[Path]](list)
        for path in wanted - _ALL | {path for path in scope.paths if path[0] in aliases}:
            below[path[0]].append(path[1:])
        outputs: dict[str, exp.Expr] = {}
        for number, each in enumerate(select.expressions):
            if starred := self._starred(select, each):
                star = each.find(exp.Star)
                scope.add(star.args.get("replace") or () if star else ())
                values = [(name, exp.column(name, alias or None)) for alias, name in starred]
            else:
                values = [(_output_name(each, number), each.unalias())]
            for name, value in values:
                outputs[name] = value
                rests = [()] if () in wanted or value.is_star else below.get(name, [])
                if path := _path(value):
                    scope.paths.update(path + rest for rest in rests)
                elif rests:
                    scope.add([value])
        windows = (value.find(exp.Window) for value in outputs.values())
        if filters and (select.args.get("qualify") or any(windows)):
            return []
        return list(_rewritten(filters, outputs))

    def _owners(self, path: Path, relations: list[exp.Expr]) -> list[tuple[exp.Expr, Path]]:
        by_name = [(each, path) for each in relations if path[0] in self.names(each)]
        by_alias = [(each, path[1:]) for each in relations if _alias(each) == path[0]]
        return by_alias or by_name if path[1:] else by_name or by_alias

    def _own(
        self, terms: list[exp.Expr], relation: exp.Expr, relations: list[exp.Expr]
    ) -> Iterator[exp.Expr]:
        """The terms that compare one column of `relation` with constants."""
        for term in terms:
            if term == exp.false():
                yield term
            scope = _Scope()
            scope.add([term])
            if len(scope.paths) != 1 or term.find(exp.Select, exp.AggFunc, exp.Dot):
                continue
            for owner, path in self._owners(scope.paths.pop(), relations):
                if owner is relation and len(path) == 1:
                    yield _substituted(term, exp.column(path[0]))


def _alternatives(
    statement: exp.Expr, relation: exp.Expr, terms: list[exp.Expr]
) -> Iterator[list[exp.Expr]]:
    """Lists of conditions. A row of `relation` is needed if it meets all of one list."""
    if isinstance(statement, exp.Merge) and relation is statement.this:
        yield _terms(statement.args.get("on"))
        for when in statement.find_all(exp.When):
            if when.args.get("source"):
                yield _terms(when.args.get("condition"))
        return
    joins = statement.args.get("joins") or ()
    narrowing = (j for j in joins if not j.side or (j.side == "LEFT" and j.this is relation))
    yield terms + [term for join in narrowing for term in _terms(join.args.get("on"))]


def _terms(condition: exp.Expr | None) -> list[exp.Expr]:
    terms, stack = [], [condition] if condition else []
    while stack:
        node = stack.pop()
        if isinstance(node, exp.Where | exp.Paren | exp.And):
            stack += node.iter_expressions()
        else:
            terms.append(node)
    return terms


def _rewritten(filters: Iterable[exp.Expr], values: Mapping[str, exp.Expr]) -> Iterator[exp.Expr]:
    for term in filters:
        column = term.find(exp.Column)
        if not column:
            yield term
        elif (value := values.get(column.name)) and not value.find(exp.Query):
            yield _substituted(term, value if isinstance(value, exp.Column) else exp.paren(value))


def _substituted(term: exp.Expr, value: exp.Expr) -> exp.Expr:
    return term.transform(lambda node: value.copy() if isinstance(node, exp.Column) else node)


def _is_relation(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Subquery):
        return isinstance(node, exp.Table)
    if isinstance(node.this, exp.Subquery | exp.Table) and node.this.args.get("joins"):
        return False  # a join in parentheses
    is_joined = isinstance(node.parent, exp.From | exp.Join | exp.Merge) and node.arg_key != "on"
    return is_joined or bool(node.args.get("joins"))


def _is_assigned(column: exp.Expr) -> bool:
    """Whether DML writes the column here, rather than reading it."""
    parent = column.parent
    if isinstance(parent, exp.EQ):
        return isinstance(parent.parent, exp.Update) and column.arg_key == "this"
    return bool(parent and isinstance(parent.parent, exp.Insert) and parent.arg_key == "this")


def _definition(node: exp.Expr) -> exp.Expr:
    """What parentheses, or the name of a WITH clause, stand for."""
    while isinstance(node, exp.Subquery) and SOURCE not in node.meta:
        node = node.this
    if isinstance(node, exp.Table) and SOURCE not in node.meta:
        for cte in _visible_ctes(node):
            if cte.alias.lower() == node.name.lower():
                return _definition(cte.this)
    return node


def _visible_ctes(node: exp.Expr) -> Iterator[exp.CTE]:
    while holder := node.parent:
        if isinstance(holder, exp.With):
            yield from holder.expressions[: None if holder.recursive else node.index]
        elif (clause := holder.args.get("with_")) and clause is not node:
            yield from clause.expressions
        node = holder


def _alias(relation: exp.Expr) -> str:
    return (relation.alias_or_name if isinstance(relation, exp.Table) else relation.alias).lower()


def _output_name(projection: exp.Expr, number: int) -> str:
    is_field = isinstance(projection, exp.Column | exp.Dot)
    return (projection.name if is_field else projection.alias).lower() or f"#{number}"


def _path(node: exp.Expr) -> Path:
    if isinstance(node, exp.Dot):
        start = _path(node.this)
        return start and (start if node.is_star else (*start, node.name.lower()))
    parts = node.parts if isinstance(node, exp.Column) else []
    return tuple(part.name.lower() for part in parts if not part.is_star)
