"""dbt's manifest.json, and settings for its dbt_project.yml."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.text_files import decode, read_bytes

MAX_MANIFEST_BYTES = 500 * 2**20
_MAX_FOLDER_DEPTH = 50


@dataclass(frozen=True)
class DbtNode:
    #: model, snapshot, seed, test, exposure and so on.
    kind: str
    enabled: bool
    depends_on: tuple[str, ...]
    #: Of a model, snapshot or seed: its path in its block of dbt_project.yml, and its table.
    path: tuple[str, ...] = ()
    table: TableName | None = None


class _Model(BaseModel):
    fqn: list[str] = Field(min_length=2, max_length=_MAX_FOLDER_DEPTH)
    database: str
    dataset: str = Field(alias="schema")
    alias: str


def read_manifest(manifest: Path) -> dict[str, DbtNode]:
    """The nodes by their ids, the disabled ones too."""
    text = decode(read_bytes(manifest, max_bytes=MAX_MANIFEST_BYTES), str(manifest))
    advice = "Expected the target/manifest.json that `dbt parse` writes for BigQuery."
    try:
        whole = json.loads(text)
        others = ((whole.get(part) or {}).items() for part in ("exposures", "semantic_models"))
        disabled = (
            (key, nodes[0]) for key, nodes in (whole.get("disabled") or {}).items() if nodes
        )
        return {key: _node(node, enabled=False) for key, node in disabled} | {
            key: _node(node, enabled=True) for key, node in chain(whole["nodes"].items(), *others)
        }
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise InputError(f'{manifest}: a model has no usable "{key}". {advice}') from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{manifest} is no dbt manifest. {advice}") from None


def nested(settings: Mapping[tuple[str, ...], Mapping[str, Any]]) -> dict[str, Any]:
    """Each path's settings, as the tree that dbt_project.yml holds."""
    tree: dict[str, Any] = {}
    for path, values in settings.items():
        branch = tree
        for name in path:
            branch = branch.setdefault(name, {})
        branch.update(values)
    return tree


def _node(node: Any, *, enabled: bool) -> DbtNode:
    kind = str(node["resource_type"])
    needs = tuple(map(str, node.get("depends_on", {}).get("nodes", ())))
    if kind not in ("model", "snapshot", "seed"):
        return DbtNode(kind, enabled, needs)
    model = _Model.model_validate(node)
    table = TableName(model.database, model.dataset, model.alias)
    return DbtNode(kind, enabled, needs, tuple(model.fqn), table)
