"""What to switch off, so that due and retired tables are not built again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import some
from bq_steward.unused._model.findings import Writer
from bq_steward.unused._stages.status import TableStage, read_status
from bq_steward.warehouse._dbt import DbtNode, nested, read_manifest
from bq_steward.warehouse.shards import family_of

_BLOCKS = {"model": "models", "snapshot": "snapshots", "seed": "seeds"}


@dataclass(frozen=True)
class Pipeline:
    table: TableName
    stage: str
    writer: Writer

    def __str__(self) -> str:
        job, day = self.writer.last_job, self.writer.last_write.date()
        return f"{self.writer}: writes {self.table} ({self.stage}), last on {day} in the job {job}"


@dataclass(frozen=True)
class SwitchOff:
    #: The writers that `settings` does not cover.
    pipelines: Sequence[Pipeline]
    #: Blocks of dbt_project.yml.
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()


def export_writers(cloud: Cloud, manifest: Path | None = None) -> SwitchOff:
    nodes = read_manifest(manifest) if manifest else {}
    return switch_off(read_status(cloud).tables, nodes)


def switch_off(stages: Iterable[TableStage], nodes: Mapping[str, DbtNode]) -> SwitchOff:
    going = {
        each.table: each
        for each in stages
        if each.stage == "due" or (each.was_retired and each.stage != "restored")
    }
    built = {
        key: family_of(node.table)
        for key, node in nodes.items()
        if node.kind in _BLOCKS and node.table and family_of(node.table) in going
    }
    off, notes = _without_the_needed(built, nodes)
    paths = ((_BLOCKS[nodes[key].kind], *nodes[key].path) for key in sorted(off))
    covered = {built[key] for key in off}
    pipelines = [
        Pipeline(table, each.stage, each.writer)
        for table, each in going.items()
        # A shard that went alone leaves its family, and so its writer, at work.
        if each.writer and table not in covered and family_of(table) == table
    ]
    return SwitchOff(pipelines, nested({path: {"+enabled": False} for path in paths}), notes)


def _without_the_needed(
    built: Mapping[str, TableName], nodes: Mapping[str, DbtNode]
) -> tuple[set[str], list[str]]:
    """dbt refuses to run a project in which an enabled node depends on a disabled one.

    A setting also holds for all that lies below its path, as in a folder of the model's name.
    """
    off = set(built)
    notes: list[str] = []
    # dbt disables the tests of a disabled model by itself.
    enabled = {key for key, node in nodes.items() if node.enabled and "test" not in node.kind}
    while True:
        needing: dict[str, list[str]] = {}
        paths = {(nodes[key].kind, *nodes[key].path): key for key in off}
        for key in sorted(enabled - off):
            node = nodes[key]
            above = (paths.get((node.kind, *node.path[:end]), "") for end in range(len(node.path)))
            for needed in off.intersection([*node.depends_on, *above]):
                needing.setdefault(needed, []).append(key)
        if not needing:
            return off, notes
        off -= needing.keys()
        notes += [
            f"{key} is left enabled, since disabling it would break {some(others, 3)}."
            for key, others in sorted(needing.items())
        ]
