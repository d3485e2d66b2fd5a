"""Messages between the functions. They carry ids and table names: no SQL, no personal data."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from google.api_core.exceptions import NotFound
from pydantic import BaseModel, ConfigDict, ValidationError

from bq_steward import __version__
from bq_steward.runtime._migrations import (
    MISFIT,
    Migration,
    later_release,
    lowest,
    newest,
    upgraded,
)
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, PassingFault

MAX_MESSAGE_BYTES = 64 * 1024
_MESSAGES_PER_PUBLISH = 100


class Message(BaseModel):
    """A unit of work for `function`, sent as its fields with its `kind` and `version`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    function: ClassVar[str]
    kind: ClassVar[str]
    #: The newest that this release reads, which follows from the migrations.
    version: ClassVar[int] = 1
    #: Oldest first. Each names its release, since any unknown field refuses a message.
    migrations: ClassVar[tuple[Migration, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.version = max(cls.version, newest(cls.migrations))

    def encode(self) -> bytes:
        version, fields = lowest(self.migrations, self.version, self.model_dump(mode="json"))
        return json.dumps({"kind": self.kind, "version": version, **fields}).encode()


class Tick(Message):
    """The message `{}`, which starts a function's scheduled run. Its id is the run's."""

    kind = "tick"

    run_id: str


#: A job's unit of work. It returns the messages that carry the work on, and never publishes.
Step = Callable[[Message, Cloud], Sequence[Message]]


def decode(data: bytes, message_id: str, accepted: Iterable[type[Message]]) -> Message:
    """The message in `data`. Errors never repeat its content, which a stranger may have chosen."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is larger than the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError("The message is not JSON. Send {} to start a run.") from None
    if fields == {}:
        return Tick(run_id=message_id)
    if not isinstance(fields, dict):
        raise InputError("The message is not a JSON object. Send {} to start a run.")
    if release := later_release(data):
        # Passing, so that Pub/Sub keeps it while the functions are being upgraded.
        raise PassingFault(
            f"bq-steward {__version__} does not understand the message. Upgrade the functions to "
            f"{release} or later."
        )
    kind, version = fields.pop("kind", None), fields.pop("version", None)
    message_type = next((each for each in accepted if each.kind == kind), None)
    if message_type is None:
        raise InputError("The message is of no kind that this function takes.")
    if version not in range(1, message_type.version + 1):
        known = (
            "version 1" if message_type.version == 1 else f"versions 1 to {message_type.version}"
        )
        raise InputError(f"This release reads {kind} messages of {known} only.")
    try:
        return message_type.model_validate(upgraded(message_type.migrations, version, fields))
    except ValidationError as error:
        names = {cause["loc"][0] for cause in error.errors() if cause["loc"]}
        bad = ", ".join(name for name in message_type.model_fields if name in names)
        raise InputError(f"The {kind} message has bad fields: {bad or 'unknown ones'}.") from None
    except MISFIT:
        raise InputError(f"The {kind} message is not of version {version}.") from None


def publish(cloud: Cloud, messages: Iterable[Message]) -> None:
    by_topic = defaultdict(list)
    for message in messages:
        by_topic[cloud.config.topic(message.function)].append({"data": message.encode()})
    for topic, bodies in by_topic.items():
        for start in range(0, len(bodies), _MESSAGES_PER_PUBLISH):
            request = {"topic": topic, "messages": bodies[start : start + _MESSAGES_PER_PUBLISH]}
            try:
                cloud.clients.publisher.publish(request, **cloud.limits)
            except NotFound as error:
                # Passing, so that the message that led here is kept until the topic exists.
                raise PassingFault(
                    f"The topic {topic} does not exist. Deploy the functions with Terraform."
                ) from error
