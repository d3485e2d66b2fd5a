"""Advice on the compute bill: what is read for it, what is asked, and what cannot be judged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bq_steward.pricing._advice.capacity import Capacity, search_capacity
from bq_steward.pricing._advice.commitment import DAYS_NEEDED, offers
from bq_steward.pricing._advice.month import Month, read_months
from bq_steward.pricing._advice.settings import Standing
from bq_steward.pricing._advice.trials import Trials
from bq_steward.pricing._advice.values import (
    DAYS_A_MONTH,
    Advice,
    Bill,
    Kind,
    Unjudged,
    clears_margin,
)
from bq_steward.pricing._advice.wording import HOURS_A_MONTH, Wording
from bq_steward.pricing._study import Observed, study_routes
from bq_steward.pricing.decision import report_on
from bq_steward.pricing.history import history_projects, holding_jobs
from bq_steward.pricing.options import last_model
from bq_steward.pricing.refresh import observe_pricing
from bq_steward.pricing.report import PricingReport
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.config.pricing import Model
from bq_steward.runtime.errors import EXPECTED, describe, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, money, some

_KINDS: tuple[Kind, ...] = ("capacity", "commitment")
_DAY = 86_400


@dataclass(frozen=True)
class ComputeAdvice:
    advice: list[Advice]
    unjudged: list[Unjudged]
    #: As `pricing report` gives it, but under the reservations' real settings. It and the bill
    #: are None if the jobs cannot be replayed.
    report: PricingReport | None = None
    bill: Bill | None = None
    routes: dict[str, Model] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@holding_jobs()
def advise_on_compute(cloud: Cloud, leaving: Collection[TableName]) -> ComputeAdvice:
    try:
        observed, notes = observe_pricing(cloud)
        adviser = Adviser(observed, cloud.config, leaving)
    except EXPECTED as error:
        if is_passing(error):
            raise
        remedy = "Once `bq-steward pricing report` works, so does this."
        cause = describe(error)
        return ComputeAdvice([], [Unjudged(k, "every reservation", cause, remedy) for k in _KINDS])
    result = consult(cloud, adviser)
    return replace(result, notes=result.notes + notes)


def consult(cloud: Cloud, adviser: "Adviser") -> ComputeAdvice:
    """It reads the earlier days only where a commitment would pay."""
    months: dict[Model, Month] = {}
    unjudged = []
    if steady := adviser.steady_models():
        try:
            months = read_months(cloud, adviser.study, adviser.routes, steady, adviser.leaving)
        except EXPECTED as error:
            if is_passing(error):
                raise
            remedy = f"It needs {DAYS_NEEDED} days of job history."
            unjudged = [Unjudged("commitment", m, describe(error), remedy) for m in steady]
    result = adviser.advise(months)
    return replace(result, unjudged=result.unjudged + unjudged)


def _holding_still(leaving: Collection[TableName], observed: Observed, config: Config) -> Config:
    """A mart that is to be retired saves nothing by moving. Until then it needs its slots."""
    pricing = required(config.pricing, "pricing")
    held = {mart.table: last_model(mart.jobs) for mart in observed.marts if mart.table in leaving}
    pinned = pricing.model_copy(update={"pins": pricing.pins | held})
    return config.model_copy(update={"pricing": pinned})


class Adviser:
    """The routes and the capacity that go together. It does no I/O."""

    def __init__(
        self, observed: Observed, config: Config, leaving: Collection[TableName] = ()
    ) -> None:
        self.leaving = leaving
        config = _holding_still(leaving, observed, config)

        def standing(model: Model) -> Standing:
            return Standing.of(model, observed.reservations, config)

        self.study = study_routes(observed, config, lambda m, tariff: standing(m).tariff(tariff))
        self.report = report_on(self.study)
        self._pricing, self._window = self.study.rules.pricing, observed.history.window
        self._standings = {model: standing(model) for model in self.study.replay.tariffs}
        self._errors = {c.model: abs(c.daily_error) * DAYS_A_MONTH for c in self.report.meter}
        self._per_month = DAYS_A_MONTH / self._window.days
        self._trials = Trials(self.study)
        self._open = [each for model in self._standings for each in self._obstacles(model)]
        judged = [m for m in self._judged("capacity") if self._is_known(m)]
        self.capacity: Capacity = search_capacity(self._trials, judged, self._is_worth)
        marts = (mart.table for mart in observed.marts)
        self.routes = dict(zip(marts, self.capacity.advised.plan, strict=True))

    def steady_models(self) -> list[Model]:
        """Those on which a commitment would pay since their first job: more history is read."""
        steady: list[Model] = []
        advised = self.capacity.advised
        staying: list[Model] = [
            "on_demand" if mart in self.leaving else route for mart, route in self.routes.items()
        ]
        for model in self._judged("commitment"):
            demand = self._trials.demand(model, staying)
            if model != "standard" and len(busy := demand.times[demand.slots > 0]):
                first = int(busy[0]) + self.study.replay.timeline.origin
                seconds = min(max(self._window.end.timestamp() - first, _DAY), demand.seconds)
                if any(offers(replace(demand, seconds=seconds), advised.tariffs[model])):
                    steady.append(model)
        return steady

    def advise(self, months: Mapping[Model, Month]) -> ComputeAdvice:
        found, report = self.capacity, self.report
        answers: list[Advice | Unjudged] = [*self._open]
        answers += (self._wording(model).capacity(found) for model in found.savings)
        for model, saving in found.declined.items():
            if self._clears_margin(saving, found.today.costs[model]):
                answers.append(self._within_error("capacity", model, saving * self._per_month))
        for model, month in months.items():
            answers += self._commitment(model, month)
        today, routed = report.estimate.today, report.estimate.routed
        return ComputeAdvice(
            [each for each in answers if isinstance(each, Advice)],
            [each for each in answers if isinstance(each, Unjudged)],
            report,
            Bill(today * DAYS_A_MONTH, routed * DAYS_A_MONTH, found.advised.bill * self._per_month),
            {str(mart.table): self.routes.get(mart.table, mart.route) for mart in report.marts},
            [*report.notes, *self._unchecked()],
        )

    def _commitment(self, model: Model, month: Month) -> Iterator[Advice | Unjudged]:
        if not month.demand.slots.any():
            return
        if month.days < DAYS_NEEDED:
            yield Unjudged(
                "commitment",
                model,
                f"Its load is steady, but has {counted(month.days, 'day')} of history, and a "
                f"commitment needs {DAYS_NEEDED} days.",
                f"Ask again in {counted(DAYS_NEEDED - month.days, 'day')}.",
            )
            return
        paying = offers(month.demand, self.capacity.advised.tariffs[model])
        if not (ranked := sorted(paying, key=lambda offer: -offer.hourly_saving)):
            return
        saving = ranked[0].hourly_saving * HOURS_A_MONTH
        cost = ranked[0].hourly_before * HOURS_A_MONTH
        if not clears_margin(saving, cost, self._pricing.margin_percent):
            return
        if saving < self._errors.get(model, 0):
            yield self._within_error("commitment", model, saving)
        else:
            yield self._wording(model).commitment(ranked, max(self._window.days, DAYS_NEEDED))

    def _wording(self, model: Model) -> Wording:
        return Wording(self._trials, self._standings[model], self._errors.get(model))

    def _is_known(self, model: Model) -> bool:
        standing = self._standings[model]
        return standing.is_target or bool(standing.real)

    def _judged(self, kind: Kind) -> Sequence[Model]:
        closed = {each.target for each in self._open if each.kind == kind}
        return [model for model in self._standings if model not in closed]

    def _clears_margin(self, saving: float, cost: float) -> bool:
        scale = self._per_month
        return clears_margin(saving * scale, cost * scale, self._pricing.margin_percent)

    def _is_worth(self, model: Model, saving: float, cost: float) -> bool:
        error = self._errors.get(model, 0)
        return self._clears_margin(saving, cost) and saving * self._per_month >= error

    def _within_error(self, kind: Kind, model: Model, saving: float) -> Unjudged:
        currency = self.report.currency
        return Unjudged(
            kind,
            model,
            f"A change might save {money(saving, currency)} a month, but the replay is "
            f"{money(self._errors[model], currency)} a month from what Google metered.",
            "Add every project that uses the reservation to pricing.job_projects, and check "
            "the target's fluid_scaling.",
        )

    def _obstacles(self, model: Model) -> Iterator[Unjudged]:
        """An idle reservation and one whose jobs we cannot see look alike."""
        observed, standing = self.study.observed, self._standings[model]
        names, real = observed.reservations.names.get(model, ()), standing.real
        kinds = _KINDS[:1] if model == "standard" else _KINDS
        read = set(history_projects(self._pricing)) - set(observed.history.unread)
        assigned = [who for kind, who, _ in (real.assignments if real else ()) if kind == "project"]
        assigned += (p for p in observed.history.unread if self._pricing.model_of(p) == model)
        if unseen := sorted(set(assigned) - read):
            reason = f"The jobs of {some(unseen)} run there, and were not read."
            remedy = "List each in pricing.job_projects, with roles/bigquery.resourceViewer on it."
        elif len(names) > 1:
            reason = f"Its jobs ran in several reservations: {some(names)}."
            remedy = f"Name one as pricing.targets.{model}.reservation."
        elif names and not self._is_known(model):
            kinds = _KINDS[:1]
            reason = f"The baseline and ceiling of {names[0]} could not be read."
            remedy = (
                f"Grant roles/bigquery.resourceViewer on {names[0].admin}, "
                f"or write them in pricing.targets.{model}."
            )
        else:
            return
        yield from (Unjudged(kind, model, reason, remedy) for kind in kinds)

    def _unchecked(self) -> Iterator[str]:
        for admin, cause in self.study.observed.reservations.unread.items():
            yield (
                f"The reservations, commitments and meter of {admin} were not read: {cause} "
                "Grant roles/bigquery.resourceViewer on it."
            )
