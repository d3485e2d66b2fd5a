"""What an erasure does about each table. Pure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate

from bq_steward import purge
from bq_steward.erasure._model.places import CHANGED, Area, Holder, Map, Place, Status, is_project
from bq_steward.runtime.config.erasure import ErasureConfig
from bq_steward.runtime.config.model import STATE_DATASETS, Config, required
from bq_steward.runtime.errors import suggestion
from bq_steward.runtime.names import TableName
from bq_steward.warehouse.columns import Column, Schema
from bq_steward.warehouse.shards import family_of

#: `has_email` and `last_email` match a glob, and say nothing of who somebody is.
_NO_IDENTIFIER = ("BOOL", "DATE", "DATETIME", "TIME", "TIMESTAMP", "INTERVAL", "GEOGRAPHY", "RANGE")
_STORED = ("BASE TABLE", "CLONE")
_COPIES = {
    "SNAPSHOT": "A snapshot cannot be changed. Its rows last until it expires or is dropped.",
    "MATERIALIZED VIEW": "A materialized view keeps its rows until BigQuery refreshes it.",
}
_UNREADABLE = "Its schema was not understood."
_BACKUPS = "The backups of purges, which expire after `purge.backup_days`."
_RETIRED = (
    "The backup of a retired table. `unused restore` will not bring erased rows back unasked."
)


@dataclass(frozen=True, slots=True)
class Shape:
    """Tables that are alike in all that matters here."""

    #: INFORMATION_SCHEMA's `table_type`.
    kind: str
    #: None if it was not understood.
    schema: Schema | None
    tables: Sequence[TableName]


@dataclass(frozen=True)
class Listing:
    shapes: Sequence[Shape]
    #: The datasets and projects that could not be looked into, and why.
    unseen: Mapping[TableName, str]


def draw_map(listing: Listing, config: Config) -> Map:
    section = required(config.erasure, "erasure")
    backups = required(config.purge, "purge").backup_dataset
    own = {config.state_dataset(job) for job in STATE_DATASETS if job != "retired"}
    find = _finder(section)
    places: list[Place] = []
    directories, stored, has_backups = [], set(), False
    for shape in listing.shapes:
        known: dict[object, tuple[Holder, ...]] = {}
        for table in shape.tables:
            has_backups |= table.parent == backups
            if table.parent in own or table.parent == backups:
                continue
            holders = find(table, shape.schema, known) if shape.schema else ()
            place = _place(table, shape, holders, config)
            if table in section.directories:
                directories.append(place)
            if shape.kind != "VIEW":
                places.append(place)
            if shape.kind in _STORED:
                stored.add(family_of(table))
    areas = [_checked(area, section) for area in _areas(places)]
    if has_backups:
        areas.append(Area(backups.table("*"), "copy", _BACKUPS))
    for name, cause in listing.unseen.items():
        glob = section.exemption(name)
        areas.append(
            Area(name, "exempt", section.exempt[glob]) if glob else Area(name, "uncovered", cause)
        )
    names = {place.table for place in places} | stored | listing.unseen.keys()
    return Map(
        sorted(areas, key=lambda area: area.table),
        sorted(directories, key=lambda place: place.table),
        frozenset(stored),
        list(_mistakes(section, names, directories)),
    )


def with_flows(
    found: Map,
    sources: Mapping[TableName, TableName],
    stages: Mapping[TableName, int],
    config: ErasureConfig,
) -> Map:
    """`sources` gives, for each table that is built from a covered one, such a one."""
    areas = [replace(area, stage=stages.get(area.table, 0)) for area in found.areas]
    listed = {family_of(area.table) for area in areas}
    for table in (sources.keys() & found.stored) - listed:
        glob = config.exemption(table)
        cause = f"It is built from {sources[table]}, and has no known identifier column."
        areas.append(
            Area(table, "exempt", config.exempt[glob]) if glob else Area(table, "downstream", cause)
        )
    return replace(found, areas=sorted(areas, key=lambda area: area.table))


def _finder(
    section: ErasureConfig,
) -> Callable[[TableName, Schema, dict[object, tuple[Holder, ...]]], tuple[Holder, ...]]:
    """Finds a table's identifier columns. Tables of one schema share the answer through `known`."""
    globs = [
        (name, glob.replace("`", ""))
        for name, kind in section.identifiers.items()
        for glob in kind.columns
    ]
    rules = [(name, re.compile(translate(glob), re.I), "." in glob) for name, glob in globs]
    # Those that may begin with a table's name, by that beginning.
    owners = [
        re.compile(translate(".".join(g.split(".")[:3])), re.I)
        for _, g in globs
        if g.count(".") >= 3
    ]

    def find(
        table: TableName, schema: Schema, known: dict[object, tuple[Holder, ...]]
    ) -> tuple[Holder, ...]:
        family = family_of(table)
        owner = family if any(each.match(str(family)) for each in owners) else None
        if owner not in known:
            known[owner] = tuple(_holders(schema.columns, (), owner))
        return known[owner]

    def _holders(
        columns: Sequence[Column], above: tuple[Column, ...], owner: TableName | None
    ) -> Iterator[Holder]:
        for column in columns:
            path = (*above, column)
            inner = list(_holders(column.fields, path, owner))
            yield from inner
            if inner or column.type.partition("<")[0] in _NO_IDENTIFIER:
                continue
            dotted = ".".join(each.name for each in path)
            paths = [dotted, f"{owner}.{dotted}"] if owner else [dotted]
            kinds = (
                n
                for n, rule, is_path in rules
                if any(map(rule.match, paths if is_path else [column.name]))
            )
            for kind in dict.fromkeys(kinds):
                yield Holder(kind, section.identifiers[kind].ignore_case, path)

    return find


def _place(table: TableName, shape: Shape, holders: tuple[Holder, ...], config: Config) -> Place:
    section = required(config.erasure, "erasure")
    schema = shape.schema or Schema(())
    misfit = next((each for each in holders if each.path[-1].type not in purge.ID_TYPES), None)
    redact = _redacted_columns(table, section)

    def place(status: Status, reason: str = "") -> Place:
        searchable = bool(holders) and not misfit and shape.kind in _STORED
        return Place(table, status, reason, holders, (), schema.partitioned_by, searchable)

    if glob := section.exemption(table) or section.exemption(family_of(table)):
        return place("exempt", section.exempt[glob])
    if table.parent == config.state_dataset("retired"):
        return place("copy", _RETIRED)
    if shape.kind in _COPIES:
        return place("copy", _COPIES[shape.kind])
    if shape.schema is None:
        return place("uncovered", _UNREADABLE)
    if shape.kind not in _STORED:
        return place("uncovered", f"It is {shape.kind.lower()}: erase the rows at their source.")
    if table.parent not in required(config.purge, "purge").datasets:
        return place("uncovered", f"{table.parent} is not in `purge.datasets`.")
    if misfit:
        kind = misfit.path[-1].type
        advice = (
            "Name its field"
            if kind == "STRUCT"
            else f"Identifiers need {', '.join(purge.ID_TYPES)}"
        )
        return place("uncovered", f'Its column "{misfit.name}" is {kind}. {advice}.')
    if redact is None:
        return place("covered")
    # A family's older shards may lack a column that was added since.
    present = tuple(name for name in redact if schema.find(name.split(".")))
    if cause := purge.why_unredactable(schema, [*present, *(each.name for each in holders)]):
        return place("uncovered", cause)
    return replace(place("redacted", "Its rows stay, with NULL for the person."), redact=present)


def _redacted_columns(table: TableName, section: ErasureConfig) -> tuple[str, ...] | None:
    """To name one shard is to name its family, so that no row is deleted by that slip."""
    lists = [own for name, own in section.redact.items() if family_of(name) == family_of(table)]
    return tuple(name.replace("`", "") for own in lists for name in own) if lists else None


def _areas(places: Sequence[Place]) -> Iterator[Area]:
    by_family = defaultdict(list)
    for place in sorted(places, key=lambda each: each.table):
        by_family[family_of(place.table)].append(place)
    for family, shards in by_family.items():
        alike = defaultdict(list)
        for place in shards:
            if place.holders or place.reason == _UNREADABLE:
                alike[place.status, place.reason].append(place)
        if not alike:
            continue
        main = max(alike, key=lambda key: (key[0] in CHANGED, len(alike[key])))
        own = alike.pop(main)
        names = {place.table for place in own}
        others = [place.table for place in shards if place.table not in names]
        yield Area(family, *main, own, others)
        for place in (place for rest in alike.values() for place in rest):
            yield Area(place.table, place.status, place.reason, [place])


def _checked(area: Area, section: ErasureConfig) -> Area:
    """A column to redact that no shard has is a slip, and the one that was meant would stay."""
    if area.status == "redacted":
        for name in _redacted_columns(area.table, section) or ():
            if name not in area.redact:
                return replace(
                    area, status="uncovered", reason=f'It has no column "{name}" to redact.'
                )
    return area


def _mistakes(
    section: ErasureConfig, names: set[TableName], directories: Sequence[Place]
) -> Iterator[str]:
    if any(map(is_project, names)):
        return  # what is missing may be in there, and the map says that
    spelled = [str(name) for name in names]
    for table in section.redact:
        if family_of(table) not in names:
            advice = suggestion(str(table), spelled)
            yield f"`erasure.redact` names {table}, which is no table.{advice}"
    found = {place.table: place for place in directories}
    for table in section.directories:
        if table not in found:
            yield (
                f"`erasure.directories` names {table}, which is no table in `erasure.projects`."
                f"{suggestion(str(table), spelled)}"
            )
        elif len({each.kind for each in usable(found[table])}) < 2:
            yield f"The directory {table} ties nothing together: it needs two kinds of identifier."


def usable(place: Place) -> tuple[Holder, ...]:
    return tuple(each for each in place.holders if each.path[-1].type in purge.ID_TYPES)
