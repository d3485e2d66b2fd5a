"""What `doctor` checks with `slack.actions`."""

from collections.abc import Iterator
from datetime import timedelta

from google.api_core.exceptions import NotFound
from slack_sdk.errors import SlackApiError

from bq_steward._decisions.book import list_decisions
from bq_steward.ledger._clicks import CLICKS
from bq_steward.runtime.checks import Check, probe
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.slack import slack_errors
from bq_steward.runtime.wording import counted, some

#: A job is woken at once, and Pub/Sub's first retries take minutes.
_PATIENCE = timedelta(hours=1)
_NO_ADDRESS = "nobody@example.com"


def checks(cloud: Cloud) -> Iterator[Check]:
    config, slack = cloud.config, required(cloud.config.slack, "slack")
    yield probe(
        "Those who decide, in Slack",
        lambda: _members(cloud),
        "Give the app the scopes users:read and users:read.email, and name each person by the "
        "address in their Slack profile.",
    )
    if (config.views or config.pricing) and not slack.reviewers:
        said = "There are none, so held columns and new routes get no buttons."
        yield Check("Reviewers", "warning", said, "Name them in slack.reviewers.")
    yield probe(
        f"The clicks, in {config.state_dataset(CLICKS.job)}",
        lambda: _clicks(cloud),
        "Run `terraform apply`, and read the log of the job's function. To read the clicks "
        "yourself, ask for roles/bigquery.dataViewer on that dataset.",
    )


def _members(cloud: Cloud) -> str:
    config, slack = cloud.config, required(cloud.config.slack, "slack")
    teams = (each for members in slack.teams.values() for each in members)
    approvers = config.purge.approvers if config.purge else ()
    named = list(dict.fromkeys([*slack.reviewers, *teams, *approvers]))
    # With nobody to look up, a look-up still tells whether the app has its scopes.
    absent = [each for each in named or [_NO_ADDRESS] if not _is_full_member(cloud, each)]
    if named and absent:
        raise StewardError(f"No full member of the workspace has the address {some(absent)}.")
    return f"The app can look members up, and finds the {len(named):,} who are named."


def _is_full_member(cloud: Cloud, address: str) -> bool:
    with slack_errors():
        try:
            user = cloud.clients.slack.users_lookupByEmail(email=address)["user"]
        except SlackApiError as error:
            if error.response.get("error") == "missing_scope":
                raise StewardError("The app may not read members' addresses.") from error
            if error.response.get("error") != "users_not_found":
                raise
            return False
    return not (user.get("is_restricted") or user.get("deleted"))


def _clicks(cloud: Cloud) -> str:
    try:
        cloud.bigquery.get_table(str(CLICKS.table(cloud)), **cloud.limits)
    except NotFound:
        raise StewardError("Its table does not exist, so no click can be stored.") from None
    found = list_decisions(cloud)
    waiting = [each for each in found.decisions if each.state == "waiting"]
    if late := [each for each in waiting if cloud.now() - each.at > _PATIENCE]:
        jobs = some(sorted({each.job for each in late}))
        raise StewardError(
            f"For over an hour, {jobs} has not ruled on {counted(len(late), 'click')}."
        )
    return f"{counted(len(found.decisions), 'decision')} so far, {len(waiting):,} of them waiting."
