"""What each dataset holds, how it is billed, and what it would cost under another setting."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bq_steward.pricing.history import history_projects
from bq_steward.runtime.checks import account_to_grant, grant_command
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import EXPECTED, cause_of, is_passing
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import identifier, region, render
from bq_steward.warehouse.catalog import list_datasets
from bq_steward.warehouse.prices import Prices

#: The limits of time travel, in hours. The longest is the default, and the fail-safe's length.
SHORTEST, LONGEST = 48, 168
_PRICE_KEYS = ("active_logical", "long_term_logical", "active_physical", "long_term_physical")


class Billing(NamedTuple):
    physical: bool
    time_travel_hours: int

    @property
    def model(self) -> str:
        return "physical" if self.physical else "logical"

    def __str__(self) -> str:
        days = f", {self.time_travel_hours // 24} days of time travel"
        return self.model + days * self.physical


class Bytes(NamedTuple):
    #: Without deleted tables, which only physical billing charges for.
    active_logical: int = 0
    long_term_logical: int = 0
    #: It includes `time_travel`, but not `fail_safe`.
    active_physical: int = 0
    long_term_physical: int = 0
    time_travel: int = 0
    fail_safe: int = 0


@dataclass(frozen=True)
class DatasetStorage:
    name: DatasetName
    billing: Billing
    staying: Bytes
    #: The tables that are to be retired.
    leaving: Bytes
    #: Snapshots and clones, at their full size.
    copies: Bytes

    def cost(self, prices: Prices, billing: Billing, held: Bytes | None = None) -> float:
        """A month of `held`, by default what stays. Time travel grows with its window."""
        held = held or self.staying
        if not billing.physical:
            return prices.storage_cost(held.active_logical, held.long_term_logical) or 0
        growth = billing.time_travel_hours / self.billing.time_travel_hours - 1
        active = held.active_physical + held.time_travel * growth + held.fail_safe
        return prices.storage_cost(active, held.long_term_physical, physical=True) or 0

    def saving(
        self, prices: Prices, old: Billing, new: Billing, held: Bytes | None = None
    ) -> float:
        return self.cost(prices, old, held) - self.cost(prices, new, held)


class Unread(NamedTuple):
    reason: str
    remedy: str


@dataclass(frozen=True)
class StorageFigures:
    datasets: list[DatasetStorage]
    #: By project.
    unread: Mapping[str, Unread]


def missing_prices(prices: Prices) -> list[str]:
    return [f"prices.{key}" for key in _PRICE_KEYS if getattr(prices, key) is None]


def storage_projects(config: Config) -> list[str]:
    targets = history_projects(config.pricing) if config.pricing else ()
    return list(dict.fromkeys([*_named_projects(config), *targets]))


def read_storage(cloud: Cloud, leaving: Collection[TableName] = ()) -> StorageFigures:
    """One query a project."""
    datasets: list[DatasetStorage] = []
    unread = {}
    for project in storage_projects(cloud.config):
        try:
            datasets += _of_project(cloud, project, leaving)
        except EXPECTED as error:
            if is_passing(error):
                raise
            if "enable" not in (cause := cause_of(error)):
                role = "roles/bigquery.metadataViewer"
                unread[project] = Unread(
                    cause, f"Run: {grant_command(project, role, account_to_grant(cloud))}"
                )
            elif project in _named_projects(cloud.config) or _holds_data(cloud, project):
                unread[project] = _switched_off(project, cloud.config.location)
    return StorageFigures(datasets, unread)


def _named_projects(config: Config) -> list[str]:
    tables = config.unused.projects if config.unused else ()
    return [*tables, *(config.pricing.job_projects if config.pricing else ())]


def _holds_data(cloud: Cloud, project: str) -> bool:
    """A target project mostly runs jobs alone, and then needs no figures."""
    try:
        return any(cloud.config.covers(each.location) for each in list_datasets(cloud, project))
    except EXPECTED:
        return True


def _switched_off(project: str, location: str) -> Unread:
    option = identifier(f"region-{location.lower()}.enable_info_schema_storage")
    return Unread(
        f"TABLE_STORAGE is switched off in {project}.",
        f"Run ALTER PROJECT {identifier(project)} SET OPTIONS ({option} = TRUE), and wait a day.",
    )


def _of_project(
    cloud: Cloud, project: str, leaving: Collection[TableName]
) -> Iterator[DatasetStorage]:
    names = sorted(f"{each.dataset}.{each.table}" for each in leaving if each.project == project)
    place = region(project, cloud.config.location)
    sql = render(__package__, "dataset_storage", region=place, leaving=bool(names))
    found: dict[tuple[str, Billing], dict[str, Bytes]] = defaultdict(lambda: defaultdict(Bytes))
    for row in query(cloud, sql, {"leaving": names} if names else None, step="pricing-storage"):
        dataset, physical, hours, part, *sizes = row[:]
        found[dataset, Billing(bool(physical), hours or LONGEST)][part] = Bytes(*map(int, sizes))
    for (dataset, billing), parts in found.items():
        name = DatasetName(project, dataset)
        yield DatasetStorage(name, billing, parts["staying"], parts["leaving"], parts["copies"])
