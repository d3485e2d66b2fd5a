"""What can go wrong, whether it will pass, and how to say it in one line."""

import difflib
import json
from collections.abc import Iterable
from typing import Any

import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth

LOG_IN = "Run `gcloud auth application-default login`."

_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_PASSING_REASONS = frozenset(
    {
        "backendError",
        "badGateway",
        "internalError",
        "jobBackendError",
        "jobInternalError",
        "jobRateLimitExceeded",
        "rateLimitExceeded",
    }
)
#: What trying again would only meet again, with the way out.
_LIMITS = {
    "bytesBilledLimitExceeded": " Raise `max_bytes_billed` in the configuration to allow it.",
    "quotaExceeded": "",
    "timeout": (
        " The project's option `default_query_job_timeout_ms` sets this limit, up to six hours."
    ),
}
_NETWORK_ERRORS = (
    ConnectionError,
    TimeoutError,
    auth.TransportError,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)


class StewardError(Exception):
    """The work failed, and trying again unchanged will not help."""

    exit_code = 1


class InputError(StewardError):
    """Bad usage, configuration or input. Nothing was changed."""

    exit_code = 2


class UnknownName(InputError):
    """It repeats a name that a message's sender may have made up, and so is kept out of Slack."""


class PassingFault(StewardError):
    """The work is incomplete, and the same step may succeed later."""


#: Failures that `describe` can explain. Anything else is a bug, and keeps its traceback.
EXPECTED = (StewardError, api.GoogleAPIError, auth.GoogleAuthError, *_NETWORK_ERRORS)


def reason_of(error: BaseException) -> str | None:
    """BigQuery's reason code, such as `accessDenied` or `quotaExceeded`."""
    if isinstance(error, api.GoogleAPICallError) and error.errors:
        first = error.errors[0]
        if isinstance(first, dict):
            return first.get("reason")
    return None


def is_passing(error: BaseException) -> bool:
    if isinstance(error, (PassingFault, api.RetryError, *_NETWORK_ERRORS)):
        return True
    if isinstance(error, auth.GoogleAuthError):
        status = _token_refusal(error).get("code")
        # A function's credentials wrap the metadata server's silence in a RefreshError.
        unanswered = isinstance(error.__cause__, _NETWORK_ERRORS)
        return bool(error.retryable) or unanswered or status in _PASSING_STATUSES
    if not isinstance(error, api.GoogleAPICallError):
        return False
    reason = reason_of(error)
    if reason in _PASSING_REASONS:
        return True
    # A failed job has no status of its own: the client gives a reason that it does not know 500.
    is_final = reason in _LIMITS or (reason is not None and error.response is None)
    return not is_final and error.code in _PASSING_STATUSES


def is_denied(error: BaseException) -> bool:
    """A missing permission. BigQuery answers 403 to a quota or a rate limit as well."""
    return isinstance(error, api.Forbidden) and reason_of(error) in (None, "accessDenied")


def describe(error: BaseException) -> str:
    """The cause and, for a refused permission or a limit, the way out."""
    if is_denied(error):
        return f"{cause_of(error)} `bq-steward doctor` lists what to grant."
    return cause_of(error) + _LIMITS.get(reason_of(error) or "", "")


def cause_of(error: BaseException) -> str:
    """One line that names the cause, without the request's URL or a job's SQL."""
    if isinstance(error, api.RetryError) and error.cause:
        return f"{cause_of(error.cause)} Retrying did not help."
    if isinstance(error, api.GoogleAPICallError):
        return _sentence(_service_message(error)) + (f" {LOG_IN}" if error.code == 401 else "")
    if isinstance(error, _NETWORK_ERRORS):
        url = getattr(getattr(error, "request", None), "url", None)
        service = url.split("/")[2] if url else "A Google service"
        return f"{service} did not answer ({type(error).__name__})."
    if isinstance(error, auth.GoogleAuthError):
        cause = _sentence(str(error.args[0] if error.args else type(error).__name__))
        if said := _token_refusal(error).get("message"):
            advice = "Impersonating an account needs roles/iam.serviceAccountTokenCreator on it."
            return f"{cause} {_sentence(said)}" + ("" if is_passing(error) else f" {advice}")
        if is_passing(error):
            return f"The credentials could not be refreshed: {cause}"
        return f"Google refused the credentials: {cause} {LOG_IN}"
    return str(error)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """` Did you mean "email"?`, or nothing when no choice is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def _service_message(error: api.GoogleAPICallError) -> str:
    first = error.errors[0] if error.errors else None
    if isinstance(first, dict) and first.get("message"):
        return str(first["message"])
    message = str(error.message)
    # The client libraries put "METHOD URL: " before the service's own words.
    request, separator, rest = message.partition(": ")
    return rest if separator and " http" in request else message


def _token_refusal(error: auth.GoogleAuthError) -> dict[str, Any]:
    """The `code` and `message` of a failed impersonation, which has the reply's text beside it."""
    try:
        return dict(json.loads(error.args[1])["error"])
    except (LookupError, TypeError, ValueError):
        return {}


def _sentence(text: str) -> str:
    line = " ".join(text.split())
    return line if line.endswith((".", "?", "!")) else f"{line}."
