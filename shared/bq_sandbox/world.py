"""Everything that one sandbox holds, and the call that is being served."""

import json
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from bq_sandbox.access import Access
from bq_sandbox.catalog import Catalog, Json, Ref
from bq_sandbox.errors import ApiError, invalid
from bq_sandbox.faults import Fault
from bq_sandbox.footprint import Footprint
from bq_sandbox.storage import Storage

T = TypeVar("T")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    latency_ms: float = 0
    job_seconds: float = 0
    rate_limits: bool = False
    table_storage: bool = True
    lineage_unreachable: bool = False
    backoff_scale: float = 0.01
    audit_log: str | None = Field(None, pattern=r"^.+\.\w+\.[^.]+$")
    reservations: dict[str, str] = {}
    cdc_tables: tuple[str, ...] = ()
    fine_grained_tables: tuple[str, ...] = ()


class World:
    def __init__(self, settings: Settings) -> None:
        #: Held while a call is served. Waiting on it lets other calls in.
        self.lock = threading.Condition()
        self.settings = settings
        self.ahead = timedelta()
        self.closed = False
        self.storage = Storage()
        self.catalog = Catalog(self.storage, self.now)
        self.access = Access(self.catalog)
        self.faults: list[Fault] = []
        self.requests: list[Json] = []
        #: Hear each service call with its reply, and each statement that ran.
        self.call_observers: list[Callable[[Call, object], None]] = []
        self.statement_observers: list[Callable[[Json], None]] = []
        self._services: dict[type, Any] = {}
        self._rates: dict[object, deque[float]] = defaultdict(deque)

    def now(self) -> datetime:
        return datetime.now(UTC) + self.ahead

    def service(self, state: type[T]) -> T:
        """A service's own state, which starts empty."""
        if state not in self._services:
            self._services[state] = state()
        found: T = self._services[state]
        return found

    def limit_rate(
        self, what: str, key: object, most: int, seconds: int, status: int = 403
    ) -> None:
        if not self.settings.rate_limits:
            return
        recent, now = self._rates[what, key], time.monotonic() + self.ahead.total_seconds()
        while recent and recent[0] <= now - seconds:
            recent.popleft()
        if len(recent) >= most:
            raise ApiError("rateLimitExceeded", f"Exceeded rate limits: too many {what}.", status)
        recent.append(now)


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Call:
    world: World
    method: str
    path: str
    args: Mapping[str, str]
    headers: Mapping[str, str]
    data: bytes
    #: The path's placeholders.
    named: Mapping[str, str] = field(default_factory=dict)
    permissions: set[tuple[str, str]] = field(default_factory=set)
    #: The error with which an injected fault ends the job that this call starts.
    job_error: ApiError | None = None
    #: What the job that is running has touched so far.
    footprint: Footprint = field(default_factory=Footprint)

    @cached_property
    def body(self) -> Json:
        try:
            body = json.loads(self.data or b"{}")
        except ValueError as error:
            raise invalid(f"Invalid JSON payload received: {error}") from error
        if not isinstance(body, dict):
            raise invalid("Invalid JSON payload received: expected an object.")
        return body

    @property
    def principal(self) -> str | None:
        return self.headers.get("authorization", "").removeprefix("Bearer ").strip() or None

    @property
    def user(self) -> str:
        return self.principal or "admin@sandbox.example"

    @property
    def ref(self) -> Ref:
        return Ref(*(self.named.get(part, "") for part in Ref._fields))

    def may(self, permission: str, ref: Ref) -> bool:
        return self.world.access.allows(self.principal, permission, ref)

    def need(self, permission: str, ref: Ref, resource: str | None = None) -> None:
        """Record that the call needs `permission`, and refuse a caller who lacks it."""
        self.permissions.add((permission, resource or ".".join(filter(None, ref))))
        if not self.may(permission, ref):
            kind = "table" if ref.table else "dataset" if ref.dataset else "project"
            name = str(ref).removesuffix(":")
            raise ApiError(
                "accessDenied",
                f"Access Denied: {kind.title()} {name}: Permission {permission} denied on "
                f"{kind} {name} (or it may not exist).",
            )

    def check_etag(self, resource: Json) -> None:
        if self.headers.get("if-match", resource["etag"]) != resource["etag"]:
            raise ApiError("conditionNotMet", "Precondition check failed.")


def page(items: Sequence[T], token: str | None, size: int) -> tuple[Sequence[T], str | None]:
    """One page of `items`, and the token of the next."""
    start = int(token or 0)
    end = start + size
    return items[start:end], str(end) if end < len(items) else None


def present(**fields: Any) -> Json:
    """A reply without its empty fields, which Google leaves out."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def patched(resource: Json, patch: Json) -> Json:
    """PATCH semantics: objects merge, lists replace, and null removes."""
    merged = dict(resource)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = patched(merged.get(key, {}), value) if isinstance(value, dict) else value
    return merged
