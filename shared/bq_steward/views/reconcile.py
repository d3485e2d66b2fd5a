"""From what exists and the rules to a plan. Pure."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from bq_steward.ledger._rulings import Ruling
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, some
from bq_steward.views import access
from bq_steward.views._deciding import heeding
from bq_steward.views._forms import Forms
from bq_steward.views.definitions import forms_of, full_view, restricted_view, subject_of
from bq_steward.views.differences import compare, why_hidden
from bq_steward.views.labels import is_managed
from bq_steward.views.leaves import leaves, pruned
from bq_steward.views.likely_pii import looks_like_pii
from bq_steward.views.matching import RuleBook
from bq_steward.views.memory import Exposure, Review, is_later
from bq_steward.views.observe import Observed, View
from bq_steward.views.plan import Held, Problem, ViewPlan, Write
from bq_steward.views.review import Doubt, Mode, Verdict, judge, withdraw
from bq_steward.views.rules import Rule, Rules
from bq_steward.views.subjects import UNSERVED_KINDS, Subject, find_subjects, view_names
from bq_steward.warehouse.columns import Schema

#: How long the views of a missing table are kept: a reload may drop a table for a while.
GRACE = timedelta(days=1)


def reconcile(
    source: ViewSource,
    observed: Observed,
    rules: Rules,
    *,
    adopt: bool,
    key: TableName | None = None,
    doubts: Mapping[TableName, Mapping[str, Doubt]] | None = None,
    rulings: Sequence[Ruling] = (),
) -> ViewPlan:
    """`key` is the table of the key, for the views that hash."""
    mode: Mode = "adopt" if adopt else source.new_columns
    has_views = any(name.parent == source.restricted for name in observed.views)
    if mode == "hold" and has_views and not (observed.reviews or observed.reviews_refused):
        raise StewardError(
            f"{source.restricted} has restricted views, but the record of what was approved for "
            f"{source.source} is gone. Restore the state table `reviews`, or check the rules and "
            "run `bq-steward views apply --adopt`. No view was changed."
        )
    return _Planner(source, observed, rules, mode, key, rulings).plan(doubts or {})


class _Planner:
    def __init__(
        self,
        source: ViewSource,
        observed: Observed,
        rules: Rules,
        mode: Mode,
        key: TableName | None,
        rulings: Sequence[Ruling],
    ) -> None:
        self.source, self.observed, self.rules, self.mode = source, observed, rules, mode
        self.key = key
        self.rulings: dict[str, list[Ruling]] = defaultdict(list)
        for each in rulings:
            self.rulings[each.subject].append(each)
        self.book = RuleBook(rules, source.source)
        self.writes: list[Write] = []
        self.held: list[Held] = []
        self.exposures: list[Exposure] = []
        self.reviews: list[Review] = []
        self.shown: dict[TableName, frozenset[str]] = {}
        self.forms: dict[TableName, Forms] = {}
        self.problems: list[Problem] = []
        self.warnings: list[str] = []
        reads = {name: subject_of(view.sql) for name, view in observed.views.items()}
        reserved = set(filter(None, reads.values()))
        self.subjects = find_subjects(
            observed.tables, observed.schemas, reserved, source.include_views
        )
        wanted = {name for s in self.subjects if s.schema for name in self._view_names(s)}
        #: Our views that no table is served by, by the table or family that they read.
        self.idle: dict[TableName, list[View]] = defaultdict(list)
        for name, view in observed.views.items():
            if name not in wanted:
                self.idle[source.source.table(reads[name] or name.table)].append(view)

    def plan(self, doubts: Mapping[TableName, Mapping[str, Doubt]]) -> ViewPlan:
        source, observed, subjects = self.source, self.observed, self.subjects
        for subject in subjects:
            if subject.schema:
                self._serve(subject, subject.schema, doubts.get(subject.name, {}))
            else:
                self._pass_over(subject)
        if observed.tables:
            for table in sorted({*self.idle, *observed.reviews} - {s.name for s in subjects}):
                self._let_go(table)
        else:
            self.warnings.append(f"{source.source} lists no tables. No view is removed for that.")
        skipped = [table.name.table for table in observed.tables if table.kind in UNSERVED_KINDS]
        if skipped and not (observed.views or source.include_views):  # said at the first sync only
            self.warnings.append(f"Views in {source.source} get no views: {some(skipped)}.")
        known = {subject.name for subject in subjects} | set(observed.reviews)
        names = {name for table in known for name in view_names(table.table)}
        grants = access.intend(source, observed, self.writes, names)
        edit = access.merge(observed.datasets[source.source], grants)
        return ViewPlan(
            source=source,
            rules=self.rules,
            table_count=len(subjects),
            new_datasets=[
                d for d in (source.full, source.restricted) if d not in observed.datasets
            ],
            writes=self.writes,
            grants=grants,
            access_change=edit.change,
            held=sorted(self.held, key=lambda held: not held.likely_pii),
            exposures=self.exposures,
            reviews=self.reviews,
            shown=self.shown,
            forms=self.forms,
            problems=[*self.problems, *edit.problems],
            warnings=[*self.warnings, *edit.warnings],
            reviews_refused=observed.reviews_refused,
            families=[each for each in subjects if each.name.is_wildcard and each.schema],
            access_age=None
            if observed.authorized or edit.change
            else observed.datasets[source.source].modified,
        )

    def _serve(self, subject: Subject, schema: Schema, doubts: Mapping[str, Doubt]) -> None:
        full, restricted = self._view_names(subject)
        for view in self.idle.get(subject.name, ()):
            self._remove(view.name, f"{subject.view} is now the view of {subject.name}")
        if not self._clashes(full):
            wanted = full_view(subject, schema, self._description(subject))
            if write := compare(full, self.observed.views.get(full), wanted, None):
                self.writes.append(write)
        columns = leaves(schema.columns)
        self._mind_masking(subject, [leaf.name for leaf in columns if leaf.guarded])
        before = self._review_of(subject.name, self.observed.views.get(restricted))
        rules = self.book.bind(subject.name.table, subject.view, columns)
        self.book.check_forms(subject.name, rules, columns)
        decided, words = heeding(before, self.rulings[str(subject.name)])
        verdict = judge(columns, rules, decided, self.mode, doubts, words)
        shown, hidden = _showing(verdict.review), dict(verdict.hidden)
        for leaf in verdict.held:
            suspect = looks_like_pii(leaf.name) or (
                leaf.key in doubts and doubts[leaf.key].personal
            )
            self.held.append(Held(subject.name, leaf.name, leaf.type, suspect, hidden[leaf.key]))
        if self._is_overtaken(before):
            agreed = _common(shown, _showing(before))
            hidden |= dict.fromkeys(shown.keys() - agreed.keys(), "a later sync hides it")
            shown = agreed
        if self._clashes(restricted):
            self._keep(verdict.review.model_copy(update={"shown": (), "forms": {}}), before)
            return
        if self._keep(verdict.review, before):
            self._record_exposures(subject.name, verdict)
        if likely := [leaf.name for leaf in verdict.unlisted if looks_like_pii(leaf.name)]:
            self.warnings.append(
                f"{subject.name}: no rule names {counted(len(likely), 'column')} that may be PII: "
                f"{', '.join(likely)}."
            )
        self.forms[subject.name] = forms = {key: form for key, form in shown.items() if form}
        self.shown[subject.name] = frozenset(shown.keys() - forms.keys())
        if write := self._restriction(subject, schema, shown, hidden):
            kept = (
                _common(shown, _listed(self.observed.views[restricted])) if write.hides else shown
            )
            if kept != shown:
                narrowed = self._restriction(subject, schema, kept, hidden)
                write = replace(write, hides=narrowed is not None, narrowed=narrowed)
            self.writes.append(write)
        partitioning = (schema.partitioned_by or "").lower()
        if shown and subject.newest in self.observed.filter_required:
            needs = f"its source requires a filter on {schema.partitioned_by}, which is"
            if why := hidden.get(partitioning):
                self.warnings.append(f"Nobody can query {restricted}: {needs} hidden ({why}).")
            elif form := forms.get(partitioning):
                self.warnings.append(f"BigQuery may refuse {restricted}: {needs} shown as {form}.")

    def _mind_masking(self, subject: Subject, guarded: list[str]) -> None:
        if not (subject.name.is_wildcard and guarded):
            return
        full = self._view_names(subject)[0]
        cause = f"a wildcard takes no masking, so {full} fails for whoever sees"
        if subject.masked:
            self.problems.append(Problem(subject.name, f"{cause} {some(subject.masked)} masked."))
        elif full not in self.observed.views:
            self.warnings.append(f"{subject.name}: {cause} {some(guarded)} masked.")

    def _restriction(
        self, subject: Subject, schema: Schema, shown: Forms, hidden: dict[str, str]
    ) -> Write | None:
        """The write after which the restricted view shows `shown`, if it needs one."""
        name = self.source.restricted.table(subject.view)
        view = self.observed.views.get(name)
        if shown:
            columns = pruned(schema.columns, shown)
            forms = {key: form for key, form in shown.items() if form}
            about = self._description(subject)
            wanted = restricted_view(subject, schema, columns, about, forms, self.key)
            return compare(name, view, wanted, hidden)
        causes = some(list(dict.fromkeys(hidden.values())))
        reason = f"nothing is left to show ({causes or 'its columns are gone'})"
        return Write(name, "remove", reason, None, hides=True) if view else None

    def _pass_over(self, subject: Subject) -> None:
        if subject.obstacle:
            self.problems.append(Problem(subject.name, f"{subject.obstacle}."))
        else:
            self.warnings.append(f"{subject.name} has no schema that can be read, and is skipped.")
        before = self._review_of(subject.name)
        after = self._guard(before, subject.read_as or Schema(()))
        self._keep(after.model_copy(update={"missing_since": None}), before)

    def _let_go(self, table: TableName) -> None:
        views, before = self.idle.get(table, ()), self._review_of(table)
        since = before.missing_since or self.observed.now
        if self.observed.now - since >= GRACE and not self._is_overtaken(before):
            for view in views:
                self._remove(view.name, f"{table} has been gone since {since:%Y-%m-%d}")
            # A table that takes the name later is a new one, and is reviewed afresh.
            kept = before.model_dump(include={"as_of", "cleared", "personal"})
            self._keep(Review(table=table, missing_since=since, **kept), before)
            return
        after = self._guard(before, Schema(()))
        self._keep(after.model_copy(update={"missing_since": since}), before)
        if views:
            self.warnings.append(
                f"{table} is gone. Its views are removed after "
                f"{since + GRACE:%Y-%m-%d %H:%M} UTC, unless it comes back."
            )

    def _guard(self, review: Review, read_as: Schema) -> Review:
        """A view whose source is out of reach cannot be rewritten, but may work again any time."""
        table = review.table
        for view in self.idle.get(table, ()):
            if view.name.parent == self.source.restricted:
                columns = leaves(view.schema.columns)
                rules = self.book.bind(table.table, view.name.table, columns)
                before, _ = heeding(self._review_of(table, view), self.rulings[str(table)])
                held = judge(leaves(read_as.columns), rules, before, self.source.new_columns).hidden
                forms = forms_of(view.sql)
                if pii := [
                    leaf.name
                    for leaf in columns
                    if rules.hiding(leaf.folded) and rules.form(leaf.folded) != forms.get(leaf.key)
                ]:
                    self._remove(view.name, f"it shows PII ({some(pii)}), and cannot be rewritten")
                elif names := [leaf.name for leaf in columns if why_hidden(leaf.key, held)]:
                    reason = f"it shows {some(names)}, now retyped or tagged"
                    self._remove(view.name, f"{reason}, and cannot be rewritten")
        return withdraw(review, self.book.bind(table.table, "", ()))

    def _view_names(self, subject: Subject) -> tuple[TableName, TableName]:
        return self.source.full.table(subject.view), self.source.restricted.table(subject.view)

    def _clashes(self, name: TableName) -> bool:
        if other := self.observed.foreign.get(name):
            cause = f"a {'view' if 'VIEW' in other.kind else 'table'} that is not ours"
            if is_managed(other.kind, other.labels):
                cause = "the view of another source"
            self.problems.append(Problem(name, f"{cause} has this name, and is left alone."))
        return other is not None

    def _description(self, subject: Subject) -> str:
        return self.observed.descriptions.get(subject.newest, "")

    def _remove(self, name: TableName, reason: str) -> None:
        self.writes.append(Write(name, "remove", reason, None, name.parent != self.source.full))

    def _review_of(self, table: TableName, view: View | None = None) -> Review:
        if stored := self.observed.reviews.get(table):
            return stored
        # Somebody who cannot read the state still sees what the view shows today.
        columns = view.schema.columns if view and self.observed.reviews_refused else ()
        forms = dict(forms_of(view.sql)) if view and columns else {}
        shown = {leaf.key: leaf.type for leaf in leaves(columns) if leaf.key not in forms}
        as_of = self.rules.read_at - timedelta(microseconds=1)
        return Review(table=table, as_of=as_of, approved=shown, shown=tuple(shown), forms=forms)

    def _is_overtaken(self, review: Review) -> bool:
        return is_later(review.as_of, self.rules.read_at, self.observed.now)

    def _keep(self, review: Review, before: Review) -> bool:
        """Store `review` if it is news, and say whether it is."""
        if review == before or self._is_overtaken(before):
            return False
        as_of = max(self.rules.read_at, before.as_of + timedelta(microseconds=1))
        self.reviews.append(review.model_copy(update={"as_of": as_of}))
        return True

    def _record_exposures(self, table: TableName, verdict: Verdict) -> None:
        for cause, exposed in verdict.exposed.items():
            self.exposures.append(
                Exposure(
                    table=table,
                    columns=tuple(leaf.name for leaf in exposed),
                    reason=cause
                    if isinstance(cause, str)
                    else f"{_saying(cause)} in {self.rules.place(cause)}",
                    rule_row=None if isinstance(cause, str) else cause.row,
                    exposed_at=self.rules.read_at,
                )
            )


def _saying(rule: Rule) -> str:
    return f"show_as={rule.form}" if rule.form else "pii=no"


def _showing(review: Review) -> Forms:
    """Each leaf that is shown, with its form. The form of one shown as it is, is empty."""
    return dict.fromkeys(review.shown, "") | review.forms


def _listed(view: View) -> Forms:
    forms = forms_of(view.sql)
    return {leaf.key: forms.get(leaf.key, "") for leaf in leaves(view.schema.columns)}


def _common(shown: Forms, other: Forms) -> Forms:
    return {key: form for key, form in shown.items() if other.get(key) == form}
