"""Searching the Data Lineage API for all that lies downstream of many entities."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from google.api_core import exceptions as api

from bq_steward.runtime._pacing import wait_turn
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import PassingFault, describe
from bq_steward.warehouse.edges import Link, distances

RETENTION_DAYS = 30
MAX_LINKS = 10_000
#: Of Google's 1,000, which the user's other tools share.
READS_PER_MINUTE = 950
_MAX_DEPTH = 100
_MAX_ENTITIES = 20
_PAGE_SIZE = 100
_WORKERS = 8
#: Where a search brings more links than this for each entity that it settles, it is going over
#: old ground, and the next one goes less deep.
_WASTEFUL = 50


@dataclass
class Search:
    """A search in progress. `pending` and `settled` are all that it needs to go on elsewhere."""

    pending: deque[str]
    #: Entities whose own links have all been found.
    settled: set[str] = field(default_factory=set)
    links: set[Link] = field(default_factory=set)
    #: Why the search was given up, and whether that was because the API is not enabled.
    gap: str | None = None
    is_off: bool = False
    #: When the latest calls were made, for the quota.
    sent: deque[float] = field(default_factory=lambda: deque(maxlen=READS_PER_MINUTE))


@dataclass(frozen=True)
class _Found:
    links: Sequence[Link]
    settled: Iterable[str]


def search_lineage(cloud: Cloud, search: Search) -> None:
    """Carry `search` on until nothing is pending or the deadline comes. A fault loses nothing."""
    if not search.pending:
        return
    api_calls = _Calls(cloud, search.sent)
    depth, width = _MAX_DEPTH, 1
    with ThreadPoolExecutor(_WORKERS) as pool:
        while batches := _take(search, width, _MAX_ENTITIES if api_calls.streams else 1):
            before, received = len(search.settled), 0
            try:
                for found in pool.map(api_calls.search, batches, [depth] * len(batches)):
                    received += len(found.links)
                    _absorb(search, found)
            except (api.Forbidden, api.BadRequest, api.NotFound) as error:
                _give_up(search, error)
                return
            finally:
                if search.gap is None:
                    asked = (entity for batch in batches for entity in batch)
                    search.pending.extendleft(e for e in asked if e not in search.settled)
            wasteful = received > _WASTEFUL * (len(search.settled) - before)
            depth = max(min(depth, 8) // 2, 1) if wasteful else min(depth * 2, _MAX_DEPTH)
            # The first searches may settle most of the graph, so they run before the others.
            width = min(width * 2, _WORKERS)
            cloud.progress("Searching lineage", len(search.settled), None)
            if cloud.seconds_left() <= 0:
                break
    search.pending = deque(e for e in dict.fromkeys(search.pending) if e not in search.settled)


def _take(search: Search, count: int, size: int) -> list[list[str]]:
    taken: dict[str, None] = {}
    while search.pending and len(taken) < count * size:
        if (entity := search.pending.popleft()) not in search.settled:
            taken[entity] = None
    entities = list(taken)
    return [entities[start : start + size] for start in range(0, len(entities), size)]


def _absorb(search: Search, found: _Found) -> None:
    search.links.update(found.links)
    search.settled.update(found.settled)
    frontier = dict.fromkeys(target for _, target in found.links if target not in search.settled)
    # Nearest first: an entity's search settles those below it.
    search.pending.extendleft(reversed(frontier))


def _give_up(search: Search, error: Exception) -> None:
    said = describe(error)
    search.pending.clear()
    search.is_off = "SERVICE_DISABLED" in str(error) or "has not been used in project" in said
    search.gap = (
        "The Data Lineage API is not enabled, so edges come from jobs and views alone."
        if search.is_off
        else f"Data Lineage cannot be searched: {said}"
    )


class _Calls:
    """The API's two searches, within its quota."""

    def __init__(self, cloud: Cloud, sent: deque[float]) -> None:
        self._cloud = cloud
        self._client = cloud.clients.lineage
        self._location = cloud.config.location.lower()
        self._parent = f"projects/{cloud.config.project}/locations/{self._location}"
        self._sent = sent
        self.streams = True

    def search(self, entities: Sequence[str], depth: int) -> _Found:
        """Settles at least one of `entities`, or finds that streaming is unavailable."""
        if not self.streams:
            return self._page(entities[0])
        try:
            links, whole = self._cloud.limits["retry"](self._stream)(entities, depth)
        except (api.MethodNotImplemented, api.NotFound):
            self.streams = False
            return _Found((), ())
        except api.BadRequest:  # one name that it dislikes must not hide the others
            links, whole = [], False
        if not whole:
            return _joined([_Found(links, ()), *map(self._page, entities)])
        levels = distances(entities, links)
        if len(links) < MAX_LINKS:
            return _Found(links, [entity for entity, level in levels.items() if level < depth])
        # The search is breadth first, so only the deepest links that it reached are incomplete.
        cut = max(levels.get(source, 0) for source, _ in links)
        if cut > 0:
            return _Found(links, [entity for entity, level in levels.items() if level < cut])
        if len(entities) == 1:
            return self._page(entities[0])
        middle = len(entities) // 2
        return _joined([self.search(entities[:middle], 1), self.search(entities[middle:], 1)])

    def _stream(self, entities: Sequence[str], depth: int) -> tuple[list[Link], bool]:
        roots = [{"fully_qualified_name": entity} for entity in entities]
        request = {
            "parent": self._parent,
            "locations": [self._location],
            "root_criteria": {"entities": {"entities": roots}},
            "direction": "DOWNSTREAM",
            "limits": {"max_depth": depth, "max_results": MAX_LINKS},
        }
        wait_turn(self._sent, 60)
        stream: Any = self._client.search_lineage_streaming(
            request, retry=None, timeout=self._cloud.limits["timeout"]
        )
        # The library's iterator reads a byte at a time, and takes an error that ends the stream
        # for an empty message. So the body is read here.
        try:
            messages = stream._response.json()
        except ValueError as error:
            raise PassingFault("A lineage search was cut off.") from error
        links = [
            (link["source"]["fullyQualifiedName"], link["target"]["fullyQualifiedName"])
            for message in messages
            for link in message.get("links", ())
        ]
        return links, not any(each.get("unreachable") or "error" in each for each in messages)

    def _page(self, entity: str) -> _Found:
        source = {"fully_qualified_name": entity}
        request = {"parent": self._parent, "source": source, "page_size": _PAGE_SIZE}
        links: list[Link] = []
        while True:
            wait_turn(self._sent, 60)
            try:
                page = self._client.search_links(request, **self._cloud.limits)
            except api.BadRequest:
                if entity.endswith(("*", "*`")):  # a spelling that is no valid name has no links
                    return _Found((), [entity])
                raise
            links += [(entity, link.target.fully_qualified_name) for link in page.links]
            if not page.next_page_token:
                return _Found(links, [entity])
            request["page_token"] = page.next_page_token


def _joined(parts: Sequence[_Found]) -> _Found:
    links = [link for part in parts for link in part.links]
    return _Found(links, [entity for part in parts for entity in part.settled])
