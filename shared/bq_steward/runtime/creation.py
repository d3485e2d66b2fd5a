"""Creating the datasets and tables that we need, when nothing was deployed."""

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import DatasetName
from bq_steward.runtime.queries import current_user

#: Datasets and tables that we create have this label, with their purpose as its value.
OWNER_LABEL = "bq-steward"


def create_dataset(cloud: Cloud, name: DatasetName, purpose: str) -> None:
    dataset = private_dataset(cloud, name)
    dataset.labels = {OWNER_LABEL: purpose}
    cloud.bigquery.create_dataset(dataset, exists_ok=True, **cloud.limits)


def private_dataset(cloud: Cloud, name: DatasetName) -> bigquery.Dataset:
    """For owners only. By default a project's viewers could read it, and its editors write it."""
    account = current_user(cloud)
    kind = "iamMember" if account.startswith("principal://") else "userByEmail"
    dataset = bigquery.Dataset(bigquery.DatasetReference(name.project, name.dataset))
    dataset.location = cloud.config.location
    dataset.access_entries = [
        bigquery.AccessEntry("OWNER", "specialGroup", "projectOwners"),
        bigquery.AccessEntry("OWNER", kind, account),
    ]
    return dataset


def create_table(cloud: Cloud, table: bigquery.Table, purpose: str) -> None:
    """Create `table` unless it exists, and its dataset if that is missing."""
    table.labels = {**table.labels, OWNER_LABEL: purpose}
    # The table comes first: a deployed function may create tables, but no dataset.
    try:
        cloud.bigquery.create_table(table, exists_ok=True, **cloud.limits)
    except NotFound:
        create_dataset(cloud, DatasetName(table.project, table.dataset_id), purpose)
        cloud.bigquery.create_table(table, exists_ok=True, **cloud.limits)
