"""Drawing the map: observe, then judge."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import replace

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.erasure._map.judging import draw_map, with_flows
from bq_steward.erasure._map.listing import list_shapes
from bq_steward.erasure._model.places import CHANGED, Map
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import cause_of, is_passing
from bq_steward.runtime.names import TableName

Link = tuple[TableName, TableName]


def find_identifiers(cloud: Cloud) -> Map:
    """The map without what is downstream, for which the worker has no rights. It costs one job."""
    config = cloud.config
    section = required(config.erasure, "erasure")
    changeable = {dataset.project for dataset in required(config.purge, "purge").datasets}
    globs = [glob for kind in section.identifiers.values() for glob in kind.columns]
    globs += [name for names in section.redact.values() for name in names]
    projects = sorted(set(section.projects) or changeable)
    return draw_map(list_shapes(cloud, projects, (g.replace("`", "") for g in globs)), config)


def read_map(cloud: Cloud) -> Map:
    """Where identifiers are, and what is built from those tables. It changes nothing."""
    from bq_steward.warehouse._dependents import downstream_of  # the worker lacks its libraries

    found = find_identifiers(cloud)
    roots = [area.table for area in found.having(*CHANGED)]
    if not roots:
        return found
    try:
        flows = downstream_of(cloud, [place.table for place in found.places(*CHANGED)])
    except (BadRequest, Forbidden, NotFound) as error:
        if is_passing(error):
            raise
        return replace(found, gaps=[f"What is built from what cannot be read: {cause_of(error)}"])
    section = required(cloud.config.erasure, "erasure")
    found = with_flows(found, _origins(roots, flows.links), _stages(flows.links), section)
    return replace(found, gaps=flows.gaps)


def _origins(roots: Collection[TableName], links: Iterable[Link]) -> dict[TableName, TableName]:
    """For each table that can be reached, the nearest root."""
    targets = defaultdict(list)
    for source, target in links:
        targets[source].append(target)
    origins = {root: root for root in roots}
    waiting = deque(roots)
    while waiting:
        source = waiting.popleft()
        for target in targets[source]:
            if target not in origins:
                origins[target] = origins[source]
                waiting.append(target)
    return origins


def _stages(links: Iterable[Link]) -> dict[TableName, int]:
    """The longest way from a source. Tables that feed each other share a stage."""
    import networkx

    cycles = networkx.condensation(networkx.DiGraph(list(links)))
    return {
        table: stage
        for stage, generation in enumerate(networkx.topological_generations(cycles))
        for cycle in generation
        for table in cycles.nodes[cycle]["members"]
    }
