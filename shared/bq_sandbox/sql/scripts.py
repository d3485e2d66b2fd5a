"""Multi-statement queries: their variables, temporary tables and statistics."""

import itertools
import uuid
from collections.abc import Callable, Iterator

from sqlglot import exp

from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import invalid, invalid_query, not_found, unimplemented
from bq_sandbox.schemas import Field, by_path, literal, quoted
from bq_sandbox.sql import dialect
from bq_sandbox.world import Call, present

ASSIGNMENTS = (exp.Declare, exp.Set)

_NOT_FOR_SCRIPTS = (
    *("destinationTable", "createDisposition", "writeDisposition", "schemaUpdateOptions"),
    *("clustering", "timePartitioning", "rangePartitioning", "destinationEncryptionConfiguration"),
)


class Script:
    """A script runs under the world's lock, so its variables can be DuckDB's own."""

    def __init__(self, call: Call, project: str) -> None:
        self._call = call
        self.id = uuid.uuid4().hex
        self.dataset = Ref(project, f"_script{self.id}", "")
        self._tables: dict[str, Ref] = {}
        self._variables: set[str] = set()

    def temporary(self, name: str) -> Ref | None:
        """The temporary table that a name in the SQL means, if any."""
        own = name.removeprefix("_SESSION.")
        ref = self._tables.get(own)
        if ref and self._call.world.catalog.find(ref):
            return ref
        if own != name:
            raise not_found(f"Table {name}")
        return None

    def add_temporary(self, name: str, location: str) -> Ref:
        """Where a new temporary table goes. It does not keep its name."""
        name, world = name.removeprefix("_SESSION."), self._call.world
        if "." in name:
            raise invalid_query(f"Temporary tables may not be qualified: {name}")
        if not self._tables:
            access = [{"role": "OWNER", "userByEmail": self._call.user}]
            world.catalog.add_dataset(self.dataset, {"location": location, "access": access})
        return self._tables.setdefault(name, self.dataset._replace(table=f"_{uuid.uuid4().hex}"))

    def mentions(self, tree: exp.Expr) -> list[exp.Column]:
        """The names in a statement that are variables, unless a table has such a column."""
        inner = (alias for alias in tree.find_all(exp.Alias) if alias.parent is not tree)
        visible = self._variables - {alias.alias.lower() for alias in inner}
        return [each for each in tree.find_all(exp.Column) if each.parts[0].name.lower() in visible]

    def assign(self, tree: exp.Expr, transpile: Callable[[exp.Expr], str]) -> None:
        """Run DECLARE or SET."""
        [item] = tree.expressions
        if isinstance(item, exp.DeclareItem):
            value, kind = item.args.get("default") or exp.null(), item.args.get("kind")
            names = [name.name.lower() for name in item.this]
            if again := self._variables.intersection(names):
                raise invalid_query(f"Variable {min(again)} redeclaration")
            sql = transpile(exp.select(exp.cast(value, kind) if kind else value))
            for name in names:
                self._call.world.storage.run(f"SET VARIABLE {quoted(name)} = ({sql})")
            self._variables.update(names)
        else:
            self._set(item.this.this, item.this.expression, transpile)

    def _set(self, left: exp.Expr, value: exp.Expr, transpile: Callable[[exp.Expr], str]) -> None:
        if left.find(exp.Parameter):
            raise unimplemented("system variables")
        names = [column.name.lower() for column in left.find_all(exp.Column)]
        if unknown := set(names) - self._variables:
            raise invalid_query(f"Undeclared variable: {min(unknown)}")
        if isinstance(left, exp.Column):
            row: exp.Expr = exp.select(value)
        elif isinstance(value, exp.Tuple):
            row = exp.select(*value.expressions)
        elif isinstance(row := value.unnest(), exp.Select) and row.args.get("kind") == "STRUCT":
            row.set("kind", None)
        else:
            raise unimplemented("SET of several variables, except from a list or SELECT AS STRUCT")
        storage = self._call.world.storage
        staged = storage.stage(transpile(row))
        try:
            for number, name in enumerate(names, 1):
                value_sql = f"cast_to_type(#{number}, getvariable({literal(name)}))"
                storage.run(f"SET VARIABLE {quoted(name)} = (SELECT {value_sql} FROM {staged})")
        finally:
            storage.drop(staged)


def check(query: Json, trees: list[exp.Expr]) -> None:
    if field := next(filter(query.get, _NOT_FOR_SCRIPTS), None):
        raise invalid(f"configuration.query.{field} cannot be set for scripts")
    for before, tree in itertools.pairwise(trees):
        if isinstance(tree, exp.Declare) and not isinstance(before, exp.Declare):
            raise invalid_query("Variable declarations are allowed only at the start of a script")


def contexts(sql: str, trees: list[exp.Expr]) -> Iterator[Json]:
    """The `scriptStatistics` of each statement."""
    for tree, (start, end) in zip(trees, dialect.spans(sql), strict=True):
        frame: Json = {"text": sql[start:end]}
        for edge, at in (("start", start), ("end", end)):
            frame[f"{edge}Line"] = sql.count("\n", 0, at) + 1
            frame[f"{edge}Column"] = at - sql.rfind("\n", 0, at)
        kind = "EXPRESSION" if isinstance(tree, ASSIGNMENTS) else "STATEMENT"
        yield {"evaluationKind": kind, "stackFrames": [frame]}


def totals(children: list[Json]) -> Json:
    """The statistics of a script, from those of its child jobs."""
    queries = [child.get("query", {}) for child in children]

    def total(key: str, among: list[Json]) -> dict[str, str]:
        return {key: str(sum(int(each.get(key, 0)) for each in among))}

    processed = total("totalBytesProcessed", queries)
    query = present(statementType="SCRIPT", schema=queries[-1].get("schema") if queries else None)
    return {
        "numChildJobs": str(len(children)),
        "query": query | processed | total("totalBytesBilled", queries),
        **processed,
        **total("totalSlotMs", children),
    }


def bind(mentions: list[exp.Column], fields: list[Field]) -> None:
    """Put in the variables. A column of any of the statement's tables hides its namesake."""
    columns = by_path(fields)
    for mention in mentions:
        name, *path = (part.name for part in mention.parts)
        if name.lower() not in columns:
            value = dialect.raw(
                ".".join([f"getvariable({literal(name.lower())})", *map(quoted, path)])
            )
            is_selected = isinstance(mention.parent, exp.Select)
            mention.replace(exp.alias_(value, mention.name) if is_selected else value)
