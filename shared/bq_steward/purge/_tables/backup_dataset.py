"""The dataset that holds the snapshots and the identifiers."""

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_dataset
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import DatasetName


def prepare_backup_dataset(cloud: Cloud, name: DatasetName) -> None:
    try:
        check_backup_dataset(cloud, cloud.bigquery.get_dataset(str(name), **cloud.limits))
    except NotFound:
        create_dataset(cloud, name, "purge")


def check_backup_dataset(cloud: Cloud, dataset: bigquery.Dataset) -> None:
    name = DatasetName(dataset.project, dataset.dataset_id)
    cloud.config.check_location(name, dataset.location, "The backup dataset must be there.")
    if dataset.default_partition_expiration_ms:
        raise InputError(
            f"The backup dataset {name} has a default partition expiration, which its snapshots "
            "would inherit, and so lose rows. Remove it."
        )
