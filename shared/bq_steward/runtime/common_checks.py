"""The checks of `doctor` that belong to no one job."""

from collections.abc import Callable, Iterable, Iterator

from slack_sdk.errors import SlackApiError

from bq_steward.runtime.checks import Check, grant_command, probe
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, StewardError, cause_of
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.slack import slack_errors

_SLACK_SCOPES = {"chat:write", "files:write"}


def check_account(cloud: Cloud) -> Check:
    project = cloud.config.project
    return probe(
        f"Credentials, and running jobs in {project}",
        lambda: f"Running as {current_user(cloud)}, in {cloud.config.location}.",
        "gcloud auth application-default login; "
        f"gcloud services enable bigquery.googleapis.com --project={project}; "
        + grant_command(project, "roles/bigquery.jobUser", "YOUR_ADDRESS"),
    )


def check_slack(cloud: Cloud, channel: str) -> Iterator[Check]:
    token = probe(
        "Slack token",
        lambda: _token(cloud),
        "Install a Slack app with the scopes chat:write and files:write, and "
        "export SLACK_BOT_TOKEN=xoxb-…, or remove `slack` from the configuration.",
    )
    yield token
    if token.status == "ok":
        fix = "Set slack.channel to the channel's id, and type /invite @YOUR_APP in the channel."
        yield probe(f"Slack channel {channel}", lambda: check_channel(cloud, channel), fix)


def check_job(cloud: Cloud, checks: Callable[[Cloud], Iterable[Check]]) -> Iterator[Check]:
    try:
        yield from checks(cloud)
    except EXPECTED as error:
        yield Check("The remaining checks", "failed", cause_of(error), "Run doctor again.")


def _token(cloud: Cloud) -> str:
    with slack_errors():
        reply = cloud.clients.slack.auth_test()
    headers = {name.lower(): value for name, value in reply.headers.items()}
    granted = headers.get("x-oauth-scopes")
    if granted and (lacking := _SLACK_SCOPES.difference(granted.replace(" ", "").split(","))):
        raise StewardError(f"The app lacks {' and '.join(sorted(lacking))}.")
    return f"Posting as {reply['user']} in {reply['team']}."


def check_channel(cloud: Cloud, channel: str) -> str:
    with slack_errors():
        try:
            found = cloud.clients.slack.conversations_info(channel=channel)["channel"]
        except SlackApiError as error:
            if error.response.get("error") != "missing_scope":
                raise
            return "Not checked: that needs the optional scope channels:read, or groups:read."
    if not found.get("is_member"):
        raise StewardError("The app is not in the channel.")
    return "The app is in the channel."
