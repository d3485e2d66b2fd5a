"""Batches, as the erasure job asks for them."""

import hashlib

from bq_steward.purge import BatchAsk, IdColumn, Kind, Part, load_request, plan_batch
from bq_steward.runtime.names import TableName
from bq_steward.runtime.templates import Sql

KINDS = (Kind(name="user"), Kind(name="email", ignore_case=True))
KEY = "the-key-0815"


def part(target, redact=None, stage=0, **columns):
    """`items__owner="user"` says that `items.owner` holds user ids."""
    paths = [IdColumn(path=name.replace("__", "."), kind=kind) for name, kind in columns.items()]
    return Part(target=TableName.parse(target), columns=paths, redact=redact, stage=stage)


def ask_for(sandbox, register, people, *parts, keyed=True, **more):
    """`people` are pairs of a kind and an identifier, and are stored in the table `register`."""
    key = TableName.parse(f"{register}_key") if keyed else None
    if keyed:
        sandbox.table(str(key), {"secret": "STRING"}, [{"secret": KEY}])
        people = [(kind, hashlib.sha256(f"{KEY}{id}".encode()).hexdigest()) for kind, id in people]
    rows = [{"kind": kind, "id": id} for kind, id in people]
    sandbox.table(register, {"kind": "STRING", "id": "STRING"}, rows)
    return BatchAsk(KINDS, parts, Sql(f"SELECT kind, id FROM `{register}`"), key, **more)


def planned(cloud, ask):
    return load_request(cloud, plan_batch(cloud, ask).id)
