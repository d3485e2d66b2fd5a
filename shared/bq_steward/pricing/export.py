"""The routes for schedulers that do not call our API: as plain data, and as dbt's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bq_steward.pricing.naming import mart_of
from bq_steward.pricing.routes import Directions, directions, read_routes
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import Model, Target
from bq_steward.runtime.errors import InputError, StewardError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted
from bq_steward.warehouse._dbt import MAX_MANIFEST_BYTES as MAX_MANIFEST_BYTES
from bq_steward.warehouse._dbt import nested, read_manifest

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
    nodes = [node for node in read_manifest(manifest).values() if node.enabled]

    def tables(kind: str) -> _Tables:
        return {n.path: mart_of(n.table) for n in nodes if n.kind == kind and n.table}

    return tables("model"), tables("snapshot")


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
    settings = {}
    left_out: dict[Model, int] = {}
    for path, route in routed.items():
        if route.reservation is None:
            left_out[route.route] = left_out.get(route.route, 0) + 1
            continue
        settings[path] = {"+reservation": route.reservation}
    tree = nested(settings)
    notes = [
        f"Left out {counted(count, 'model')} routed to {model}: dbt routes by reservation, "
        f"so set pricing.targets.{model}.reservation."
        for model, count in left_out.items()
    ]
    if not tree:
        raise InputError(" ".join(notes))
    return DbtSettings(tree.get("models", {}), notes, tree.get("snapshots", {}))
