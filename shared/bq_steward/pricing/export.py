"""The routes for schedulers that do not call our API: as plain data, and as dbt's settings."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from bq_steward.pricing.naming import mart_of
from bq_steward.pricing.routes import Directions, directions, read_routes
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import Model, Target
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.text_files import decode, read_bytes
from bq_steward.runtime.wording import counted

MAX_MANIFEST_BYTES = 500 * 2**20
_MAX_FOLDER_DEPTH = 50

#: The table of each dbt node, by the node's path in its block of dbt_project.yml.
_Tables = Mapping[tuple[str, ...], TableName]


@dataclass(frozen=True)
class Default:
    route: Model
    project: str | None
    reservation: str | None


@dataclass(frozen=True)
class Export:
    #: For any mart that is not listed.
    default: Default
    routes: list[Directions]


@dataclass(frozen=True)
class DbtSettings:
    #: The `models:` block of dbt_project.yml.
    models: dict[str, Any]
    notes: list[str]
    #: Its `snapshots:` block.
    snapshots: dict[str, Any] = field(default_factory=dict)


class _Model(BaseModel):
    fqn: list[str] = Field(min_length=2, max_length=_MAX_FOLDER_DEPTH)
    database: str
    dataset: str = Field(alias="schema")
    alias: str


def export_routes(cloud: Cloud) -> Export:
    """Unlike a lookup, this fails when the store does: an empty export would undo every route."""
    pricing = required(cloud.config.pricing, "pricing")
    stored = read_routes(cloud)
    if not any(route.is_fresh(pricing, cloud.now()) for route in stored.values()):
        raise StewardError("No fresh route is stored. Run `bq-steward pricing refresh` first.")
    target = pricing.targets.get(pricing.default, Target())
    routes = [directions(cloud, table, stored[table]) for table in sorted(stored)]
    return Export(Default(pricing.default, target.project, target.reservation), routes)


def export_dbt(cloud: Cloud, manifest: Path) -> DbtSettings:
    models, snapshots = read_dbt_nodes(manifest)
    return dbt_settings(export_routes(cloud), models, snapshots)


def read_dbt_models(manifest: Path) -> dict[tuple[str, ...], TableName]:
    return dict(read_dbt_nodes(manifest)[0])


def read_dbt_nodes(manifest: Path) -> tuple[_Tables, _Tables]:
    """The models and the snapshots in dbt's manifest.json."""
    text = decode(read_bytes(manifest, max_bytes=MAX_MANIFEST_BYTES), str(manifest))
    advice = "Expected the target/manifest.json that `dbt parse` writes for BigQuery."
    try:
        nodes = json.loads(text)["nodes"].values()
        return _tables(nodes, "model"), _tables(nodes, "snapshot")
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise InputError(f'{manifest}: a model has no usable "{key}". {advice}') from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{manifest} is no dbt manifest. {advice}") from None


def _tables(nodes: Iterable[Any], kind: str) -> _Tables:
    models = (_Model.model_validate(node) for node in nodes if node["resource_type"] == kind)
    return {tuple(m.fqn): mart_of(TableName(m.database, m.dataset, m.alias)) for m in models}


def dbt_settings(export: Export, models: _Tables, snapshots: _Tables | None = None) -> DbtSettings:
    routes = {each.table: each for each in export.routes}
    routed = {
        (block, *path): routes[table]
        for block, tables in (("models", models), ("snapshots", snapshots or {}))
        for path, table in sorted(tables.items())
        if table in routes
    }
    if not routed:
        raise InputError(
            "No model of the manifest builds a mart that has a route. "
            "Write the manifest for the production target: `dbt parse --target NAME`."
        )
    tree: dict[str, Any] = {}
    left_out: dict[Model, int] = {}
    for path, route in routed.items():
        if route.reservation is None:
            left_out[route.route] = left_out.get(route.route, 0) + 1
            continue
        branch = tree
        for name in path:
            branch = branch.setdefault(name, {})
        branch["+reservation"] = route.reservation
    notes = [
        f"Left out {counted(count, 'model')} routed to {model}: dbt routes by reservation, "
        f"so set pricing.targets.{model}.reservation."
        for model, count in left_out.items()
    ]
    if not tree:
        raise InputError(" ".join(notes))
    return DbtSettings(tree.get("models", {}), notes, tree.get("snapshots", {}))
