"""How the fields of a stored row or of a message change from one release to the next."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bq_steward import __version__

Fields = dict[str, Any]

#: The field in which whatever is past version 1 names the first release that reads it.
RELEASE = "min_release"
#: What is raised over fields that are not what their version says.
MISFIT = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Migration:
    """One change of a format. Neither function may change the fields that it is given.

    With `release`, it begins the next version, which earlier releases refuse. Without, it adds what
    they may skip: the version stays, so `upgrade` also meets fields that are up to date.
    """

    upgrade: Callable[[Fields], Fields] = dict
    release: str | None = None
    #: The fields as the version before has them. It is used only where `upgrade` undoes it.
    downgrade: Callable[[Fields], Fields] | None = None


def newest(migrations: Sequence[Migration]) -> int:
    return 1 + sum(bool(each.release) for each in migrations)


def upgraded(migrations: Sequence[Migration], version: int, fields: Fields) -> Fields:
    """Fields of `version` as this release has them."""
    fields = {name: value for name, value in fields.items() if name != RELEASE}
    for done, each in enumerate(migrations):
        if version <= newest(migrations[:done]):
            fields = each.upgrade(fields)
    return fields


def lowest(migrations: Sequence[Migration], version: int, fields: Fields) -> tuple[int, Fields]:
    """This release's fields in the lowest version that says it all, for earlier releases' sake."""
    written = fields
    for each in reversed([each for each in migrations if each.release][: version - 1]):
        older = each.downgrade(written) if each.downgrade else None
        if older is None or upgraded(migrations, version - 1, older) != fields:
            return version, written | {RELEASE: each.release}
        version, written = version - 1, older
    return version, written


def later_release(text: str | bytes) -> str | None:
    """The release that this JSON asks for, if it is after ours. A stranger may have written it."""
    try:
        named = re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){2}", json.loads(text)[RELEASE])
    except MISFIT:
        return None
    return named[0] if named and is_before(__version__, named[0]) else None


def is_before(release: str, other: str) -> bool:
    first, second = ([int(n) for n in re.findall("[0-9]+", each)] for each in (release, other))
    return first < second
