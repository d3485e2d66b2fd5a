"""Parsing GoogleSQL, and the rewrites that sqlglot's DuckDB output needs to behave like it."""

import itertools
import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError, UnsupportedError

from bq_sandbox.catalog import Json
from bq_sandbox.errors import invalid_query, unimplemented
from bq_sandbox.schemas import Field, duck_type, kind_of, literal, quoted
from bq_sandbox.values import row_reader

_MAX_SQL_LENGTH = 2**20
_WHITESPACE = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
#: Only a capturing group's bracket is captured. Python cannot compile all of RE2, to count them.
_RE2_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]])*\]|(\((?!\?(?!P?<)))", re.DOTALL)
_MACROS = {
    exp.JSONExtractScalar: "bq_json_value",
    exp.JSONExtract: "bq_json_query",
    exp.JSONExtractArray: "bq_json_query_array",
}


def parse(sql: str) -> list[exp.Expr]:
    if len(sql) > _MAX_SQL_LENGTH:
        raise invalid_query("The query is too large. The maximum length is 1024K characters.")
    try:
        parsed = sqlglot.parse(sql, read="bigquery")
    except SqlglotError as error:
        raise invalid_query(f"Syntax error: {str(error).splitlines()[0]}") from error
    return [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]


def spans(sql: str) -> list[tuple[int, int]]:
    """Where each statement that `parse` gives starts and ends, without the comments around it."""
    tokens = sqlglot.tokenize(sql, read="bigquery")
    runs = itertools.groupby(tokens, lambda token: token.token_type is sqlglot.TokenType.SEMICOLON)
    statements = [list(run) for is_separator, run in runs if not is_separator]
    return [(each[0].start, each[-1].end + 1) for each in statements]


def raw(sql: str) -> exp.Expr:
    """DuckDB SQL that goes into the output as it is."""
    return exp.Var(this=sql)


def parameter_field(name: str, kind: Json) -> Field:
    if kind["type"] == "ARRAY":
        return {**parameter_field(name, kind["arrayType"]), "mode": "REPEATED"}
    members = [parameter_field(m["name"], m["type"]) for m in kind.get("structTypes", ())]
    return {"name": name, "type": kind_of(kind["type"]), **({"fields": members} if members else {})}


def parameter_sql(parameter: Json) -> str:
    """A query parameter as a typed DuckDB constant."""

    def plain(value: Json) -> Any:
        if "arrayValues" in value:
            return list(map(plain, value["arrayValues"]))
        members = {name: plain(each) for name, each in value.get("structValues", {}).items()}
        return members or value.get("value")

    field = parameter_field("v", parameter["parameterType"])
    try:
        value = row_reader([field], json_as_text=True)({"v": plain(parameter["parameterValue"])})[
            "v"
        ]
    except ValueError as error:
        raise invalid_query(f"Invalid value for parameter {parameter['name']}: {error}") from error
    if isinstance(value, list | dict):
        return f"({literal(json.dumps(value))}::JSON::{duck_type(field)})"
    return f"({'NULL' if value is None else literal(str(value))}::{duck_type(field)})"


def name_columns(query: exp.Expr) -> None:
    """Give the result's unnamed columns BigQuery's names."""
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    named = (exp.Alias, exp.Column, exp.Star)
    unnamed = [each for each in query.expressions if not isinstance(each, named)]
    number = 0
    for each in unnamed:
        is_field = isinstance(each, exp.Dot)
        if not (is_field and each.is_star):
            each.replace(exp.alias_(each.copy(), each.name if is_field else f"f{number}_"))
        number += not is_field


def to_duckdb(tree: exp.Expr, parameters: Mapping[str, str], user: str, now: datetime) -> str:
    moment = f"'{now.isoformat()}'::TIMESTAMPTZ"
    for unnest in list(tree.find_all(exp.Unnest)):
        _unshadow(unnest)
    # Children first, so that a rewrite which copies or prints a node takes the finished one.
    for node in reversed(list(tree.dfs())):
        new: exp.Expr | None
        if isinstance(node, exp.Parameter):
            if node.name.lower() not in parameters:
                raise invalid_query(f"Query parameter '{node.name}' not found")
            new = raw(parameters[node.name.lower()])
        elif isinstance(node, exp.SessionUser):
            new = exp.Literal.string(user)
        elif isinstance(node, exp.CurrentTimestamp):
            new = raw(moment)
        elif isinstance(node, exp.CurrentDate | exp.CurrentDatetime | exp.CurrentTime):
            zone = _print(node.this) if node.this else "'UTC'"
            new = raw(f"({moment} AT TIME ZONE {zone})::{node.key.removeprefix('current')}")
        else:
            new = _rewrite(node)
        if new is not None:
            node.replace(new)
    return _print(tree)


def _print(node: exp.Expr) -> str:
    try:
        return node.sql("duckdb", identify=True, unsupported_level=ErrorLevel.RAISE, comments=False)
    except UnsupportedError as error:
        raise unimplemented(f"this SQL ({error})") from error


def _rewrite(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Unnest() if isinstance(node.parent, exp.From | exp.Join):
            return _unnest(node)
        case exp.In() if (array := node.args.get("unnest")) and not array.find(exp.Column):
            return raw(f"({_print(node.this)} IN (SELECT unnest({_print(array.expressions[0])})))")
        case exp.Bracket() if not node.expressions[0].is_string:
            # sqlglot shifts an index only where it can tell that it has an array.
            index = f"{_print(node.expressions[0])} + {1 - (node.args.get('offset') or 0)}"
            return raw(f"({_print(node.this)})[greatest({index}, 0)]")
        case exp.CountIf():  # DuckDB's count_if is NULL where there is nothing to count
            return exp.Count(this=exp.case().when(node.this, exp.true()))
        case exp.Cast() if node.is_type("text"):
            return raw(f"bq_string({_print(node.this)})")
        case exp.Cast() if node.is_type("binary", "varbinary"):  # DuckDB's cast takes only ASCII
            return raw(f"bq_bytes({_print(node.this)})")
        case exp.DateTrunc():  # DuckDB makes a timestamp of a date
            return raw(f"cast_to_type({_print(node)}, {_print(node.this)})")
        case exp.SafeConvertBytesToString():
            return raw(f"TRY(decode({_print(node.this)}))")
        case exp.RegexpExtract() | exp.RegexpExtractAll():
            node.set("group", exp.Literal.number(_groups(node.expression)))
        case exp.SafeFunc():
            return raw(f"TRY({_print(node.this)})")
        case exp.Literal() if node.is_number and not node.is_int:
            return raw(f"{node.name}::DOUBLE")
        case exp.DataType() if node.is_type("decimal", "bigdecimal") and not node.expressions:
            return exp.DataType.build(f"DECIMAL(38, {9 if node.is_type('decimal') else 10})")
        case exp.Normalize():
            mode = literal(form.name.upper() if (form := node.args.get("form")) else "NFC")
            return raw(
                f"bq_normalize({_print(node.this)}, {mode}, {bool(node.args.get('is_casefold'))})"
            )
        case exp.Trim() if not node.expression:  # DuckDB would leave tabs and line ends
            node.set("expression", exp.Literal.string(_WHITESPACE))
        case exp.UnixToTime():
            return raw(f"({_print(node)})::TIMESTAMPTZ")
        case exp.ArrayAgg() | exp.IgnoreNulls():
            return _array_agg(node)
        case exp.JSONExtractScalar() | exp.JSONExtract() | exp.JSONExtractArray():
            path = _print(node.expression) if node.expression else "'$'"
            return raw(f"{_MACROS[type(node)]}({_print(node.this)}, {path})")
    return None


def _groups(pattern: exp.Expr) -> int:
    """An extraction gives the group of a constant pattern, if it has one."""
    constant = re.fullmatch(r"\(?'(.*)'(?:::\w+\))?", _print(pattern), re.DOTALL)
    count = sum(map(bool, _RE2_TOKEN.findall(constant[1]))) if constant else 0
    if count > 1:
        raise invalid_query(
            "Regular expressions passed into extraction functions must not have more than 1 "
            "capturing group"
        )
    return count


def _array_agg(node: exp.Expr) -> exp.Expr | None:
    ignores_nulls = isinstance(node, exp.IgnoreNulls)
    aggregate = node.this if ignores_nulls else node
    if not isinstance(aggregate, exp.ArrayAgg) or isinstance(
        node.parent, exp.IgnoreNulls | exp.Window
    ):
        return None
    argument, limit = aggregate.this, ""
    if isinstance(argument, exp.Limit):
        argument, limit = argument.this, f"[1:{_print(argument.expression)}]"
    value = argument.this if isinstance(argument, exp.Order) else argument
    value = value.expressions[0] if isinstance(value, exp.Distinct) else value
    condition = f" FILTER (WHERE ({_print(value)}) IS NOT NULL)" if ignores_nulls else ""
    return raw(f"(list({_print(argument)}){condition}){limit}")


def _unshadow(node: exp.Unnest) -> None:
    """In `UNNEST(tags) AS tags` the element hides the array. DuckDB finds the name ambiguous."""
    alias, select = next(iter(node.alias_column_names), ""), node.parent_select
    if not select or not alias or alias.lower() != node.expressions[0].name.lower():
        return
    node.args["alias"].columns[0].set("this", f"_{alias}")
    for column in list(select.find_all(exp.Column)):
        first = column.parts[0]
        if first.name.lower() == alias.lower() and column.find_ancestor(exp.Unnest) is not node:
            first.set("this", f"_{alias}")
            if column.parent is select and not column.table:
                column.replace(exp.alias_(column.copy(), alias))


def _unnest(node: exp.Unnest) -> exp.Expr:
    """An element is its alias and, if it is a struct, also its fields."""
    array = _print(node.expressions[0])
    alias = next(iter(node.alias_column_names), node.alias)
    select = node.parent_select
    has_star = select is not None and any(isinstance(e, exp.Star) for e in select.expressions)
    columns = [f"unnest(_array, max_depth := 2) AS {quoted(alias if has_star and alias else '_')}"]
    if alias and not has_star:
        columns.insert(0, f"unnest(_array) AS {quoted(alias)}")
    if offset := node.args.get("offset"):
        name = offset.name if isinstance(offset, exp.Expr) else "offset"
        columns.append(f"generate_subscripts(_array, 1) - 1 AS {quoted(name)}")
    join = node.parent
    if (
        isinstance(join, exp.Join)
        and join.side
        and not (join.args.get("on") or join.args.get("using"))
    ):
        join.set("on", exp.true())
    named = f" AS {quoted(alias)}" if has_star and alias else ""
    return raw(f"(SELECT {', '.join(columns)} FROM (SELECT {array} AS _array)){named}")
