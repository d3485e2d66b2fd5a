"""`pricing advise`: ask each kind's question, and rank the answers. It changes nothing."""

from bq_steward.pricing._advice.compute import advise_on_compute
from bq_steward.pricing._advice.values import PricingAdvice
from bq_steward.runtime.cloud import Cloud


def advise_pricing(cloud: Cloud) -> PricingAdvice:
    compute = advise_on_compute(cloud)
    advice = sorted(compute.advice, key=lambda each: -each.monthly_saving)
    return PricingAdvice(
        currency=cloud.config.prices.currency,
        advice=advice,
        monthly_saving=sum(each.monthly_saving for each in advice),
        unjudged=compute.unjudged,
        bill=compute.bill,
        routes=compute.routes,
        meter=compute.report.meter if compute.report else [],
        notes=compute.notes,
    )
