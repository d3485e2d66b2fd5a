"""Planning a sync of one source dataset, and applying the plan."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.ledger._rulings import store
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.creation import create_dataset
from bq_steward.runtime.errors import (
    EXPECTED,
    PassingFault,
    StewardError,
    UnknownName,
    cause_of,
    describe,
    is_passing,
    suggestion,
)
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.queries import dry_run
from bq_steward.runtime.templates import identifier, render
from bq_steward.views._deciding import Columns
from bq_steward.views._decisions import docket_if_readable
from bq_steward.views._discover.samples import SAMPLES
from bq_steward.views._discover.watch import watch
from bq_steward.views._key import settle_key, with_key
from bq_steward.views._source_views import trace_views
from bq_steward.views._versions import with_version
from bq_steward.views.access import Edit, authorize
from bq_steward.views.memory import (
    AUTHORIZATIONS,
    JOB,
    RULE_VERSIONS,
    Authorization,
    is_later,
    key_table,
    recall,
    remember,
)
from bq_steward.views.observe import observe
from bq_steward.views.plan import Grants, Outcome, Problem, ViewPlan
from bq_steward.views.reconcile import reconcile
from bq_steward.views.rules import Rules, load_rules
from bq_steward.views.subjects import Subject
from bq_steward.views.vetting import vet
from bq_steward.views.writer import Writer

log = logging.getLogger(__name__)

_ROUNDS = 3


def source_named(name: DatasetName, cloud: Cloud) -> ViewSource:
    sources = {str(entry.source): entry for entry in required(cloud.config.views, "views")}
    if str(name) not in sources:
        raise UnknownName(f"{name} is no source under `views`.{suggestion(str(name), sources)}")
    return sources[str(name)]


def plan_views(
    source: ViewSource,
    cloud: Cloud,
    *,
    adopt: bool = False,
    sample: bool = True,
    tell: Callable[[str], None] = log.info,
) -> ViewPlan:
    """What a sync would do. This needs only the right to read metadata and to run jobs.

    With `scan_values` it samples too, unless `sample` is false. `tell` hears the bill first.
    """
    rules = load_rules(source.rules, cloud)
    return _plan(source, rules, cloud, adopt=adopt, tell=tell if sample else None)


def apply_plan(plan: ViewPlan, cloud: Cloud) -> Outcome:
    """Apply `plan`, and then catch up with any rule that has changed in the meantime."""
    check_applicable(plan)
    if _newer_rules(plan, cloud):
        raise PassingFault(
            f"The rules for {plan.source.source} have changed since the plan was made. "
            "No view was changed: run it again."
        )
    outcome = _apply(plan, cloud)
    try:
        for _ in range(_ROUNDS):
            rules = _newer_rules(plan, cloud)
            if rules is None:
                return outcome
            plan = _plan(plan.source, rules, cloud, adopt=False, tell=log.info)
            later = _apply(plan, cloud)
            outcome = replace(
                later,
                changes=[*outcome.changes, *later.changes],
                exposures=[*outcome.exposures, *later.exposures],
            )
        raise PassingFault("The rules keep changing.")
    except EXPECTED as error:
        cause = f"the views may lag behind the rules. {describe(error)}"
        problem = Problem(plan.source.source, cause, is_passing(error))
        return replace(outcome, problems=[*outcome.problems, problem])


def check_applicable(plan: ViewPlan) -> None:
    if plan.reviews_refused:
        raise StewardError(
            f"Cannot read what was approved for {plan.source.source}, so no view was changed. "
            f"{plan.reviews_refused}"
        )
    if plan.key and plan.key.refused:
        raise StewardError(f"{plan.key.refused} No view was changed.")


def _plan(
    source: ViewSource,
    rules: Rules,
    cloud: Cloud,
    *,
    adopt: bool,
    tell: Callable[[str], None] | None,
) -> ViewPlan:
    traced = trace_views(source, observe(source, cloud), cloud)
    observed = traced.observed
    warnings = vet(source, observed, rules, cloud, adopt=adopt)
    seen = watch(source, observed, rules, cloud, adopt=adopt, tell=tell)
    doubts, key = seen.doubts(), key_table(cloud.config)
    docket, unread = docket_if_readable(source.source, cloud, adopt=adopt)
    bench = Columns(source, observed, rules, doubts).bench
    docket = docket.weighed(cloud.config, bench, observed.now)
    rulings = list(docket.rulings.values())
    plan = reconcile(source, observed, rules, adopt=adopt, key=key, doubts=doubts, rulings=rulings)
    plan = with_version(with_key(traced.authorizing(plan), observed, cloud), cloud)
    if plan.reviews_refused:
        warnings.append(
            f"Could not read what was approved for {source.source}, so this plan takes what the "
            f"restricted views show today as approved. {plan.reviews_refused}"
        )
    problems = [*plan.problems, *_unreadable(cloud, plan.families)]
    warnings += [*unread, *plan.warnings, *seen.warnings(plan.shown, observed.now)]
    plan = replace(
        plan, sighted=list(seen.sighted()), unsampled=seen.unsampled(), rulings=docket.news
    )
    return replace(plan, problems=problems, warnings=warnings, samples=seen.fresh)


def _newer_rules(plan: ViewPlan, cloud: Cloud) -> Rules | None:
    """The rules to plan with again, if `plan` may show what has been withdrawn since it was made.

    A view's label stops a slow sync from overwriting it. This covers what no label can: a view
    that the later sync removed, or found no need to write.
    """
    restricted = plan.source.restricted
    if not (
        plan.exposures or any(w.definition and w.view.parent == restricted for w in plan.writes)
    ):
        return None
    rules = load_rules(plan.source.rules, cloud)
    if rules != plan.rules:
        return rules
    for table, review in recall(cloud, plan.source.source).items():
        later = is_later(review.as_of, plan.rules.read_at, cloud.now())
        if later and not (
            plan.shown.get(table, frozenset()).issubset(review.shown)
            and plan.forms.get(table, {}).items() <= review.forms.items()
        ):
            return plan.rules
    return None


def _apply(plan: ViewPlan, cloud: Cloud) -> Outcome:
    check_applicable(plan)
    source = plan.source.source
    writer = Writer(cloud, source, plan.rules.read_at)
    try:
        if plan.key:
            settle_key(plan.key, cloud)
        RULE_VERSIONS.load(cloud, filter(None, [plan.version]))
        store(cloud, JOB, plan.rulings)
        remember(cloud, plan.reviews, plan.exposures)
    except EXPECTED as error:
        # Nothing is exposed without its record, but hiding need not wait for one.
        writer.write_all([w.narrowed or w for w in plan.writes if w.hides], "Hiding columns")
        cause = f"its state could not be written, so views were at most narrowed. {describe(error)}"
        problems = [Problem(source, cause, is_passing(error)), *writer.problems]
        return Outcome(source, [w.change for w in writer.made], plan.held, problems=problems)
    writer.write_all([write for write in plan.writes if write.hides], "Hiding columns")
    try:
        SAMPLES.stream(cloud, plan.samples)
    except EXPECTED as error:
        writer.warnings.append(f"The next sync samples the values again: {describe(error)}")
    for name in plan.new_datasets:
        create_dataset(cloud, name, "views")
    writer.write_all([write for write in plan.writes if not write.hides], "Writing views")
    edit, key, key_edit = Edit(), plan.key, Edit()
    if plan.writes or plan.access_change:
        edit = _authorize(source, plan.grants, writer, cloud)
    if key and key.grants and (plan.writes or key.access_change):
        key_edit = _authorize(key.table.parent, key.grants, writer, cloud)
    if written := edit.written or plan.access_age:
        try:
            AUTHORIZATIONS.stream(cloud, [Authorization(source=source, as_of=written)])
        except EXPECTED as error:
            writer.warnings.append(f"The next sync authorizes again: {describe(error)}")
    made = {write.view: write for write in writer.made}
    done = replace(
        plan,
        writes=[made[w.view] for w in plan.writes if w.view in made],
        access_change=edit.change,
        key=key and replace(key, access_change=key_edit.change),
    )
    failed = sorted(writer.problems, key=str)
    return Outcome(
        source,
        done.changes,
        plan.held,
        plan.exposures,
        problems=list(dict.fromkeys([*plan.problems, *failed, *edit.problems, *key_edit.problems])),
        warnings=list(dict.fromkeys([*plan.warnings, *writer.warnings, *edit.warnings])),
        remaining=len(writer.undone) - len(failed),
    )


def _authorize(dataset: DatasetName, grants: Grants, writer: Writer, cloud: Cloud) -> Edit:
    """Authorize what now exists. The list is read afresh: an update may have cost an entry."""
    absent = {write.view for write in writer.undone if write.action == "create"}
    absent |= {write.view for write in writer.made if write.action == "remove"}
    wanted = [name for name in grants.wanted if name not in absent]
    try:
        return authorize(cloud, dataset, replace(grants, wanted=wanted))
    except EXPECTED as error:
        cause = f"its views could not be authorized. {describe(error)}"
        return Edit(problems=[Problem(dataset, cause, is_passing(error))])


def _unreadable(cloud: Cloud, families: Sequence[Subject]) -> list[Problem]:
    """The shard families whose wildcard BigQuery cannot run. It is one free dry run if all is well.

    No listing tells of a row access policy, and one added later breaks a view that looks whole.
    Somebody who may not read the rows learns nothing.
    """
    if not families:
        return []
    columns = {each.target: each.schema.partitioned_by for each in families if each.schema}
    parts = [(target, column and identifier(column)) for target, column in columns.items()]
    try:
        dry_run(cloud, render("bq_steward.views", "families", families=parts), step="views-check")
    except (Forbidden, NotFound) as error:
        if is_passing(error):
            raise
    except BadRequest as error:
        if len(families) > 1:
            half = len(families) // 2
            return [*_unreadable(cloud, families[:half]), *_unreadable(cloud, families[half:])]
        if "too many" not in cause_of(error).lower():  # a reader's filter names fewer shards
            advice = "A wildcard cannot read a shard with a row access policy or its own key."
            cause = f"its views cannot be queried. {cause_of(error)} {advice}"
            return [Problem(families[0].name, cause)]
    return []
