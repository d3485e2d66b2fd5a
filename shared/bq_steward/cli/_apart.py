"""Names that keep a further location's state and rules apart from the first one's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.config.model import STATE_DATASETS, Config
from bq_steward.runtime.errors import InputError
from bq_steward.warehouse.catalog import list_datasets


def own_suffix(cloud: Cloud, folder: Path) -> str:
    """`_eu`, or nothing for a project's first location."""
    config = cloud.config
    elsewhere = [each for each in _configs_in(folder) if not config.covers(each.location)]
    taken = {each.state_dataset(STATE_DATASETS[0]) for each in elsewhere}
    datasets = list_datasets(cloud, config.project)
    taken |= {each.name for each in datasets if not config.covers(each.location)}

    def is_free(suffix: str) -> bool:
        apart = config.model_copy(update={"state_prefix": config.state_prefix + suffix})
        return taken.isdisjoint(map(apart.state_dataset, STATE_DATASETS))

    if not elsewhere and is_free(""):
        return ""
    suffix = "_" + re.sub(r"\W", "_", config.location.lower())
    return next(filter(is_free, chain([suffix], (f"{suffix}_{n}" for n in count(2)))))


def _configs_in(folder: Path) -> Iterator[Config]:
    for file in sorted(chain(folder.glob("*.yaml"), folder.glob("*.yml"))):
        with suppress(InputError):  # some other program's
            yield load_config(file)
