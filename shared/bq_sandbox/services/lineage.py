"""The Data Lineage API's two searches. Imported links are in every location, for ever."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import invalid
from bq_sandbox.footprint import Footprint
from bq_sandbox.world import Call, page, present

_LINKS_PER_CHUNK = 500
_RETENTION = timedelta(days=30)
_SHARD = re.compile(r"(.+?)(?:_?\d{8}|(?:_\d*)?\*)")


class Graph:
    def __init__(self) -> None:
        self.targets: dict[str, dict[str, None]] = defaultdict(dict)
        self.sources: dict[str, dict[str, None]] = defaultdict(dict)
        #: Where and when a job last made each link. None for an imported one.
        self._made: dict[tuple[str, str], tuple[str, datetime] | None] = {}

    def add(self, source: str, target: str, made: tuple[str, datetime] | None = None) -> None:
        self.targets[source][target] = self.sources[target][source] = None
        self._made[source, target] = self._made.get((source, target), made) and made

    def links(
        self,
        name: str,
        downstream: bool,
        locations: Collection[str] = (),
        now: datetime | None = None,
    ) -> list[tuple[str, str]]:
        others = (self.targets if downstream else self.sources).get(name, ())
        return [
            link
            for link in ((name, other) if downstream else (other, name) for other in others)
            if not (made := self._made[link])
            or (now and made[0] in locations and now - made[1] < _RETENTION)
        ]


def add(call: Call) -> Json:
    graph = call.world.service(Graph)
    for source, target in call.body["links"]:
        graph.add(source, target)
    return {"imported": len(call.body["links"])}


def record(call: Call, job: Json, footprint: Footprint) -> None:
    """Link what a job read to what it wrote, and the views that it read to their sources."""
    configuration = job["configuration"]
    written = configuration[configuration["jobType"].lower()].get("destinationTable")
    # Google lists DDL, DML and copies, but not a SELECT with a destination.
    is_select = job["statistics"].get("query", {}).get("statementType") == "SELECT"
    destination = Ref.of(written) if written and not is_select else None
    made = job["jobReference"]["location"].lower(), call.world.now()
    for source, view in footprint.inputs:
        if target := view or destination:
            call.world.service(Graph).add(_full_name(source), _full_name(target), made)


def _full_name(ref: Ref) -> str:
    shard = _SHARD.fullmatch(ref.table)
    parts = ref._replace(table=shard[1]) if shard else ref
    quoted = (f"`{part}`" if re.search(r"[:.\s]", part) else part for part in parts)
    return f"bigquery:{'sharded:' if shard else ''}{'.'.join(quoted)}"


def links(call: Call) -> Json:
    body = call.body
    _admit(call)
    call.need("datalineage.events.get", call.ref)
    side = next((key for key in ("source", "sources", "target", "targets") if key in body), None)
    names = set(_names(body[side].get("entities", [body[side]]))) if side else set()
    if not side or len(names) != 1:
        raise invalid("Name a source or a target; all entities must share one name.")
    found = call.world.service(Graph).links(
        names.pop(), side.startswith("source"), [call.named["location"]], call.world.now()
    )
    items, token = page(found, body.get("pageToken"), min(body.get("pageSize") or 10, 100))
    parent = f"projects/{call.ref.project}/locations/{call.named['location']}"
    now = call.world.now().strftime("%Y-%m-%dT%H:%M:%SZ")
    shown = [
        _link(link)
        | {"name": f"{parent}/links/{hashlib.sha256(repr(link).encode()).hexdigest()[:32]}"}
        | {"startTime": now, "endTime": now}
        for link in items
    ]
    return present(links=shown, nextPageToken=token)


def walk(call: Call) -> list[Json]:
    body, location = call.body, call.named["location"]
    _admit(call)
    limits = body.get("limits", {})
    depth_limit, most = limits.get("maxDepth") or 5, limits.get("maxResults") or 1000
    if location not in body.get("locations", ()) or depth_limit > 100 or most > 10_000:
        raise invalid("locations must hold the parent's; the limits are depth 100, 10,000 links.")
    if body.get("direction") not in (1, 2, "DOWNSTREAM", "UPSTREAM"):
        raise invalid("direction is required.")
    frontier = _names(body.get("rootCriteria", {}).get("entities", {}).get("entities", []))
    if call.world.settings.lineage_unreachable:
        return [{"unreachable": [f"projects/{call.ref.project}/locations/{location}"]}]
    graph, downstream = call.world.service(Graph), body["direction"] in (1, "DOWNSTREAM")
    seen, found = set(frontier), list[Json]()
    visible = body["locations"], call.world.now()
    for depth in range(1, depth_limit + 1):
        level = [link for name in frontier for link in graph.links(name, downstream, *visible)]
        room = most - len(found)
        found += [_link(link) | {"depth": depth, "location": location} for link in level[:room]]
        if len(found) == most:  # cut short, and nothing in the reply says so
            break
        frontier = list(
            dict.fromkeys(ends[downstream] for ends in level if ends[downstream] not in seen)
        )
        seen.update(frontier)
    starts = range(0, len(found), _LINKS_PER_CHUNK)
    return [{"links": found[start : start + _LINKS_PER_CHUNK]} for start in starts] or [{}]


def _admit(call: Call) -> None:
    location = call.named["location"]
    if location != location.lower():
        raise invalid(f"Invalid location {location}: lineage locations are in lower case.")
    call.world.limit_rate("read requests", (call.ref.project, call.user, location), 1000, 60, 429)


def _names(entities: list[Json]) -> list[str]:
    if not 0 < len(entities) <= 20:
        raise invalid("A search takes from 1 to 20 entities.")
    return list(dict.fromkeys(entity["fullyQualifiedName"] for entity in entities))


def _link(ends: tuple[str, str]) -> Json:
    return {"source": {"fullyQualifiedName": ends[0]}, "target": {"fullyQualifiedName": ends[1]}}
