"""The function pricing-router: the daily refresh, and `GET /route`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bq_steward.ledger._clicks import RouteClicked
from bq_steward.ledger._runs import Recorder
from bq_steward.pricing._ledger.months import announce_savings
from bq_steward.pricing._pins import settle_clicks
from bq_steward.pricing._store import JOB
from bq_steward.pricing.announcement import announce_changes
from bq_steward.pricing.naming import parse_mart
from bq_steward.pricing.refresh import refresh_routes
from bq_steward.pricing.routes import RouteBook, read_routes
from bq_steward.runtime.clients import Clients
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.messages import Message, Tick
from bq_steward.runtime.push import Handler

#: An instance keeps its clients between requests, and the routes with them.
_books: dict[Clients, RouteBook] = {}


def step(message: Message, cloud: Cloud) -> list[Message]:
    if isinstance(message, RouteClicked):
        settle_clicks(cloud, message)
        _books.pop(cloud.clients, None)
        return []
    assert isinstance(message, Tick)  # the handler accepts no other kind
    # A message that comes again, because Slack was down, has only the post left to do.
    if not any(route.run_id == message.run_id for route in read_routes(cloud).values()):
        refresh_routes(cloud, message.run_id)
        _books.pop(cloud.clients, None)
    announce_changes(cloud)
    announce_savings(cloud)
    return []


def get_route(arguments: Mapping[str, str], cloud: Cloud) -> dict[str, Any]:
    if not arguments.get("table"):
        raise InputError("Name the mart: /route?table=PROJECT.DATASET.TABLE.")
    mart = parse_mart(arguments["table"])
    book = _books.get(cloud.clients) or _books.setdefault(cloud.clients, RouteBook(cloud))
    return asdict(book.directions(mart)) | {"table": str(mart)}


_RUNS = Recorder(JOB, unrecorded=(RouteClicked,))
HANDLER = Handler("pricing-router", JOB, step, (RouteClicked,), {"/route": get_route}, _RUNS)
