"""A reviewer's decisions on columns: asking for them, ruling on them, and what they change. Pure.

A decision only edits a table's review. `judge` comes after, so a PII rule beats every one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from bq_steward.ledger._clicks import Click
from bq_steward.ledger._rulings import Bench, Outdated, Ruling
from bq_steward.runtime._questions import DIALOG, DIALOG_ITEMS, INLINE, Question, Topic
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import suggestion
from bq_steward.runtime.names import TableName
from bq_steward.runtime.slack_text import Mrkdwn, code, line
from bq_steward.runtime.wording import counted, some
from bq_steward.views.leaves import Leaf, leaves
from bq_steward.views.matching import RuleBook, TableRules
from bq_steward.views.memory import Review
from bq_steward.views.observe import Observed
from bq_steward.views.plan import Held
from bq_steward.views.review import Doubt
from bq_steward.views.rules import Rules
from bq_steward.views.subjects import find_subjects

#: Follows the type of a column that was shown with a warning.
LIKELY = ", likely PII"


def questions(held: Sequence[Held]) -> list[Question]:
    """Two buttons for each column of a short list. For a long one, dialogs by the table."""
    singles = [_single(each) for each in held[: INLINE + 1]]
    if len(singles) <= INLINE and all(each.topic.fits for each in singles):
        return singles
    tables = defaultdict(list)
    for each in held:
        tables[each.table].append(each)
    return [_dialog(part) for columns in tables.values() for part in _parts(columns)]


def _single(held: Held) -> Question:
    said = "{} {}, {} ({})" + ": *likely PII*" * held.likely_pii
    text = line(said, held.table, code(held.column), held.type, held.reason)
    return Question(text, _topic([held]), ("personal", "safe"))


def _dialog(held: Sequence[Held]) -> Question:
    names = Mrkdwn(some([code(each.column) for each in held]))
    text = line("{}, {}: {}", held[0].table, counted(len(held), "column"), names)
    return Question(text, _topic(held), (DIALOG,))


def _parts(held: Sequence[Held]) -> Iterator[list[Held]]:
    part: list[Held] = []
    for each in filter(lambda each: _topic([each]).fits, held):
        if len(part) == DIALOG_ITEMS or not _topic([*part, each]).fits:
            yield part
            part = []
        part.append(each)
    if part:
        yield part


def _topic(held: Sequence[Held]) -> Topic:
    items = tuple((each.column, each.type + LIKELY * each.likely_pii) for each in held)
    return Topic(subject=str(held[0].table), items=items)


class Columns:
    """A source's columns as they are now, and what the rules and the samples say of them."""

    def __init__(
        self,
        source: ViewSource,
        observed: Observed,
        rules: Rules,
        doubts: Mapping[TableName, Mapping[str, Doubt]],
    ) -> None:
        self._source, self._observed, self._rules, self._doubts = source, observed, rules, doubts
        self._table = cache(self._bind)
        self.bench = Bench(self._judge, holds=self._holds)

    def find(self, table: TableName, column: str) -> Leaf:
        columns, _ = self._table(table)
        if column.lower() not in columns:
            raise Outdated(f'{table} has no column "{column[:300]}".{suggestion(column, columns)}')
        return columns[column.lower()]

    def _bind(self, table: TableName) -> tuple[dict[str, Leaf], TableRules]:
        observed, source = self._observed, self._source
        for each in find_subjects(observed.tables, observed.schemas, set(), source.include_views):
            if each.name == table and each.schema:
                columns = leaves(each.schema.columns)
                rules = RuleBook(self._rules, source.source).bind(table.table, each.view, columns)
                return {leaf.key: leaf for leaf in columns}, rules
        raise Outdated(f"{table} is no table with views.")

    def _judge(self, click: Click) -> str:
        table = TableName.parse(click.subject)
        leaf, was = self.find(table, click.part), click.shown.removesuffix(LIKELY)
        if leaf.type != was:
            raise Outdated(
                f"It was shown as {was}, and is now {leaf.type}. It is asked about anew."
            )
        if click.choice == "personal":
            return "It stays hidden."
        if rule := self._table(table)[1].hiding(leaf.folded):
            raise Outdated(
                f"A rule calls it PII, and a rule always wins: {self._rules.place(rule)}."
            )
        if leaf.guarded:
            raise Outdated("It has a policy tag, and so stays hidden.")
        doubt = self._doubts.get(table, {}).get(leaf.key)
        if doubt and doubt.personal and not click.shown.endswith(LIKELY):
            raise Outdated(f"Since it was shown, a sample found that {doubt.cause}.")
        return "The restricted view gains it."

    def _holds(self, ruling: Ruling) -> bool:
        """A rule that came and went has withdrawn it, and then it takes a new decision."""
        review = self._observed.reviews.get(TableName.parse(ruling.subject))
        if ruling.choice == "personal" or not review or ruling.id not in review.cleared:
            return True
        return review.approved.get(ruling.part.lower()) == ruling.shown.removesuffix(LIKELY)


def heeding(review: Review, rulings: Sequence[Ruling]) -> tuple[Review, dict[str, str]]:
    """The review after its table's rulings, and on whose word each leaf is newly approved.

    Like a `pii=no` rule, a clearance approves once: a PII rule that comes and goes withdraws it.
    """
    if not rulings:
        return review, {}
    approved, cleared, personal = dict(review.approved), dict(review.cleared), dict(review.personal)
    withdrawn, words = set(), {}
    for each in sorted(rulings, key=lambda each: (each.state == "accepted", each.ruled_at)):
        key = each.part.lower()
        if each.choice == "personal":
            if each.state == "accepted":
                personal[key] = each.by
            elif each.state == "undone":
                personal.pop(key, None)
        elif each.state != "accepted":
            if cleared.pop(each.id, None):
                approved.pop(key, None)
                withdrawn.add(key)
        elif each.id not in cleared:
            cleared[each.id], approved[key] = key, each.shown.removesuffix(LIKELY)
            words[key] = f"safe to show, says {each.by}"
    changes = {
        "approved": approved,
        "cleared": cleared,
        "personal": personal,
        "shown": tuple(key for key in review.shown if key not in withdrawn),
    }
    return review.model_copy(update=changes), words
