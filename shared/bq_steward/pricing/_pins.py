"""Pins that a person set, in Slack or by command. Those of the configuration come first."""

from collections.abc import Mapping
from typing import cast

from bq_steward.ledger._answers import answer
from bq_steward.ledger._clicks import Click, Clicked
from bq_steward.ledger._rulings import (
    Bench,
    Docket,
    Outdated,
    Ruling,
    by_command,
    read_docket,
    require_buttons,
    store,
    undoing,
)
from bq_steward.pricing._store import JOB, ROUTES, Pin, Route, read_stored
from bq_steward.pricing.naming import mart_of, parse_mart
from bq_steward.pricing.tariffs import TITLES
from bq_steward.runtime._questions import Question, Topic
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.config.pricing import Model, PricingConfig
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName

#: A pin's `shown` is the model to stay on, and in Slack the route that had taken its place.
_INSTEAD = ", not "
LIFTED = "The next refresh routes the mart as it sees fit."


def question(pricing: PricingConfig, route: Route, text: str) -> Question | None:
    """None if the mart cannot go back."""
    if not route.changed_from or _obstacle(pricing, route, route.changed_from):
        return None
    shown = f"{route.changed_from}{_INSTEAD}{route.route}"
    topic = Topic(subject=str(route.table), items=(("", shown),))
    return Question(text, topic, ("pin",)) if topic.fits else None


def read_pins(cloud: Cloud, routes: Mapping[TableName, Route]) -> dict[TableName, Pin]:
    """Those that a refresh would go by. Nothing is stored."""
    return _pins(cloud, _weighed(cloud, read_docket(cloud, JOB), routes))


def settle_clicks(cloud: Cloud, wake: Clicked | None = None) -> None:
    """Rule on the clicks, and put each pinned mart back at once: a refresh is a paid query."""
    if (docket := read_docket(cloud, JOB)).pending or wake:
        routes = read_stored(cloud, recent=False).routes
        docket = _weighed(cloud, docket, routes)
        _carry_out(cloud, docket, routes)
    answer(cloud, JOB, docket, wake)


def pin_route(cloud: Cloud, table: str, model: str | None = None) -> Ruling:
    """Keep the mart on `model`, or on the route that it had before its last change."""
    require_buttons(cloud.config)
    mart, routes = parse_mart(table), read_stored(cloud, recent=False).routes
    if not (model := model or (routes[mart].changed_from if mart in routes else None)):
        raise InputError(f"{mart} has no earlier route. Name the model to keep it on.")
    docket = _weighed(cloud, read_docket(cloud, JOB), routes)
    docket = docket.deciding(by_command(cloud, "pin", mart, model), _bench(cloud, routes))
    _carry_out(cloud, docket, routes)
    answer(cloud, JOB, docket)
    return next(each for each in docket.standing("pin") if each.subject == str(mart))


def unpin_route(cloud: Cloud, table: str) -> Ruling:
    require_buttons(cloud.config)
    settle_clicks(cloud)
    mart, docket = parse_mart(table), read_docket(cloud, JOB)
    lifted = [undoing(cloud, each) for each in docket.standing("pin") if each.subject == str(mart)]
    if not lifted:
        raise InputError(f"Nobody has pinned {mart}. `pricing.pins` is in the configuration.")
    store(cloud, JOB, lifted)
    answer(cloud, JOB, docket.adding(lifted))
    return lifted[-1]


def _weighed(cloud: Cloud, docket: Docket, routes: Mapping[TableName, Route]) -> Docket:
    if not docket.pending:
        return docket
    return docket.weighed(cloud.config, _bench(cloud, routes), cloud.now())


def _pins(cloud: Cloud, docket: Docket) -> dict[TableName, Pin]:
    pricing = required(cloud.config.pricing, "pricing")
    fixed = set(map(mart_of, pricing.pins))
    pins = {
        TableName.parse(each.subject): Pin(_model(each), f"by {each.by} on {each.ruled_at:%F}")
        for each in docket.standing("pin")
    }
    return {m: pin for m, pin in pins.items() if pin.model in pricing.targets and m not in fixed}


def _carry_out(cloud: Cloud, docket: Docket, routes: Mapping[TableName, Route]) -> None:
    store(cloud, JOB, docket.news)
    unchanged = {"changed_from": None, "changed_in": None, "changed_at": None}
    moved = (
        old.model_copy(update={"route": pin.model, "reason": f"Pinned {pin.how}.", **unchanged})
        for mart, pin in _pins(cloud, docket).items()
        if (old := routes.get(mart)) and old.route != pin.model and pin.model not in old.refusals
    )
    ROUTES.load(cloud, moved)


def _bench(cloud: Cloud, routes: Mapping[TableName, Route]) -> Bench:
    def judge(click: Click) -> str:
        pricing, model = required(cloud.config.pricing, "pricing"), _model(click)
        if not (route := routes.get(TableName.parse(click.subject))):
            raise Outdated(f"No route is stored for {click.subject}.")
        if click.shown.partition(_INSTEAD)[2] not in ("", route.route):
            raise Outdated(f"Its route has changed again, and is now {TITLES[route.route]}.")
        if obstacle := _obstacle(pricing, route, model):
            raise Outdated(obstacle)
        return f"It stays on {TITLES[model]} until `bq-steward pricing unpin` lifts the pin."

    return Bench(judge)


def _model(click: Click) -> Model:
    return cast(Model, click.shown.partition(_INSTEAD)[0])


def _obstacle(pricing: PricingConfig, route: Route, model: Model) -> str | None:
    if model not in pricing.targets:
        return f'"{model[:40]}" is not among pricing.targets: {", ".join(pricing.targets)}.'
    if route.table in map(mart_of, pricing.pins):
        return "`pricing.pins` fixes its route, and the configuration wins."
    if why := route.refusals.get(model) or route.ruled_out.get(model):
        return f"{TITLES[model]} is out: {why}. Only `pricing.pins` can overrule a doubt."
    return None
