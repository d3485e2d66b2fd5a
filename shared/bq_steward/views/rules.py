"""The PII rules, read from a Sheet or a file. A row that is in doubt is an error, not a guess."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain, islice

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, suggestion
from bq_steward.runtime.names import BadName, TableName
from bq_steward.runtime.sheets import is_url, read_sheet
from bq_steward.runtime.tabular import HEADER_ROWS, Headings, Record, Row, fold, read_rows, records
from bq_steward.views._forms import FORMS
from bq_steward.warehouse.columns import FieldPath

MAX_BYTES = 10 * 2**20
MAX_RULES = 100_000

HEADINGS = Headings(
    {
        "dataset": (
            *("datasets", "dataset name", "dataset id", "schema", "table schema"),
            *("データセット", "データセット名", "データセットID"),
        ),
        "table": ("tables", "table name", "table id", "テーブル", "テーブル名", "テーブルID"),
        "column": (
            *("columns", "column name", "column names", "field", "fields", "field name"),
            *("field path", "pii column", "pii columns", "exclude columns", "excluded columns"),
            *("カラム", "カラム名", "列", "列名", "フィールド", "フィールド名", "除外カラム"),
        ),
        "pii": (
            *("is pii", "pii flag", "contains pii", "personal data", "sensitive"),
            *("個人情報", "個人情報フラグ", "個人情報有無"),
        ),
        "show_as": ("shown as",),
    },
    required=("table", "column"),
)

# A letter x is a tick in English and a cross in Japanese. Read as a tick, it hides.
_YES = "yes y true t 1 1.0 pii x ✓ ✔ ✅ ☑ ○ ◯ 〇 ● はい あり 有 有り 該当 対象"
_NO = "no n false f 0 0.0 notpii nonpii × ✕ ✖ ✗ ❌ いいえ なし 無 無し 非該当 対象外"
_ANSWERS = dict.fromkeys(["", *_YES.split()], True) | dict.fromkeys(_NO.split(), False)
_ANSWER_NOISE = re.compile(r"(?<=\w)[ _-](?=\w)|(?<=\w)\.$|\ufe0f")
_FORMS = {name: name for name in FORMS} | dict.fromkeys(["", "-", "hide", "hidden", "非表示"], "")
_FORMS |= {"hashed": "hash", "ハッシュ": "hash", "ドメイン": "domain", "有無": "present"}
_FORMS |= {"年": "year", "年月": "month", "月": "month"}
# No table or column name can hold any of these.
_SEPARATORS = re.compile(r"[,;/、・\r\n\t]")
_QUOTES = re.compile(r'[`"“”‘’「」\u200b-\u200f\u2060\ufeff]')
_SUBSCRIPT = re.compile(r"\[[0-9*]?\]")
_NOT_IN_A_COLUMN = re.compile(r"[!$()*?@\[\\\]^{}~]")
_FORMULA_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]|Loading\.\.\.")
_MAX_NAME_LENGTH = 300
_MAX_DEPTH = 16


@dataclass(frozen=True, slots=True)
class Rule:
    """One table and one column of a row. Names are folded."""

    row: int
    #: `dataset` or `project.dataset`; empty for every dataset.
    dataset: str
    table: str
    #: Empty for the whole table.
    path: FieldPath
    pii: bool
    #: The other cells of a row that is wider than the header.
    strays: tuple[str, ...] = ()
    #: The safe form in which a PII column may appear; empty to hide it.
    form: str = ""

    @property
    def column(self) -> str:
        return ".".join(self.path) or "*"


@dataclass(frozen=True)
class Rules:
    #: The file or Sheet, as messages name it.
    name: str = field(compare=False)
    entries: tuple[Rule, ...]
    #: A moment before they were read. Of two syncs, the one that read later prevails.
    read_at: datetime = field(compare=False)
    #: As it was written.
    header: tuple[str, ...] = field(default=(), compare=False)

    def place(self, rule: Rule) -> str:
        return f"{self.name}, row {rule.row}"


def load_rules(location: str, cloud: Cloud) -> Rules:
    began = time.monotonic()
    if is_url(location):
        name, rows = read_sheet(cloud, location, max_bytes=MAX_BYTES, headings=HEADINGS)
    else:
        path = cloud.config.path(location)
        name, rows = location, read_rows(path, max_bytes=MAX_BYTES, headings=HEADINGS)
    top = list(islice(rows, HEADER_ROWS))
    entries = parse_rules(chain(top, rows), name)
    header = next(row.cells for row in top if HEADINGS.locate(row.cells))
    # Asking for the time may take a query, which rules that cannot be used need not cost.
    return Rules(name, entries, cloud.now() - timedelta(seconds=time.monotonic() - began), header)


def parse_rules(rows: Iterable[Row], name: str) -> tuple[Rule, ...]:
    entries = []
    for record in records(rows, HEADINGS, name):
        try:
            for rule in _rules_of(record):
                entries.append(rule)
                if len(entries) > MAX_RULES:
                    raise InputError(f"there are more rules than the limit of {MAX_RULES:,}.")
        except InputError as error:
            raise InputError(f"{name}, row {record.number}: {error}") from error
    if not entries:
        raise InputError(
            f"{name} has a header and no rules. List the PII columns; if there are none, say so "
            "with a row whose table and column are * and whose pii is no."
        )
    return tuple(entries)


def _rules_of(record: Record) -> Iterator[Rule]:
    for cell in record.values.values():
        if _FORMULA_ERROR.fullmatch(cell):
            raise InputError(f"{cell} is a spreadsheet's error. Mend the formula.")
    tables, columns = _names(record.values["table"]), _names(record.values["column"])
    if not columns and (not tables or tables[0].startswith("#")):
        return  # a note, or a row that holds only a checkbox
    if not tables:
        raise InputError(
            f'the column "{columns[0][:80]}" has no table. Name its table in this row, or write * '
            "for every table."
        )
    if not columns:
        raise InputError(
            f'the table "{tables[0][:80]}" has no column. Name one, or write * for the whole table.'
        )
    pii = _answer(record.values["pii"])
    form = _form(record.values["show_as"], pii)
    paths = [_path(column) for column in columns]
    strays = tuple(map(fold, record.overflow))
    for dataset in _names(record.values["dataset"]) or [""]:
        for written in tables:
            scope, table = _table(written, _dataset(dataset))
            for path in paths:
                yield Rule(record.number, scope, table, path, pii, strays, form)


def _names(cell: str) -> list[str]:
    pieces = _SEPARATORS.split(_QUOTES.sub("", fold(cell)))
    return [name for piece in pieces if (name := piece.strip().strip("'"))]


def _answer(cell: str) -> bool:
    answer = _ANSWERS.get(_ANSWER_NOISE.sub("", fold(cell)))
    if answer is None:
        raise InputError(f'pii is "{cell[:80]}". Write yes or no, or leave it empty for yes.')
    return answer


def _form(cell: str, pii: bool) -> str:
    word = _QUOTES.sub("", fold(cell)).strip("'. ")
    if word not in _FORMS:
        raise InputError(
            f'show_as is "{cell[:80]}".{suggestion(word, FORMS)} Write one of '
            f"{', '.join(FORMS)}, or leave it empty to hide the column."
        )
    if _FORMS[word] and not pii:
        raise InputError(
            f"pii is no, which shows the column as it is, but show_as is {_FORMS[word]}. "
            "Set pii to yes, or empty show_as."
        )
    return _FORMS[word]


def _dataset(written: str) -> str:
    if written in ("", "*"):
        return ""
    if not re.fullmatch(r"(?:[\w.:-]+[.:])?\w+", written, re.ASCII):
        raise InputError(f'"{written[:80]}" is not a dataset name.')
    return re.sub(r":(?=\w+$)", ".", written)


def _table(written: str, dataset: str) -> tuple[str, str]:
    """The dataset and the table, where the table's cell may hold both."""
    qualifier, _, table = (part.strip() for part in written.rpartition("."))
    try:
        TableName.parse(f"project.dataset.{table}")
    except BadName:
        raise InputError(f'"{written[:80]}" is not a table name.') from None
    shorter, longer = sorted((_dataset(qualifier), dataset), key=len)
    if shorter and not f".{longer}".endswith(f".{shorter}"):
        raise InputError(f'the dataset is "{dataset}", but the table is "{written[:80]}".')
    return longer, table


def _path(written: str) -> FieldPath:
    names = [name.strip() for name in _SUBSCRIPT.sub("", written).split(".")]
    if names[-1] == "*":
        names.pop()
    if len(names) > _MAX_DEPTH or any(
        not name or len(name) > _MAX_NAME_LENGTH or _NOT_IN_A_COLUMN.search(name) for name in names
    ):
        raise InputError(
            f'"{written[:80]}" is not a column. Write its name, a dotted path such as '
            "address.city, or * alone. Notes go in a column of their own."
        )
    return tuple(names)
