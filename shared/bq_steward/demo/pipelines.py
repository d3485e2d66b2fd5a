"""The demo company's pipelines: which table is built from which, at what cost, and for whom."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Table:
    name: str
    gib: float
    sources: tuple[str, ...] = ()
    #: One night's build: TiB scanned, slot-hours used, and minutes taken.
    build: tuple[float, float, float] | None = None
    age_days: int = 900


@dataclass(frozen=True)
class Reader:
    principal: str
    table: str
    every_days: int
    how: Literal["query", "storage", "list"] = "query"
    #: Days since the last read.
    idle_days: int = 0


BUILDER = "marts@acme.iam.gserviceaccount.com"
SCANNER = "scanner@acme.iam.gserviceaccount.com"
ANALYST = "analyst@example.com"
OFFICER, APPROVER = "privacy@example.com", "counsel@example.com"
OWNER = "growth-lead@example.com"
_DASHBOARDS = "dashboards@acme.iam.gserviceaccount.com"
_TRAINING = "training@acme.iam.gserviceaccount.com"

TABLES = (
    Table("raw.app_logs", 48_000),
    Table("raw.orders", 900),
    Table("raw.beacons", 21_000),
    Table("staging.sessions", 6_200, ("raw.app_logs",), (9.0, 160, 22)),
    Table("staging.page_views", 9_800, ("raw.app_logs",), (12.0, 110, 18)),
    Table("staging.searches", 1_400, ("raw.app_logs",), (7.5, 45, 9)),
    Table("staging.orders", 700, ("raw.orders",), (0.8, 20, 6)),
    Table("marts.daily_kpis", 12, ("staging.sessions", "staging.orders"), (3.1, 35, 7)),
    Table("marts.funnel", 240, ("staging.sessions", "staging.page_views"), (6.0, 210, 25)),
    Table("marts.search_quality", 55, ("staging.searches",), (0.9, 260, 28)),
    Table("marts.revenue", 31, ("staging.orders",), (0.6, 12, 4)),
    Table("marts.tax_filing", 4, ("staging.orders",), (0.2, 3, 2)),
    Table("marts.user_features", 1_900, ("staging.sessions",), (1.4, 640, 48)),
    Table("marts.recommendations", 820, ("marts.user_features",), (1.1, 900, 55)),
    Table("marts.customer_value", 18, ("staging.orders", "crm.customers"), (2.2, 70, 11)),
    Table("marts.churn_scores", 9, ("marts.user_features",), (0.4, 30, 6), age_days=12),
    Table("finance.ledger_2021", 310),
    # A pipeline whose last dashboard was switched off, and that still runs every night.
    Table("staging.beacon_hits", 14_500, ("raw.beacons",), (8.0, 130, 20)),
    Table("marts.beacon_daily", 2_600, ("staging.beacon_hits",), (5.5, 90, 14)),
    Table("marts.beacon_by_device", 1_150, ("staging.beacon_hits",), (4.0, 60, 10)),
    Table("marts.beacon_weekly", 420, ("marts.beacon_daily",), (1.2, 25, 5)),
    Table("marts.beacon_summary", 3, ("marts.beacon_weekly",), (0.3, 4, 2)),
    # An experiment that ended.
    Table("staging.ab_assignments", 3_300, ("raw.app_logs",), (6.5, 55, 9)),
    Table("marts.ab_results", 75, ("staging.ab_assignments", "staging.orders"), (1.8, 140, 16)),
    Table("marts.funnel_old", 5_100, ("staging.page_views",), (5.0, 180, 21)),
)
#: Each view, and the table that it selects from.
VIEWS = {"reporting.kpis": "marts.daily_kpis", "reporting.devices": "marts.beacon_by_device"}
READERS = (
    Reader(_DASHBOARDS, "reporting.kpis", 1),
    Reader(_DASHBOARDS, "marts.funnel", 1),
    Reader(_DASHBOARDS, "marts.revenue", 1),
    Reader(_TRAINING, "marts.user_features", 7, "storage"),
    Reader(_TRAINING, "marts.recommendations", 1, "list"),
    Reader(ANALYST, "marts.search_quality", 7, idle_days=3),
    Reader(ANALYST, "marts.customer_value", 14, idle_days=5),
    Reader(ANALYST, "analytics.events_*", 3),
    Reader(ANALYST, "crm.subscriptions", 7),
    Reader(ANALYST, "crm.tickets", 7, idle_days=2),
    Reader(ANALYST, "shop.spend", 7),
    Reader(ANALYST, "shop.accounts", 7),
    Reader("finance@example.com", "shop.invoices", 30),
    Reader("finance@example.com", "marts.tax_filing", 91, idle_days=80),
    Reader(ANALYST, "marts.ab_results", 7, idle_days=131),
    Reader(SCANNER, "marts.beacon_summary", 7),
    Reader(SCANNER, "marts.funnel_old", 7),
)
