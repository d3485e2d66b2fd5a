"""Authorizing a restored view again."""

from google.api_core.exceptions import PreconditionFailed

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse._datasets import get_dataset, set_access


def authorize_again(cloud: Cloud, view: TableName, source: DatasetName) -> None:
    """The dropped view's entry may linger and grants nothing, so it is removed first."""

    def edit(*, listed: bool) -> None:
        dataset = get_dataset(cloud, source)
        if dataset.access is None:
            raise StewardError(f"It cannot be authorized on {source}, whose access list is hidden.")
        entries = [each for each in dataset.access if each.get("view") != view.reference]
        entries += [{"view": view.reference}] if listed else []
        if entries != dataset.access:
            set_access(cloud, dataset, entries)

    # Somebody else may write the list between our reading and our writing.
    retry = cloud.limits["retry"].with_predicate(lambda e: isinstance(e, PreconditionFailed))
    retry(edit)(listed=False)
    retry(edit)(listed=True)
