"""Writing views: in place, many at a time, and never over another's or a later sync's."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from google.api_core.exceptions import (
    ClientError,
    Conflict,
    NotFound,
    PreconditionFailed,
    TooManyRequests,
)
from google.cloud import bigquery

from bq_steward.runtime._pacing import wait_turn
from bq_steward.runtime.clients import CLOUD_SCOPE
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import (
    EXPECTED,
    PassingFault,
    StewardError,
    describe,
    is_passing,
    reason_of,
)
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.wording import some
from bq_steward.views.definitions import Definition, subject_of
from bq_steward.views.labels import is_ours, labels_for, rules_read_at
from bq_steward.views.leaves import key_of
from bq_steward.views.memory import is_later
from bq_steward.views.plan import Problem, Write
from bq_steward.warehouse.columns import FieldPath

T = TypeVar("T")

_WORKERS = 16
_ATTEMPTS = 5
#: Kept back from the deadline for the access list, the check of the rules and Slack.
_RESERVE_SECONDS = 60
# BigQuery allows a user 10 tables.insert a second, and 100 calls a second of another method.
_INSERTS_PER_SECOND = 9
_CALLS_PER_SECOND = 90
_ON_DRIVE = (
    "its rows are on Google Drive, so whoever writes or reads a view of it needs the Drive scope "
    "and the file. Load it into a table, or run `views apply` after `gcloud auth "
    f"application-default login --scopes={CLOUD_SCOPE},https://www.googleapis.com/auth/drive`."
)


class _RefusedHiding(StewardError):
    """BigQuery will not take the SQL that hides a column, and asking again will not help."""


class _Pacer:
    """Lets calls run freely until BigQuery refuses one for its rate, and then spaces them."""

    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._turns: deque[float] = deque(maxlen=1)
        self._refused = False

    def call(self, cloud: Cloud, method: Callable[..., T], *arguments: object) -> T:
        limits = cloud.limits
        attempt = partial(self._attempt, method, *arguments, retry=None, timeout=limits["timeout"])
        return limits["retry"](attempt)()

    def _attempt(self, method: Callable[..., T], *arguments: object, **options: object) -> T:
        if self._refused:
            wait_turn(self._turns, self._gap)
        try:
            return method(*arguments, **options)
        except EXPECTED as error:
            if isinstance(error, TooManyRequests) or reason_of(error) == "rateLimitExceeded":
                self._refused = True
            raise


class Writer:
    def __init__(self, cloud: Cloud, source: DatasetName, read_at: datetime) -> None:
        self._cloud, self._source, self._read_at = cloud, source, read_at
        self._insert = partial(_Pacer(_INSERTS_PER_SECOND).call, cloud)
        self._call = partial(_Pacer(_CALLS_PER_SECOND).call, cloud)
        self._outages = 0
        #: The writes that changed something.
        self.made: list[Write] = []
        #: Those that failed, or were not tried.
        self.undone: list[Write] = []
        self.problems: list[Problem] = []
        self.warnings: list[str] = []

    def write_all(self, writes: Sequence[Write], task: str) -> None:
        """One failure stops no other write."""
        each(self._cloud, task, self._try, writes, workers=_WORKERS)

    def _try(self, write: Write) -> None:
        if self._cloud.seconds_left() < _RESERVE_SECONDS or self._outages >= _WORKERS:
            self.undone.append(write)
            return
        try:
            if self._write(write):
                self.made.append(write)
        except _RefusedHiding as error:
            self.undone.append(write)
            self.problems.append(self._withdraw(write, str(error)))
        except EXPECTED as error:
            self._outages += is_passing(error)
            self.undone.append(write)
            unmade = f" Not done: {write.reason}." if write.hides else ""
            problem = Problem(write.view, describe(error) + unmade, is_passing(error))
            if "Drive credentials" in problem.cause and write.definition and not unmade:
                table = self._source.table(subject_of(write.definition.sql) or write.view.table)
                problem = Problem(table, _ON_DRIVE)
            self.problems.append(problem)

    def _withdraw(self, write: Write, cause: str) -> Problem:
        """No view is better than one that leaks for good. The next sync creates it afresh."""
        names = some(write.leaking)
        reason = f"it shows {names}, and could not be rewritten"
        removal = Write(write.view, "remove", reason, None, hides=True)
        try:
            if self._write(removal):
                self.made.append(removal)
                cause += f" It was removed to hide {names}. The next sync tries to create it."
        except EXPECTED as error:
            cause += f" It still shows {names}, and could not be removed either: {describe(error)}"
            return Problem(write.view, cause, is_passing(error))
        return Problem(write.view, cause)

    def _write(self, write: Write) -> bool:
        client, wanted = self._cloud.bigquery, write.definition
        exists, changed = write.action != "create", False
        for _ in range(_ATTEMPTS):
            try:
                if exists:
                    view = self._call(client.get_table, str(write.view))
                elif wanted:
                    new = self._defined(bigquery.Table(str(write.view)), wanted)
                    view, changed = self._insert(client.create_table, new), True
                else:
                    return changed
            except Conflict:  # another sync, or our own request whose reply was lost
                exists = True
                continue
            except NotFound:
                if not exists:
                    raise
                exists = False
                continue
            if not is_ours(write.view, view.table_type, view.labels, self._source):
                raise StewardError("Something that is not ours has this name, and is left alone.")
            if is_later(rules_read_at(view.labels), self._read_at, self._cloud.now()):
                if not wanted or view.view_query != wanted.sql:
                    self.warnings.append(f"{write.view} is left as a later sync has written it.")
                return changed
            try:
                if not wanted:
                    self._call(partial(client.delete_table, not_found_ok=True), view)
                    return True
                if (view.view_query, view.description or "") != (wanted.sql, wanted.description):
                    leaks = bool(write.leaking) and view.view_query != wanted.sql
                    view, changed = self._redefine(view, wanted, leaks=leaks), True
                return self._describe(view, wanted) or changed
            except PreconditionFailed:
                exists = True
        raise PassingFault("The view keeps changing.")

    def _redefine(self, view: bigquery.Table, wanted: Definition, *, leaks: bool) -> bigquery.Table:
        update, fields = self._cloud.bigquery.update_table, ["view", "description", "labels"]
        try:
            return self._call(update, self._defined(view, wanted), fields)
        except ClientError as error:
            if leaks and not (is_passing(error) or isinstance(error, PreconditionFailed)):
                raise _RefusedHiding(describe(error)) from error
            raise

    def _defined(self, view: bigquery.Table, wanted: Definition) -> bigquery.Table:
        view.view_query = wanted.sql
        view.view_use_legacy_sql = False
        view.description = wanted.description or None
        name = TableName(view.project, view.dataset_id, view.table_id)
        view.labels = labels_for(name, self._source, self._read_at)
        return view

    def _describe(self, view: bigquery.Table, wanted: Definition) -> bool:
        """A request of its own: BigQuery takes no schema with a query, and a new query wipes it."""
        fields = [field.to_api_repr() for field in view.schema]
        described = _described(fields, wanted.descriptions, ())
        if described == fields:
            return False
        view.schema = described
        self._call(self._cloud.bigquery.update_table, view, ["schema"])
        return True


def _described(
    fields: Sequence[Mapping[str, Any]], descriptions: Mapping[str, str], parent: FieldPath
) -> list[dict[str, Any]]:
    described = []
    for field in map(dict, fields):
        path = (*parent, field["name"])
        present = field.get("description") or ""
        if (wanted := descriptions.get(key_of(path), present)) != present:
            field["description"] = wanted
        if field.get("fields"):
            field["fields"] = _described(field["fields"], descriptions, path)
        described.append(field)
    return described
