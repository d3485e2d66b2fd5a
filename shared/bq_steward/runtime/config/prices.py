"""The `prices` section."""

from typing import Annotated

from pydantic import Field, StringConstraints

from bq_steward.runtime.config.section import Section

Price = Annotated[float, Field(ge=0, strict=True, json_schema_extra={"x-strict": True})]


class PricesConfig(Section):
    currency: Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)] = "USD"
    """The currency of these prices. List prices are in USD, and fill no gap in another currency."""
    on_demand: Price | None = None
    """Per TiB billed."""
    standard: Price | None = None
    """Per slot-hour of Standard edition."""
    enterprise: Price | None = None
    """Per slot-hour of Enterprise edition."""
    enterprise_plus: Price | None = None
    """Per slot-hour of Enterprise Plus edition."""
    enterprise_baseline: Price | None = None
    """Per baseline slot-hour of Enterprise edition, where a commitment covers the baseline."""
    enterprise_plus_baseline: Price | None = None
    """Per baseline slot-hour of Enterprise Plus edition, where a commitment covers the baseline."""
    active_logical: Price | None = None
    """Per GiB-month of active logical storage."""
    long_term_logical: Price | None = None
    """Per GiB-month of long-term logical storage."""
    active_physical: Price | None = None
    """Per GiB-month of active physical storage."""
    long_term_physical: Price | None = None
    """Per GiB-month of long-term physical storage."""
