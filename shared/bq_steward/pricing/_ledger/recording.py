"""A refresh's part: notice the settings that changed, and record what each day saved."""

import logging
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from bq_steward.pricing._advice.values import DAYS_A_MONTH
from bq_steward.pricing._ledger.records import (
    DATASETS,
    DAYS,
    RESERVATIONS,
    DatasetSetting,
    DaySaved,
    by_target,
)
from bq_steward.pricing._ledger.replays import days_saved, new_settings
from bq_steward.pricing._storage import DatasetStorage, missing_prices, read_storage
from bq_steward.pricing._study import Study
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, cause_of
from bq_steward.runtime.state import Stored, read_together
from bq_steward.warehouse.prices import Prices

log = logging.getLogger(__name__)


def record_savings(cloud: Cloud, study: Study) -> list[str]:
    """Gives notes. The routes matter more, so a failure is left for the next refresh to make up."""
    try:
        stored = read_together(cloud, [DAYS, DATASETS, RESERVATIONS])
        _record_compute(cloud, study, stored)
        if not missing_prices(study.rules.prices):
            _record_storage(cloud, study.rules.prices, stored)
    except EXPECTED as error:
        note = f"The savings were not all recorded: {cause_of(error)} The next refresh catches up."
        log.info(note)
        return [note]
    return []


def _record_compute(cloud: Cloud, study: Study, stored: Stored) -> None:
    known = stored.of(RESERVATIONS)
    changed = list(new_settings(study, cloud.config, by_target(known)))
    recorded = {each.day for each in stored.of(DAYS) if each.kind == "routing"}
    # Google's meter may date a change back to a day that is recorded.
    earliest = min((each.since for each in changed), default=date.max)
    settled = {day for day in recorded if day < earliest}
    RESERVATIONS.load(cloud, changed)
    DAYS.load(cloud, days_saved(study, cloud.config, by_target([*known, *changed]), settled))


def _record_storage(cloud: Cloud, prices: Prices, stored: Stored) -> None:
    known, today = by_target(stored.of(DATASETS)), cloud.today()
    recorded = {(each.target, each.day) for each in stored.of(DAYS)}
    changed, days = [], list[DaySaved]()
    for dataset in read_storage(cloud).datasets:
        settings = known[str(dataset.name)]
        saved = _storage_days(dataset, settings, prices, today)
        days += (each for each in saved if (each.target, each.day) not in recorded)
        if not settings or settings[-1].billing != dataset.billing:
            billing = dataset.billing._asdict()
            changed.append(
                DatasetSetting(target=dataset.name, number=len(settings), since=today, **billing)
            )
    DAYS.load(cloud, days)
    DATASETS.load(cloud, changed)


def _storage_days(
    dataset: DatasetStorage, settings: Sequence[DatasetSetting], prices: Prices, today: date
) -> Iterator[DaySaved]:
    """Each whole day since its last change, at today's bytes."""
    if len(settings) < 2 or settings[-1].billing == settings[0].billing:
        return
    first, last = settings[0], settings[-1]
    amount = dataset.saving(prices, first.billing, last.billing) / DAYS_A_MONTH
    for number in range((today - last.since).days):
        yield DaySaved(
            day=last.since + timedelta(days=number),
            kind="storage",
            target=str(dataset.name),
            amount=amount,
            currency=prices.currency,
        )
