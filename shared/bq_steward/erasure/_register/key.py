"""The register's key, and hashing with it here as BigQuery does there.

The key goes in by a load job and comes out by tabledata.list, and queries read it from its table.
So it is in no SQL text, parameter, result table or log.
"""

import hashlib
import secrets
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from google.api_core.exceptions import Conflict, NotFound
from google.cloud import bigquery

from bq_steward.erasure._model.standing import Person
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.creation import create_table
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.jobs import run_load
from bq_steward.runtime.names import TableName

DATASET = "erasure_register"

_SCHEMA = [bigquery.SchemaField("secret", "STRING", "REQUIRED")]


@dataclass(frozen=True)
class Key:
    secret: str = field(repr=False)

    def digest(self, text: str) -> str:
        return hashlib.sha256((self.secret + text).encode()).hexdigest()

    def digests(self, text: str) -> tuple[str, str]:
        """As it is, and as `ignore_case` sees it: that option may change, and the text is gone."""
        return self.digest(text), self.digest(folded(text))

    @property
    def check(self) -> str:
        return self.digest("")[:16]


def folded(text: str) -> str:
    """`TRIM(NORMALIZE_AND_CASEFOLD(text, NFKC))`"""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def key_table(cloud: Cloud) -> TableName:
    return cloud.config.state_dataset(DATASET).table("key")


def read_key(cloud: Cloud, people: Iterable[Person]) -> Key | None:
    """Under another key nobody would be found, and all would seem erased: that is an error."""
    name = key_table(cloud)
    found: list[str] = []
    with suppress(NotFound):
        found = [row[0] for row in cloud.bigquery.list_rows(str(name), _SCHEMA, 2, **cloud.limits)]
    key = Key(found[0]) if len(found) == 1 else None
    checks = {person.entry.key_check for person in people if not person.release}
    if len(found) > 1 or checks - {key and key.check}:
        raise StewardError(
            f"{name} no longer holds the key with which people were registered, so nobody can be "
            "found. Bring it back by time travel, or `erasure withdraw` each request and add its "
            "file again."
        )
    return key


def make_key(cloud: Cloud) -> Key:
    name = key_table(cloud)
    table = bigquery.Table(str(name), _SCHEMA)
    table.description = "The key of the erasure register's hashes. Never change it."
    create_table(cloud, table, "state")
    with suppress(Conflict):  # another `add` was first, and its key counts
        run_load(
            cloud,
            name,
            _SCHEMA,
            [{"secret": secrets.token_hex(32)}],
            step="erasure-key",
            only_if_empty=True,
        )
    key = read_key(cloud, ())
    if key is None:
        raise StewardError(f"{name} is empty, although a key was just written. Try again.")
    return key
