"""Checking `--where`: one boolean expression on the row, with the same answer on every run."""

import logging
from itertools import accumulate, pairwise

from sqlglot import exp
from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from bq_steward.runtime.errors import InputError

MAX_CHARACTERS = 65_536
MAX_DEPTH = 20

_A_FIXED_TIME = "Write the value itself, such as DATE '2026-01-31'."
_A_FIXED_SAMPLE = "For a repeatable sample, write MOD(FARM_FINGERPRINT(column), 100) = 0."
_ANY_ELEMENT = "Write EXISTS (SELECT 1 FROM UNNEST(array) WHERE ...)."
_CHANGING_WORDS = {
    **dict.fromkeys(
        ("CURRENT_DATE", "CURRENT_DATETIME", "CURRENT_TIME", "CURRENT_TIMESTAMP"), _A_FIXED_TIME
    ),
    "TABLESAMPLE": _A_FIXED_SAMPLE,
    "LIMIT": _ANY_ELEMENT,
}
_CHANGING_CALLS = {
    "RAND": _A_FIXED_SAMPLE,
    "GENERATE_UUID": _A_FIXED_SAMPLE,
    "SESSION_USER": "Write the address itself.",
    **dict.fromkeys(
        ("ANY_VALUE", "ARRAY_AGG", "ARRAY_CONCAT_AGG", "MAX_BY", "MIN_BY", "STRING_AGG", "OVER"),
        _ANY_ELEMENT,
    ),
}
_BUILT_IN_PREFIXES = ("SAFE", "NET")
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET)

# sqlglot logs the text of what it cannot parse; the refusal says enough.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def check_condition(where: str) -> str:
    """The condition as it was typed: BigQuery gets the operator's text, never a rewrite of it."""
    where = where.strip()
    if len(where) > MAX_CHARACTERS:
        raise InputError(
            f"--where is longer than {MAX_CHARACTERS:,} characters. Give long lists with --ids."
        )
    dialect = BigQuery()
    try:
        tokens = dialect.tokenize(where)
        _check_shape(tokens)
        [tree] = dialect.parser().parse_into(exp.Condition, tokens, where)
    except TokenError:
        raise InputError("--where has a quote or a comment that is not closed.") from None
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        near = f' near "{place["highlight"]}"' if place.get("highlight") else ""
        raise InputError(
            f"--where is not one boolean expression{near}. Write what would follow WHERE, such as "
            "\"platform = 'WEB' AND user_id IS NULL\"."
        ) from None
    except RecursionError:
        raise InputError("--where is nested too deeply.") from None
    _check_words(tokens, where)
    if tree is None or isinstance(tree.unnest(), exp.Literal):
        raise InputError("--where is not a boolean expression. Compare a column with a value.")
    for table in tree.find_all(exp.Table):
        raise InputError(
            f"--where reads {table.sql('bigquery')}, and may read only the row itself. Write "
            "UNNEST(column) for an array; export another table's ids, and give them with --ids."
        )
    return where


def _check_shape(tokens: list[Token]) -> None:
    kinds = [token.token_type for token in tokens]
    if not kinds:
        raise InputError("--where is empty.")
    if TokenType.SEMICOLON in kinds:
        raise InputError("--where is one expression: leave out the semicolon and what follows it.")
    if kinds[0] in (TokenType.WHERE, TokenType.SELECT, TokenType.DELETE, TokenType.WITH):
        raise InputError("--where takes only the condition: write what would follow WHERE.")
    if max(accumulate((kind in _OPENING) - (kind in _CLOSING) for kind in kinds)) > MAX_DEPTH:
        raise InputError(f"--where nests brackets more than {MAX_DEPTH} deep.")


def _check_words(tokens: list[Token], where: str) -> None:
    # As typed, quotes included: a quoted name or a string is never a keyword.
    words = ["", "", *(where[token.start : token.end + 1].upper() for token in tokens), ""]
    for at, (word, following) in enumerate(pairwise(words)):
        called, dotted = following == "(", words[at - 1] == "."
        name = word.strip("`") if called else word
        advice = _CHANGING_CALLS.get(name) if called else None
        advice = advice or (_CHANGING_WORDS.get(name) if called or not dotted else None)
        if called and name.startswith("APPROX_"):
            advice = _ANY_ELEMENT
        if advice:
            raise InputError(
                f"--where uses {name}, which can change between the count, the delete and the "
                f"restore. {advice}"
            )
        if called and ("." in name or (dotted and words[at - 2] not in _BUILT_IN_PREFIXES)):
            raise InputError(
                "--where calls a routine, which can change or read other tables. Write out its "
                "expression."
            )
        if word.startswith(("@", "?")):
            raise InputError("--where cannot take parameters or variables. Write the value itself.")
        if word.strip("`") == "_TABLE_SUFFIX":
            raise InputError("--where is tested on each shard alone. Use --from and --to.")
