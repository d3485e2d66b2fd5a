"""`pricing advise`: ask each kind's question, and rank the answers. It changes nothing."""

from collections.abc import Collection
from dataclasses import replace

from bq_steward.ledger._candidates import Candidates, read_candidates
from bq_steward.pricing._advice.compute import ComputeAdvice, advise_on_compute
from bq_steward.pricing._advice.storage import advise_on_storage
from bq_steward.pricing._advice.values import Advice, PricingAdvice, Unjudged
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, cause_of, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted


def advise_pricing(cloud: Cloud) -> PricingAdvice:
    leaving, notes = find_leaving(cloud)
    if leaving.tables:
        notes.append(
            f"The last scan found {counted(len(leaving.tables), 'table')} to retire. "
            "No saving by routing, commitment or storage model is counted for them."
        )
    result = advise_beside(cloud, leaving.tables, advise_on_compute(cloud, leaving.tables))
    return replace(result, notes=[*result.notes, *notes])


def find_leaving(cloud: Cloud) -> tuple[Candidates, list[str]]:
    """The tables that are to be retired, or a note on why they are unknown."""
    try:
        return read_candidates(cloud), []
    except EXPECTED as error:
        if is_passing(error):
            raise
        return Candidates(), [
            f"The tables that are to be retired are unknown, and count like the others: "
            f"{cause_of(error)} Grant roles/bigquery.dataViewer on "
            f"{cloud.config.state_dataset('unused')}."
        ]


def advise_beside(
    cloud: Cloud, leaving: Collection[TableName], compute: ComputeAdvice
) -> PricingAdvice:
    """What can be saved beside retiring the tables `leaving`."""
    storage = advise_on_storage(cloud, leaving)
    advice = [*compute.advice, *(each for each in storage if isinstance(each, Advice))]
    return PricingAdvice(
        currency=cloud.config.prices.currency,
        advice=sorted(advice, key=lambda each: -each.monthly_saving),
        monthly_saving=sum(each.monthly_saving for each in advice),
        unjudged=[*compute.unjudged, *(each for each in storage if isinstance(each, Unjudged))],
        bill=compute.bill,
        routes=compute.routes,
        meter=compute.report.meter if compute.report else [],
        notes=compute.notes,
    )
