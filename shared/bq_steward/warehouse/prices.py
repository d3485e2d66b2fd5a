"""What BigQuery charges in the configured location: list prices, with the overrides applied."""

from dataclasses import dataclass
from typing import Any

from bq_steward.runtime.config.model import Config

GIB = 2**30
TIB = 2**40

_KEYS = (
    *("on_demand", "standard", "enterprise", "enterprise_plus"),
    *("active_logical", "long_term_logical", "active_physical", "long_term_physical"),
)
_LIST_PRICES_USD = {
    "us": (6.25, 0.04, 0.06, 0.10, 0.02, 0.01, 0.04, 0.02),
    "us-central1": (6.25, 0.04, 0.06, 0.10, 0.023, 0.016, 0.04, 0.02),
    "eu": (6.25, 0.044, 0.066, 0.11, 0.02, 0.01, 0.044, 0.022),
    "asia-northeast1": (7.50, 0.051, 0.0765, 0.1275, 0.023, 0.016, 0.052, 0.026),
}


@dataclass(frozen=True, slots=True)
class Storage:
    logical_bytes: int
    #: Whether the dataset is billed for physical bytes, and the bytes that are billed.
    physical: bool
    active_bytes: int
    long_term_bytes: int


@dataclass(frozen=True)
class Prices:
    """Each price is in `currency`, under its key in the configuration. None is unknown."""

    currency: str
    #: Per TiB billed.
    on_demand: float | None = None
    #: Per slot-hour.
    standard: float | None = None
    enterprise: float | None = None
    enterprise_plus: float | None = None
    #: Per baseline slot-hour, where that differs from the edition's price.
    enterprise_baseline: float | None = None
    enterprise_plus_baseline: float | None = None
    #: Per GiB-month.
    active_logical: float | None = None
    long_term_logical: float | None = None
    active_physical: float | None = None
    long_term_physical: float | None = None

    def query_cost(self, bytes_billed: float) -> float | None:
        """What `bytes_billed` cost on demand."""
        return None if self.on_demand is None else bytes_billed / TIB * self.on_demand

    def storage_cost(
        self, active_bytes: float, long_term_bytes: float = 0, *, physical: bool = False
    ) -> float | None:
        """What the bytes cost for a month. Time travel and fail-safe bytes count as active."""
        parts = (
            (active_bytes, self.active_physical if physical else self.active_logical),
            (long_term_bytes, self.long_term_physical if physical else self.long_term_logical),
        )
        known = [(size, price) for size, price in parts if price is not None]
        if not known or any(size and price is None for size, price in parts):
            return None
        return sum(size / GIB * price for size, price in known)


def prices_for(config: Config) -> Prices:
    overrides = config.prices.model_dump(exclude_none=True)
    listed = _LIST_PRICES_USD.get(config.location.lower())
    if listed is None or config.prices.currency != "USD":
        return Prices(**overrides)
    defaults: dict[str, Any] = dict(zip(_KEYS, listed, strict=True))
    return Prices(**defaults | overrides)
