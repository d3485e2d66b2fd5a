"""Telling Slack of changed routes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta

from bq_steward.pricing._pins import question
from bq_steward.pricing._store import JOB, Route
from bq_steward.pricing.routes import read_routes
from bq_steward.pricing.tariffs import MODELS, TITLES
from bq_steward.runtime._questions import INLINE
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.slack import post_once
from bq_steward.runtime.slack_text import Attachment, Post, line
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.wording import counted, the_rest

_NEWS_FOR = timedelta(days=7)
_LISTED = 25


def announce_changes(cloud: Cloud) -> None:
    """Post each run's changes once. What Slack missed while it was down is posted now."""
    if cloud.config.slack is None:
        return
    routes = list(read_routes(cloud).values())
    by_run = defaultdict(list)
    for route in routes:
        if route.changed_in and route.changed_at and cloud.now() - route.changed_at < _NEWS_FOR:
            by_run[route.changed_at, route.changed_in].append(route)
    last_run = max(routes, key=lambda route: route.decided_at).run_id if routes else None
    current = [route for route in routes if route.run_id == last_run]
    for (_, run_id), changed in sorted(by_run.items()):
        post_once(cloud, JOB, f"routes {run_id}", _post(changed, current, cloud.config))


def _post(changed: Sequence[Route], current: Collection[Route], config: Config) -> Post:
    changed = sorted(changed, key=lambda route: -(route.daily_cost.get(route.route) or 0))
    mix = Counter(route.route for route in current)
    said = {
        each.table: line(
            "{}: {} → *{}*. {}", each.table, each.changed_from, each.route, each.reason
        )
        for each in changed
    }
    asked = {}
    if config.has_buttons and config.slack and config.slack.reviewers:
        pricing = required(config.pricing, "pricing")
        asked = {e.table: q for e in changed if (q := question(pricing, e, said[e.table]))}
    # The questions of a short list stand in the message itself, and say the same.
    below = asked if len(changed) <= INLINE else {}
    lines = [
        "Marts by model: " + ", ".join(f"{TITLES[m]} {mix[m]:,}" for m in MODELS if mix[m]) + ".",
        *(said[each.table] for each in changed[:_LISTED] if each.table not in below),
    ]
    attachment = None
    if len(changed) > _LISTED:
        lines += the_rest(len(changed) - _LISTED, see="the attached file")
        rows = [(str(e.table), e.changed_from, e.route, e.reason) for e in changed]
        attachment = Attachment("routes.csv", to_csv(("table", "from", "to", "reason"), rows))
    lines.append("Costs are estimates. `bq-steward pricing report` gives the estimated saving.")
    title = f"Pricing: {counted(len(changed), 'route')} changed"
    return Post(title, lines, attachment, questions=list(asked.values()), asker=JOB)
