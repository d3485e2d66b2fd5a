"""Routing each mart to the pricing model that makes the bill smallest. See docs/api.md."""

from typing import TYPE_CHECKING

from bq_steward.runtime._offers import lazily

if TYPE_CHECKING:
    from bq_steward.pricing._advice.advising import advise_pricing
    from bq_steward.pricing._advice.values import Advice, PricingAdvice
    from bq_steward.pricing._ledger.months import SavingsLedger, announce_savings, read_ledger
    from bq_steward.pricing._ledger.savings import (
        Prospects,
        Savings,
        ToBeHad,
        find_prospects,
        report_savings,
    )
    from bq_steward.pricing._pins import pin_route, unpin_route
    from bq_steward.pricing._store import Route
    from bq_steward.pricing.announcement import announce_changes
    from bq_steward.pricing.checks import checks as check_setup
    from bq_steward.pricing.export import export_dbt, export_routes
    from bq_steward.pricing.function import HANDLER
    from bq_steward.pricing.history import find_builders
    from bq_steward.pricing.refresh import refresh_routes, report_pricing
    from bq_steward.pricing.report import PricingReport
    from bq_steward.pricing.router import Router
    from bq_steward.pricing.routes import Directions, find_route, read_routes
    from bq_steward.pricing.tariffs import TITLES
else:
    __getattr__ = lazily(__name__)

__all__ = [
    "HANDLER",
    "TITLES",
    "Advice",
    "Directions",
    "PricingAdvice",
    "PricingReport",
    "Prospects",
    "Route",
    "Router",
    "Savings",
    "SavingsLedger",
    "ToBeHad",
    "advise_pricing",
    "announce_changes",
    "announce_savings",
    "check_setup",
    "export_dbt",
    "export_routes",
    "find_builders",
    "find_prospects",
    "find_route",
    "pin_route",
    "read_ledger",
    "read_routes",
    "refresh_routes",
    "report_pricing",
    "report_savings",
    "unpin_route",
]
